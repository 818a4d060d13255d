"""Turns replies into HTTP responses."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from os import SEEK_END
from typing import IO, Final
from urllib.parse import quote

import msgspec
from fastapi import Response
from fastapi.responses import StreamingResponse

from footfall_stats.api.replies import Heading

_PIECE_BYTES: Final = 256 * 1024


def as_json(reply: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(reply), status, media_type="application/json")


def as_download(heading: Heading, subject: str, csv: IO[bytes], *, bom: bool) -> Response:
    """Sends the whole file, and closes it."""
    name = f"{heading.site}-{quote(subject, safe='')}-{heading.first}-{heading.to}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    if heading.summary_days:
        headers["X-Footfall-Summary-Days"] = str(heading.summary_days)
        headers["X-Footfall-Visitors-Exact"] = str(heading.visitors_exact).lower()
    start = BOM_UTF8 if bom else b""
    headers["Content-Length"] = str(len(start) + csv.seek(0, SEEK_END))
    return StreamingResponse(_pieces(start, csv), media_type="text/csv", headers=headers)


def _pieces(start: bytes, file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield start + file.read(_PIECE_BYTES)
        yield from iter(partial(file.read, _PIECE_BYTES), b"")
