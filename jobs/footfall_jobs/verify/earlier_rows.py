"""Takes from ClickHouse's rows of earlier days what would need a record of every visitor.

The recount has compared those rows, day by day, before it relies on them. So the first day with a
wrong row is always reported, and if none is, all that was taken from them was right.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Final

from footfall_core.clients.clickhouse import ClickHouse, literal
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify.stored_figures import StoredFigures

SHARE_VISITORS: Final = 1_000_000  # ClickHouse holds them in memory
ROWS_A_SEARCH: Final = 1_000_000_000  # so that it ends well within a query's time limit
VERSIONS_AT_ONCE: Final = 30_000  # each is spelled out in a query

# The batch's rows name the day of each visitor's view before. That only narrows the search: if it
# is too late a day, this finds no view, and the recount then differs from the row that named it.
_LAST_VIEWS: Final = """
SELECT hex(visitor), untuple(argMax(state, (ts, number))) FROM (
    SELECT visitor, ts, number, (
        day, greatest(day, previous_day) AS seen_day,
        nullIf(greatest(if(is_return, day, 0), previous_return_day), 0), is_return,
        latest_country, latest_region
    ) AS state
    FROM (SELECT * FROM {earlier}) AS earlier JOIN (
        SELECT visitor, min(previous_day) AS named_day FROM {batch} GROUP BY visitor
    ) AS batch USING (visitor)
    WHERE seen_day >= named_day GROUP BY visitor, ts, number, state HAVING sum(sign) > 0
) GROUP BY visitor
"""
_VOTERS: Final = (
    "SELECT hex(visitor), site, page, about_id FROM {} GROUP BY ALL HAVING sum(sign) > 0"
)
# Only a version with a rival needs its visitors counted.
_OWN_VOTES: Final = """
CREATE TEMP TABLE contested AS
SELECT DISTINCT site, page, about_id, day
FROM (FROM votes QUALIFY count(DISTINCT about_id) OVER (PARTITION BY site, page) > 1)
WHERE day < getvariable('first_own_day');
CREATE OR REPLACE TEMP TABLE voters AS
SELECT DISTINCT key, site, page, about_id FROM voters SEMI JOIN votes USING (site, about_id, day);
CREATE TEMP TABLE stored_voters AS FROM voters LIMIT 0
"""
_SOME_CONTESTED: Final = """
SELECT site, string_agg(concat_ws(',', page, about_id, day), chr(10)) FROM contested
WHERE about_id % ? = ? GROUP BY site
"""
# As literals, so many numbers would take ClickHouse hundreds of megabytes to parse. `page` is in
# the table's key, so it spares reading the rest of those days.
_OF_VERSIONS: Final = """site = {} AND (page, about_id, day) IN (
    SELECT * FROM format(CSV, 'page UInt64, about_id UInt64, day Int32', {})
)"""
_ADD_VOTES: Final = """
INSERT INTO votes BY NAME SELECT site, page, about_id, count(*) AS visitors FROM {} GROUP BY ALL
"""


class EarlierRows:
    """Reads only days before `first_own_day`, which no load may change any more.

    From that day on the recount keeps its own record.
    """

    def __init__(
        self, work: Scratch, database: ClickHouse, stored: StoredFigures, first_own_day: int
    ) -> None:
        self._work = work
        self._database = database.with_settings(query_plan_join_swap_table="false", max_threads=2)
        self._rows = stored.rows
        sizes = stored.closed_rows
        searches = (total // ROWS_A_SEARCH for total in accumulate(sizes.values()))
        last_days = dict(zip(searches, sizes, strict=True)).values()
        self._stops = [day + 1 for day in last_days][:-1]  # of all searches but the last
        self._first_own_day = first_own_day
        work.db.execute(f"SET VARIABLE first_own_day = {first_own_day}")

    def read_last_views(self, batch: range) -> None:
        """Fill `stored_last_views`, for the visitors who have a view in these days."""
        views, before = f"{self._rows} AND kind = 0", min(batch.start, self._first_own_day)
        self._work.empty("stored_last_views")
        if before == 0:
            return
        for share in self._shares(f"{views} AND day >= {batch.start} AND day < {batch.stop}"):
            # If several searches find a visitor, judge.sql takes the latest day.
            for start, stop in pairwise([0, *(day for day in self._stops if day < before), before]):
                earlier = f"{views} AND day >= {start} AND day < {stop}"
                self._copy(_LAST_VIEWS.format(earlier=earlier, batch=share), "stored_last_views")

    def count_voters(self) -> None:
        """Add to `votes` how many visitors sent each version, on the days that it has there."""
        work = self._work
        work.db.execute(_OWN_VOTES)
        work.db.execute(_ADD_VOTES.format("voters"))
        parts = work.value("SELECT count(*) FROM contested") // VERSIONS_AT_ONCE + 1
        for part in range(parts):
            for site, versions in work.rows(_SOME_CONTESTED, parts, part):
                of_versions = _OF_VERSIONS.format(literal(site), literal(versions))
                for share in self._shares(f"{self._rows} AND {of_versions}"):
                    work.empty("stored_voters")
                    self._copy(_VOTERS.format(share), "stored_voters")
                    others = "stored_voters ANTI JOIN voters USING (key, about_id)"
                    work.db.execute(_ADD_VOTES.format(others))

    def _shares(self, rows: str) -> Iterator[str]:
        """Split SQL for some rows by visitor."""
        [[size]] = self._database.rows(f"SELECT uniq(visitor) FROM {rows}")
        count = -(-size // SHARE_VISITORS)
        return (f"{rows} AND cityHash64(visitor) % {count} = {n}" for n in range(count))

    def _copy(self, query: str, table: str) -> None:
        """Append a result whose first column is a key, in hex. Empty text becomes NULL."""
        work, path = self._work, self._work.folder / "earlier.csv"
        with path.open("wb") as file:
            self._database.download(
                query, file, default_format="CSV", format_csv_null_representation='""'
            )
        columns = dict.fromkeys(work.db.table(table).columns, "TEXT")
        found = "read_csv(?, columns = ?, header = false, auto_detect = false)"
        insert = f"INSERT INTO {table} SELECT * REPLACE (unhex(key) AS key) FROM {found}"
        work.rows(insert, str(path), columns)
        path.unlink()
