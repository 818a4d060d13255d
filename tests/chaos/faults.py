"""The table of faults, and a seeded schedule of them."""

import random
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from redis import RedisError

from footfall.local.children import Child
from footfall_core.clients.clickhouse import ClickHouseError
from footfall_core.state.generations import current_generation
from footfall_core.state.position import read_position
from footfall_rollup.driver import SESSION_TIMEOUT_S
from tests.chaos import clocks, disks
from tests.chaos.stack import Stack, start
from tests.support.waiting import eventually

_STORES = ("kafka", "redis", "minio", "warehouse")
_SERVICES = ("collector", "rollup", "exporter", "reconciler", "stats")
_ALL = (*_STORES, *_SERVICES, "haproxy", "sentinel")
# Mostly brief. Some outlast the collector's 5 s, and a few Kafka's session timeouts.
_SECONDS = (0.1, 0.5, 1, 1, 2, 3, 6, 12)
_STEPS_S = [sign * step for sign in (1, -1) for step in (30, 600, 3000, 2 * 86_400)]


@dataclass(frozen=True)
class Fault:
    name: str
    stack: Stack
    kind: str  # of process
    child: Child
    seconds: float
    step_s: int

    def __str__(self) -> str:
        whom = self.child.log_file.stem
        if self.kind == "redis" and self.stack.servers.replicated:
            whom = "the primary" if self.name == "failover" else self.child.cwd.parent.name
        step = f" by {self.step_s:+} s" if self.name == "clock" else ""
        return f"{self.name}: {whom}{step} for {self.seconds} s"

    @property
    def holds(self) -> tuple[str, ...]:
        """The kinds of process that nothing else harms meanwhile."""
        return self.kind, *FAULTS[self.name].holds, *["redis"] * (self.kind == "sentinel")

    def run(self) -> None:
        """Do the harm, wait, and undo it."""
        stack = self.stack
        for child in stack.processes[self.kind]:
            assert child.running, f"{child.name} had exited by itself. See {child.log_file}."
        # Any harm to a primary may make the sentinels replace it.
        pair = stack.servers.replicated
        may_fail_over = pair and (self.kind == "redis" or self.name == "strand")
        with stack.counters.may_fall() if may_fail_over else nullcontext():
            FAULTS[self.name].harm(self)
            if may_fail_over:
                pair.heal()


def _kill(fault: Fault, child: Child | None = None) -> None:
    child = child or fault.child
    child.kill()
    time.sleep(fault.seconds)
    start(child)


def _pause(fault: Fault, child: Child | None = None) -> None:
    child = child or fault.child
    child.pause()
    time.sleep(fault.seconds)
    child.resume()


def _cut(fault: Fault) -> None:
    stack = fault.stack
    wire = stack.servers.wires[fault.kind][stack.processes[fault.kind].index(fault.child)]
    wire.cut()
    time.sleep(fault.seconds)
    wire.mend()


def _in_mid_insert(harm: Callable[[Fault, Child], None], fault: Fault) -> None:
    """Wait for a load to begin. After 20 s without one, as while Kafka is away, go on anyway."""
    loading = "SELECT 1 FROM system.processes WHERE startsWith(query, 'INSERT INTO incoming')"
    deadline = time.monotonic() + 20
    with suppress(ClickHouseError):
        while not fault.stack.app.clickhouse.rows(loading) and time.monotonic() < deadline:
            time.sleep(0.01)
    children = fault.stack.processes[fault.kind]  # either rollup may be the one that is loading
    for child in children:
        child.pause()
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(harm, fault), children))


def _put_back(fault: Fault) -> None:
    """Redis loses its last seconds, as one that syncs less often would in a power cut."""
    stack, redis = fault.stack, fault.child
    if not stack.job.acquire(blocking=False):
        return _kill(fault)
    with ExitStack() as after:
        after.callback(stack.job.release)
        files, saved = redis.cwd / "appendonlydir", redis.cwd / "saved"
        redis.pause()
        shutil.copytree(files, saved)
        redis.resume()
        time.sleep(fault.seconds)
        with stack.counters.may_fall():
            redis.kill()
            shutil.rmtree(files)
            saved.rename(files)
            start(redis)


def _fail_over(fault: Fault) -> None:
    """Kill the primary. Unless a job is running, its replica lacks the last seconds."""
    stack, pair = fault.stack, fault.stack.servers.replicated
    with ExitStack() as after:
        port = pair.primary()
        if stack.job.acquire(blocking=False):
            after.callback(stack.job.release)
            after.enter_context(pair.replication_cut())
        time.sleep(fault.seconds)
        pair.servers[port].kill()
        pair.primary(other_than=port)


def _strand(fault: Fault) -> None:
    """Catch a worker with a batch in hand, and hold it until the other has counted that batch."""
    servers = fault.stack.processes["redis"]
    for redis in servers:
        redis.pause()
    time.sleep(1)
    fault.child.pause()
    for redis in servers:
        redis.resume()
    time.sleep(fault.seconds)
    fault.child.resume()


def _fill_disk(fault: Fault) -> None:
    """All but MinIO may stop when they cannot write, and are started again once there is room."""
    stack, child = fault.stack, fault.child
    with disks.full(stack.servers.disks[id(child)], child):
        time.sleep(fault.seconds)
    if fault.kind == "minio":
        return
    if fault.kind == "warehouse":
        # After a failed write it exits before it answers any query, so an answer means it stays.
        eventually(
            lambda: not child.running or stack.app.clickhouse.rows("SELECT 1"),
            ignoring=(ClickHouseError,),
        )
    stack.say(f"      {child.name} {'ran on' if child.running else 'stopped'} when full")
    if fault.kind == "warehouse":
        start(child)
        _wait_for_a_load(stack)  # now, since a later fault's restart would hide that it is stuck
    else:
        child.kill()  # it may be on its way out
        start(child)


def _wait_for_a_load(stack: Stack) -> None:
    """Other faults may hold the rollups up meanwhile."""
    redis, prefix = stack.app.redis, stack.app.settings.redis.prefix

    def offsets() -> list[int]:
        generation = current_generation(redis, prefix)
        assert generation, "no rollup has run"
        return list(read_position(redis, generation).offsets)

    wait = partial(eventually, timeout_s=300, what="a load", ignoring=(RedisError,))
    before = sum(wait(offsets))
    wait(lambda: sum(offsets()) > before)


def _step_clock(fault: Fault) -> None:
    senders = fault.stack.senders
    with (
        senders.refusals_allowed() if fault.kind == "collector" else nullcontext(),
        clocks.stepped(fault.child, fault.step_s),
    ):
        time.sleep(fault.seconds)


@dataclass(frozen=True)
class Kind:
    harm: Callable[[Fault], None]
    to: Sequence[str]  # kinds of process
    seconds: Sequence[float] = _SECONDS
    holds: Sequence[str] = ()  # besides the kind that is harmed
    applies: Callable[[Stack, str], object] = lambda stack, kind: True


_LOADING = ("redis", "rollup", "warehouse")

FAULTS = {
    "put-back": Kind(
        _put_back, ["redis"], [1, 2, 4], applies=lambda s, _: not s.servers.replicated
    ),
    "failover": Kind(_fail_over, ["redis"], [1, 2, 4], applies=lambda s, _: s.servers.replicated),
    "kill-loading": Kind(partial(_in_mid_insert, _kill), ["warehouse", "rollup"], holds=_LOADING),
    "pause-loading": Kind(partial(_in_mid_insert, _pause), ["warehouse", "rollup"], holds=_LOADING),
    "strand": Kind(_strand, ["rollup"], [SESSION_TIMEOUT_S + 8], holds=["redis"]),
    "kill": Kind(_kill, _ALL),
    "pause": Kind(_pause, _ALL),
    "cut": Kind(_cut, _STORES, applies=lambda s, kind: s.servers.wires.get(kind)),
    "full-disk": Kind(_fill_disk, _STORES, [4, 8, 12], applies=lambda s, _: s.servers.disks),
    # MinIO is written in Go, which reads the clock without the C library.
    "clock": Kind(_step_clock, [*_SERVICES, "warehouse", "kafka", "redis"], [4, 8, 12]),
}


def schedule(seed: int, stack: Stack, names: Sequence[str]) -> Iterator[Fault]:
    """Deal from a deck that has each harm to each kind of process once, again and again.

    The first deck starts with the hardest on loading, so that a short run has them too.
    """
    rng = random.Random(seed)
    deck = [
        (name, kind)
        for name in names
        for kind in FAULTS[name].to
        if kind in stack.processes and FAULTS[name].applies(stack, kind)
    ]
    assert deck, f"none of {', '.join(names)} applies to seed {seed}"
    rng.shuffle(deck)
    deck.sort(key=lambda card: card[0] not in list(FAULTS)[:4])
    while True:
        for name, kind in deck:
            child, seconds = rng.choice(stack.processes[kind]), rng.choice(FAULTS[name].seconds)
            yield Fault(name, stack, kind, child, seconds, rng.choice(_STEPS_S))
        rng.shuffle(deck)
