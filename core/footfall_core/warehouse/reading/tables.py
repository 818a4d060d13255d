"""Names, searches, sorts and cuts the rows of tables, whether they come from sums or events."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from footfall_core.model.dimensions import OTHER, dimension_of
from footfall_core.model.filters import Operator
from footfall_core.model.pages import page_id
from footfall_core.warehouse.reading.conditions import compare, shown
from footfall_core.warehouse.reading.page_details import ABOUTS, names_in_about
from footfall_core.warehouse.reading.questions import TableRow, Window
from footfall_core.warehouse.reading.statement import Results, Statement, select
from footfall_core.warehouse.schema import OF_SITE

MAX_ROWS: Final = 1_000_000  # of a table that is read whole


def rank_names(statement: Statement, tables: Sequence[str], source: str, window: Window) -> str:
    """`source` has `of_table`, `stored` as text, `amount`, and visitors by `latest` place."""
    cases = [
        f"of_table = '{d.table}', {shown(d, 'toUInt16OrZero(stored)' if d.names else 'stored')}"
        for d in map(dimension_of, tables)
        if d.names or d.prefix
    ]
    name = f"multiIf({', '.join(cases)}, stored)" if cases else "stored"
    # A place where no visit began can still be someone's latest, so it gets a row.
    rest = f"""FROM (
            SELECT of_table, {name} AS title, sum(amount) AS total, sum(latest) AS people
            FROM ({source}) GROUP BY of_table, title
            HAVING (total > 0 OR people > 0) AND {_search(statement, "title", window)}
        ) ORDER BY total DESC, if(total = 0, people, 0) DESC, title {_cut(window)} BY of_table"""
    return select("of_table", "title", ["total", "people"], rest)


def rank_pages(statement: Statement, table: str, source: str, window: Window) -> str:
    """`source` has a page's `id` and an `amount`. A search may end a path with a slash."""
    totals = f"SELECT id, sum(amount) AS total FROM ({source}) GROUP BY id HAVING total > 0"
    if window.limit is not None and not window.search:  # then only the leaders need their paths
        totals += f" ORDER BY total DESC LIMIT {window.offset + window.limit} WITH TIES"
    found = _search(statement, "path || '/'", window)
    if any(window.search):
        titled = _search(
            statement, "title", replace(window, search=(*filter(None, window.search),))
        )
        found += f" OR page IN (SELECT page FROM {ABOUTS} AND {titled})"
    rest = f"""FROM (
            SELECT DISTINCT path, total FROM (
                SELECT page, path FROM paths WHERE {OF_SITE}
                UNION ALL SELECT toUInt64({page_id(OTHER)}), '{OTHER}'
            ) AS named JOIN ({totals}) AS counted ON page = id
            WHERE {found}
        ) ORDER BY total DESC, path {_cut(window)}"""
    return select(f"'{table}'", "path", ["total", "0"], rest)


def rank_abouts(statement: Statement, tables: Sequence[str], source: str, window: Window) -> str:
    """The tables of authors and sections. `source` is as for `rank_pages`."""
    names = (f"arrayMap(one -> ('{t}', one), {names_in_about(dimension_of(t))})" for t in tables)
    by_name = f"""SELECT row.1 AS of_table, row.2 AS stored, total AS amount, 0 AS latest FROM (
            SELECT id, sum(amount) AS total FROM ({source}) GROUP BY id
        ) AS counted JOIN (
            SELECT page, arrayJoin(arrayConcat({", ".join(names)})) AS row FROM {ABOUTS}
        ) AS named ON page = id"""
    return rank_names(statement, tables, by_name, window)


def parse_table(results: Results, table: str, *, with_latest: bool) -> list[TableRow]:
    order = sorted(
        (-total, 0 if total else -people, name, people) for name, (total, people) in results[table]
    )
    return [
        TableRow(name, -total, people if with_latest else None) for total, _, name, people in order
    ]


def _search(statement: Statement, name: str, window: Window) -> str:
    tests = [
        compare(name, Operator.CONTAINS if text else Operator.IS, statement.text(text))
        for text in window.search
    ]
    return f"({' OR '.join(tests) or 'true'})"


def _cut(window: Window) -> str:
    return f"LIMIT {window.offset}, {MAX_ROWS + 1 if window.limit is None else window.limit}"
