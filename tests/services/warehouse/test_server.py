"""`footfall warehouse` as a plain server, through footfall's client."""

import json
import os
import shutil
import signal
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil
import pytest

from footfall.local.children import FOOTFALL, Child, ProcessGroup, answers_ok, environment_without
from footfall.local.ports import LOOPBACK, Ports
from footfall_core.clients.clickhouse import (
    ClickHouse,
    ClickHouseError,
    Endpoint,
    WarehouseLostError,
)
from footfall_core.warehouse.folder import FOLDER_FORMAT, IDENTITY_FILE, read_identity
from footfall_core.warehouse.health import FULL_DISK_BYTES, read_usage
from footfall_warehouse.folder import DATA_FOLDER, open_folder
from footfall_warehouse.limits import MAX_BODY_BYTES, MAX_CONNECTIONS, MAX_URL_BYTES
from tests.support.needs import need_program
from tests.support.waiting import eventually

MEMORY_LIMIT = 10**9
INSERT = "INSERT INTO t SELECT a FROM input('a String') FORMAT TSV"
ENDLESS = "SELECT count() FROM system.numbers WHERE sleepEachRow(0.01) = 0"


@dataclass
class Warehouse(Child):
    folder: Path = Path()
    port: int = 0

    @property
    def endpoint(self):
        return Endpoint(
            f"http://{LOOPBACK}:{self.port}", password=read_identity(self.folder).password
        )

    def client(self):
        return closing(ClickHouse(lambda: self.endpoint))

    def refusal(self):
        assert self.wait(60) == 1
        (line,) = self.log.splitlines()
        return line


@contextmanager
def started(folder, *, wait=True, runner=()):
    with closing(Ports()) as ports, closing(ProcessGroup()) as group:
        port = ports.take()
        child = Warehouse(
            "warehouse",
            [*runner, *FOOTFALL, "warehouse", "--port", str(port)],
            group,
            folder.parent / f"{port}.log",
            partial(answers_ok, f"http://{LOOPBACK}:{port}/readyz"),
            folder.parent,
            environment_without("FOOTFALL_")
            | {
                "FOOTFALL_CLICKHOUSE_DIR": str(folder),
                "FOOTFALL_CLICKHOUSE_MEMORY_LIMIT": str(MEMORY_LIMIT),
            },
            folder=folder,
            port=port,
        )
        child.start()
        try:
            if wait:
                child.wait_ready()
            yield child
        finally:
            child.kill()


def new_table(clickhouse, name, engine="MergeTree"):
    clickhouse.execute(f"CREATE DATABASE {name}")
    database = clickhouse.using(name)
    database.execute(f"CREATE TABLE t (a String) ENGINE = {engine} ORDER BY a")
    return database


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Its folder's name has what chDB reads as options, and what ClickHouse reads as a pattern."""
    with started(tmp_path_factory.mktemp("warehouse") / "it's a?b=*{c,d}") as child:
        yield child


@pytest.fixture
def clickhouse(warehouse):
    with warehouse.client() as client:
        yield client


def test_it_listens_on_loopback_and_keeps_its_password_private(warehouse):
    sockets = psutil.Process(warehouse.pid).net_connections("tcp")
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {LOOPBACK}
    assert stat.S_IMODE(warehouse.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((warehouse.folder / IDENTITY_FILE).stat().st_mode) == 0o600
    assert warehouse.endpoint.password not in warehouse.log
    wrong = ClickHouse(lambda: Endpoint(warehouse.endpoint.url, password="wrong"))
    with pytest.raises(ClickHouseError, match="password is wrong"):
        wrong.rows("SELECT 1")


def test_probes_and_metrics_need_no_password(warehouse, clickhouse):
    clickhouse.rows("SELECT 1")
    with httpx.Client(base_url=warehouse.endpoint.url, trust_env=False) as http:
        assert [http.get(p).status_code for p in ("/healthz", "/readyz", "/")] == [200, 200, 404]
        assert 'footfall_warehouse_queries_total{outcome="ok"}' in http.get("/metrics").text


def test_each_insert_reads_its_own_rows(clickhouse):
    database = new_table(clickhouse, "inserts")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: database.insert(INSERT, b"%d\n" % n), range(12)))
    assert database.rows("SELECT a FROM t ORDER BY toInt8(a)") == [[str(n)] for n in range(12)]


def test_no_query_or_value_reaches_the_disk_or_the_log(warehouse, clickhouse):
    value = {"a": "a-private-value"}
    assert clickhouse.rows("SELECT {a:String} AS private_name", value) == [["a-private-value"]]
    with pytest.raises(ClickHouseError, match="a-private-value"):
        clickhouse.rows("SELECT toInt8({a:String}) AS private_name", value)
    files = [warehouse.log_file, *(p for p in warehouse.folder.rglob("*") if p.is_file())]
    for word in (b"private-value", b"private_name"):
        assert not [file for file in files if word in file.read_bytes()]


def test_one_querys_settings_never_reach_the_next(clickhouse):
    asked = "SELECT getSetting('log_comment'), getSetting('max_result_rows')"
    assert clickhouse.rows(asked, log_comment="it's", max_result_rows=7) == [["it's", 7]]
    assert clickhouse.rows(asked, max_result_rows=8) == [["", 8]]
    assert clickhouse.rows(asked) == [["", 0]]


def test_a_query_is_cancelled_by_its_tag_alone(servers):
    """On the tests' shared ClickHouse, which is a real server where there are containers."""
    given = servers.tables["clickhouse"]
    tagged = "WHERE Settings['log_comment'] = {tag:String}"
    with (
        closing(ClickHouse(lambda: Endpoint(given["url"], password=given["password"]))) as client,
        ThreadPoolExecutor(2) as pool,
    ):
        running = partial(client.rows, f"SELECT query_id FROM system.processes {tagged}")
        limits = {"max_block_size": 1, "max_execution_time": 60}
        tags = [f"test-cancel-{n}" for n in range(2)]
        queries = [pool.submit(client.rows, ENDLESS, log_comment=tag, **limits) for tag in tags]
        eventually(lambda: all(running({"tag": tag}) for tag in tags))
        for tag, query in zip(tags, queries, strict=True):
            assert running({"tag": tag})
            client.execute(f"KILL QUERY {tagged}", {"tag": tag})
            assert query.exception(30).code == 394


def test_a_tag_can_be_used_again_after_its_query_was_cancelled(clickhouse):
    tagged = clickhouse.with_settings(log_comment="again", max_block_size=1, max_execution_time=60)
    where = "WHERE Settings['log_comment'] = 'again'"
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(tagged.rows, ENDLESS)
        eventually(lambda: clickhouse.rows(f"SELECT 1 FROM system.processes {where}"))
        clickhouse.execute(f"KILL QUERY {where}")
        assert query.exception(30).code == 394
    assert tagged.rows("SELECT count() FROM numbers(3)") == [[3]]


def test_a_large_grouping_spills_and_one_that_cannot_is_refused(warehouse, clickhouse):
    keys = "SELECT repeat(toString(number), 30) AS key FROM numbers(5000000)"  # a gigabyte
    assert clickhouse.rows(f"SELECT count() FROM ({keys} GROUP BY key)") == [[5_000_000]]
    with pytest.raises(ClickHouseError, match="memory limit exceeded"):
        clickhouse.rows(f"SELECT length(groupArray(key)) FROM ({keys})")
    assert eventually(lambda: clickhouse.rows("SELECT 1"), ignoring=(ClickHouseError,)) == [[1]]
    assert "clickhouse.memory_limit" in warehouse.log


def status_of(warehouse, target, length, body=b""):
    with closing(HTTPConnection(LOOPBACK, warehouse.port, timeout=60)) as connection:
        headers = warehouse.endpoint.headers | {"Content-Length": str(length)}
        connection.request("POST", target, body, headers)
        return connection.getresponse().status


def test_the_limits_on_a_request(warehouse):
    target = "/?param_a=".ljust(MAX_URL_BYTES - len("POST  HTTP/1.1\r\n"), "a")
    assert status_of(warehouse, target, 8, b"SELECT 1") == 200
    assert status_of(warehouse, target + "a", 0) == 414
    # The body is taken, and the query then refused.
    assert status_of(warehouse, "/?query=x", MAX_BODY_BYTES, bytes(MAX_BODY_BYTES)) == 500
    assert status_of(warehouse, "/?query=x", MAX_BODY_BYTES + 1) == 413
    assert status_of(warehouse, "/", "-1") == 411


def test_the_limit_on_connections(warehouse):
    process = psutil.Process(warehouse.pid)
    eventually(lambda: len(process.net_connections("tcp")) == 1)
    with ExitStack() as held:
        for _ in range(MAX_CONNECTIONS):
            connection = held.enter_context(closing(HTTPConnection(LOOPBACK, warehouse.port)))
            connection.request("GET", "/healthz")
            assert connection.getresponse().read() == b"ok\n"
        extra = held.enter_context(socket.create_connection((LOOPBACK, warehouse.port)))
        assert extra.recv(100).startswith(b"HTTP/1.1 503 ")
    eventually(warehouse.is_ready)


def test_a_folder_in_use_gets_one_line(warehouse):
    with started(warehouse.folder, wait=False) as second:
        assert f"Another warehouse is using {warehouse.folder}" in second.refusal()


@pytest.mark.parametrize(
    ("stored", "said"),
    [(json.dumps({"format": FOLDER_FORMAT + 1}), "Upgrade footfall"), ("{", "is damaged")],
)
def test_a_folder_that_cannot_be_read_gets_one_line(tmp_path, stored, said):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / IDENTITY_FILE).write_text(stored)
    with started(tmp_path / "folder", wait=False) as child:
        assert said in child.refusal()


def test_a_folder_with_other_things_in_it_keeps_them_and_its_mode(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "input-mine").touch()
    with open_folder(tmp_path):
        assert (tmp_path / "input-mine").exists()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, tmp_path / DATA_FOLDER)]
    assert modes == [0o755, 0o700]


def test_a_full_disk_is_named_and_inserts_go_on_when_there_is_room(tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    mount = 'mount -t tmpfs -o size=136m small "$0" && exec "$@"'
    runner = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, folder]
    if subprocess.run([*runner, "true"], capture_output=True).returncode:
        pytest.skip("this user may not mount a small disk of its own")
    with started(folder, runner=runner) as child:
        child.folder = Path(f"/proc/{child.pid}/cwd")  # the disk, as the warehouse sees it
        with child.client() as clickhouse:
            database, filler = new_table(clickhouse, "full"), child.folder / "filler"
            with filler.open("wb") as file:
                room = shutil.disk_usage(child.folder).free
                os.posix_fallocate(file.fileno(), 0, room - FULL_DISK_BYTES // 2)
            with pytest.raises(ClickHouseError, match=f"The disk of {folder} is full"):
                database.insert(INSERT, b"refused\n")
            with pytest.raises(ClickHouseError, match=f"The disk of {folder} is full"):
                database.execute("INSERT INTO t SELECT 'refused'")
            assert read_usage(clickhouse).disk_free_bytes == 0
            filler.unlink()
            database.insert(INSERT, b"kept\n")
            assert database.rows("SELECT a FROM t") == [["kept"]]
        assert child.log.count("is full. Make room on it.") == 1


@pytest.mark.parametrize("engine", ["MergeTree", "ReplacingMergeTree"])
def test_a_failed_write_loses_no_row_and_a_damaged_part_is_not_passed_over(tmp_path, engine):
    with started(tmp_path / "folder") as child, child.client() as clickhouse:
        database = new_table(clickhouse, "kept", engine)
        database.execute("ALTER TABLE t MODIFY SETTING non_replicated_deduplication_window = 10")
        database.execute("ALTER TABLE t MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1")

        def insert(token):
            sql = "INSERT INTO t SELECT randomString(100000)"
            database.execute(sql, insert_deduplication_token=token, max_threads=1)

        def restart():
            child.start()
            child.wait_ready()

        def fails(write):
            """No file may grow past 50 kB."""
            psutil.Process(child.pid).rlimit(psutil.RLIMIT_FSIZE, (50_000, 50_000))
            with pytest.raises(ClickHouseError, match="fails"):
                write()
            assert child.wait(60) == 1
            restart()

        def rows():
            return database.rows("SELECT count(), sum(length(a)) FROM t")

        insert("one")
        fails(lambda: insert("two"))
        assert rows() == [[1, 100_000]]
        insert("one")
        insert("two")
        fails(lambda: database.execute("OPTIMIZE TABLE t FINAL"))
        assert rows() == [[2, 200_000]]
        assert child.log.count("If its disk is full, make room.") == 2

        [[first]] = database.rows("SELECT min(_part) FROM t")
        child.kill()
        [data] = child.folder.glob(f"data/store/*/*/{first}/data.bin")
        data.write_bytes(b"")
        restart()
        with pytest.raises(WarehouseLostError):
            rows()
        clickhouse.execute("DROP DATABASE kept SYNC")


def test_it_opens_after_a_kill_and_finishes_its_queries_at_a_stop(tmp_path):
    with started(tmp_path / "folder") as child, child.client() as clickhouse:
        database, password = new_table(clickhouse, "kept"), child.endpoint.password
        database.insert(INSERT, b"one\n")
        child.kill()
        leftover = child.folder / "input-abc"
        leftover.write_text("a visitor's rows")
        child.start()
        child.wait_ready()
        assert (leftover.exists(), child.endpoint.password) == (False, password)
        # The query reads from this test, and so runs until the test answers.
        with ThreadPoolExecutor(1) as pool, socket.create_server((LOOPBACK, 0)) as source:
            url = f"http://{LOOPBACK}:{source.getsockname()[1]}/"
            sql = f"SELECT a, b FROM t, url('{url}', TSV, 'b String') AS other"
            held = pool.submit(database.rows, sql, http_make_head_request=0)
            source.settimeout(60)
            with source.accept()[0] as reader:
                reader.recv(65536)
                child.send(signal.SIGTERM)
                eventually(lambda: not child.is_ready())
                reader.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ntwo\n")
                assert held.result() == [["one", "two"]]
        assert child.wait(60) == 0
        assert "WARNING" not in child.log


def test_an_insert_and_a_create_database_that_were_cut_short_can_be_repeated(tmp_path):
    with started(tmp_path / "folder") as child, child.client() as clickhouse:
        database = new_table(clickhouse, "kept")
        database.execute("ALTER TABLE t MODIFY SETTING non_replicated_deduplication_window = 10")
        database.execute("SYSTEM STOP MERGES t")

        def insert_both():
            for name in ("one", "two"):
                database.insert(INSERT, name.encode(), insert_deduplication_token=name)

        insert_both()
        [[last]] = database.rows("SELECT _part FROM t WHERE a = 'two'")
        child.kill()
        [part] = child.folder.glob(f"data/store/*/*/{last}")
        part.rename(part.with_name(f"tmp_insert_{last}"))
        child.start()
        child.wait_ready()
        insert_both()
        assert database.rows("SELECT a FROM t ORDER BY a") == [["one"], ["two"]]
        # A full disk leaves this of a CREATE DATABASE.
        child.kill()
        (child.folder / "data/metadata/unwritten.sql").touch()
        child.start()
        child.wait_ready()
        new_table(clickhouse, "unwritten")
        assert database.rows("SELECT count() FROM t") == [[2]]
