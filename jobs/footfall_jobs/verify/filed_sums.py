"""Gives the recount the sums that the bucket keeps in place of events, a file at a time."""

from collections.abc import Collection, Iterator
from typing import Final

from msgspec.structs import replace
from redis import Redis

from footfall_core.archive.catalog import Catalog
from footfall_core.archive.summaries import read_sums, standing_days
from footfall_core.clients.bucket import Bucket
from footfall_core.model.dimensions import OTHER
from footfall_core.model.pages import page_id
from footfall_core.model.summaries import IN_PLACE_OF_ROWS, OF_PAGES, PAGE_ROWS, VERSIONS, VOTES
from footfall_core.state.generations import Generation
from footfall_core.state.summary_days import read_summary_days
from footfall_core.warehouse.expired_days import read_expired
from footfall_core.warehouse.summaries import with_rules
from footfall_jobs.plurals import some
from footfall_jobs.scratch import Scratch

_TABLE: Final = """
CREATE OR REPLACE TEMP TABLE filed (
    site TEXT, day INTEGER, figure TEXT, name TEXT, value BIGINT,
    path TEXT, page UBIGINT, utc_day INTEGER, about_id UBIGINT, about TEXT
)
"""
# A `summary:` figure is one of ClickHouse's `summary_sums`.
_ADD_EXPIRED: Final = f"""
INSERT INTO parts
SELECT site, figure, day, utc_day, if(about = '', name, name || ' ' || md5(about)), value
FROM filed WHERE figure NOT IN {IN_PLACE_OF_ROWS};
INSERT INTO parts SELECT site, 'summary:' || figure, day, 0, name, value
FROM filed WHERE figure IN {IN_PLACE_OF_ROWS} AND site IN getvariable('summary_sites');
INSERT INTO pages SELECT DISTINCT site, name, path FROM filed WHERE figure = '{PAGE_ROWS}';
INSERT INTO sent_views SELECT site, page, value FROM filed WHERE figure = '{PAGE_ROWS}';
INSERT INTO votes SELECT site, page, about_id, about, day, if(figure = '{VOTES}', value, 0)
FROM filed WHERE figure IN {VERSIONS, VOTES} AND about <> ''
"""
_ADD_IMPORTED: Final = f"""
INSERT INTO parts SELECT site, 'summary:' || figure, day, 0, coalesce(page::TEXT, name), value
FROM filed;
INSERT INTO pages SELECT DISTINCT site, page::TEXT, name FROM filed
WHERE page IS NOT NULL AND name <> '{OTHER}'
"""


class FiledSums:
    """The expired days of one site or of all, and the imported summary days of `summary_sites`.

    Leave out of those the sites whose figures lack their last expiry. The figures have `imports`.
    """

    def __init__(
        self,
        work: Scratch,
        bucket: Bucket,
        catalog: Catalog,
        generation: Generation,
        imports: int,
        only: str | None,
        summary_sites: Collection[str],
        within: range,
    ) -> None:
        self._work = work
        self._bucket = bucket
        self._catalog = catalog
        self._generation = generation
        self._within = within
        self._days = {host: catalog.cut(host).days for host in summary_sites}
        work.rows("SET VARIABLE summary_sites = ?::TEXT[]", list(summary_sites))
        cuts = [cut for host, cut in catalog.cuts.items() if only in (None, host)]
        files = [(file, set(file.days), True) for cut in cuts for file in cut.sums]
        counted = [file for number, file in catalog.summaries.items() if number <= imports]
        for file, days in standing_days(counted):
            if file.site in summary_sites:
                self._days[file.site] |= days
                files.append((file, days, False))
        wanted = (entry for entry in files if any(day in within for day in entry[1]))
        self._waiting = sorted(wanted, key=lambda entry: min(entry[1]))

    def add_before(self, stop: int) -> Iterator[tuple[int, int]]:
        """Add the files with a day before `stop`. After each, yield its first day and its size."""
        work, rules = self._work, self._generation.rules
        while self._waiting and min(self._waiting[0][1]) < stop:
            file, days, is_expired = self._waiting.pop(0)
            work.db.execute(_TABLE)
            if is_expired:
                cut = replace(self._catalog.cut(file.site), sums=(file,))
                work.insert("filed", read_expired(self._bucket, cut, rules))
            else:
                sums = with_rules(read_sums(self._bucket, file, days), rules.of(file.site))
                paged = ((s, page_id(s.name) if s.figure in OF_PAGES else None) for s in sums)
                work.insert("filed", ((file.site, *s, "", page, 0, 0, "") for s, page in paged))
            work.db.execute(_ADD_EXPIRED if is_expired else _ADD_IMPORTED)
            yield min(days), work.value("SELECT count(*) FROM filed")

    def compare_days(self, redis: Redis) -> Iterator[str]:
        """Add to `differences` where Redis lists other summary days. Yield lines for the report."""
        for host, filed in self._days.items():
            held = read_summary_days(redis, self._generation.keys, host)
            for day in filed ^ {day for part in held for day in part.days}:
                if day in self._within:
                    self._work.rows(
                        "INSERT INTO differences SELECT ?, 'summary_day', date_of(?), '', ?, ?",
                        *(host, day, int(day in filed), int(day not in filed)),
                    )
            if count := sum(day in self._within for day in filed):
                yield f"{host}: compared {some(count, 'summary day')}."
