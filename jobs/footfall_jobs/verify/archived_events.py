"""The archive's events, a batch of days at a time, cut off where the rollup stood at an instant."""

import random
from collections.abc import Collection, Mapping, Sequence
from datetime import time
from itertools import pairwise
from typing import Final

from footfall_core.archive.copying import copy_topic
from footfall_core.archive.day_reader import DayReader
from footfall_core.archive.schema import TEXT_BYTES
from footfall_core.archive.store import Archive
from footfall_core.counting.calendar import calendar_for
from footfall_core.model.site_rules import Rulebook
from footfall_core.model.times import DAY_MS
from footfall_core.settings import Settings
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify.ruled_events import apply_rules

ALL_DAYS: Final = range(1_000_000)
BATCH_EVENTS: Final = 500_000  # a batch ends with the day that takes it past this

_ANY_EVENT: Final = "FROM archived WHERE list_contains(?, site) AND engaged_ms < 0 LIMIT 1"
# Those who, in one UTC day, reach a daily limit or have an event in every hour. Of anyone else,
# nothing from before that day bears on what follows it, but for their last view.
_RESTLESS: Final = f"""
CREATE OR REPLACE TEMP TABLE restless AS
SELECT key FROM counted {{}} GROUP BY key
HAVING count(DISTINCT ts // 3600000) = 24 OR count(*) > 2000 OR sum({TEXT_BYTES}) > 262144
"""


class ArchivedEvents:
    """Gives one batch as the view `archived`, with the site rules applied, and its `bounds`.

    A batch is a range of days, which each site has in its own time zone. At first they cover all
    time before the day `stop`. If `host` is given, they have only that site.
    """

    def __init__(
        self,
        work: Scratch,
        settings: Settings,
        archive: Archive,
        rules: Rulebook,
        host: str | None,
        stop: int,
    ) -> None:
        self._work = work
        self._settings = settings
        self._archive = archive
        self._rules = rules
        self._host = host
        self._is_counted = "true"
        self._first_utc_day = 0  # no earlier file is read
        self._loaded: tuple[range, Mapping[str, str]] | None = None
        work.rows("SET VARIABLE host = ?::TEXT", host)
        self._copy()
        self.batches = self._batches(0, stop)
        self.first_day = 0  # earlier batches only lead up to it

    def load_sample(self, zones: Mapping[str, str], hosts: Collection[str], seed: int) -> range:
        """Load a batch that `seed` chooses among those with events of `hosts`, and return it."""
        for days in random.Random(seed).sample(self.batches, len(self.batches)):
            self.load(days, zones)
            if self._work.rows(_ANY_EVENT, list(hosts)):
                break
        return days

    def cut_at(self, offsets: Sequence[int], imports: int) -> None:
        """From the next `load`, `counted` has the events before these offsets and `imports`."""
        copied = [position.offset for position in self.catalog.positions]
        is_short = len(copied) < len(offsets) or any(map(int.__lt__, copied, offsets))
        if is_short or self.catalog.imports < imports:
            self._copy()
        self._is_counted = f"""CASE
            WHEN life = 0 THEN "offset" <= {imports}
            WHEN life < {self.catalog.epoch} THEN true
            ELSE "offset" < {list(offsets)}["partition" + 1]
        END"""

    def start_at(self, first_day: int, zones: Mapping[str, str]) -> None:
        """Leave out of `batches` and `counted` all that the rows from this day on do not need.

        Given each visitor's last view, they need a whole UTC day before. Of a visitor who is
        restless in that, they need the days back to one in which they are not.
        """
        self.first_day = first_day
        starts = (start for start, _ in self._spans(range(first_day, first_day), zones).values())
        day = whole_day = min(starts) // DAY_MS - 1
        while day > 0:
            self.load(range(day, day + 1), {})
            self._work.db.execute(
                _RESTLESS.format("SEMI JOIN restless USING (key)" * (day < whole_day))
            )
            if day == whole_day:
                self._work.db.execute("CREATE TEMP TABLE followed AS FROM restless")
            if not self._work.rows("FROM restless LIMIT 1"):
                self._first_utc_day, stop = day, self.batches[-1].stop
                self._is_counted += f" AND (ts >= {whole_day * DAY_MS} OR key IN (FROM followed))"
                self.batches = self._batches(day - 1, first_day) + self._batches(first_day, stop)
                return
            day -= 1

    def load(self, days: range, zones: Mapping[str, str]) -> None:
        """Replace the batch, and its files on disk. A site with no zone is on UTC."""
        if (days, zones) != self._loaded:
            self._define_archived(days, zones)
            self._loaded = days, zones
        self._work.db.execute(
            f"CREATE OR REPLACE TEMP VIEW counted AS FROM archived WHERE {self._is_counted}"
        )

    def _batches(self, start: int, stop: int) -> list[range]:
        starts = [days.start for days in self._reader.ranges(range(start, stop), BATCH_EVENTS)]
        return [range(*ends) for ends in pairwise([start, *starts[1:], stop])]

    def _spans(self, days: range, zones: Mapping[str, str]) -> dict[str, list[int]]:
        """By time zone, when these days start and end."""
        used = {zones.get(self._host, "UTC")} if self._host else {"UTC", *zones.values()}
        return {
            zone: [calendar_for(zone).at(day, time()) for day in (days.start, days.stop)]
            for zone in used
        }

    def _copy(self) -> None:
        copy_topic(self._settings, self._archive)
        self.catalog = self._archive.catalog()
        self._reader = DayReader(self._archive, self.catalog, self._work.folder)
        self._loaded = None

    def _define_archived(self, days: range, zones: Mapping[str, str]) -> None:
        work, spans = self._work, self._spans(days, zones)
        starts, ends = zip(*spans.values(), strict=True)
        first = max(min(starts) // DAY_MS, self._first_utc_day)
        utc_days = range(first, (max(ends) - 1) // DAY_MS + 1)
        self._reader.fetch(utc_days).create_view(work.db, "all_sites", days=utc_days)
        events = "FROM all_sites WHERE getvariable('host') IS NULL OR site = getvariable('host')"
        if days != ALL_DAYS:
            sites = work.rows(f"SELECT DISTINCT site {events}")
            work.db.execute(
                "CREATE OR REPLACE TEMP TABLE bounds (site TEXT, start_ms BIGINT, end_ms BIGINT)"
            )
            work.insert("bounds", ((site, *spans[zones.get(site, "UTC")]) for (site,) in sites))
            events = """SELECT all_sites.* FROM all_sites JOIN bounds USING (site)
                WHERE ts >= start_ms AND ts < end_ms"""
        work.db.execute(f"CREATE OR REPLACE TEMP VIEW before_rules AS {events}")
        apply_rules(work, self._rules, "before_rules", "archived")
