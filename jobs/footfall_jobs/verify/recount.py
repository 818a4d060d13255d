"""Runs the SQL that turns events into rows and figures, a share of the visitors at a time."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from importlib.resources import files
from typing import Final
from zoneinfo import ZoneInfo

from footfall_core.model.dimensions import OTHER
from footfall_core.model.pages import page_id
from footfall_core.model.sources import classify
from footfall_core.model.times import DAY_MS, day_number
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify import checksum, cut_states
from footfall_jobs.verify.shares import shares
from footfall_jobs.verify.stored_figures import StoredFigures

_SLOT_S: Final = 900
_LOOKED_UP_AT_ONCE: Final = 20_000

_TABLES: Final = f"""
SET VARIABLE other_page = '{page_id(OTHER)}';
CREATE OR REPLACE TEMP MACRO date_of(number) AS DATE '1970-01-01' + number::INTEGER;
CREATE OR REPLACE TEMP MACRO pairs_in(props) AS string_split(props, chr(10))[2:];
CREATE OR REPLACE TEMP TABLE page_ids (path TEXT, page UBIGINT);
CREATE OR REPLACE TEMP TABLE about_ids (path TEXT, about TEXT, about_id UBIGINT);
CREATE OR REPLACE TEMP TABLE sources
    (referrer TEXT, campaign TEXT, ref TEXT, click_param TEXT, source TEXT, channel INTEGER);
CREATE OR REPLACE TEMP TABLE votes
    (site TEXT, page UBIGINT, about_id UBIGINT, about TEXT, day INTEGER, visitors BIGINT);
CREATE OR REPLACE TEMP TABLE voters
    (key BLOB, site TEXT, page UBIGINT, about_id UBIGINT, day INTEGER);
CREATE OR REPLACE TEMP TABLE pages (site TEXT, page TEXT, path TEXT);
CREATE OR REPLACE TEMP TABLE sent_views (site TEXT, page UBIGINT, times BIGINT);
CREATE OR REPLACE TEMP TABLE parts
    (site TEXT, figure TEXT, day INTEGER, utc_day INTEGER, name TEXT, value BIGINT);
CREATE OR REPLACE TEMP TABLE longer_sums
    (site TEXT, figure TEXT, period TEXT, day INTEGER, name TEXT, value BIGINT);
CREATE OR REPLACE TEMP TABLE wrong_sums (
    site TEXT, figure TEXT, period TEXT, day INTEGER, utc_day INTEGER, name TEXT,
    expected DOUBLE, found DOUBLE
);
CREATE OR REPLACE TEMP TABLE compared (
    site TEXT, days BIGINT, first_day INTEGER, last_day INTEGER, rows BIGINT, figures BIGINT,
    is_stored BOOL
);
CREATE OR REPLACE TEMP TABLE differences
    (site TEXT, kind TEXT, period TEXT, name TEXT, expected DOUBLE, found DOUBLE);
{cut_states.TABLES};
CREATE OR REPLACE TEMP TABLE new_states AS FROM states
"""
# A visit across the cut began on a page that may have no event left.
_PATHS: Final = """path FROM share UNION SELECT path FROM stored_paths
WHERE page IN (SELECT entry_page::TEXT FROM share_states WHERE entry_path IS NULL)"""
_ROW_FIGURES: Final = f"""
INSERT INTO parts SELECT site, 'rows', day, 0, '', count(*) FROM rows GROUP BY ALL;
INSERT INTO parts SELECT site, 'checksum', day, 0, '', sum({checksum.IN_DUCKDB}) FROM rows
GROUP BY ALL;
INSERT INTO sent_views SELECT site, page, count(*) FROM share JOIN page_ids USING (path)
WHERE action = '' AND engaged_ms < 0 GROUP BY ALL
"""
_HAND_ON: Final = """
CREATE OR REPLACE TEMP TABLE states AS
FROM states ANTI JOIN new_states USING (key) WHERE last_ts >= {} UNION ALL FROM new_states
"""


def create_tables(work: Scratch) -> None:
    work.db.execute(_TABLES)


def recount(
    work: Scratch, zones: Mapping[str, str], each_share: Callable[[], None], next_day: int | None
) -> None:
    """Add the figures of the batch in `counted` to `parts`. A site with no zone is on UTC.

    While `each_share` is called, `rows` holds all the rows that some of the visitors have in the
    batch. If another batch follows, from `next_day`, the visitors' state is handed on to it.
    """
    find_slots(work, zones, "counted")
    for _ in shares(work, "states", "last_views"):
        _look_up(work, "page_ids", _PATHS, lambda path: [page_id(path)])
        _look_up(work, "about_ids", "path, about FROM share WHERE about <> ''", _about_id)
        _look_up(work, "sources", "referrer, campaign, ref, click_param FROM share", classify)
        for name in ("judge", "rows", "figures", "votes"):
            run_script(work, name)
        work.db.execute(_ROW_FIGURES)
        if next_day is not None:
            run_script(work, "carry")
        each_share()
    if next_day is not None:  # in no zone does that day begin before the UTC day before it
        work.db.execute(_HAND_ON.format((next_day - 1) * DAY_MS))
        work.empty("new_states")


def find_slots(work: Scratch, zones: Mapping[str, str], source: str) -> None:
    """Fill `slots` with the local day and hour of each quarter hour in which `source` has a row."""
    slots = work.rows(f"SELECT DISTINCT site, ts // {_SLOT_S * 1000} FROM {source}")
    work.db.execute(
        "CREATE OR REPLACE TEMP TABLE slots (site TEXT, slot BIGINT, day INTEGER, hour BIGINT)"
    )
    work.insert("slots", ((s, n, *_local(n, zones.get(s, "UTC"))) for s, n in slots))


def compare(work: Scratch, stored: StoredFigures, stop: int | None) -> None:
    """Compare the sums of the days before `stop`, which are all in `parts`. None is the end."""
    stored.read_before(stop)
    work.rows("SET VARIABLE stop = ?::INTEGER", stop)
    run_script(work, "compare")
    if stop is None:
        run_script(work, "pages")


def run_script(work: Scratch, name: str) -> None:
    work.db.execute(files(__package__).joinpath(f"{name}.sql").read_text(encoding="utf-8"))


def _look_up(
    work: Scratch, table: str, inputs: str, outputs: Callable[..., Sequence[object]]
) -> None:
    """Fill `table` with the distinct rows of `inputs`, each followed by what Python makes of it."""
    work.empty(table)
    work.db.execute(f"CREATE OR REPLACE TEMP TABLE inputs AS SELECT DISTINCT {inputs}")
    for first in range(0, work.value("SELECT count(*) FROM inputs"), _LOOKED_UP_AT_ONCE):
        last = first + _LOOKED_UP_AT_ONCE - 1
        some = work.rows(f"FROM inputs WHERE rowid BETWEEN {first} AND {last}")
        work.insert(table, ((*row, *outputs(*row)) for row in some))


def _about_id(path: str, about: str) -> list[int]:
    return [page_id(f"{path}\n{about}")]


def _local(slot: int, zone: str) -> tuple[int, int]:
    """The local day, and the Unix minute at which the local hour began.

    DuckDB's own zone rules are not used: they may be of another year than the system's.
    """
    moment = datetime.fromtimestamp(slot * _SLOT_S, ZoneInfo(zone))
    return day_number(moment.date()), slot * _SLOT_S // 60 - moment.minute
