"""One verification from start to end, beside erasures, imports and rebuilds."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Final

from redis import Redis

from footfall_core.archive.catalog import Catalog, ErasureStage
from footfall_core.archive.day_reader import ArchiveChangedError
from footfall_core.archive.store import Archive
from footfall_core.clients.bucket import Bucket
from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.clients.redis import connect
from footfall_core.clients.transaction import ConflictError
from footfall_core.counting.calendar import calendar_for
from footfall_core.model.errors import FootfallError, RebuildNeededError
from footfall_core.model.sources import lists_version
from footfall_core.settings import Settings
from footfall_core.state.generations import (
    Generation,
    imports_counted,
    read_timezones,
    usable_generation,
)
from footfall_core.warehouse.behind import lacking_cuts
from footfall_core.warehouse.loader import Loader
from footfall_core.warehouse.location import open_warehouse
from footfall_core.warehouse.reading.figures import Figures
from footfall_core.warehouse.reading.questions import Answer, Days, Question
from footfall_jobs.scratch import Scratch, scratch
from footfall_jobs.verify import summary
from footfall_jobs.verify.archived_events import ALL_DAYS, ArchivedEvents
from footfall_jobs.verify.asked_rows import AskedRows, journey_within, question_within
from footfall_jobs.verify.counter_check import CounterCheck
from footfall_jobs.verify.cut_states import read_cut_states
from footfall_jobs.verify.earlier_rows import EarlierRows
from footfall_jobs.verify.filed_sums import FiledSums
from footfall_jobs.verify.journey_check import JourneyCheck, choose_journey
from footfall_jobs.verify.questions import choose_questions
from footfall_jobs.verify.reading import Reading, first_open_day
from footfall_jobs.verify.recount import compare, create_tables, recount, run_script
from footfall_jobs.verify.reply_check import ReplyCheck
from footfall_jobs.verify.stored_figures import ROWS_AT_ONCE, StoredFigures
from footfall_jobs.verify.wording import Difference

TRIES: Final = 3
ERASE_PATIENCE_S: Final = 30


def verify(
    settings: Settings,
    host: str | None,
    say: Callable[[str], None],
    seed: int | None = None,
    days: range | None = None,
) -> int:
    """Say each difference and what was compared, and return how many differences there are.

    `seed` chooses the filtered replies. With none, each run chooses others. With `days`, only
    the figures of those days are compared.
    """
    seed = random.randrange(1_000_000) if seed is None else seed
    bucket = Bucket(settings.need_s3())
    with (
        closing(connect(settings.need_redis())) as redis,
        closing(open_warehouse(settings)) as clickhouse,
    ):
        for tries_left in reversed(range(TRIES)):
            with scratch() as work:
                attempt = _Attempt(work, settings, redis, clickhouse, bucket, host, seed, days)
                if attempt.compare(may_wait=tries_left > 0):
                    return attempt.report(say)
    raise FootfallError(
        "Rebuilds, erasures or expiries keep replacing the figures, or events older than "
        "max_lateness keep changing them. Try again afterwards."
    )


class _Attempt:
    """One comparison of the served generation with the archive, and its report."""

    def __init__(
        self,
        work: Scratch,
        settings: Settings,
        redis: Redis,
        clickhouse: ClickHouse,
        bucket: Bucket,
        host: str | None,
        seed: int,
        days: range | None,
    ) -> None:
        self._work = work
        self._settings = settings
        self._redis = redis
        self._clickhouse = clickhouse
        self._seed = seed
        self._days = days
        self._bucket = bucket
        self._archive = Archive(bucket)
        self._host = host
        self._hosts = [host] if host else [site.host for site in settings.sites]
        self._generation = self._served()
        self._loader = Loader(redis, clickhouse, self._generation)
        self._zones = {site.host: site.timezone for site in settings.sites}
        self._preface: list[str] = []
        self._notes: list[str] = []
        self._left_out: set[str] = set()
        self._is_whole = True

    def compare(self, *, may_wait: bool) -> bool:
        """Fill `differences`. False means that another job came between, so try again."""
        work = self._work
        at_start = self._archive.catalog()
        try:
            stored = self._find_differences()
        except (ConflictError, ArchiveChangedError):
            return False
        except FootfallError:
            if self._is_overtaken(at_start):
                return False
            raise
        if self._is_overtaken(at_start):
            return False

        done = {erasure.name for erasure in at_start.erasures if erasure.stage is ErasureStage.DONE}
        erasing = {e.site for e in self._archive.catalog().erasures if e.name not in done}
        differing = {site for (site,) in work.rows("SELECT DISTINCT site FROM differences")}
        self._left_out = erasing & differing
        if self._left_out and may_wait and self._erasures_finish():
            return False
        if differing and not self._left_out and stored.has_closed_day_changed():
            return False  # as when a collector's clock is behind, or a rollup's is ahead
        work.rows("DELETE FROM differences WHERE list_contains(?, site)", sorted(self._left_out))
        self._is_whole &= not self._left_out
        return True

    def report(self, say: Callable[[str], None]) -> int:
        count = 0
        rows = self._work.db.execute("FROM differences ORDER BY site, period, kind, name")
        while batch := rows.fetchmany(1000):
            count += len(batch)
            say("\n".join(str(Difference(*row)) for row in batch))
        if count:
            say("")
        compared = summary.coverage(self._work, self._hosts, self._zones, self._left_out)
        for line in (*self._preface, *compared, *self._notes):
            say(line)
        if not (count or self._is_whole):
            raise FootfallError("Not every site could be compared.")
        return count

    def _find_differences(self) -> StoredFigures:
        work, redis, generation, host = self._work, self._redis, self._generation, self._host
        database, days = self._loader.database, self._days
        create_tables(work)
        imports = imports_counted(redis, generation.keys)
        with_counters = self._hosts if days is None else []
        counters = CounterCheck(work, redis, database, self._bucket, generation, with_counters)
        counters.read()
        within, rules = days or ALL_DAYS, generation.rules
        archived = ArchivedEvents(work, self._settings, self._archive, rules, host, within.stop)
        self._zones |= read_timezones(redis, generation.keys)
        catalog = archived.catalog
        read_cut_states(work, self._bucket, catalog, self._zones, host)
        behind = lacking_cuts(redis, generation.keys, catalog)
        asked_sites = {site: self._zones[site] for site in self._hosts if site not in behind}
        checks, asked = self._choose(archived, asked_sites) if days is None else ([], None)

        def ask(changed_day: int) -> None:
            for check in checks:
                check.ask(changed_day)

        first_open = first_open_day(redis, generation)
        stored = StoredFigures(work, database, host, catalog.cut_times, asked_sites, days)
        position = Reading(work, redis, self._loader, generation, stored).run(first_open, ask)

        archived.cut_at(position.offsets, imports)
        if first_day := min(within.start, first_open):
            archived.start_at(first_day, self._zones)
        # The last batch is at hand anyway, so a history of one takes nothing from ClickHouse.
        first_own = min(first_open, archived.batches[-1].start)
        earlier = EarlierRows(work, database, stored, first_own)
        filed = FiledSums(
            work, self._bucket, catalog, generation, imports, host, asked_sites, within
        )
        self._recount(archived, filed, earlier, stored, checks, asked)
        for check in checks:
            check.judge()
        counters.judge()
        self._is_whole = counters.is_whole
        summaries = list(filed.compare_days(redis))
        if days is None:
            earlier.count_voters()
            run_script(work, "abouts")
        else:
            self._preface = [
                "Compared only the daily figures in the range: no months, titles, paths, "
                "page counters or replies."
            ]
        causes = summary.causes(work, archived.catalog, imports, position)
        self._notes = [*counters.notes, *causes, *summaries]
        self._notes += [
            f"{site}: an expiry is not finished. If none is running, run `footfall expire`."
            for site in sorted(behind | catalog.uncleared.keys())
        ]
        if generation.rules.sources_version not in ("", lists_version()):
            self._notes.append(
                "Sources and channels were counted with other lists than this release has, "
                "so they may differ until `footfall rebuild` has run."
            )
        return stored

    def _choose(
        self, archived: ArchivedEvents, sites: dict[str, str]
    ) -> tuple[list[ReplyCheck | JourneyCheck], AskedRows | None]:
        """Choose the replies to recount, all from one batch of days."""
        work, batch = self._work, archived.load_sample(self._zones, sites, self._seed)
        questions = [
            (site, question_within(batch, self._past_cut(archived.catalog, site, question)))
            for site, question in choose_questions(work, sites, self._seed)
        ]
        if not questions:
            return [], None
        journey = journey_within(batch, choose_journey(work, sites, self._seed))
        self._preface = [
            f"Recounted a funnel, credit, cohorts and {len(questions)} filtered replies, "
            f"chosen by `--seed {self._seed}`."
        ]
        replies = ReplyCheck(work, questions, self._answer)
        journeys = JourneyCheck(work, journey, self._figures)
        return [replies, journeys], AskedRows(work, questions, journey)

    def _recount(
        self,
        archived: ArchivedEvents,
        filed: FiledSums,
        earlier: EarlierRows,
        stored: StoredFigures,
        checks: Sequence[ReplyCheck | JourneyCheck],
        asked: AskedRows | None,
    ) -> None:
        """Recount and compare each batch of days in turn, and then recount the replies."""
        work, zones = self._work, self._zones

        def recount_replies() -> None:
            for check in checks:
                check.recount_share()

        if len(archived.batches) == 1:  # then no rows have to be kept for the replies
            asked = None
        for days in archived.batches:
            next_day = None if days == archived.batches[-1] else days.stop
            archived.load(days, zones)
            if days.stop > archived.first_day:
                earlier.read_last_views(days)
            recount(work, zones, asked.note_share if asked else recount_replies, next_day)
            if asked and next_day is not None:
                asked.end_batch(days)
            added = 0  # a batch can span years of summary days
            for first_day, size in filed.add_before(days.stop):
                if (added := added + size) > ROWS_AT_ONCE:
                    compare(work, stored, first_day)
                    added = 0
            compare(work, stored, next_day)
        for _ in asked.shares(zones) if asked else ():
            recount_replies()

    def _is_overtaken(self, at_start: Catalog) -> bool:
        """Whether a rebuild has dropped the database, or a cut's files have changed."""
        before, now = (
            {host: (cut.ms, cut.states) for host, cut in catalog.cuts.items()}
            for catalog in (at_start, self._archive.catalog())
        )
        return self._served() != self._generation or before != now

    def _past_cut(self, catalog: Catalog, host: str, question: Question) -> Question:
        """Move its days past the first one kept, whose visits may have begun before the cut."""
        days = question.days
        if not days or host not in catalog.cuts:
            return question
        later = max(0, calendar_for(self._zones[host]).day(catalog.cut(host).ms) + 1 - days.first)
        return replace(question, days=Days(days.first + later, days.last + later))

    def _answer(self, host: str, question: Question) -> Answer:
        return self._figures(host).read(question)

    def _figures(self, host: str) -> Figures:
        site = self._settings.need_site(host)
        return Figures(self._redis, self._clickhouse, self._generation, site)

    def _served(self) -> Generation:
        generation = usable_generation(self._redis, self._settings.need_redis().prefix)
        if generation is None:
            raise RebuildNeededError("Redis holds no figures")
        return generation

    def _erasures_finish(self) -> bool:
        deadline = time.monotonic() + ERASE_PATIENCE_S
        while any(
            erasure.stage is not ErasureStage.DONE for erasure in self._archive.catalog().erasures
        ):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.5)
        return True
