"""One site's figures in one generation."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Final, TypeVar

from redis import Redis

from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.counting.calendar import calendar_for
from footfall_core.model.dimensions import (
    ALL_TABLES,
    NEXT_PAGES,
    OTHER,
    PREVIOUS_PAGES,
    dimension_of,
)
from footfall_core.model.errors import FootfallError
from footfall_core.model.pages import page_id
from footfall_core.model.records import About
from footfall_core.model.times import now_ms
from footfall_core.settings import Site
from footfall_core.state.generations import Generation, no_generation, usable_generation
from footfall_core.state.keys import NO_GENERATION, generation_pointer
from footfall_core.state.position import read_position
from footfall_core.state.summary_days import read_summary_days
from footfall_core.warehouse.databases import database_of
from footfall_core.warehouse.reading.extent import ALL_TIME, Extent, read_overhang
from footfall_core.warehouse.reading.from_events import DEPTHS, FromEvents
from footfall_core.warehouse.reading.from_sums import FromSums, active_days
from footfall_core.warehouse.reading.page_details import (
    HAS_ABOUTS,
    parse_abouts,
    parse_reading,
    select_abouts,
)
from footfall_core.warehouse.reading.plan import Plan, with_all_details
from footfall_core.warehouse.reading.questions import (
    Answer,
    Days,
    Interval,
    PageAnswer,
    Question,
    Reading,
    TableRow,
)
from footfall_core.warehouse.reading.series import WHOLE, parse_series, parse_totals
from footfall_core.warehouse.reading.statement import ROWS_A_PART, Results, Statement, select
from footfall_core.warehouse.reading.summaries import FromSummaries, Summaries
from footfall_core.warehouse.reading.tables import MAX_ROWS
from footfall_core.warehouse.schema import COUNTED_PAGE, OF_SITE

_SUMMED: Final = frozenset(ALL_TABLES) - {PREVIOUS_PAGES, NEXT_PAGES}

_Result = TypeVar("_Result")


class Figures:
    """Answers questions about one site. It blocks, and never writes.

    A read raises `WarehouseLostError` if ClickHouse lacks rows that were loaded into it.
    """

    def __init__(
        self, redis: Redis, clickhouse: ClickHouse, generation: Generation, site: Site
    ) -> None:
        self.site = site
        self.generation = generation
        self.database = database_of(clickhouse, generation.keys)
        self.position = read_position(redis, generation)  # every read is at least this fresh
        counted_in = redis.execute_command("HGET", generation.keys.timezones, site.host)
        self.calendar = calendar_for(counted_in.decode() if counted_in else site.timezone)
        self.summaries = Summaries(read_summary_days(redis, generation.keys, site.host))

    @property
    def today(self) -> int:
        return self.calendar.day(now_ms())

    def check(self) -> None:
        """Call it before reading `database` in any other way."""
        self.statement().run([])

    def days_so_far(self) -> Days:
        """From the first day with any figure until today."""
        return self._days_of(self.statement().run([active_days()]))

    def read(self, question: Question) -> Answer:
        plan, interval = self._plan(question), question.interval
        source, summaries = plan.source, plan.summaries
        of_about = [name for name in question.tables if dimension_of(name).is_about]
        others = [name for name in question.tables if name not in of_about]

        results = plan.statement.run(
            [
                *([HAS_ABOUTS] if question.tables else []),
                *([active_days()] if plan.is_all_time else []),
                *(source.series(interval) if interval else []),
                *([summaries.day_totals()] if summaries and interval is Interval.HOUR else []),
                *source.tables(others, question.window),
            ]
        )
        tables = {name: plan.parse(results, name) for name in question.tables}
        # The second query asks only about the pages, events and days that the first has found.
        has_abouts = bool(results["has_abouts"])
        more = plan.statement.run(
            [
                *(source.tables(of_about, question.window) if has_abouts else []),
                *plan.details(tables, has_abouts=has_abouts),
                *([] if plan.is_summed else plan.rows.lengths(results)),
            ]
        )
        results[WHOLE] += more[WHOLE]
        days = self._days_of(results) if plan.is_all_time else plan.extent.days
        series = parse_series(results, days, interval, self.calendar) if interval else []
        return Answer(
            days,
            parse_totals(results, with_repeats=plan.is_summed),
            summaries.marked(series, interval) if summaries and interval else series,
            with_all_details(tables, more) | {name: plan.parse(more, name) for name in of_about},
        )

    def read_table(self, question: Question) -> tuple[Days, Iterator[TableRow]]:
        """The days and rows of the question's one table, which may be too long for memory.

        The rows and their totals are of one instant. Their details are read a part at a time.
        """
        plan, [table] = self._plan(question), question.tables
        found = plan.statement.run([HAS_ABOUTS, *([active_days()] if plan.is_all_time else [])])
        [ranked] = plan.source.tables([table], question.window)

        def rows() -> Iterator[TableRow]:
            for results in plan.statement.run_in_parts(ranked, MAX_ROWS):
                part = {table: plan.parse(results, table)}
                details = plan.details(part, has_abouts=bool(found["has_abouts"]))
                yield from with_all_details(part, plan.statement.run(details))[table]

        return self._days_of(found) if plan.is_all_time else plan.extent.days, rows()

    def page(self, path: str, question: Question) -> PageAnswer:
        statement, filters, page = self.statement(), question.filters, page_id(path)
        extent, interval = self._extent(statement, question), question.interval or Interval.DAY
        only = f"{COUNTED_PAGE if path == OTHER else 'page'} = {page}"
        rows = FromEvents(statement, extent, filters, self.calendar)
        summaries = None if filters else self._from_summaries(extent)
        has_expired = summaries and self.summaries.cut_ms
        reading = FromSums(statement, extent, with_summaries=False) if has_expired else rows
        results = statement.run(
            [
                rows.views(interval, only),
                reading.page_reading([page]),
                rows.reached(page),
                select_abouts([page]),
                *([summaries.page(page)] if summaries else []),
            ]
        )
        return PageAnswer(
            extent.days,
            parse_totals(results, with_repeats=False),
            parse_series(results, extent.days, interval, self.calendar),
            {},
            parse_abouts(results).get(page, About()),
            parse_reading(results).get(page, Reading()),
            {d: n for _, found in results["reached"] for d, n in zip(DEPTHS, found, strict=True)},
        )

    def titles(self, paths: Collection[str]) -> dict[str, str]:
        """By path, for those that have one."""
        titles: dict[str, str] = {}
        remaining = iter(paths)
        while ids := {page_id(path): path for path in islice(remaining, ROWS_A_PART)}:
            found = parse_abouts(self.statement().run([select_abouts(ids)]))
            titles |= {ids[page]: about.title for page, about in found.items() if about.title}
        return titles

    def has_page(self, path: str) -> bool:
        """Whether a beacon, the edge or an opening balance has named this page."""
        where = f"WHERE {OF_SITE} AND page = {page_id(path)} LIMIT 1"
        tables = ("paths", "counter_parts")
        selects = [select("'page'", "''", ["1"], f"FROM {table} {where}") for table in tables]
        return bool(self.statement().run(selects)["page"])

    def begin(self, question: Question) -> tuple[Statement, Extent]:
        """For a module that has queries of its own on the question's rows."""
        statement = self.statement()
        return statement, self._extent(statement, question)

    def statement(self) -> Statement:
        is_served = self.generation.keys.generation != NO_GENERATION
        return Statement(self.database if is_served else None, self.site.host, self.position.load)

    def _plan(self, question: Question) -> Plan:
        statement = self.statement()
        is_summed = not question.filters and _SUMMED.issuperset(question.tables)
        if is_summed and question.until is None:
            extent = self._since_cut(Extent(question.days or ALL_TIME))
        else:
            extent = self._extent(statement, question)
        rows = FromEvents(statement, extent, question.filters, self.calendar)
        summaries = self._from_summaries(extent) if is_summed else None
        source = FromSums(statement, extent, with_summaries=bool(summaries)) if is_summed else rows
        return Plan(statement, extent, rows, source, summaries)

    def _extent(self, statement: Statement, question: Question) -> Extent:
        days = question.days or self._days_of(statement.run([active_days()]))
        until = question.until
        until_ms = None if until is None else self.calendar.at(days.last, until)
        return self._since_cut(Extent(days, until_ms, read_overhang(statement, days)))

    def _since_cut(self, extent: Extent) -> Extent:
        ms = self.summaries.cut_ms
        return replace(extent, since_ms=ms, since_day=self.calendar.day(ms)) if ms else extent

    def _from_summaries(self, extent: Extent) -> FromSummaries | None:
        days = extent.whole_days  # a summary day cannot be cut short
        held = self.summaries.within(days)
        return FromSummaries(days, held) if held else None

    def _days_of(self, results: Results) -> Days:
        active = [self.today, *self.summaries.days, *(int(day) for day, _ in results["active"])]
        return Days(min(active), max(active))


def with_figures(
    redis: Redis,
    clickhouse: ClickHouse,
    prefix: str,
    site: Site,
    read: Callable[[Figures], _Result],
) -> _Result:
    """Call `read` on the served generation, and again if a rebuild replaces that meanwhile.

    Before the first rollup has run, every figure is 0 and there is no `as_of`.
    """
    while True:
        served = usable_generation(redis, prefix)
        try:
            result = read(Figures(redis, clickhouse, served or no_generation(prefix), site))
        except FootfallError:
            if not _is_replaced(redis, served):
                raise
        else:
            if not _is_replaced(redis, served):
                return result


def _is_replaced(redis: Redis, served: Generation | None) -> bool:
    if served is None:
        return False
    return bool(
        redis.get(generation_pointer(served.keys.prefix)) != served.keys.generation.encode()
    )
