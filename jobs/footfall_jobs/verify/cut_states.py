"""The tables of what is known of visitors before a batch, and their first rows: those at a cut."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from footfall_core.archive.catalog import Catalog
from footfall_core.archive.cut_states import read_states
from footfall_core.clients.bucket import Bucket
from footfall_core.counting.calendar import calendar_for
from footfall_core.counting.rules import Visitor
from footfall_core.model.times import DAY_MS
from footfall_core.warehouse.schema import VISIT_COLUMNS
from footfall_jobs.scratch import Scratch

_OF_VISITOR: Final = {
    **dict.fromkeys(("last_ts", "day_records", "day_events", "day_bytes"), "BIGINT"),
    **dict.fromkeys(("last_view_ts", "visit_ts", "visit_views"), "BIGINT"),
    "last_page": "UBIGINT",
}
_OF_LAST_VIEW: Final = ("seen_day", "return_day", "is_return", "country", "region")
_TYPES: Final = {"UInt64": "UBIGINT", "UInt16": "SMALLINT", "String": "TEXT"}
_COLUMNS: Final = {
    **_OF_VISITOR,
    "visit_day": "INTEGER",
    **{name: _TYPES[kind] for name, kind in VISIT_COLUMNS.items()},
}
# `states` has what matters for at most a day, and `last_views` what matters for good. What the
# rollup has as 0 or "" is NULL, but for the dimensions of an open visit.
TABLES: Final = f"""
CREATE TEMP TABLE states (
    key BLOB, {", ".join(f"{name} {kind}" for name, kind in _COLUMNS.items())},
    ids MAP(TEXT, BIGINT), counted MAP(TEXT, BIGINT), entry_path TEXT
);
CREATE TEMP TABLE own_last_views (
    key BLOB, day INTEGER, seen_day INTEGER, return_day INTEGER, is_return BOOL,
    last_country TEXT, last_region TEXT
);
CREATE TEMP TABLE stored_last_views AS FROM own_last_views;
CREATE TEMP VIEW last_views AS FROM own_last_views UNION ALL FROM stored_last_views
"""


def read_cut_states(
    work: Scratch, bucket: Bucket, catalog: Catalog, zones: Mapping[str, str], only: str | None
) -> None:
    """Fill `states` and `own_last_views`, for one site or for all."""
    for host, cut in catalog.cuts.items():
        if only in (None, host):
            every = read_states(bucket, catalog, host)
            work.insert("own_last_views", ((key, 0, *_given(v, _OF_LAST_VIEW)) for key, v in every))
            late, zone = read_states(bucket, catalog, host, cut.ms - DAY_MS), zones.get(host, "UTC")
            work.insert("states", ((key, *_fields(one, zone)) for key, one in late))


def _given(visitor: Visitor, names: Iterable[str]) -> Iterator[object]:
    return (getattr(visitor, name) or None for name in names)


def _fields(visitor: Visitor, zone: str) -> Iterator[object]:
    yield from _given(visitor, _OF_VISITOR)
    yield calendar_for(zone).day(visitor.visit_ts) if visitor.visit_ts else None
    yield from visitor.visit or [None] * len(VISIT_COLUMNS)
    yield from (list(visitor.ids.items()), list(visitor.counted.items()))
    yield None  # `entry_path`, which the recount finds in `stored_paths`
