"""The lines under the differences: what was compared, and what may explain a difference."""

from collections.abc import Collection, Iterator, Mapping
from typing import Final

from footfall_core.archive.catalog import Catalog
from footfall_core.state.position import RollupPosition
from footfall_jobs.plurals import some
from footfall_jobs.scratch import Scratch

_COVERAGE: Final = """
SELECT site, coalesce(days, 0), date_of(first_day), date_of(last_day), coalesce(rows, 0),
    coalesce(figures, 0), coalesce(counters, 0)
FROM compared FULL JOIN (
    SELECT site, count(*) AS counters FROM (
        SELECT site, name FROM expected WHERE period = 'all'
        UNION SELECT site, page::TEXT FROM settled
    ) GROUP BY site
) USING (site)
"""
_EMPTY_SITES: Final = "SELECT site FROM compared WHERE days > 0 AND NOT is_stored"


def coverage(
    work: Scratch, hosts: Collection[str], zones: Mapping[str, str], left_out: Collection[str]
) -> Iterator[str]:
    """A line for each of `hosts`, and for any other site with events."""
    compared = {site: rest for site, *rest in work.rows(_COVERAGE)}
    for site in sorted({*compared, *hosts, *left_out}):
        if site in left_out:
            yield (
                f"{site}: NOT compared, as an erasure is under way. If none is running, "
                "run `footfall erase` again to finish it."
            )
            continue
        days, first, last, rows, figures, pages = compared.get(site, (0, None, None, 0, 0, 0))
        span = f" from {first} to {last} ({zones.get(site, 'UTC')})" if days else ""
        yield (
            f"{site}: compared {some(days, 'day')} with events{span}: {some(rows, 'row')}, "
            f"{some(figures, 'figure')}, and {some(pages, 'page counter')}."
        )


def causes(
    work: Scratch, catalog: Catalog, imports: int, position: RollupPosition
) -> Iterator[str]:
    """What is known to keep the figures, which have `imports` imports, and the archive apart."""
    for (site,) in work.rows(_EMPTY_SITES):
        yield f"{site}: ClickHouse has none of this site's rows."
    if position.halted:
        yield f"The rollup has halted: {position.halted}"
    if catalog.imports > imports:
        yield (
            "An import is not in the figures yet, or an undo. "
            "If none is running, run `footfall rebuild`."
        )
    if count := sum(position.set_aside.get(reason, 0) for reason in ("stale", "misplaced")):
        yield f"The rollup set aside {some(count, 'event')}, which a rebuild would count."
    yield from map(str, catalog.gaps)
