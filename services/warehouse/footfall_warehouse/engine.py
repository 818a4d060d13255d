"""ClickHouse inside this process. No other module imports chDB, which takes about 400 MB."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from time import monotonic
from typing import IO, Any, Final

import chdb

from footfall_core.model.errors import FootfallError
from footfall_core.warehouse.health import FULL_DISK_BYTES
from footfall_warehouse.folder import DATA_FOLDER, INPUT_PREFIX

log = logging.getLogger(__name__)

# Inserts and merges are refused with less free than this, so that a write seldom fails half way.
KEEP_FREE_BYTES: Final = FULL_DISK_BYTES // 2
# A query gets a thread for each this much free memory. ClickHouse's own 1 GiB would leave every
# query with one, under the default limit.
_FREE_BYTES_A_THREAD: Final = 256 * 1024 * 1024
# A SELECT writes only to spill, once it has filled tens of megabytes. To ask after every small one
# whether a write has failed would add a third to its time.
_TOO_QUICK_TO_SPILL_S: Final = 0.02
_IDLE_CONNECTIONS: Final = 16
_UNKNOWN_DATABASE: Final = 81  # ClickHouse's error code
_INPUT: Final = re.compile(r"(?P<start>.*?)\binput\((?P<rest>.*)\sFORMAT (?P<format>\w+)\s*", re.S)
_SETTING_NAME: Final = re.compile(r"\w+", re.ASCII)

_CONFIG_FILE: Final = "clickhouse.xml"
# For `closed_visitors`. Most visitors that are looked up are new, and a Bloom filter says so
# without a read. It is in partitions, which are cached and not all held in memory.
_ROCKSDB: Final = """
    <column_family_options><compression>kLZ4Compression</compression></column_family_options>
    <block_based_table_options>
      <filter_policy>bloomfilter:10</filter_policy>
      <partition_filters>true</partition_filters>
      <index_type>kTwoLevelIndexSearch</index_type>
    </block_based_table_options>
  """
_FAILED_WRITES: Final = (
    "SELECT value FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"
)
_BROKEN_PARTS: Final = (
    "SELECT database, path FROM system.detached_parts WHERE reason LIKE 'broken%'"
)

# The database and the settings that a connection was set up with.
_Session = tuple[str, frozenset[tuple[str, str]]]


class Engine:
    """Runs queries on one folder. Threads may share it, and their queries run side by side."""

    def __init__(self, folder: Path, memory_limit: int) -> None:
        # chDB would read a `?` in a path as the start of its options, so it gets relative ones.
        os.chdir(folder)
        spill = memory_limit // 8
        self._address = (
            f"{DATA_FOLDER}?config-file={_CONFIG_FILE}"
            "&use_cache_for_count_from_files=0"  # every insert's file has much the same path
            f"&max_bytes_before_external_group_by={spill}&max_bytes_before_external_sort={spill}"
            f"&max_threads_min_free_memory_per_thread={_FREE_BYTES_A_THREAD}"
        )
        try:
            _write_config(memory_limit)
            self._first = chdb.connect(self._address)  # it stops with its last connection
        except (RuntimeError, OSError) as error:
            cause = " ".join(str(error).split())[:500]
            raise FootfallError(f"ClickHouse cannot open {folder}: {cause}") from None
        self._idle: list[tuple[_Session, Any]] = []
        self._lock = Lock()
        self._first_lock = Lock()
        self._failed_at_start = self._ask(_FAILED_WRITES)
        self.lost_databases: set[str] = set()  # they have lost rows, so they answer no query

    def broken_parts(self) -> list[tuple[str, Path]]:
        """The parts that ClickHouse could not read at a start, each with its database."""
        return [(database, Path(path).resolve()) for database, path in self._ask(_BROKEN_PARTS)]

    def exit_if_a_write_failed(self) -> None:
        """Unlike a ClickHouse server, chDB only counts a write that fails, and goes on.

        It would report a damaged insert as done, and delete the parts that a damaged merge had
        replaced. So the process ends first, and `recovery` undoes the damage at the next start.
        """
        if self._ask(_FAILED_WRITES) != self._failed_at_start:
            try:
                log.error("A write to %s failed. If its disk is full, make room.", Path.cwd())
            finally:
                os._exit(1)

    def _ask(self, sql: str) -> list[list[Any]]:
        with self._first_lock:
            lines = self._first.query(sql, "JSONCompactEachRow").bytes().splitlines()
        return list(map(json.loads, lines))

    def close(self) -> None:
        for _, connection in self._idle:
            connection.close()
        self._first.close()

    def run(
        self,
        sql: str,
        data: bytes | None,
        database: str,
        output: str,
        parameters: Mapping[str, str],
        settings: Mapping[str, str],
    ) -> bytes:
        """Raises `RuntimeError` with ClickHouse's message. `data` is what `input()` reads."""
        session = (database, frozenset(settings.items()))
        with self._checked(database, sql), self._connection(session) as connection:
            if data is None:
                return bytes(connection.query(sql, output, params=dict(parameters)).bytes())
            # chDB has no `input()`, so the data goes through a file. That has no name, since the
            # rows must not outlast a kill, and ClickHouse would read `{` in a path as a pattern.
            if not (found := _INPUT.fullmatch(sql)):
                raise RuntimeError("Data needs an INSERT from input() that ends with its FORMAT.")
            with TemporaryFile(dir=".", prefix=INPUT_PREFIX) as file:
                file.write(data)
                file.seek(0)
                source = f"file('/dev/fd/{file.fileno()}', {_quoted(found['format'])}, "
                connection.query(found["start"] + source + found["rest"], params=dict(parameters))
            return b""

    def spool(
        self,
        sql: str,
        database: str,
        output: str,
        parameters: Mapping[str, str],
        settings: Mapping[str, str],
        file: IO[bytes],
    ) -> None:
        """As `run`, for a result of any size. Each block of rows is formatted on its own."""
        session = (database, frozenset(settings.items()))
        with self._checked(database, sql), closing(self._connect(session)) as connection:
            try:
                with connection.send_query(sql, output, params=dict(parameters)) as blocks:
                    for block in blocks:
                        file.write(block.bytes())
            except RuntimeError as error:
                raise RuntimeError(str(error).removeprefix("Streaming query failed: ")) from None

    @contextmanager
    def _checked(self, database: str, sql: str) -> Iterator[None]:
        if database in self.lost_databases:
            raise RuntimeError(f"Code: {_UNKNOWN_DATABASE}. {database} has a damaged part.")
        started = monotonic()
        try:
            yield
        finally:
            if not sql.startswith("SELECT") or monotonic() - started > _TOO_QUICK_TO_SPILL_S:
                self.exit_if_a_write_failed()

    @contextmanager
    def _connection(self, session: _Session) -> Iterator[Any]:
        """Setting a connection up costs as much as a small query, so idle ones are kept."""
        with self._lock:
            at = next((n for n, (held, _) in enumerate(self._idle) if held == session), None)
            connection = None if at is None else self._idle.pop(at)[1]
        if connection is None:
            connection = self._connect(session)
        try:
            yield connection
        finally:
            with self._lock:
                self._idle.insert(0, (session, connection))
                for _, oldest in self._idle[_IDLE_CONNECTIONS:]:
                    oldest.close()
                del self._idle[_IDLE_CONNECTIONS:]

    def _connect(self, session: _Session) -> Any:
        database, settings = session
        connection = chdb.connect(self._address)
        try:
            if not all(_SETTING_NAME.fullmatch(name) for name, _ in settings):
                raise RuntimeError("A setting has a name that is not valid.")
            connection.query("USE {name:Identifier}", params={"name": database})
            if settings:
                connection.query("SET " + ", ".join(f"{n} = {_quoted(v)}" for n, v in settings))
        except BaseException:
            connection.close()
            raise
        return connection


def _write_config(memory_limit: int) -> None:
    """No logger and no log table is named here, so ClickHouse records no query."""
    options = {
        # The rest is for ClickHouse's own code, Python, and requests and replies on their way.
        "max_server_memory_usage": memory_limit * 3 // 4,
        "merges_mutations_memory_usage_soft_limit": memory_limit // 4,
        "memory_worker_use_cgroup": 0,  # or its neighbours' memory would count as its own
        # By default each cache may take gigabytes.
        "mark_cache_size": memory_limit // 20,
        "primary_index_cache_size": memory_limit // 20,
        "columns_cache_size": memory_limit // 20,
        "index_mark_cache_size": memory_limit // 100,
        "statistics_cache_size": memory_limit // 100,
        "query_condition_cache_size": memory_limit // 100,
        "compiled_expression_cache_size": memory_limit // 100,
        # A rebuild drops the old generation, however large.
        "max_table_size_to_drop": 0,
        "max_partition_size_to_drop": 0,
        "storage_configuration": _nested("disks/default/keep_free_space_bytes", KEEP_FREE_BYTES),
        # Or it would not start after a large merge was damaged. `recovery` judges such parts.
        "merge_tree": _nested("max_suspicious_broken_parts_bytes", 2**60),
        "rocksdb": _ROCKSDB,
    }
    lines = "".join(f"  <{name}>{value}</{name}>\n" for name, value in options.items())
    text, file = f"<clickhouse>\n{lines}</clickhouse>\n", Path(_CONFIG_FILE)
    if not file.exists() or file.read_text() != text:  # so that it can start on a full disk
        file.write_text(text)


def _nested(path: str, value: object) -> str:
    for name in reversed(path.split("/")):
        value = f"<{name}>{value}</{name}>"
    return str(value)


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
