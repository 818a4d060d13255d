"""The row that a view, a named event, a repeat or a reading report becomes in ClickHouse.

A row holds only what was known at its own time. So an event that comes in order adds one row and
changes no other, and a late one takes back just the rows after it.
"""

from collections.abc import Iterable
from operator import attrgetter
from typing import Any, Final

import msgspec

from footfall_core.counting.calendar import Calendar
from footfall_core.counting.rules import IDLE_MS, REPORT, VIEW, Judgement, Visitor, judge
from footfall_core.counting.structs import plain_setattr
from footfall_core.model.dimensions import LIMITED, OF_VISITS, OTHER, PAGES, TABLES
from footfall_core.model.pages import page_id
from footfall_core.model.records import NOT_GIVEN, Hit

_PAGE_BIT: Final = 1 << LIMITED.index(TABLES[PAGES])
_visit_values: Final = attrgetter(*(dimension.field for dimension in OF_VISITS))


@plain_setattr
class Row(msgspec.Struct, array_like=True, gc=False):
    """Days are the site's. A time, day or page of 0 means none."""

    sign: int  # -1 takes back an equal row
    site: str
    visitor: bytes  # `records.visitor_key`
    kind: Judgement
    ts: int
    day: int
    page: int  # `pages.page_id`
    path: str
    action: str
    # The visit that the row is part of. Its start and the visitor together are the visit's id.
    visit_ts: int
    visit_day: int
    # The entry page, then each of `OF_VISITS`: of the visit's first view or, outside a visit, of
    # the event itself.
    visit: tuple[Any, ...]
    host: str = ""
    # The fields from here to `latest_region` are set for views only.
    number: int = 0  # its place in the visit, from 1
    gap_ms: int = 0  # since the view before it in the visit
    previous_page: int = 0
    is_return: bool = False  # whether the visit is not the visitor's first
    previous_day: int = 0  # the latest day of the visitor's earlier views
    previous_return_day: int = 0  # likewise, of those with `is_return`
    previous_country: str = ""  # the visitor's latest known place before this view
    previous_region: str = ""
    latest_country: str = ""  # and after it
    latest_region: str = ""
    # A bit for each of `dimensions.LIMITED` whose name was past its limit on that day.
    over_limit: int = 0
    props: str = ""
    about_id: int = 0  # a hash of the path and `about`
    about: str = ""
    amount: int = 0
    currency: str = ""
    # The rest is set for reading reports only.
    engaged_ms: int = 0
    scroll: int = NOT_GIVEN
    previous_scroll: int = NOT_GIVEN  # the visitor's deepest point on that page and day until now


def next_row(
    visitor: Visitor,
    hit: Hit,
    kind: Judgement,
    calendar: Calendar,
    sign: int,
    site: str,
    key: bytes,
) -> Row:
    """Return the row of a hit that `judge` has just passed. A view also moves the visit on."""
    ts, page = hit.ts, page_id(hit.path)
    day, gap_ms = calendar.day(ts), ts - visitor.last_view_ts
    if in_visit := gap_ms <= IDLE_MS:
        visit_ts, visit_day, visit = visitor.visit_ts, calendar.day(visitor.visit_ts), visitor.visit
    else:
        visit = (page, *_visit_values(hit))
        visit_ts, visit_day = (ts, day) if kind is VIEW else (0, 0)
    row = Row(
        sign, site, key, kind, ts, day, page, hit.path, hit.action, visit_ts, visit_day, visit
    )
    row.host = hit.host
    if hit.props:
        row.props = hit.props
    if hit.about:
        row.about_id, row.about = page_id(f"{hit.path}\n{hit.about}"), hit.about
    if kind is REPORT:
        row.engaged_ms, row.scroll = hit.engaged_ms, hit.scroll
        row.previous_scroll = _note_scroll(visitor, hit, day)
        return row
    if kind is not VIEW:
        row.amount, row.currency = hit.amount, hit.currency
        return row

    if visitor.seen_day:
        row.previous_day, row.previous_return_day = visitor.seen_day, visitor.return_day
        row.previous_country, row.previous_region = visitor.country, visitor.region
    if in_visit:
        row.gap_ms, row.previous_page = gap_ms, visitor.last_page
    _note_view(visitor, hit, day)
    visitor.visit, visitor.last_page = visit, page
    row.number, row.is_return = visitor.visit_views, visitor.is_return
    row.latest_country, row.latest_region = visitor.country, visitor.region
    return row


def replay(visitor: Visitor, hits: Iterable[Hit], calendar: Calendar) -> None:
    """Move `visitor` on as `judge` and `next_row` would, but sooner, since it makes no rows."""
    first = last = None  # views of the latest visit
    for hit in hits:
        if (kind := judge(visitor, hit)) is VIEW:
            _note_view(visitor, last := hit, calendar.day(hit.ts))
            if visitor.visit_views == 1:
                first = hit
        elif kind is REPORT:
            _note_scroll(visitor, hit, calendar.day(hit.ts))
    if first is not None:
        visitor.visit = (page_id(first.path), *_visit_values(first))
    if last is not None:
        visitor.last_page = page_id(last.path)


def _note_view(visitor: Visitor, hit: Hit, day: int) -> None:
    """The caller sets `visit` and `last_page`."""
    ts = hit.ts
    if ts - visitor.last_view_ts <= IDLE_MS:
        visitor.visit_views += 1
    else:
        visitor.visit_ts, visitor.visit_views = ts, 1
        visitor.is_return = visitor.seen_day != 0
    visitor.last_view_ts = ts
    if day > visitor.seen_day:
        visitor.seen_day = day
    if visitor.is_return and day > visitor.return_day:
        visitor.return_day = day
    if hit.country:
        visitor.country = hit.country
    if hit.region:
        visitor.region = hit.region


def _note_scroll(visitor: Visitor, hit: Hit, day: int) -> int:
    """Return `Row.previous_scroll`."""
    if hit.scroll == NOT_GIVEN:
        return NOT_GIVEN
    if day != visitor.scroll_day:
        visitor.scroll_day, visitor.scrolls = day, {}
    page = page_id(hit.path)
    previous = visitor.scrolls.get(page, NOT_GIVEN)
    visitor.scrolls[page] = max(hit.scroll, previous)
    return previous


def counted_page(row: Row) -> int:
    """The page whose counter a view adds to: its own or, past the day's limit, `(other)`."""
    return page_id(OTHER) if row.over_limit & _PAGE_BIT else row.page
