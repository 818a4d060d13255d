from datetime import datetime

import click

from footfall.options import DAY, with_settings
from footfall_core.model.times import day_number
from footfall_core.settings import Settings


@click.command("verify")
@with_settings
@click.option("--site", metavar="HOST", help="Check only this site.")
@click.option("--from", "first", type=DAY, metavar="DAY", help="Compare no day before this one.")
@click.option("--to", "last", type=DAY, metavar="DAY", help="Compare no day after this one.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32),
    metavar="N",
    help="Recount the same filtered replies as the run that printed this seed.",
)
def command(
    settings: Settings,
    site: str | None,
    first: datetime | None,
    last: datetime | None,
    seed: int | None,
) -> None:
    """Check the figures in ClickHouse and Redis against the archive.

    Works every row, exact figure and page counter out again in SQL, with a few filtered replies,
    and prints each difference by site, day and figure. Exits with status 1 if there is one. It is
    safe under traffic. It works through the archive about a day at a time, under TMPDIR.

    With --from or --to, it compares only the daily figures of those days, in each site's time zone.
    It reads the events from a day or two before them, or further back if a visitor never paused,
    and takes each visitor's last view before that range from ClickHouse on trust.
    """
    from footfall_jobs.verify.archived_events import ALL_DAYS
    from footfall_jobs.verify.job import verify

    days = None
    if first or last:
        start = day_number(first.date()) if first else ALL_DAYS.start
        stop = day_number(last.date()) + 1 if last else ALL_DAYS.stop
        if not (days := range(max(start, ALL_DAYS.start), min(stop, ALL_DAYS.stop))):
            raise click.UsageError("The range has no day since 1970. --from may not be after --to.")
        if seed is not None:
            raise click.UsageError("A range recounts no replies, so it takes no --seed.")
    host = settings.need_site(site).host if site else None
    if count := verify(settings, host, click.echo, seed, days):
        click.echo(f"Differences: {count:,}. `footfall rebuild` counts the archive afresh.")
        raise SystemExit(1)
    click.echo("No differences.")
