"""The steps of a rebuild. docs/archive.md numbers the same ones."""

from contextlib import closing, suppress
from time import monotonic
from typing import Final

from redis import ConnectionError as RedisConnectionError
from redis import OutOfMemoryError, RedisError, ResponseError
from redis import TimeoutError as RedisTimeoutError

from footfall_core.archive.catalog import Catalog
from footfall_core.archive.copying import copy_topic
from footfall_core.archive.store import Archive
from footfall_core.clients.bucket import Bucket, BucketError
from footfall_core.clients.clickhouse import ClickHouseError
from footfall_core.clients.kafka import Topic
from footfall_core.clients.redis import connect
from footfall_core.clients.topic_reader import KafkaAwayError, read_topic
from footfall_core.clients.transaction import ConflictError
from footfall_core.committing.tuning import tune_for_batches
from footfall_core.model.times import now_ms, rfc3339
from footfall_core.page_counters.expired_views import add_expired_views
from footfall_core.page_counters.rule_change import RuleChange
from footfall_core.page_counters.undone import Undone
from footfall_core.settings import Settings
from footfall_core.state.generations import Generation, generation_info, imports_counted
from footfall_core.state.progress import read_progress
from footfall_core.warehouse.databases import create_generation
from footfall_core.warehouse.expired_days import load_expired
from footfall_core.warehouse.summaries import load_summaries
from footfall_jobs.rebuild.catching_up import CatchUp
from footfall_jobs.rebuild.checkpoint import Checkpoint, can_go_on, digest_inputs, take_over
from footfall_jobs.rebuild.following import check_follows
from footfall_jobs.rebuild.replay import Replay, latest_time, mark_erasures
from footfall_jobs.rebuild.sources import (
    check_archive_is_whole,
    check_topic_is_whole,
    lost_with_topic,
)
from footfall_jobs.rebuild.stores import (
    Say,
    Stores,
    needs_migration,
    open_stores,
    served_generation,
)
from footfall_jobs.rebuild.switching import GenerationLostError, delete_unserved
from footfall_jobs.rebuild.worker import Advance
from footfall_jobs.rebuild.workers import WorkerLostError, Workers

_PROGRESS_EVERY_S: Final = 3
_OUTAGES: Final = BucketError, KafkaAwayError, RedisConnectionError, RedisTimeoutError

_Begun = tuple[Generation, Checkpoint]


def rebuild(
    settings: Settings, say: Say, *, drop_unarchived: bool = False, processes: int | None = None
) -> None:
    """Rebuild and serve the figures. After any failure, the old ones are still served.

    Without `drop_unarchived`, it refuses if Kafka has deleted events that were never archived,
    since the old figures may be the only record of them. See `Workers` for `processes`.
    """
    with open_stores(settings, "rebuild", say) as stores:
        Rebuild(stores, say, processes).run(drop_unarchived=drop_unarchived)


def migrate(settings: Settings, say: Say) -> None:
    """Rebuild figures that an earlier release stored, or wait for the process that is doing so."""
    store = settings.need_redis()
    with closing(connect(store)) as redis:
        if not needs_migration(redis, store.prefix):
            return
    with open_stores(settings, "rebuild", say, wait=True) as stores:
        old = served_generation(stores.redis, store.prefix)
        if old and needs_migration(stores.redis, store.prefix):
            say("The figures are in the format of an earlier release. Migrating them.")
            with read_topic(settings.need_kafka()) as reader:
                check_follows(stores.redis, old, reader)  # or they may hold a lost topic's events
            Rebuild(stores, say).run()


def _is_interruption(error: BaseException) -> bool:
    """After one, as after a kill, the next run can go on. Another may be for lack of room."""
    if isinstance(error, ClickHouseError):
        return error.code == 0
    return isinstance(error, (KeyboardInterrupt, WorkerLostError, *_OUTAGES))


class Rebuild:
    """One run of a rebuild. With no bucket in the settings, it counts the topic alone."""

    def __init__(self, stores: Stores, say: Say, processes: int | None = None) -> None:
        self._stores = stores
        self._settings = stores.settings
        self._redis = stores.redis
        self._bucket = Bucket(s3) if (s3 := stores.settings.s3) else None
        self._say = say
        self._processes = processes
        self._new: Generation | None = None
        self._rules = stores.settings.rulebook()
        self._old = served_generation(stores.redis, stores.prefix)
        self._old_rules = self._old.rules if self._old else self._rules
        self._change = RuleChange(self._old_rules, self._rules)

    def run(self, *, drop_unarchived: bool = False) -> None:
        tune_for_batches()
        # 1. Clear away what killed rebuilds left, but for a generation that may be resumed.
        earlier = self._make_room()
        try:
            if self._bucket:
                events = self._from_archive(Archive(self._bucket), earlier, drop_unarchived)
            else:
                events = self._from_topic()
        except BaseException as error:
            with suppress(RedisError, ClickHouseError):
                if self._new and not self._is_left_to_another(self._new, error):
                    self._delete_unserved(only=self._new)
            if isinstance(error, ConflictError):
                raise GenerationLostError from None
            raise
        # 4. Delete the old keys and the old database.
        self._delete_unserved()
        self._say(f"Rebuilt the figures from {events:,} events.")

    def _make_room(self) -> _Begun | None:
        earlier = take_over(self._stores, self._rules) if self._bucket else None
        if earlier:
            self._delete_unserved(keep=earlier[0])
            with suppress(OutOfMemoryError):
                self._stores.need_room()
                return earlier
        self._delete_unserved()
        self._stores.need_room()
        return None

    def _is_left_to_another(self, new: Generation, error: BaseException) -> bool:
        """Whether another run may have taken the generation over, or could."""
        lock = self._stores.lock
        if self._redis.get(lock.key) not in (None, lock.token.encode()):
            return True
        return _is_interruption(error) and bool(self._redis.exists(new.keys.checkpoint))

    def _from_archive(self, archive: Archive, earlier: _Begun | None, drop_unarchived: bool) -> int:
        # 2. Archive what Kafka holds, and count the archive into a generation nothing reads.
        started_ms = now_ms()
        copy_topic(self._settings, archive)
        catalog = archive.catalog()
        self._check_sources(catalog, drop_unarchived)
        self._change.undone = Undone.after(self._imports_in_old(), catalog, archive.bucket)
        inputs = digest_inputs(self._settings, self._rules, catalog, self._old)
        if earlier and self._resume(*earlier, inputs):
            new, checkpoint = earlier
        else:
            new = self._start_from(archive.bucket, catalog)
            owner, latest_ms = self._stores.lock.token, latest_time(catalog, started_ms)
            checkpoint = Checkpoint(owner, inputs, catalog.positions, latest_ms)
            checkpoint.create(self._redis, new.keys)
        with Workers(self._stores, new, self._old_rules, self._processes) as workers:
            if not checkpoint.is_replayed:
                advance = self._progress(new, catalog.counted_rows, "the archive")
                Replay(workers, archive, catalog, checkpoint).run(advance)
            # 3. Count what has reached the topic since, restore the counters, and switch.
            catch_up = CatchUp(self._stores, self._bucket, workers, self._change, self._say)
            catch_up.draw_near()
            # Counters change without the lock, so a later run could not trust those restored now.
            checkpoint.delete(self._redis, new.keys)
            offsets = catch_up.finish()
        return checkpoint.events + offsets - sum(at.offset for at in checkpoint.positions)

    def _from_topic(self) -> int:
        with read_topic(self._settings.need_kafka()) as reader:
            check_topic_is_whole(self._redis, self._settings, self._old, reader)
            new, total = self._start(reader.topic, Catalog()), sum(s.end for s in reader.spans())
        with Workers(self._stores, new, self._old_rules, self._processes) as workers:
            catch_up = CatchUp(self._stores, None, workers, self._change, self._say)
            catch_up.count(self._progress(new, total, "the topic"))
            catch_up.draw_near()
            return catch_up.finish()

    def _check_sources(self, catalog: Catalog, drop_unarchived: bool) -> None:
        for gap in catalog.gaps:
            self._say(f"Warning: {gap}")
        if old := self._old:
            with read_topic(self._settings.need_kafka()) as reader:
                if loss := lost_with_topic(self._redis, old, catalog, reader):
                    self._say(f"Warning: {loss}")
            if not drop_unarchived:
                check_archive_is_whole(self._redis, old, catalog)

    def _imports_in_old(self) -> int:
        with suppress(ResponseError, ValueError):  # damaged keys, which the rebuild mends
            return imports_counted(self._redis, self._old.keys) if self._old else 0
        return 0

    def _resume(self, generation: Generation, checkpoint: Checkpoint, inputs: str) -> bool:
        """Take over a killed rebuild's generation, or else delete it."""
        if checkpoint.inputs == inputs and can_go_on(self._stores, generation, checkpoint):
            self._new = generation
            self._say("Going on with the rebuild that was cut short.")
            return True
        self._say("A rebuild was cut short, but what it counted has changed since. Starting again.")
        self._delete_unserved()
        return False

    def _start_from(self, bucket: Bucket, catalog: Catalog) -> Generation:
        """Start a generation with all that the archive has besides events."""
        redis, clickhouse = self._redis, self._stores.clickhouse
        new = self._start(catalog.epochs[-1].known_topic, catalog)
        load_summaries(redis, clickhouse, new, bucket, catalog)
        load_expired(redis, clickhouse, new, bucket, catalog)
        add_expired_views(redis, clickhouse, new.keys, catalog.cuts)
        mark_erasures(redis, new, catalog)
        return new

    def _start(self, topic: Topic, catalog: Catalog) -> Generation:
        redis, clickhouse = self._redis, self._stores.clickhouse
        info = generation_info(self._settings, topic)
        self._new = new = create_generation(
            redis, clickhouse, self._stores.prefix, info, self._rules
        )
        redis.set(new.keys.imports, catalog.imports)
        redis.set(new.keys.archive_gaps, len(catalog.gaps))
        if catalog.erasures:
            redis.sadd(new.keys.erasures_done, *(marker.name for marker in catalog.erasures))
        return new

    def _progress(self, new: Generation, total: int, source: str) -> Advance:
        said_at = monotonic()
        self._say(f"Replaying {total:,} events from {source}.")

        def advance() -> None:
            nonlocal said_at
            if monotonic() - said_at < _PROGRESS_EVERY_S:
                return
            progress = read_progress(self._redis, new.keys, new.info.partitions)
            if events := sum(at.replayed.events if at.replayed else at.offset for at in progress):
                said_at, share = monotonic(), events / max(events, total)
                reached_ms = max(at.stream_ms for at in progress)
                self._say(f"{share:4.0%}  {events:,} events, up to {rfc3339(reached_ms)}")

        return advance

    def _delete_unserved(
        self, only: Generation | None = None, keep: Generation | None = None
    ) -> None:
        name, kept = (it.keys.generation if it else None for it in (only, keep))
        delete_unserved(self._redis, self._stores.clickhouse, self._stores.prefix, name, keep=kept)
