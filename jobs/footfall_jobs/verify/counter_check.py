"""Compares page counters, while the reconciler goes on merging."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, TypeVar

from redis import Redis, ResponseError

from footfall_core.clients.bucket import Bucket
from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.model.errors import RebuildNeededError
from footfall_core.model.pages import page_id
from footfall_core.model.times import DAY_MS, to_date
from footfall_core.page_counters.counter_table import CounterTable, PartKind
from footfall_core.page_counters.edge_store import EdgeStore
from footfall_core.page_counters.writer import in_pieces, read_floors, read_page_counts
from footfall_core.state.generations import Generation
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify.recount import run_script

PATIENCE_S: Final = 60
_PAUSE_S: Final = 1
_ByPage = Mapping[int, int]
_Value = TypeVar("_Value")

_TABLES: Final = {
    "wrong_parts": "kind TEXT, period TEXT, page UBIGINT, expected DOUBLE, found DOUBLE",
    "counter_sums": "page UBIGINT, figure DOUBLE, views DOUBLE",
    "settled": "page UBIGINT, figure DOUBLE, views DOUBLE",
    "totals": "page UBIGINT, figure DOUBLE, views DOUBLE, is_settled BOOL",
    "floors": "page UBIGINT, stored BIGINT, held BIGINT, shown BIGINT",
    "edge_paths": "page UBIGINT, path TEXT",
}
# The recount compares these sums with the archive. A site's day is within one of the UTC day.
_BEACON_VIEWS: Final = """
SELECT page, sum(views) FROM page_sums WHERE site = {site:String} AND period = 0
AND day BETWEEN {first:Int32} - 1 AND {last:Int32} + 1
AND utc_day BETWEEN {first:Int32} AND {last:Int32} GROUP BY page
"""


class CounterCheck:
    """Call `read` before the recount, so that no floor is newer than its events, then `judge`."""

    def __init__(
        self,
        work: Scratch,
        redis: Redis,
        database: ClickHouse,
        bucket: Bucket,
        generation: Generation,
        hosts: Sequence[str],
    ) -> None:
        self.notes: list[str] = []
        self.is_whole = True
        self._work = work
        self._redis = redis
        self._database = database
        self._bucket = bucket
        self._generation = generation
        self._hosts = hosts
        self._paths: dict[int, str] = {}  # of one site's edge data in the bucket

    def read(self) -> None:
        self.notes, self.is_whole = [], True
        for table, columns in _TABLES.items():
            self._work.db.execute(f"CREATE OR REPLACE TEMP TABLE {table} (site TEXT, {columns})")
        for host in self._hosts:
            try:
                self.notes += self._read_when_still(host)
            except (ResponseError, ValueError) as error:
                cause = f"The page counters of {host} are damaged ({error})"
                raise RebuildNeededError(cause) from None

    def judge(self) -> None:
        """Add to `differences` what two readings agree on.

        A reconciler changes a floor in Redis first, and in the bucket a moment later.
        """
        work = self._work
        run_script(work, "counters")
        if work.value("SELECT count(*) FROM wrong_counters"):
            work.db.execute("CREATE OR REPLACE TEMP TABLE first_reading AS FROM wrong_counters")
            time.sleep(_PAUSE_S)
            self.read()
            run_script(work, "counters")
            work.db.execute(
                "INSERT INTO differences (FROM wrong_counters INTERSECT FROM first_reading)"
            )

    def _read_when_still(self, host: str) -> list[str]:
        table = CounterTable(self._database, host)
        store = EdgeStore(self._bucket, host, self._generation.rules)
        keys = self._generation.keys.site(host)

        def state() -> tuple[bytes | None, int, int, dict[int, dict[str, str]]]:
            revision, settled = self._redis.execute_command(
                "MGET", keys.edge_revision, keys.settled_version
            )
            return revision, int(settled or 0), table.version(int(settled or 0)), store.days()

        deadline = time.monotonic() + PATIENCE_S
        while True:
            _, settled_version, _, etags = before = state()
            self._paths = {}
            notes = list(self._read_parts(table, store, etags))
            notes += self._read_counters(table, store, settled_version)
            if before == state():
                self._work.insert("edge_paths", ((host, *one) for one in self._paths.items()))
                return notes
            for name in _TABLES:
                self._work.rows(f"DELETE FROM {name} WHERE site = ?", host)
            if time.monotonic() > deadline:
                self.is_whole = False
                return [f"{host}: page counters were left out, as a reconcile kept changing them."]
            time.sleep(_PAUSE_S)

    def _read_parts(
        self, table: CounterTable, store: EdgeStore, etags: Mapping[int, dict[str, str]]
    ) -> Iterator[str]:
        """Check and add up opening balances and days. Yield what the reconciler has yet to do."""
        host, insert, days = table.host, self._work.insert, table.days()
        current = {day for day, summary in days.items() if summary.etags == etags.get(day)}
        # The latest day was merged after its end, and with it each day that a beacon could change.
        # The views of the days that are not closed are as of then, so they are taken at their word.
        lateness_days = math.ceil(self._generation.info.max_lateness_ms / DAY_MS)
        last_closed = max(days, default=0) - lateness_days - 2

        def check(kind: str, period: str, expected: _ByPage, found: _ByPage) -> None:
            both = ((p, expected.get(p, 0), found.get(p, 0)) for p in {*expected, *found})
            insert("wrong_parts", ((host, kind, period, *one) for one in both if one[1] != one[2]))

        def beacon_views(first: int, last: int) -> dict[int, int]:
            return {row[0]: row[1] for row in table.rows(_BEACON_VIEWS, first=first, last=last)}

        openings, given = table.parts(PartKind.OPENING), self._by_page(store.openings())
        figures = Counter({page: one.figure for page, one in openings.items()})
        views = Counter(found := {page: one.views for page, one in openings.items()})
        for through in {one.through for one in openings.values() if one.through <= last_closed}:
            seen = beacon_views(0, through)
            for page in (page for page, one in openings.items() if one.through == through):
                views[page] = seen.get(page, 0)
        check("opening_views", "all", views, found)

        for day in days:
            cells = table.cells(day)
            found_edge = {page: cell.edge for page, cell in cells.items()}
            found = {page: cell.views for page, cell in cells.items()}
            edge = self._by_page(store.loads(day)) if day in current else found_edge
            seen = beacon_views(day, day) if day <= last_closed else found
            check("edge_loads", str(to_date(day)), edge, found_edge)
            check("edge_views", str(to_date(day)), seen, found)
            for page in {*edge, *seen}:
                if page not in openings or day > openings[page].through:
                    figures[page] += max(edge.get(page, 0), seen.get(page, 0))
                    views[page] += seen.get(page, 0)
        insert("counter_sums", ((host, page, n, views[page]) for page, n in figures.items()))

        if waiting := len((days.keys() | etags.keys()) - current):
            yield f"{host}: days of edge data that wait for `footfall reconcile`: {waiting:,}."
        wanted = {(page, o.count, o.through) for page, o in given.items()}
        if differing := wanted ^ {(o.page, o.figure, o.through) for o in openings.values()}:
            pages = len({page for page, _, _ in differing})
            yield f"{host}: opening balances that wait for `footfall reconcile`: {pages:,}."

    def _read_counters(self, table: CounterTable, store: EdgeStore, version: int) -> Iterator[str]:
        """Read totals and floors. Redis has the totals up to `version`."""
        host, insert, redis = table.host, self._work.insert, self._redis
        keys = self._generation.keys.site(host)
        pending = {part.page for part in table.changes_after(version)}
        if pending:
            yield f"{host}: page counters that wait for `footfall reconcile`: {len(pending):,}."
        totals = table.parts(PartKind.TOTAL).items()
        insert("totals", ((host, p, t.figure, t.views, p not in pending) for p, t in totals))
        settled = {int.from_bytes(f): v for f, v in redis.hscan_iter(keys.settled, count=5000)}
        insert("settled", ((host, p, *_parts(value)) for p, value in settled.items()))

        held, stored = read_floors(redis, keys), self._by_page(store.floors())
        sound = [p for p in {*held, *stored} - pending if _is_sound(settled.get(p, b"0 0"))]
        for pages in in_pieces(sound):
            shown = read_page_counts(redis, keys, pages)
            insert("floors", ((host, p, stored.get(p, 0), held.get(p, 0), shown[p]) for p in pages))

    def _by_page(self, by_path: Mapping[str, _Value]) -> dict[int, _Value]:
        """Also notes the paths, to name the pages by."""
        paths = {page_id(path): path for path in by_path}
        self._paths |= paths
        return {page: by_path[path] for page, path in paths.items()}


def _is_sound(settled: bytes) -> bool:
    return [part.isdigit() for part in settled.split()] == [True, True]


def _parts(settled: bytes) -> list[float]:
    return list(map(float, settled.split())) if _is_sound(settled) else [math.nan, math.nan]
