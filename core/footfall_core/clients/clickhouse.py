"""The one way to ClickHouse, over HTTP, whether it is a server or `footfall warehouse`."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import IO, Any, Final
from urllib.parse import urlencode

import msgspec

from footfall_core.clients.http_pool import ConnectError, HttpPool
from footfall_core.model.errors import FootfallError, RebuildNeededError

Parameters = Mapping[str, object]

NOT_RUN_HEADER: Final = "X-Footfall-Not-Run"  # the warehouse refused the request, and ran nothing

_SETTINGS: Final[dict[str, str | int]] = {
    "async_insert": 0,
    # Compiling adds half to a small query's time, and saves a large one less than a tenth.
    "compile_aggregate_expressions": 0,
    "compile_expressions": 0,
    "compile_sort_description": 0,
    "default_format": "JSONCompactEachRow",
    "log_queries": 0,  # a server would keep users' values, and erased visitors' keys
    "max_query_size": 8 * 1024 * 1024,
    "output_format_json_quote_64bit_integers": 0,
    "wait_end_of_query": 1,  # or a query that fails half way would still be answered 200
}
# Some of ClickHouse's error codes.
TIMEOUT, OUT_OF_MEMORY, DISK_FULL, CANCELLED = 159, 241, 243, 394
_UNKNOWN_TABLE_OR_DATABASE: Final = (60, 81)
_ESCAPES: Final = str.maketrans(
    {"\\": "\\\\", "'": "\\'", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\0": "\\0"}
)
_decode_rows: Final = msgspec.json.Decoder().decode_lines


class ClickHouseError(FootfallError):
    """ClickHouse is away, or has refused a query. Trying again later may work."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code  # ClickHouse's own, or 0 if it did not answer


class WarehouseLostError(RebuildNeededError):
    """ClickHouse does not hold the figures that Redis says it has loaded."""


@dataclass(frozen=True)
class Endpoint:
    url: str
    username: str = "default"
    password: str = field(default="", repr=False)

    @cached_property
    def headers(self) -> dict[str, str]:
        login = b64encode(f"{self.username}:{self.password}".encode()).decode()
        return {"Authorization": f"Basic {login}"}


class ClickHouse:
    """Calls block, and threads may share it. A query that may have run is never sent again.

    `locate` is asked for the address at first, and again after a failure to connect.
    """

    def __init__(
        self,
        locate: Callable[[], Endpoint],
        ca_file: Path | None = None,
        timeout_s: float = 600,
        on_close: Callable[[], None] = lambda: None,
    ) -> None:
        self.database: str | None = None
        self._settings = _SETTINGS
        self._locate = locate
        self._on_close = on_close
        self._found: list[Endpoint] = []  # a list, so that the results of `using` share it
        self._http = HttpPool(ca_file, timeout_s)

    def using(self, database: str) -> "ClickHouse":
        """A client with the same connections, whose queries name tables of this database."""
        other = copy(self)
        other.database = database
        return other

    def with_settings(self, **settings: str | int) -> "ClickHouse":
        """A client with the same connections, whose queries all have these settings."""
        other = copy(self)
        other._settings = self._settings | settings
        return other

    def rows(
        self, sql: str, parameters: Parameters | None = None, **settings: str | int | float
    ) -> list[list[Any]]:
        """Run a query. Users' values go in `parameters`, for `{name:Type}`, and never in `sql`."""
        return _decode_rows(self._post(sql.encode(), parameters, settings))

    def execute(
        self, sql: str, parameters: Parameters | None = None, **settings: str | int | float
    ) -> None:
        self._post(sql.encode(), parameters, settings)

    def insert(self, sql: str, data: bytes, **settings: str | int | float) -> None:
        """Run an `INSERT ... SELECT ... FROM input('columns') ... FORMAT name` on `data`."""
        self._post(data, None, {**settings, "query": sql})

    def download(
        self,
        sql: str,
        file: IO[bytes],
        parameters: Parameters | None = None,
        **settings: str | int | float,
    ) -> None:
        """Write a result of any size to `file`. With `buffer_size`, ClickHouse holds it on disk."""
        self._post(sql.encode(), parameters, {**settings, "buffer_size": 2**20}, file)

    def close(self) -> None:
        self._http.close()
        self._on_close()

    def _post(
        self,
        body: bytes,
        parameters: Parameters | None,
        options: Mapping[str, Any],
        into: IO[bytes] | None = None,
    ) -> bytes:
        query = {f"param_{name}": _parameter(v) for name, v in (parameters or {}).items()}
        query |= {"database": self.database} if self.database else {}
        settings = {**self._settings, **options}
        endpoint, reply, content = self._send(urlencode(settings | query), body, into)
        if reply.status == HTTPStatus.OK:
            return content
        code = int(reply.getheader("X-ClickHouse-Exception-Code", 0))
        if code in _UNKNOWN_TABLE_OR_DATABASE and self.database:
            raise WarehouseLostError(
                f"ClickHouse has lost the database {self.database}, or part of it"
            )
        cause = " ".join(content[:2000].decode(errors="replace").split())[:500]
        raise ClickHouseError(f"ClickHouse at {endpoint.url} refuses: {cause}", code)

    def _send(
        self, query: str, body: bytes, into: IO[bytes] | None, again: bool = False
    ) -> tuple[Endpoint, HTTPResponse, bytes]:
        """If the address that worked before turns the query away, the warehouse may have moved."""
        known = None if again else next(iter(self._found), None)
        endpoint = known or self._locate()
        try:
            reply, content = self._http.post(endpoint.url, query, body, endpoint.headers, into)
        except (OSError, HTTPException) as error:
            self._found.clear()
            if known and isinstance(error, ConnectError):
                return self._send(query, body, into, again=True)
            cause = str(error) or type(error).__name__
            raise ClickHouseError(f"ClickHouse at {endpoint.url} fails: {cause}") from None
        turned_away = reply.getheader(NOT_RUN_HEADER) is not None
        self._found[:] = [] if turned_away else [endpoint]
        if known and turned_away:
            return self._send(query, body, into, again=True)
        return endpoint, reply, content


def literal(value: object) -> str:
    """SQL for a value, where a parameter cannot go."""
    return _parameter(value, nested=True)


def _parameter(value: object, *, nested: bool = False) -> str:
    """A value in the text form that ClickHouse reads parameters in."""
    if isinstance(value, str):
        text = value.translate(_ESCAPES)
        return f"'{text}'" if nested else text
    if isinstance(value, list | tuple):
        items = ",".join(_parameter(item, nested=True) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, int):
        return str(int(value))
    raise TypeError(f"{type(value).__name__} cannot be a parameter")
