"""What pages say of themselves, and how they were read."""

from collections.abc import Collection, Sequence
from typing import Final

from footfall_core.model.dimensions import Dimension
from footfall_core.model.pages import page_id
from footfall_core.model.records import About
from footfall_core.warehouse.reading.questions import Reading, TableRow
from footfall_core.warehouse.reading.statement import Results, added_up, select
from footfall_core.warehouse.schema import OF_SITE

# What follows FROM, for the version of each page's `about` that stands.
ABOUTS: Final = f"abouts FINAL WHERE {OF_SITE}"
# Gives a row if the site has any. Even an empty query takes milliseconds, so this is asked first.
HAS_ABOUTS: Final = select("'has_abouts'", "''", ["0"], f"FROM abouts WHERE {OF_SITE} LIMIT 1")
READING: Final = "reading"  # labels rows of a page's milliseconds, summed depths and readers


def among(pages: Collection[int], column: str = "page", *, as_text: bool = False) -> str:
    """SQL for whether the column holds the id of one of these pages, of up to `ROWS_A_PART`."""
    return f"{column} IN {list(map(str, pages)) if as_text else list(pages)}"


def names_in_about(dimension: Dimension) -> str:
    """SQL for the array of a page's authors, or of its section if it has one."""
    return f"arrayFilter(name -> name != '', arrayFlatten([{dimension.field}]))"


def select_abouts(pages: Collection[int]) -> str:
    lines = "toString(page), title, arrayStringConcat(authors, '\\t'), section, published"
    return select(
        "'about'", f"concat_ws('\\n', {lines})", ["0"], f"FROM {ABOUTS} AND {among(pages)}"
    )


def parse_abouts(results: Results) -> dict[int, About]:
    found = (text.partition("\n") for text, _ in results["about"])
    return {int(page): About.unpack(packed) for page, _, packed in found}


def parse_reading(results: Results) -> dict[int, Reading]:
    return {
        int(page): Reading(ms // 1000, round(depths / readers, 1) if readers else None)
        for page, (ms, depths, readers) in results[READING]
    }


def with_page_details(rows: Sequence[TableRow], results: Results) -> list[TableRow]:
    abouts, reading = parse_abouts(results), parse_reading(results)
    visitors = added_up(results["readers"])
    return [
        row._replace(
            visitors=min(row.total, visitors[str(page)]),
            title=abouts.get(page, About()).title,
            reading=reading.get(page, Reading()),
        )
        for row in rows
        for page in [page_id(row.name)]
    ]
