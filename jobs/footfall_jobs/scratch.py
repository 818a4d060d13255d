"""A DuckDB workspace that takes rows from Python, and gives small results whole."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Final

import pyarrow as pa

from footfall_core.archive.workspace import Workspace, workspace

_MEMORY_MB: Final = 300
_BATCH_ROWS: Final = 20_000


class Scratch:
    def __init__(self, space: Workspace) -> None:
        self.db = space.db
        self.folder = space.folder
        self.batches = space.batches

    def rows(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        return self.db.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        return self.rows(query, *values)[0][0]

    def empty(self, table: str) -> None:
        """DuckDB would not free the rows that a DELETE removes."""
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS FROM {table} LIMIT 0")

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """Append any number of rows, a batch at a time."""
        schema = self.db.sql(f"FROM {table} LIMIT 0").to_arrow_table().schema
        remaining = iter(rows)
        while batch := list(islice(remaining, _BATCH_ROWS)):
            columns = [list(column) for column in zip(*batch, strict=True)]
            self.db.from_arrow(pa.table(columns, schema=schema)).insert_into(table)


@contextmanager
def scratch() -> Iterator[Scratch]:
    with workspace() as space:
        space.db.execute(f"SET memory_limit = '{_MEMORY_MB}MB'")
        yield Scratch(space)
