"""Starts a rollup worker, and stops it on a signal or when only a rebuild can help."""

import asyncio
import gc
import logging
import signal
from contextlib import AsyncExitStack, suppress

import uvloop
from aiokafka import AIOKafkaConsumer
from redis import Redis, RedisError

from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.clients.kafka import ensure_topic, plain_consumer, spans, use_plain_records
from footfall_core.clients.redis import connect
from footfall_core.clients.transaction import ConflictError
from footfall_core.committing.tuning import tune_for_batches
from footfall_core.directory.follower import DirectoryFollower
from footfall_core.model.errors import (
    FootfallError,
    NewerFormatError,
    RebuildNeededError,
    need_rebuild_if,
)
from footfall_core.runtime.logging import set_up_logging
from footfall_core.runtime.probes import serve_probes
from footfall_core.settings import Settings
from footfall_core.state.generations import (
    Generation,
    check_settings,
    current_generation,
    no_generation,
)
from footfall_core.state.progress import read_progress
from footfall_core.warehouse.loader import Loader
from footfall_core.warehouse.location import open_warehouse
from footfall_rollup.health import OUTAGES, Health
from footfall_rollup.startup import (
    Migrate,
    check_erasures,
    check_records,
    find_generation,
    migrate_first,
)
from footfall_rollup.worker import Worker

log = logging.getLogger(__name__)


def run(settings: Settings, port: int, migrate: Migrate) -> None:
    settings.need_kafka()
    redis, health = connect(settings.need_redis()), Health()
    set_up_logging("rollup", settings)
    gc.freeze()
    tune_for_batches()
    use_plain_records()
    with serve_probes(settings.rollup.host, port, health.problem):
        try:
            if migrate_first(migrate, settings, redis, health):
                if settings.s3:  # renew the collectors' copy of the sites, even with no stats
                    DirectoryFollower(settings).start()
                uvloop.run(_until_signalled(settings, redis, health))
        except* (RebuildNeededError, NewerFormatError) as halts:
            halt = halts.exceptions[0]
            with suppress(RedisError, FootfallError):
                prefix = settings.need_redis().prefix
                generation = current_generation(redis, prefix) or no_generation(prefix)
                redis.set(generation.keys.halted, str(halt))
            raise halt from None


async def _until_signalled(settings: Settings, redis: Redis, health: Health) -> None:
    work = asyncio.create_task(_work(settings, redis, health))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    with suppress(asyncio.CancelledError):
        await work


async def _work(settings: Settings, redis: Redis, health: Health) -> None:
    clickhouse = open_warehouse(settings)
    while True:
        async with AsyncExitStack() as stack:
            try:
                # This starts the warehouse if need be, which the stats want even with Kafka away.
                await asyncio.to_thread(clickhouse.execute, "SELECT 1")
                offsets = await stack.enter_async_context(plain_consumer(settings.need_kafka()))
                generation = await _check_start(settings, redis, clickhouse, offsets)
                log.info("Counting into generation %s", generation.keys.generation)
                # Once started, a worker waits out an outage by itself.
                await Worker(settings, redis, clickhouse, offsets, generation, health).run()
            except* OUTAGES as errors:
                health.failed(errors.exceptions[0])
        await asyncio.sleep(1)


async def _check_start(
    settings: Settings, redis: Redis, clickhouse: ClickHouse, offsets: AIOKafkaConsumer
) -> Generation:
    kafka = settings.need_kafka()
    topic = await ensure_topic(kafka)
    held = await spans(offsets, kafka.topic, topic.partitions)
    generation = await asyncio.to_thread(find_generation, redis, clickhouse, settings, topic, held)
    check_settings(redis, generation, settings, topic)
    await asyncio.to_thread(check_erasures, redis, settings, generation)
    await asyncio.to_thread(check_records, redis, settings, generation)
    for number, at in enumerate(read_progress(redis, generation.keys, topic.partitions)):
        need_rebuild_if(at.bookmark(number).deleted(held[number]))
    with suppress(ConflictError):  # a rebuild has just replaced it
        await asyncio.to_thread(Loader(redis, clickhouse, generation).load)
    redis.delete(generation.keys.halted, no_generation(generation.keys.prefix).keys.halted)
    return generation
