"""Three brokers, Redis, MinIO and ClickHouse, each reached through a wire that can be cut."""

import secrets
import socket
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from footfall.local.children import Child, ProcessGroup
from footfall.local.ports import LOOPBACK, Ports
from footfall.local.servers import JAVA_OPTIONS, LocalServers, redis_table, s3_table
from tests.chaos.disks import own_disk
from tests.support.needs import need_program
from tests.support.sentinel import ReplicatedRedis, replicated_redis
from tests.support.servers import Servers, programs, shared_warehouse, start_all

BROKERS = 3

_BROKER = """\
process.roles=broker,controller
node.id={node}
listeners=CLIENT://{host}:{client},PEER://{host}:{peer},CONTROLLER://{host}:{controller}
advertised.listeners=CLIENT://{host}:{wire},PEER://{host}:{peer}
listener.security.protocol.map=CLIENT:PLAINTEXT,PEER:PLAINTEXT,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PEER
controller.listener.names=CONTROLLER
controller.quorum.voters={voters}
log.dirs=data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=3
num.network.threads=1
num.io.threads=2
background.threads=2
log.cleaner.dedupe.buffer.size=8388608
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=6000
"""

_WIRES = """\
global
    maxconn 1000
    nbthread 1
    stats socket {control} level admin
defaults
    mode tcp
    timeout connect 5s
    timeout client 10m
    timeout server 10m
"""
_WIRE = """\
listen {name}
    bind {host}:{near}
    server far {host}:{far}
"""


@dataclass(frozen=True)
class Wire:
    """HAProxy, passing TCP between the services and one server."""

    name: str
    control: Path

    def cut(self) -> None:
        self._tell(f"disable server {self.name}/far; shutdown sessions server {self.name}/far")

    def mend(self) -> None:
        self._tell(f"enable server {self.name}/far")

    def _tell(self, command: str) -> None:
        with socket.socket(socket.AF_UNIX) as haproxy:
            haproxy.connect(str(self.control))
            haproxy.sendall(command.encode() + b"\n")
            complaint = haproxy.makefile().read().strip()
        assert not complaint, complaint


@dataclass(frozen=True)
class Cluster(Servers):
    processes: dict[str, list[Child]]  # by kind
    wires: dict[str, list[Wire]]
    disks: dict[int, Path]  # by the `id` of the process
    replicated: ReplicatedRedis | None


@contextmanager
def cluster(folder: Path, sentinel: bool, own_disks: bool) -> Iterator[Cluster]:
    with closing(Ports()) as ports, closing(ProcessGroup()) as process_group, ExitStack() as stack:
        local, password = LocalServers(folder, programs(), process_group), secrets.token_hex(16)
        kafka = [f"kafka{node}" for node in range(BROKERS)]
        near = {name: ports.take() for name in (*kafka, "redis", "minio", "warehouse")}
        far = {name: ports.take() for name in near}
        processes = {
            "kafka": _brokers(local, ports, [(near[name], far[name]) for name in kafka]),
            "redis": [local.redis(far["redis"], password)],
            "minio": [local.minio(far["minio"], password)],
            "warehouse": [shared_warehouse(local, far["warehouse"], password)],
        }
        replicated = stack.enter_context(replicated_redis(folder)) if sentinel else None
        if replicated:  # sentinels give out the servers' own addresses, so there is no wire
            processes["redis"] = [server.child for server in replicated.servers.values()]
            del near["redis"]
        disks = {}
        for kind, stores in processes.items() if own_disks else ():
            for store in stores:
                store.kill()
                home = folder / kind if kind == "warehouse" else store.cwd
                disks[id(store)] = stack.enter_context(own_disk(home))
        control = folder / "wires.sock"
        config = _WIRES.format(control=control) + "".join(
            _WIRE.format(name=name, host=LOOPBACK, near=near[name], far=far[name]) for name in near
        )
        children = [haproxy("wires", config, folder, process_group)]
        children += [child for kind in processes.values() for child in kind]
        start_all(children, stack)
        if replicated:
            replicated.heal()
            processes["sentinel"] = [server.child for server in replicated.sentinels]
        tables = {
            "kafka": {
                "brokers": [f"{LOOPBACK}:{near[name]}" for name in kafka],
                "replication": BROKERS,
            },
            "redis": replicated.table if replicated else redis_table(near["redis"], password),
            "s3": s3_table(near["minio"], password),
            "clickhouse": {"url": f"http://{LOOPBACK}:{near['warehouse']}", "password": password},
        }
        wires = {
            kind: [Wire(name, control) for name in near if name.startswith(kind)]
            for kind in processes
        }
        yield Cluster(tables, processes, wires, disks, replicated)


def haproxy(name: str, config: str, folder: Path, process_group: ProcessGroup) -> Child:
    file = folder / f"{name}.cfg"
    file.write_text(config)
    return Child(
        name, [need_program("haproxy"), "-db", "-f", file], process_group, folder / f"{name}.log"
    )


def _brokers(local: LocalServers, ports: Ports, ends: list[tuple[int, int]]) -> list[Child]:
    java = [local.programs.java(), *JAVA_OPTIONS, "-cp", local.programs.kafka_jars() / "*"]
    controllers = [ports.take() for _ in ends]
    voters = ",".join(f"{node}@{LOOPBACK}:{port}" for node, port in enumerate(controllers))
    cluster_id = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", "--config=broker"]
    brokers, formatters = [], []
    for node, (wire, client) in enumerate(ends):
        home = local.folder / f"kafka{node}"
        home.mkdir()
        ports_of_node = {"wire": wire, "client": client, "controller": controllers[node]}
        (home / "broker").write_text(
            _BROKER.format(
                node=node, host=LOOPBACK, peer=ports.take(), voters=voters, **ports_of_node
            )
        )
        broker = Child(
            home.name,
            [*java, "kafka.Kafka", "broker"],
            local.process_group,
            local.log_file(home.name),
            lambda port=client: _listens(port),
            home,
        )
        brokers.append(broker)
        formatters.append(replace(broker, argv=[*java, *tool]))
        formatters[-1].start()
    for formatter in formatters:
        assert formatter.wait() == 0, formatter.log
    return brokers


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
