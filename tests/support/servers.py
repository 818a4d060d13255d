"""Real Kafka, Redis, MinIO and ClickHouse for tests and benchmarks.

`python -m tests.support.servers` keeps a set running, and prints the variables that point the
tests at it.
"""

import os
import secrets
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from footfall.local.children import FOOTFALL, Child, ProcessGroup, answers_ok, environment_without
from footfall.local.ports import LOOPBACK, Ports
from footfall.local.programs import Programs, default_cache
from footfall.local.servers import LocalServers, kafka_table, redis_table, s3_table
from tests.support import containers

# The `kafka`, `redis`, `s3` and `clickhouse` tables of the settings, which say where a server is.
Tables = dict[str, dict[str, Any]]

_VARIABLES = {
    "FOOTFALL_TEST_KAFKA_BROKERS": ("kafka", "brokers"),
    "FOOTFALL_TEST_REDIS_URL": ("redis", "url"),
    "FOOTFALL_TEST_S3_ENDPOINT": ("s3", "endpoint"),
    "FOOTFALL_TEST_S3_ACCESS_KEY": ("s3", "access_key"),
    "FOOTFALL_TEST_S3_SECRET_KEY": ("s3", "secret_key"),
    "FOOTFALL_TEST_CLICKHOUSE_URL": ("clickhouse", "url"),
    "FOOTFALL_TEST_CLICKHOUSE_PASSWORD": ("clickhouse", "password"),
}


@dataclass(frozen=True)
class Servers:
    tables: Tables


@dataclass(frozen=True)
class Server:
    """A server that a test may break. It comes back on the same port, with the same data."""

    child: Child

    def kill(self) -> None:
        self.child.kill()

    def stop(self) -> None:
        self.child.stop()

    def pause(self) -> None:
        self.child.pause()

    def resume(self) -> None:
        self.child.resume()

    def start(self) -> None:
        """Return once it answers. A server that is running is left alone."""
        if not self.child.running:
            self.child.start()
        self.child.wait_ready()

    def restart(self) -> None:
        self.kill()
        self.start()


@dataclass(frozen=True)
class OwnServers(Servers):
    kafka: Server
    redis: Server
    minio: Server
    warehouse: Server


def programs() -> Programs:
    cache = Path(os.environ.get("FOOTFALL_CACHE_DIR") or default_cache())
    return Programs(cache, lambda line: print(line, file=sys.stderr))


@contextmanager
def shared_servers() -> Iterator[Servers]:
    """Choose where a run's servers come from."""
    if any(name in os.environ for name in _VARIABLES):
        yield _given_servers()
    elif containers.are_wanted():
        with containers.running() as tables:
            yield Servers(tables)
    else:
        with local_servers() as servers:
            yield servers


def start_all(children: Sequence[Child], stack: ExitStack) -> None:
    """Start those that are not running, and wait for all. They are killed when `stack` closes."""
    for child in children:
        if not child.running:
            child.start()
        stack.callback(child.kill)
    for child in children:
        child.wait_ready()


@contextmanager
def local_servers() -> Iterator[OwnServers]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="footfall-servers-")))
        ports = stack.enter_context(closing(Ports()))
        local = LocalServers(folder, programs(), stack.enter_context(closing(ProcessGroup())))
        kafka, controller, redis, minio, warehouse = (ports.take() for _ in range(5))
        password = secrets.token_hex(16)
        children = [
            local.kafka(kafka, controller),
            local.redis(redis, password),
            local.minio(minio, password),
            shared_warehouse(local, warehouse, password),
        ]
        start_all(children, stack)
        tables = {
            "kafka": kafka_table(kafka),
            "redis": redis_table(redis, password),
            "s3": s3_table(minio, password),
            "clickhouse": {"url": f"http://{LOOPBACK}:{warehouse}", "password": password},
        }
        yield OwnServers(tables, *map(Server, children))


def shared_warehouse(local: LocalServers, port: int, password: str) -> Child:
    """One `footfall warehouse` that deployments share, and reach as they would a server."""
    env = environment_without("FOOTFALL_") | {
        "FOOTFALL_CLICKHOUSE_DIR": str(local.folder / "warehouse"),
        "FOOTFALL_CLICKHOUSE_PASSWORD": password,
    }
    argv = [*FOOTFALL, "warehouse", "--port", str(port)]
    ready = partial(answers_ok, f"http://{LOOPBACK}:{port}/readyz")
    log = local.log_file("warehouse")
    return Child("ClickHouse", argv, local.process_group, log, ready, local.folder, env)


def _given_servers() -> Servers:
    tables: Tables = {}
    for name, (table, key) in _VARIABLES.items():
        if name not in os.environ:
            raise LookupError(f"{name} is missing. Set all of {', '.join(_VARIABLES)}, or none.")
        tables.setdefault(table, {})[key] = os.environ[name]
    tables["kafka"]["brokers"] = tables["kafka"]["brokers"].split(",")
    return Servers(tables)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_servers() as servers:
        for name, (table, key) in _VARIABLES.items():
            value = servers.tables[table][key]
            text = ",".join(value) if isinstance(value, list) else value
            print(f"export {name}={shlex.quote(text)}", flush=True)
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
