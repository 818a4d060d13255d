"""Moves the outbox into ClickHouse exactly once. docs/architecture.md numbers the same steps."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Final

import msgspec
from redis import Redis

from footfall_core.clients.clickhouse import ClickHouse, WarehouseLostError
from footfall_core.clients.transaction import ConflictError
from footfall_core.model.errors import RebuildNeededError
from footfall_core.state.generations import Generation
from footfall_core.state.outbox import Block, Outbox, read_loaded
from footfall_core.state.replication import confirm_primary, wait_for_replicas
from footfall_core.warehouse.abouts import choose_abouts
from footfall_core.warehouse.databases import database_of
from footfall_core.warehouse.schema import (
    CLOSED_TYPE,
    COLUMNS,
    IS_VIEW,
    LOADS_A_PARTITION,
    ROW_COLUMNS,
    ROWS_TYPE,
    VISIT_COLUMNS,
    Period,
)

MAX_LOAD_BYTES: Final = 16 * 1024 * 1024  # ClickHouse needs some 15 times this to insert it
# ClickHouse recognises a repeated insert block by block, so a load must always be one block.
ONE_BLOCK: Final[dict[str, int]] = {
    "max_threads": 1,
    "max_insert_threads": 1,
    "max_block_size": 1_000_000_000,
    "preferred_block_size_bytes": 0,
    "min_insert_block_size_rows": 1_000_000_000,
    "min_insert_block_size_bytes": 0,
    "max_partitions_per_insert_block": 0,
    "input_format_parallel_parsing": 0,
    "deduplicate_blocks_in_dependent_materialized_views": 1,
}
_BLOCK: Final = f"b Tuple(id UInt64, rows {ROWS_TYPE}, closed {CLOSED_TYPE})"
# The columns of `incoming`, from a row `r` and its block's `sign`. ClickHouse takes twice as long
# to plan a load that gives their names, so they go by position.
_IN_ROW: Final = {name: f"r.{at}" for at, name in enumerate(ROW_COLUMNS, 1)}
_IN_VISIT: Final = {name: f"({_IN_ROW['visit']}).{at}" for at, name in enumerate(VISIT_COLUMNS, 1)}
ROW_FIELDS: Final = ", ".join(
    f"{'sign * ' * (name == 'sign')}{(_IN_ROW | _IN_VISIT)[name]}" for name in COLUMNS
)


@dataclass(frozen=True)
class _Journal:
    """What ClickHouse has on record, compared with the last load that Redis knows of."""

    latest: int
    blocks: set[int]  # loaded since, and not taken back


class Loader:
    """Loads one generation. Any number may run at once, and any may be killed or paused.

    Loads are numbered. Every insert has its load's number as its deduplication token, and has no
    effect unless the journal is still at the load that the loader saw.
    """

    def __init__(self, redis: Redis, clickhouse: ClickHouse, generation: Generation) -> None:
        self.database = database_of(clickhouse, generation.keys)
        self.busy = Lock()  # two threads would only get in each other's way
        self._redis = redis
        self._generation = generation

    def load(self, *, despite_hold: bool = False) -> None:
        """Return once all that the outbox holds now is in the figures.

        Raises `ConflictError` if the generation is gone, and `RebuildNeededError` if Redis and
        ClickHouse are too far apart to be brought level.
        """
        with self.busy, self.unless_deleted():
            while not despite_hold and self._redis.exists(self._generation.keys.loads_held):
                time.sleep(0.05)
            while not self._attempt():
                pass

    @contextmanager
    def unless_deleted(self) -> Iterator[None]:
        """A database that a rebuild has dropped is not lost, so that raises `ConflictError`."""
        try:
            yield
        except RebuildNeededError:
            if not self._redis.exists(self._generation.keys.info):
                raise ConflictError from None
            raise

    def forget_journal(self) -> None:
        """Remove the journal's copies of past rows from disk.

        A Redis that later goes back to before this moment needs a rebuild.
        """
        while True:
            self.load()
            latest = read_loaded(self._redis, self._generation.keys).load
            # An empty load, so that the latest has no rows and is never inserted again.
            if self._record(latest, "0, 0, 0, [], [] FROM system.one WHERE true") == {0}:
                break
        self.load()
        wait_for_replicas(self._redis, self._generation.keys.prefix)
        self.database.execute(
            f"ALTER TABLE journal DELETE WHERE load <= {latest}", mutations_sync=1
        )

    def _attempt(self) -> bool:
        """False means that something has changed meanwhile, so try again."""
        known = read_loaded(self._redis, self._generation.keys).load
        journal = self._read_journal(known)
        # If the journal has a load from a new primary, this finds that primary. So the outbox of an
        # old one, which would take that load back, is never compared with it.
        confirm_primary(self._redis)
        # Read after the journal, so a block that is missing here is lost, and not just newer.
        outbox = Outbox.read(self._redis, self._generation)
        if outbox.loaded.load != known:
            return False
        if journal is None:
            raise RebuildNeededError("Redis has gone back further than ClickHouse can follow")
        # 1. Finish the load that ClickHouse has on record, if Redis does not know that it is done.
        latest, ids = journal.latest, {block.id for block in outbox.blocks}
        if latest > known:
            self._apply(latest)
            self._check_arrived(latest)
        # 2. If Redis has gone back, take back the blocks that it has lost. The rollup counts their
        #    records again.
        if lost := journal.blocks - ids:
            undo = f"""0, block, -sign, rows, [] FROM journal
                WHERE load > {known} AND block IN {sorted(lost)}"""
            self._record(latest, undo)
            return False
        # 3. Record the new blocks as the next load, and insert them from that record.
        if new := [block for block in outbox.blocks if block.id not in journal.blocks]:
            # Rows can be taken back after a failover, but the closing of a visitor cannot.
            wait_for_replicas(self._redis, self._generation.keys.prefix)
        for blocks in _in_loads(new):
            source = f"""rowNumberInAllBlocks(), b.id, 1, b.rows, b.closed
                FROM input('{_BLOCK}') WHERE true"""
            if self._record(latest, source, b"".join(map(_pack, blocks))) != {b.id for b in blocks}:
                return False
            latest += 1
            self._apply(latest, blocks)
        # 4. Trim the outbox, and note in Redis that the load is done.
        if not outbox.trim(self._redis, latest):
            return False
        if latest // LOADS_A_PARTITION > known // LOADS_A_PARTITION:
            self._drop_journal_before(latest - LOADS_A_PARTITION)
        return True

    def _read_journal(self, known: int) -> _Journal | None:
        """None if the journal no longer reaches back to the load that Redis knows."""
        found = self.database.rows(
            f"SELECT block, sumIf(sign, load > {known}), min(load), max(load) FROM journal "
            f"WHERE load >= {known} GROUP BY block"
        )
        if not found:
            raise WarehouseLostError("ClickHouse has lost rows that were loaded into it")
        if min(row[2] for row in found) != known or any(row[1] < 0 for row in found):
            return None
        return _Journal(max(row[3] for row in found), {row[0] for row in found if row[1]})

    def _record(self, latest: int, source: str, data: bytes = b"") -> set[int]:
        """Add the load after `latest`, and return its blocks. They may be another loader's."""
        load = latest + 1
        sql = f"{_insert('journal', load)} SELECT {load}, {source} AND {_is_latest(latest)}"
        if data:
            self.database.insert(f"{sql} FORMAT MsgPack", data, **ONE_BLOCK)
        else:
            self.database.execute(sql, None, **ONE_BLOCK)
        found = self.database.rows(f"SELECT load, block FROM journal WHERE load >= {load}")
        if not found:  # see `_check_arrived`
            raise WarehouseLostError("ClickHouse has dropped a load as if it were a repeat")
        return {block for number, block in found if number == load}

    def _apply(self, load: int, blocks: Sequence[Block] | None = None) -> None:
        """Given the load's blocks, it skips the steps that they do not need."""
        condition = f"load = {load} AND {_is_latest(load)}"
        self.database.execute(
            f"{_insert('incoming', load)} SELECT {ROW_FIELDS} "
            f"FROM journal ARRAY JOIN rows AS r WHERE {condition}",
            None,
            **ONE_BLOCK,
        )
        if blocks is None or any(block.has_about for block in blocks):
            choose_abouts(self.database, load, _is_latest(load))
        if blocks is None or any(block.closed for block in blocks):
            self.database.execute(
                "INSERT INTO closed_visitors SELECT c.visitor, argMax(c.summary, (position, n)) "
                "FROM journal ARRAY JOIN closed AS c, arrayEnumerate(closed) AS n "
                f"WHERE {condition} GROUP BY c.visitor"
            )

    def _check_arrived(self, load: int) -> None:
        """Check that the tables agree on the days of a load that was inserted a second time.

        A ClickHouse server that is killed just as it stores a part can keep the token and lose the
        part, and then drops the second insert too. `footfall warehouse` mends that when it starts.
        """
        days = f"day IN (SELECT arrayJoin(rows.day) FROM journal WHERE load = {load})"
        of_days = f"period = {Period.DAY:d} AND {days}"
        differ = f"""SELECT day FROM (
            SELECT day, sign::Int64 AS a, 0 AS b, 0 AS c FROM events WHERE {IS_VIEW} AND {days}
            UNION ALL SELECT day, 0, value, 0 FROM sums WHERE figure = 'views' AND {of_days}
            UNION ALL SELECT day, 0, 0, views FROM page_sums WHERE {of_days}
        ) GROUP BY day HAVING sum(a) != sum(b) OR sum(b) != sum(c) LIMIT 1"""
        # Another loader's next load, or an erasure, also makes them differ for a moment.
        at_rest = f"""SELECT {_is_latest(load)} AND count() = 0 FROM system.mutations
            WHERE database = currentDatabase() AND NOT is_done"""
        for _ in range(2):
            if not self.database.rows(differ) or self.database.rows(at_rest) != [[1]]:
                return
        raise WarehouseLostError("ClickHouse has lost part of a load")

    def _drop_journal_before(self, load: int) -> None:
        old = self.database.rows(
            f"SELECT DISTINCT intDiv(load, {LOADS_A_PARTITION}) AS part FROM journal "
            f"WHERE part < {load // LOADS_A_PARTITION} ORDER BY part"
        )
        for (partition,) in old:
            self.database.execute(f"ALTER TABLE journal DROP PARTITION {partition}")


def _pack(block: Block) -> bytes:
    return msgspec.msgpack.encode((block.id, msgspec.Raw(block.packed_rows()), block.closed))


def _in_loads(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    """Group blocks, in order, into loads of up to `MAX_LOAD_BYTES`. One load is usual."""
    load: list[Block] = []
    size = 0
    for block in blocks:
        if load and size + block.size > MAX_LOAD_BYTES:
            yield load
            load, size = [], 0
        load.append(block)
        size += block.size
    if load:
        yield load


def _insert(table: str, load: int) -> str:
    return f"INSERT INTO {table} SETTINGS insert_deduplication_token = '{load}'"


def _is_latest(load: int) -> str:
    return f"(SELECT max(load) FROM journal) = {load}"
