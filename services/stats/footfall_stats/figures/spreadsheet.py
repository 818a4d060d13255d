"""CSV that a spreadsheet opens as text and numbers, and never runs."""

import csv
import io
from collections.abc import Iterable, Sequence
from tempfile import SpooledTemporaryFile
from typing import IO, Final

from footfall_core.model.cells import as_text

_IN_MEMORY_BYTES: Final = 1024 * 1024


def to_csv(columns: Sequence[str], rows: Iterable[object], unnamed: str = "") -> IO[bytes]:
    """Write those attributes of each row to a temporary file, for the caller to close.

    `unnamed` takes the place of a missing name.
    """

    def value(row: object, column: str) -> object:
        found = getattr(row, column)
        return unnamed if found is None and column == "name" else found

    file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
    text = io.TextIOWrapper(file, "utf-8", newline="")
    # Quoted, or a spreadsheet that splits on semicolons would find a new cell inside a name.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    text.write(",".join(columns) + "\r\n")
    writer.writerows([_cell(value(row, column)) for column in columns] for row in rows)
    return text.detach()


def _cell(value: object) -> object:
    if isinstance(value, dict):  # revenue
        value = "; ".join(f"{currency} {amount}" for currency, amount in value.items())
    return as_text(value) if isinstance(value, str) else value
