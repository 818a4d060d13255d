"""The stats service's memory while it writes a whole table as CSV, up to the limit on rows."""

import argparse

import msgspec

from bench.harness import Deployment, Report, Usage, deployment, measure, shared_servers
from bench.workload import SITE, page
from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.model.pages import page_id
from footfall_core.model.times import DAY_MS, now_ms
from footfall_core.warehouse.databases import database_of
from footfall_core.warehouse.reading.tables import MAX_ROWS
from tests.services.stats.filling import served

_PAGES_AN_INSERT = 50_000


def add_pages(database: ClickHouse, ranks: range) -> None:
    """Each has a title, and one view today."""
    given = "FROM input('page UInt64, path String') FORMAT JSONCompactEachRow"
    for first in range(0, len(ranks), _PAGES_AN_INSERT):
        paths = map(page, ranks[first : first + _PAGES_AN_INSERT])
        rows = msgspec.json.Encoder().encode_lines((page_id(path), path) for path in paths)
        for insert in (
            f"incoming (site, page, path, sign, day) SELECT '{SITE}', *, 1, {now_ms() // DAY_MS}",
            f"abouts (site, page, about_id, title) SELECT '{SITE}', page, 1, 'All about ' || path",
        ):
            database.insert(f"INSERT INTO {insert} {given}", rows)


def export(made: Deployment, pages: int) -> Usage:
    stats = made.start("stats")
    with measure(stats.pid) as usage:
        reply = made.http.get(
            f"{stats.url}/api/stats.csv",
            params={"site": SITE, "table": "pages"},
            headers={"Authorization": f"Bearer {made.settings.admin_token}"},
            timeout=600,
        )
    stats.stop()
    lines = reply.raise_for_status().text.splitlines()[1:]
    if not len(lines) == len(set(lines)) == reply.text.count(',1,1,"All about /') == pages:
        raise AssertionError(f"Of {pages} pages, the file has {len(lines)}, from {lines[:1]}")
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=MAX_ROWS, help="in the longer table")
    most = parser.parse_args().pages
    report, peaks = Report("The table of pages as CSV"), []
    with shared_servers() as servers, deployment(servers) as made:
        database = database_of(made.clickhouse, served(made).keys)
        for ranks in (range(most // 10), range(most // 10, most)):
            add_pages(database, ranks)
            usage = export(made, ranks.stop)
            peaks.append(usage.peak_bytes)
            report.figure(f"{ranks.stop:,} pages: time", usage.wall_s, "s")
            report.figure("  the service's peak memory", usage.peak_bytes / 1e6, "MB")
    report.at_most("memory for the longer", peaks[1] / peaks[0], 1.5)
    report.finish()


if __name__ == "__main__":
    main()
