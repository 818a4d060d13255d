"""Adapts Faust to pass its agent whole batches, starting from the offsets stored in Redis.

Faust spends about 100 µs on each message, so each partition's fetch is wrapped as one message. All
use of Faust's private methods is in this file. They are why its version is pinned.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any, Final

import faust
from aiokafka import ConsumerRecord, TopicPartition
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as stock
from faust.types import TP
from redis import RedisError

from footfall_core.clients.kafka import KAFKA_AWAY, tls_context
from footfall_core.settings import KafkaSettings

log = logging.getLogger(__name__)
_FAUST_LOG = logging.getLogger("faust")  # keeps Faust's messages out of footfall's own loggers

SESSION_TIMEOUT_S: Final = 10  # how long a killed worker's partitions wait
# A deleted topic leaves the group with no partitions, until it next asks and finds the new one.
_METADATA_EVERY_MS: Final = 2000
_FETCH_BYTES: Final = 2 * 1024 * 1024  # for each partition
# A commit costs about the same for a few records as for a few hundred, so pause after a small fetch
# to let more accumulate.
_LINGER_S: Final = 0.2
# A stream of this many records a fetch would keep every partition committing. Then the broker holds
# each fetch until it is full or this time is up. A pause here would leave fetched records waiting.
_BUSY_RECORDS: Final = 500
_BUSY_WAIT_MS: Final = 600
_BACKLOG_RECORDS: Final = 20_000  # or the last of a backlog would be held

_CONNECTION_ERRORS: tuple[type[Exception], ...] = (RedisError, *KAFKA_AWAY)

StartOffsets = Callable[[Collection[int]], Awaitable[Mapping[int, int]]]


@dataclass(frozen=True)
class Fetched:
    """The records that one fetch returned for one partition."""

    partition: int
    start: int  # the offset requested; if it is gone, Kafka starts from a later one
    records: list[ConsumerRecord]
    seeks: int  # how many times the partition had been repositioned before this fetch


class BatchConsumer(stock.Consumer):
    """A Faust consumer that seeks to Redis's offsets, and delivers each fetch as one message."""

    app: "BatchApp"
    logger = _FAUST_LOG

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._positions: dict[int, int] = {}  # next offset; a missing partition needs a seek
        self._seeks: Counter[int] = Counter()
        self._next_fetch_at = 0.0

    def partitions(self) -> list[int]:
        return sorted(tp.partition for tp in self.assignment()) if self.flow_active else []

    def reposition(self, partition: int, seeks: int | None = None) -> None:
        """Make the partition's next fetch start from the offset stored in Redis.

        Pass a batch's `seeks` to ignore the request if there has been a seek since that batch.
        """
        if seeks in (None, self._seeks[partition]):
            self._positions.pop(partition, None)

    async def publish_offsets(self, offsets: Mapping[int, int]) -> None:
        """Commit the group's offsets, for lag monitors. Raises where Faust would crash the app."""
        consumer = self._thread._ensure_consumer()
        commit = {TopicPartition(self.app.topic_name, p): offset for p, offset in offsets.items()}

        async def within_a_deadline() -> None:
            await asyncio.wait_for(consumer.commit(commit), 2)

        await self._thread.call_thread(within_a_deadline)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Leave the seeks to the next fetch, so that a rebalance never waits for Redis."""
        self._positions.clear()
        return {}

    def on_buffer_full(self, tp: TP) -> None:
        """Do nothing, so the fetch blocks. Faust would pause the partition and sleep a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Disable Faust's watchdog, which expects acknowledged messages and Faust's own commits."""

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:  # noqa: ASYNC109
        await asyncio.sleep(self._next_fetch_at - monotonic())
        try:
            await self._seek_unpositioned(active_partitions or set())
            fetch = await super()._getmany(active_partitions, timeout)
        except _CONNECTION_ERRORS as error:
            log.debug("A fetch failed: %r", error)
            self._positions.clear()
            self._next_fetch_at = monotonic() + 1
            return {}
        self._space_fetches(sum(map(len, fetch.values())))
        wrapped = {}
        for tp, records in fetch.items():
            if (start := self._positions.get(tp.partition)) is not None:
                self._positions[tp.partition] = records[-1].offset + 1
                batch = Fetched(tp.partition, start, records, self._seeks[tp.partition])
                wrapped[tp] = [_as_message(tp, batch)]
                # Faust drops a message whose offset is below the last one it saw, which happens
                # when the topic is recreated.
                self._read_offset[tp] = None
        return wrapped

    def _space_fetches(self, records: int) -> None:
        is_busy = _BUSY_RECORDS <= records < _BACKLOG_RECORDS
        fetcher = self._thread._ensure_consumer()._fetcher
        fetcher._fetch_min_bytes = _FETCH_BYTES if is_busy else 1
        fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS
        if 0 < records < _BUSY_RECORDS:
            self._next_fetch_at = monotonic() + _LINGER_S

    async def _seek_unpositioned(self, active: set[TP]) -> None:
        unpositioned = {tp.partition: tp for tp in active if tp.partition not in self._positions}
        if unpositioned:
            offsets = await self.app.start_offsets(unpositioned)
            await self.seek_wait(
                {unpositioned[number]: offset for number, offset in offsets.items()}
            )
            self._seeks.update(unpositioned.keys())
            self._positions.update(offsets)


def _as_message(tp: TP, batch: Fetched) -> ConsumerRecord:
    last = batch.records[-1]
    return ConsumerRecord(*tp, last.offset, last.timestamp, 0, None, batch, None, 0, 0, ())


class _Transport(stock.Transport):
    Consumer = BatchConsumer


class _ConsumeOnly(BootStrategy):
    enable_kafka_producer = False


class BatchApp(faust.App):
    """A Faust app with one agent, which calls `count` with each batch in turn."""

    BootStrategy = _ConsumeOnly
    logger = _FAUST_LOG

    def __init__(
        self,
        kafka: KafkaSettings,
        start_offsets: StartOffsets,
        count: Callable[[Fetched], Awaitable[None]],
    ) -> None:
        super().__init__(
            f"{kafka.topic}-rollup",
            broker=[f"kafka://{broker}" for broker in kafka.brokers],
            broker_credentials=_credentials(kafka),
            broker_client_id="footfall",
            broker_session_timeout=SESSION_TIMEOUT_S,
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=2 * SESSION_TIMEOUT_S,
            broker_request_timeout=3 * SESSION_TIMEOUT_S,
            broker_max_poll_records=None,
            consumer_max_fetch_size=_FETCH_BYTES,
            consumer_metadata_max_age_ms=_METADATA_EVERY_MS,
            stream_buffer_maxsize=1,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )
        self.topic_name = kafka.topic
        self.start_offsets = start_offsets
        topic = self.topic(kafka.topic, acks=False, key_serializer="raw", value_serializer="raw")

        async def rollup(batches: faust.StreamT[Any]) -> None:
            async for event in batches.events():
                await count(event.message.value)

        topic.schema = _NoDecodeSchema()
        self.agent(topic, name="rollup")(rollup)

    @property
    def batches(self) -> BatchConsumer:
        assert isinstance(self.consumer, BatchConsumer)
        return self.consumer

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables to keep."""


class _NoDecodeSchema(faust.Schema[Any, Any]):
    """Stops Faust from deserialising message values."""

    def loads_value(self, *args: Any, **kwargs: Any) -> None:
        """The agent takes the batch from the message itself."""


def _credentials(kafka: KafkaSettings) -> Any:
    context = tls_context(kafka)
    if kafka.sasl_mechanism:
        return faust.SASLCredentials(
            username=kafka.username,
            password=kafka.password,
            mechanism=kafka.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None
