"""Where one question's figures come from, and what is added to the rows of its tables."""

from collections.abc import Mapping
from dataclasses import dataclass

from footfall_core.model.dimensions import EVENTS, PAGES, dimension_of
from footfall_core.model.pages import page_id
from footfall_core.warehouse.reading.extent import ALL_TIME, Extent
from footfall_core.warehouse.reading.from_events import FromEvents
from footfall_core.warehouse.reading.from_sums import FromSums
from footfall_core.warehouse.reading.named_events import with_details
from footfall_core.warehouse.reading.page_details import select_abouts, with_page_details
from footfall_core.warehouse.reading.questions import TableRow
from footfall_core.warehouse.reading.statement import Results, Statement
from footfall_core.warehouse.reading.summaries import FromSummaries
from footfall_core.warehouse.reading.tables import parse_table

Tables = Mapping[str, list[TableRow]]


@dataclass(frozen=True)
class Plan:
    statement: Statement
    extent: Extent
    rows: FromEvents
    source: FromSums | FromEvents  # the sums if they can answer, or else `rows`
    summaries: FromSummaries | None

    @property
    def is_summed(self) -> bool:
        return self.source is not self.rows

    @property
    def is_all_time(self) -> bool:
        return self.extent.days == ALL_TIME

    def parse(self, results: Results, table: str) -> list[TableRow]:
        with_latest = self.is_all_time and dimension_of(table).has_latest
        return parse_table(results, table, with_latest=with_latest)

    def details(self, tables: Tables, *, has_abouts: bool) -> list[str]:
        """The SELECTs for `with_all_details`, about only the pages and events that are listed."""
        of_pages = [rows for name, rows in tables.items() if dimension_of(name).is_page]
        listed = {page_id(row.name) for rows in of_pages for row in rows}
        viewed = [page_id(row.name) for row in tables.get(PAGES, [])]
        named, source = tables.get(EVENTS, []), self.source
        return [
            *([select_abouts(listed)] if listed and has_abouts else []),
            *([source.page_visitors(viewed), source.page_reading(viewed)] if viewed else []),
            *(self.rows.named_events.details(named, as_summed=self.is_summed) if named else []),
            *(self.summaries.visitors(viewed, of_events=bool(named)) if self.summaries else []),
        ]


def with_all_details(tables: Tables, details: Results) -> dict[str, list[TableRow]]:
    def complete(name: str, rows: list[TableRow]) -> list[TableRow]:
        if dimension_of(name).is_page:
            return with_page_details(rows, details)
        return with_details(rows, details) if name == EVENTS else rows

    return {name: complete(name, rows) for name, rows in tables.items()}
