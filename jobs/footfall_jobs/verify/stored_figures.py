"""Copies what ClickHouse holds into DuckDB, in pieces of a bounded size."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Final

from footfall_core.clients.clickhouse import ClickHouse, literal
from footfall_core.model.dimensions import ABOUT_VERSIONS, LIMITED, OTHER, PAGES, PROP_NAMES, TABLES
from footfall_core.model.pages import page_id
from footfall_core.model.times import to_date
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify import checksum

ROWS_AT_ONCE: Final = 100_000
_ANY_DAY: Final = range(-(2**31), 2**31 - 1)

_TABLES: Final = """
CREATE OR REPLACE TEMP TABLE stored
    (site TEXT, figure TEXT, period TEXT, day INTEGER, utc_day INTEGER, name TEXT, value DOUBLE);
CREATE OR REPLACE TEMP TABLE stored_paths (site TEXT, page TEXT, path TEXT);
CREATE OR REPLACE TEMP TABLE stored_abouts
    (site TEXT, page UBIGINT, title TEXT, authors TEXT[], section TEXT, published TEXT)
"""
_OF_SITE: Final = "({host:String} = '' OR site = {host:String})"
_OF_DAYS: Final = f"{_OF_SITE} AND day IN {{days:Array(Int32)}}"
_ROWS: Final = "$rows AND day IN {days:Array(Int32)}"  # see `StoredFigures.rows`
_IN_RANGE: Final = f"{_OF_SITE} AND day >= {{start:Int32}} AND day < {{stop:Int32}}"
_PERIOD: Final = "if(period = 0, 'day', 'month')"

# What each day costs to read. A hundred events take about as long to hash as a sum takes to copy.
_SIZES: Final = f"""
SELECT day, sum(size) FROM (
    SELECT day, count() AS size FROM sums WHERE {_IN_RANGE} GROUP BY day
    UNION ALL SELECT day, count() FROM summary_sums WHERE {_IN_RANGE} GROUP BY day
    UNION ALL SELECT day, count() FROM page_sums WHERE {_IN_RANGE} GROUP BY day
    UNION ALL SELECT day, count() FROM about_versions WHERE {_IN_RANGE} GROUP BY day
    UNION ALL SELECT day, intDiv(count(), 100) + countIf(over_limit != 0) FROM events
    WHERE {_IN_RANGE} GROUP BY day
) GROUP BY day ORDER BY day
"""
_CLOSED_ROWS: Final = f"""
SELECT day, count() FROM events WHERE {_OF_SITE} AND day < {{first:Int32}} GROUP BY day ORDER BY day
"""
_ROW_FIGURES: Final = f"""
SELECT site, entry.1, 'day', day, 0, '', entry.2 FROM (
    SELECT site, day, sum(sign) AS size,
        bitAnd(sum(sign * {checksum.IN_CLICKHOUSE}), toInt64(4294967295)) AS hash
    FROM {_ROWS} GROUP BY site, day
) ARRAY JOIN [('rows', size), ('checksum', hash)] AS entry
"""
# What a row that is past a limit takes from its own names and adds to `(other)`: the limit, the
# figure, the names, and how much.
_PAGE_AMOUNTS: Final = {
    PAGES: "kind = 0",
    "page_ms": "engaged_ms",
    "page_depths": "greatest(scroll - greatest(previous_scroll, 0), 0)",
    "page_readers": "scroll >= 0 AND previous_scroll < 0",
}
_MOVED: Final = [
    *((TABLES[PAGES], figure, "[toString(page)]", n) for figure, n in _PAGE_AMOUNTS.items()),
    *((d, d.table, f"[{d.field}]", "1") for d in TABLES.values() if d.limit and not d.is_page),
    (PROP_NAMES, PROP_NAMES.table, r"extractAll(props, '\n(.*?)\t')", "1"),
]
_MOVES: Final = ", ".join(
    f"({LIMITED.index(d)}, '{figure}', {names}, '{page_id(OTHER) if d.is_page else OTHER}', "
    f"toInt64({amount}))"
    for d, figure, names, amount in _MOVED
)
_SUMS: Final = f"""
SELECT site, figure, {_PERIOD}, day, 0, name, sum(value) AS total
FROM sums WHERE {_OF_DAYS} GROUP BY site, figure, period, day, name
UNION ALL
SELECT site, concat('summary:', figure), {_PERIOD}, day, 0, name, sum(value) FROM summary_sums
WHERE site IN {{summary_sites:Array(String)}} AND {_OF_DAYS}
GROUP BY site, figure, period, day, name
UNION ALL
SELECT site, 'pages', {_PERIOD}, day, utc_day, toString(page), sum(views)
FROM page_sums WHERE {_OF_DAYS} GROUP BY site, period, day, utc_day, page
UNION ALL
SELECT site, 'about_versions', 'day', day, 0,
    concat_ws(' ', toString(page), toString(about_id), lower(hex(MD5(max(about))))), sum(sent)
FROM about_versions WHERE {_OF_DAYS} GROUP BY site, day, page, about_id
UNION ALL
SELECT site, 'over:about', 'day', day, 0, toString(about_id), sum(sign) FROM {_ROWS}
AND bitTest(over_limit, {LIMITED.index(ABOUT_VERSIONS)})
GROUP BY site, day, about_id
UNION ALL
SELECT site, concat('over:', entry.2) AS moved, 'day', day,
    toInt32(if(entry.2 = 'pages', intDiv(ts, 86400000), 0)) AS utc_day, side.1 AS side_name,
    sum(sign * side.2 * entry.5)
FROM (SELECT * FROM {_ROWS} AND over_limit != 0)
ARRAY JOIN arrayFilter(move -> bitTest(over_limit, move.1), [{_MOVES}]) AS entry
ARRAY JOIN arrayPushBack(arrayMap(one -> (one, -1), entry.3), (entry.4, 1)) AS side
GROUP BY site, moved, day, utc_day, side_name
"""
# What views from the day `stop` on add to the visits that began before it. A run that ends there
# takes them at their word, as it does the marks of `over_limit`.
_LATER_VIEWS: Final = """
SELECT site, concat('over:', entry.1) AS moved, 'day', visit_day, 0, entry.2 AS moved_name,
    sum(sign * entry.3)
FROM (
    SELECT site, visit_day, sign, number, gap_ms, page, previous_page FROM $rows
    AND kind = 0 AND day >= {stop:Int32} AND visit_day IN {days:Array(Int32)}
)
ARRAY JOIN [
    ('bounces', '', -toInt64(number = 2)), ('visit_ms', '', toInt64(gap_ms)),
    ('exit_pages', toString(page), 1), ('exit_pages', toString(previous_page), -1)
] AS entry
GROUP BY site, moved, visit_day, moved_name
"""


class StoredFigures:
    """Fills the tables `stored`, `stored_abouts` and `stored_paths`, for one site or for all.

    A month's sums count as part of its first day. With `days`, no other day is read. Summary days
    are read for `summary_sites`.
    """

    def __init__(
        self,
        work: Scratch,
        database: ClickHouse,
        host: str | None,
        cuts: Mapping[str, int],
        summary_sites: Collection[str],
        days: range | None,
    ) -> None:
        self.host = host
        self.is_ranged = days is not None
        # An unfinished expiry leaves rows from before the cut, which the expired sums stand for.
        cut = f"{[0, *cuts.values()]}[indexOf({literal(list(cuts))}, toString(site)) + 1]"
        self.rows = f"events WHERE ts >= {cut}" + (f" AND site = {literal(host)}" if host else "")
        self.closed_rows: dict[int, int] = {}  # by day, in order, before the first open one
        self._first_open = 0
        self._work = work
        self._database = database
        self._site = {"host": host or ""}
        self._days = _ANY_DAY if days is None else days
        limits = {"start": self._days.start, "stop": self._days.stop}
        self._values = self._site | limits | {"summary_sites": list(summary_sites)}
        self._sizes: dict[int, int] = {}  # by day, of those with anything to read
        self._read: set[int] = set()
        work.db.execute(_TABLES)
        if days is not None:
            work.db.execute(
                f"SET VARIABLE first_day = {days[0]}; SET VARIABLE last_day = {days[-1]}"
            )

    def open_days(self, first: int) -> set[int]:
        """Those with sums that an event of this day or a later one can change. Call it first."""
        self._sizes = {row[0]: row[1] for row in self._database.rows(_SIZES, self._values)}
        self._first_open = first
        self.closed_rows = self._count_closed_rows()
        begun = self._database.rows(
            f"SELECT DISTINCT visit_day FROM {self.rows} AND day >= {first}"
        )
        return {first, *(d for d in self._sizes if d >= first), *(d for (d,) in begun if d)}

    def has_closed_day_changed(self) -> bool:
        """Since `open_days`. A load only ever adds rows, even to take one back."""
        return self._count_closed_rows() != self.closed_rows

    def _count_closed_rows(self) -> dict[int, int]:
        return dict(self._database.rows(_CLOSED_ROWS, self._site | {"first": self._first_open}))

    def read_before(self, stop: int | None) -> None:
        """Read the days before `stop`, or all, that have not been read yet."""
        unread = self._sizes.keys() - self._read
        for days in self._in_pieces(day for day in unread if stop is None or day < stop):
            self.read_days(days)

    def with_months(self, days: Collection[int]) -> Iterator[list[int]]:
        """These days and the first of their months, in groups for `read_days`."""
        return self._in_pieces({*days, *(day + 1 - to_date(day).day for day in days)})

    def _in_pieces(self, days: Iterable[int]) -> Iterator[list[int]]:
        """Group days so that each group is about `ROWS_AT_ONCE` to read."""
        piece: list[int] = []
        size = 0
        for day in sorted(filter(self._days.__contains__, days)):
            if piece and size + self._sizes.get(day, 0) > ROWS_AT_ONCE:
                yield piece
                piece, size = [], 0
            piece.append(day)
            size += self._sizes.get(day, 0)
        if piece:
            yield piece

    def read_days(self, days: list[int]) -> None:
        """Replace what was read of these days before."""
        work, values = self._work, self._values | {"days": days}
        self._read.update(days)
        work.rows("DELETE FROM stored WHERE period <> 'all' AND day IN (SELECT unnest(?))", days)
        for query in [_ROW_FIGURES, _LATER_VIEWS] if self.is_ranged else [_ROW_FIGURES]:
            work.insert("stored", self._database.rows(query.replace("$rows", self.rows), values))
        size = sum(self._sizes.get(day, 0) for day in days)
        sums = f"SELECT * FROM ({_SUMS}) WHERE total != 0".replace("$rows", self.rows)
        work.insert("stored", self._in_parts(sums, "name", size, values))

    def read_abouts(self, after_load: int) -> bool:
        """Replace the `about` of the pages that later loads chose for. Say if there are any."""
        rows = f"FROM abouts FINAL WHERE {_OF_SITE} AND load > {after_load}"
        [[size]] = self._database.rows(f"SELECT count() {rows}", self._site)
        if size:
            abouts = f"SELECT site, page, title, authors, section, published {rows}"
            self._work.db.execute("CREATE TEMP TABLE newer AS FROM stored_abouts LIMIT 0")
            # Each is some ten times as long as a sum.
            self._work.insert("newer", self._in_parts(abouts, "page", size * 10, self._site))
            self._work.db.execute("""
                DELETE FROM stored_abouts WHERE (site, page) IN (SELECT site, page FROM newer);
                INSERT INTO stored_abouts FROM newer;
                DROP TABLE newer
            """)
        return bool(size)

    def read_paths(self) -> None:
        [[size]] = self._database.rows(f"SELECT count() FROM paths WHERE {_OF_SITE}", self._site)
        paths = f"SELECT DISTINCT site, toString(page), path FROM paths WHERE {_OF_SITE}"
        self._work.insert("stored_paths", self._in_parts(paths, "page", size, self._site))

    def _in_parts(
        self, sql: str, column: str, size: int, parameters: dict[str, Any]
    ) -> Iterator[list[Any]]:
        """The `size` or so rows of a query that ends in a WHERE, fetched a part at a time."""
        parts = size // ROWS_AT_ONCE + 1
        for part in range(parts):
            condition = f"cityHash64({column}) % {parts} = {part}"
            yield from self._database.rows(f"{sql} AND {condition}", parameters)
