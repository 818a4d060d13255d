"""The routes under /api. Their docstrings are shown at /docs."""

from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from msgspec import UNSET
from msgspec.structs import asdict, replace

from footfall_core.counting.calendar import calendar_for
from footfall_core.model.dimensions import dimension_of
from footfall_core.model.filters import SUBJECTS
from footfall_core.model.records import MAX_HOST
from footfall_core.model.times import now_ms, rfc3339, to_date
from footfall_core.page_counters.breakdown import read_counter, read_reach
from footfall_core.settings import Site
from footfall_core.state.refusals import HINT, NO_SITE, near, read_refusals
from footfall_core.warehouse.reading import Figures, Interval, Window
from footfall_stats.api import replies
from footfall_stats.api.access import (
    ANYONE,
    VIEWER_OR_ADMIN_WITHOUT_SITE,
    VIEWER_OR_PUBLIC,
    VIEWER_PUBLIC_OR_SHARE,
    TheCaller,
)
from footfall_stats.api.directory import follower_of, runner_of, settings_of
from footfall_stats.api.fixed_filters import check_tables, closed_tables
from footfall_stats.api.openapi import answers
from footfall_stats.api.parameters import (
    MAX_OFFSET,
    MAX_ROWS,
    MAX_TARGET,
    AnInterval,
    Bom,
    CsvName,
    Search,
    TableName,
    Target,
    TheRange,
    TheSelection,
    TheSite,
    Unnamed,
    asked_page,
)
from footfall_stats.api.responses import as_download, as_json
from footfall_stats.figures import queries
from footfall_stats.figures.reader import TheReader
from footfall_stats.figures.searching import spellings
from footfall_stats.figures.spreadsheet import to_csv
from footfall_stats.figures.timezones import counted_timezones

router = APIRouter(prefix="/api")


@router.get("/sites", dependencies=[ANYONE], responses=answers(replies.Sites))
async def sites(request: Request, caller: TheCaller) -> Response:
    """The sites that are public, or that the caller may read. A wrong token gets 401."""
    settings, zones = settings_of(request), await counted_timezones(request)
    share = caller.share
    own = share and replies.OwnShare(share.name, [*share.filters], sorted(closed_tables(share)))
    entries = [
        replies.SiteEntry(
            host=site.host,
            aliases=list(site.aliases),
            timezone=(zone := zones.get(site.host, site.timezone)),
            today=to_date(calendar_for(zone).day(now_ms())),
            public=site.public_stats,
            public_counter=site.public_counter,
            opened=caller.opens(site),
            role=caller.role_on(site),
            share=own or UNSET,
        )
        for site in settings.sites
        if caller.lists(site)
    ]
    collector = settings.collector
    filters = [replies.FilterEntry(n, s.label, s.dimension.table) for n, s in SUBJECTS.items()]
    user, users = caller.user, follower_of(request).directory.users.values()
    person = replies.Person(user.id, user.email, user.name, caller.by_provider) if user else None
    ways = replies.WaysIn(any(one.password_hash for one in users), bool(settings.oidc))
    return as_json(
        replies.Sites(
            caller.is_admin, collector.url, collector.port, entries, filters, person, ways
        )
    )


@router.get(
    "/stats", dependencies=[VIEWER_PUBLIC_OR_SHARE], responses=answers(replies.StatsWithTables)
)
async def stats(
    asked: TheSelection,
    reader: TheReader,
    limit: Annotated[int, Query(ge=0, le=MAX_ROWS, description="Rows of each table.")] = 10,
    interval: AnInterval = Interval.DAY,
) -> Response:
    """Totals, a series and the top of every table. Without `from` and `to`, for all time."""
    return as_json(await reader.read(lambda f: queries.stats(f, asked, limit, interval)))


@router.get("/table", dependencies=[VIEWER_PUBLIC_OR_SHARE], responses=answers(replies.TablePart))
async def table(
    caller: TheCaller,
    site: TheSite,
    asked: TheSelection,
    reader: TheReader,
    table: TableName,
    search: Search = "",
    unnamed: Unnamed = "",
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100,
) -> Response:
    """Any part of one table."""
    check_tables(caller.share, [table])
    window = Window(limit, offset, spellings(site, table, search, unnamed))
    return as_json(await reader.read(lambda f: queries.table(f, asked, table, window)))


@router.get(
    "/stats.csv",
    dependencies=[VIEWER_PUBLIC_OR_SHARE],
    responses=answers(None),
    response_class=Response,
)
async def stats_csv(
    caller: TheCaller,
    site: TheSite,
    asked: TheSelection,
    reader: TheReader,
    table: CsvName,
    search: Search = "",
    unnamed: Unnamed = "",
    limit: Annotated[int | None, Query(ge=1, le=MAX_ROWS, description="Default: all.")] = None,
    interval: AnInterval = Interval.DAY,
    bom: Bom = False,
) -> Response:
    """One table, the series or the totals, as CSV."""
    check_tables(caller.share, [table])

    def write(figures: Figures) -> tuple[replies.Heading, IO[bytes]]:
        if table == "totals":
            whole = queries.stats(figures, asked, 0, Interval.DAY)
            return whole, to_csv(list(vars(whole.totals)), [whole.totals])
        if table == "series":
            whole = queries.stats(figures, asked, 0, interval)
            visitors = [] if interval is Interval.HOUR else ["visitors"]
            return whole, to_csv(["at", "views", *visitors, "visits"], whole.series)
        window = Window(limit, 0, spellings(site, table, search, unnamed))
        heading, rows = queries.whole_table(figures, asked, table, window)
        columns = queries.columns_of(dimension_of(table), asked.is_all_time)
        return heading, to_csv(columns, rows, unnamed)

    heading, body = await reader.read(write)
    return as_download(heading, table, body, bom=bom)


@router.get("/page", dependencies=[VIEWER_PUBLIC_OR_SHARE], responses=answers(replies.Page))
async def page(
    asked: TheSelection,
    reader: TheReader,
    path: Target,
    interval: AnInterval = Interval.DAY,
) -> Response:
    """One page's views and exact visitors, in all and as a series."""
    reply = await reader.read(lambda f: queries.page(f, asked, asked_page(f, path), interval))
    if not reply.views and any(one.is_fixed for one in asked.filters):
        # What a page says of itself is not filtered, and this page may be outside the link.
        reply = replace(reply, title=None, authors=[], section=None, published=None)
    return as_json(reply)


@router.get("/live", dependencies=[VIEWER_OR_PUBLIC], responses=answers(replies.Live))
async def live(request: Request, site: TheSite) -> Response:
    """Visitors of the last 5 minutes, and the views and top pages of the last 30."""
    runner = runner_of(request)
    return as_json(await runner.read_redis(lambda: queries.live(runner.redis, runner.prefix, site)))


@router.get(
    "/refusals", dependencies=[VIEWER_OR_ADMIN_WITHOUT_SITE], responses=answers(replies.Refusals)
)
async def refusals(
    request: Request,
    caller: TheCaller,
    site: Annotated[str | None, Query(max_length=MAX_HOST)] = None,
) -> Response:
    """Why beacons were refused in the last 24 hours, and hints on those that were accepted.

    It needs a token, even for a public site. The admin may leave out `site`, for just the beacons
    that named no site.
    """
    opened: Site | None = request.state.site
    is_admin = caller.is_admin
    runner = runner_of(request)

    def read() -> replies.Refusals:
        found = read_refusals(runner.redis, runner.prefix, NO_SITE, now_ms())
        if opened:
            own = read_refusals(runner.redis, runner.prefix, opened.host, now_ms())
            found = own + (found if is_admin else near(found, opened))
        found.sort(key=lambda r: -r.last_ms)
        reply = replies.Refusals(opened.host if opened else None, [], [])
        for row in found:
            facts = row.detail, row.count, rfc3339(row.last_ms)
            if row.reason.startswith(HINT):
                reply.hints.append(replies.Hint(row.reason.removeprefix(HINT), *facts))
            else:
                reply.refusals.append(replies.Refusal(row.reason, *facts))
        return reply

    return as_json(await runner.read_redis(read))


@router.get("/reach", dependencies=[VIEWER_OR_PUBLIC], responses=answers(replies.SiteReach))
async def reach(
    site: TheSite,
    asked: TheRange,
    reader: TheReader,
    path: Annotated[str | None, Query(min_length=1, max_length=MAX_TARGET)] = None,
) -> Response:
    """Beacon against edge, and people against bots, on the reconciled UTC days of a range."""

    def read(figures: Figures) -> replies.SiteReach:
        page = asked_page(figures, path) if path else None
        found = read_reach(*reader.stores(figures), asked.first, asked.last, page)
        return replies.SiteReach(site=site.host, **asdict(found))

    return as_json(await reader.read(read))


@router.get("/counter", dependencies=[VIEWER_OR_PUBLIC], responses=answers(replies.SiteCounter))
async def counter(site: TheSite, asked: TheRange, reader: TheReader, path: Target) -> Response:
    """How one page's counter is made. The range, in UTC days, limits `days` alone."""

    def read(figures: Figures) -> replies.SiteCounter:
        page = asked_page(figures, path)
        found = read_counter(*reader.stores(figures), page, asked.first, asked.last)
        return replies.SiteCounter(site=site.host, **asdict(found))

    return as_json(await reader.read(read))
