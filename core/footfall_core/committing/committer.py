"""Counts a partition's batch exactly once. docs/architecture.md numbers the same steps."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from threading import RLock
from typing import Final

import msgspec
from redis import Redis

from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.clients.transaction import Command, ConflictError, Transaction, transaction
from footfall_core.committing.batch import Batch
from footfall_core.committing.load_turns import load_in_turn
from footfall_core.committing.name_limits import drop_closed_days, mark_over_limit
from footfall_core.committing.view_commands import view_commands
from footfall_core.counting.history import unpack
from footfall_core.counting.rows import Row
from footfall_core.counting.rules import Judgement
from footfall_core.directory.reading import timezones_now
from footfall_core.model.errors import RebuildNeededError
from footfall_core.model.records import Event, Record
from footfall_core.model.times import HOUR_MS
from footfall_core.settings import Settings
from footfall_core.state.generations import Generation
from footfall_core.state.keys import generation_pointer, lock_key
from footfall_core.state.open_tails import CHUNK_KEYS, OpenTails, closed_hours
from footfall_core.state.outbox import append_commands
from footfall_core.state.progress import Progress, parse_progress, read_progress
from footfall_core.warehouse.closed_visitors import read_closed
from footfall_core.warehouse.loader import Loader

# Allows for clock skew, and for events that wait in a collector while Kafka is down.
TRIM_MARGIN_MS: Final = HOUR_MS
# With this much in the outbox a load is due. Each costs less for a row than a smaller one would.
LOAD_AT_BYTES: Final = 11 * 1024 * 1024
# At this much a commit waits for the load. So while ClickHouse is away, Kafka holds the backlog.
# Rows stay in the outbox while they are loaded, so it has room for two loads.
MAX_OUTBOX_BYTES: Final = 28 * 1024 * 1024
_TURN_POLL_S: Final = 0.05
# Threads that fold by turns wait for the servers at different times. Side by side, they would fall
# into step, and all wait at once.
_FOLDING: Final = RLock()

_OUTCOMES: Final = {
    Judgement.VIEW: "counted",
    Judgement.EVENT: "counted",
    Judgement.REPORT: "counted",
    Judgement.REPEAT: "repeat",
    Judgement.COPY: "copy",
    Judgement.DUPLICATE: "copy",
    Judgement.OVER_LIMIT: "over_limit",
    Judgement.FLOOD: "over_limit",
}


@dataclass(frozen=True)
class Committed:
    """The result of one commit."""

    progress: Progress  # pass it as the next commit's `before`
    outcomes: Counter[str]  # records by outcome; late events can make a count negative


class Committer:
    """Counts batches of records into one generation, each batch in one Redis transaction.

    Threads may share it if each has its own partition. With `served`, a commit is refused unless
    this is still the served generation. A commit is also refused while a rebuild has paused it.
    `each_batch` is shown the records as they came, before the site rules. A commit makes the load
    that is due, unless the caller says with `loads_beside` that another thread does.
    """

    def __init__(
        self,
        redis: Redis,
        clickhouse: ClickHouse,
        settings: Settings,
        generation: Generation,
        *,
        served: bool = True,
        loads_beside: bool = False,
        each_batch: Callable[[Sequence[Record | None]], None] = lambda _: None,
    ) -> None:
        self.generation = generation
        self.loader = Loader(redis, clickhouse, generation)
        self._redis = redis
        self._settings = settings
        self._keys = generation.keys
        self._served = served
        self._loads_beside = loads_beside
        self._each_batch = each_batch

    def horizon(self, progress: Progress) -> int:
        """The time before which no more events are expected, so that tails can be trimmed to it."""
        return progress.stream_ms - self.generation.info.max_lateness_ms - TRIM_MARGIN_MS

    def trim_is_due(self, progress: Progress) -> bool:
        """Whether a commit, even of no records, would trim tails."""
        return bool(closed_hours(progress.open_hours, self.horizon(progress)))

    def commit(
        self,
        partition: int,
        before: Progress,
        after: Progress,
        records: Sequence[Record | None],
        now_ms: int,
    ) -> Committed:
        """Count `records` and move the partition to `after`, whose `open_hours` is ignored.

        The rows reach the figures with the next `loader.load()`.
        Raises `ConflictError`, having written nothing, unless the stored progress is `before`.
        After a `RedisError` the commit may or may not have happened: read the progress again.
        """
        keys, horizon = self._keys, self.horizon(before)
        self._each_batch(records)
        batch = Batch(records, partition, self.generation.info.partitions, self.generation.rules)
        # More chunks than this batch can add, so that trimming keeps up.
        most_chunks = 64 + 2 * len(records) // CHUNK_KEYS + 4 * len(batch.sites)
        tails = OpenTails(keys, partition, before.open_hours, horizon, most_chunks)
        self._make_room()
        with transaction(self._redis) as redis:
            # 1. Watch the partition's progress, and read it with the batch's visitors.
            self._watch_and_check(redis, partition, before)
            found, *chunks = redis.run(
                [("HGETALL", keys.flooded(partition)), *tails.read_commands()]
            )
            flooded = dict(zip(found[0::2], map(int, found[1::2]), strict=True))
            batch.pass_over_floods(flooded)
            due = tails.take(chunks)
            timezones = self._timezones(redis, batch.sites | due.keys())
            arriving, closing = batch.visitors, list(chain.from_iterable(due.values()))
            if visitors := arriving + closing:
                [stored] = redis.run([("HMGET", keys.visitors(partition), *visitors)])
                batch.histories = dict(zip(visitors, stored, strict=True))
                batch.histories |= self._read_closed(batch, arriving, before)
            # 2. Apply the records in memory. A crash up to here has changed no figure.
            batch.flooded = dict.fromkeys(flooded.keys() & closing, 0)
            with _FOLDING:
                batch.fold(timezones, tails)
                for site, site_visitors in due.items():
                    batch.trim(site, site_visitors, timezones[site], horizon, tails, after.offset)
            after = msgspec.structs.replace(
                after, stream_ms=stream_time(before, after, records), open_hours=tails.hours
            )
            # 3. Write visitors, counters, rows and progress together, unless a watched key changed.
            commands = [*self._state_commands(partition, batch), *tails.write_commands()]
            rows: list[Row] = []
            for site, updater in batch.updaters.items():
                rows += (site_rows := updater.net_rows())
                mark_over_limit(redis, keys, site, site_rows, self._settings.limits)
                commands += view_commands(keys.site(site), site_rows, now_ms)
            commands += append_commands(keys, partition, rows, batch.closed)
            redis.commit([*commands, ("SET", keys.progress(partition), msgspec.json.encode(after))])
        if any(not summary for _, summary in batch.closed):
            # Or on a backlog, an erased visitor could return and find their old summary.
            self.loader.load()
        return Committed(after, _outcomes(batch))

    def drop_closed_days(self, stream_ms: int) -> None:
        """Forget the names of old days. Every partition must have been counted to `stream_ms`."""
        drop_closed_days(self._redis, self._keys, self.horizon(Progress(stream_ms=stream_ms)))

    def outbox_bytes(self) -> int:
        return int(self._redis.execute_command("GET", self._keys.outbox_bytes) or 0)

    def load_in_turn(self, *, hurry: bool) -> float | None:
        """See `load_turns.load_in_turn`."""
        return load_in_turn(self._redis, self._keys, self.loader, hurry=hurry)

    def _make_room(self) -> None:
        is_seen_to = self._loads_beside or self.loader.busy.locked()
        most = MAX_OUTBOX_BYTES if is_seen_to else LOAD_AT_BYTES
        while self.outbox_bytes() >= most and self.load_in_turn(hurry=True) is None:
            time.sleep(_TURN_POLL_S)

    def _read_closed(self, batch: Batch, keys: list[bytes], before: Progress) -> dict[bytes, bytes]:
        """Ask ClickHouse for the visitors that Redis does not have."""
        with self.loader.unless_deleted():
            unknown = [key for key in keys if batch.histories[key] is None]
            found = read_closed(self.loader.database, unknown)
        if any(unpack(packed).closed_at > before.offset for packed in found.values()):
            # Either another worker has moved on, or Redis has gone back past the closing.
            partitions = self.generation.info.partitions
            if before not in read_progress(self._redis, self._keys, partitions):
                raise ConflictError
            raise RebuildNeededError("Redis has gone back further than ClickHouse can follow")
        return found

    def _watch_and_check(self, redis: Transaction, partition: int, before: Progress) -> None:
        keys, pointer = self._keys, generation_pointer(self._keys.prefix)
        watched = (keys.progress(partition), keys.info, pointer, keys.paused)
        _, (progress, info, served, paused_by, lock) = redis.run(
            [("WATCH", *watched), ("MGET", *watched, lock_key(keys.prefix))]
        )
        replaced = self._served and served != keys.generation.encode()
        paused = paused_by is not None and paused_by == lock
        if replaced or paused or info is None or parse_progress(progress) != before:
            raise ConflictError

    def _timezones(self, redis: Transaction, sites: set[str]) -> dict[str, str]:
        """A site's first event fixes its zone for the generation; an unlisted site's is UTC."""
        if not sites:
            return {}
        read: Command = ("HMGET", self._keys.timezones, *sites)
        [zones] = redis.run([read])
        if None in zones:
            # A collector may have learnt of a new site before this process, so read them again.
            new = [site for site, zone in zip(sites, zones, strict=True) if zone is None]
            found = timezones_now(self._settings, new).items()
            fix = [("HSETNX", self._keys.timezones, site, zone) for site, zone in found]
            zones = redis.run([*fix, read])[-1]
        return {site: zone.decode() for site, zone in zip(sites, zones, strict=True)}

    def _state_commands(self, partition: int, batch: Batch) -> Iterator[Command]:
        keys = self._keys
        histories = batch.changed.items()
        if kept := [word for key, packed in histories if packed for word in (key, packed)]:
            yield "HSET", keys.visitors(partition), *kept
        if gone := [key for key, packed in histories if not packed]:
            yield "HDEL", keys.visitors(partition), *gone
        for key, full_at in batch.flooded.items():
            yield (
                ("HSET", keys.flooded(partition), key, full_at)
                if full_at
                else ("HDEL", keys.flooded(partition), key)
            )
        for reason, count in (+batch.set_aside).items():
            yield "HINCRBY", keys.uncounted, reason.value, count


def stream_time(before: Progress, after: Progress, records: Sequence[Record | None]) -> int:
    """The partition's time after a batch: the earlier of Kafka's clock and the events' own.

    So one clock that runs ahead closes no tails, and the time comes back when both are put right.
    """
    latest = max([record.hit.ts for record in records if type(record) is Event], default=0)
    if latest:
        return min(after.stream_ms, latest)
    return before.stream_ms if records else after.stream_ms


def _outcomes(batch: Batch) -> Counter[str]:
    outcomes = Counter({reason.value: count for reason, count in batch.set_aside.items()})
    outcomes.update({reason.value: count for reason, count in batch.ignored.items()})
    outcomes["over_limit"] += batch.flood_events
    for updater in batch.updaters.values():
        outcomes["erased"] += updater.erased
        for judgement, outcome in _OUTCOMES.items():
            outcomes[outcome] += updater.judgements[judgement]
    return outcomes
