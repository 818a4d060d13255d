"""Whether one event counts, given the visitor's earlier ones. docs/counting.md has it in prose."""

from enum import IntEnum
from typing import Any, Final

import msgspec

from footfall_core.counting.structs import plain_setattr
from footfall_core.model.records import NOT_GIVEN, Hit
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS

IDLE_MS: Final = 30 * MINUTE_MS  # both the repeat window and the longest gap within a visit
COPY_MS: Final = HOUR_MS
MAX_EVENTS_A_DAY: Final = 2_000
# Copies do not use up the limit above, so these two are what bound the memory of a flood.
MAX_RECORDS_A_DAY: Final = 4_000
MAX_BYTES_A_DAY: Final = 256 * 1024  # of events' text, in UTF-8


class Judgement(IntEnum):
    """What an event turns out to be. The first four are stored in ClickHouse, as `kind`."""

    VIEW = 0
    EVENT = 1  # a named event
    REPEAT = 2
    REPORT = 3  # of reading time and scroll
    COPY = 4
    OVER_LIMIT = 5
    # No late event can make one of these count, so they need not be kept.
    DUPLICATE = 6  # a copy that equals the event before it in every field
    FLOOD = 7  # past the day's limit on records or bytes


# Looking a member up on the enum takes longer than some of the rules.
VIEW, EVENT, REPEAT, REPORT, COPY, OVER_LIMIT, DUPLICATE, FLOOD = Judgement


@plain_setattr
class Visitor(msgspec.Struct, array_like=True, gc=False, forbid_unknown_fields=True):
    """All that the rules need of a visitor's past. A time or day of 0 means never."""

    last_ts: int = 0
    last_hit: Hit | None = None
    day_records: int = 0  # in the UTC day of `last_ts`
    day_events: int = 0  # the same, copies and reading reports aside
    day_bytes: int = 0
    ids: dict[str, int] = {}  # when each id came, copies aside
    counted: dict[str, int] = {}  # when each type, path and set of properties last counted
    erased_ts: int = 0
    # The rest is kept by `rows.next_row` and `rows.replay`. Days are the site's.
    seen_day: int = 0
    return_day: int = 0
    country: str = ""  # the latest that is known
    region: str = ""
    last_view_ts: int = 0
    last_page: int = 0
    visit_ts: int = 0
    visit_views: int = 0
    visit: tuple[Any, ...] = ()  # see `Row.visit`
    is_return: bool = False
    scroll_day: int = 0
    scrolls: dict[int, int] = {}  # by page, the deepest point reached on `scroll_day`

    @property
    def is_flooded(self) -> bool:
        """Whether every later event in the UTC day of `last_ts` is a `FLOOD`."""
        return self.day_records >= MAX_RECORDS_A_DAY or self.day_bytes > MAX_BYTES_A_DAY

    def copy(self) -> "Visitor":
        return msgspec.structs.replace(
            self, ids=self.ids.copy(), counted=self.counted.copy(), scrolls=self.scrolls.copy()
        )

    def forget(self, horizon: int) -> None:
        """Drop what cannot matter to an event at or after `horizon`."""
        self.ids = {id: ts for id, ts in self.ids.items() if horizon - ts < COPY_MS}
        self.counted = {key: ts for key, ts in self.counted.items() if horizon - ts < IDLE_MS}
        if self.last_ts < horizon:
            self.last_hit = None
        if self.erased_ts < horizon:
            self.erased_ts = 0
        if horizon - self.last_view_ts > IDLE_MS:
            self.last_view_ts = self.last_page = self.visit_ts = self.visit_views = 0
            self.visit, self.is_return = (), False

    def after_leaving(self) -> "Visitor":
        """What `forget` leaves from `COPY_MS` after the last event on, worked out sooner."""
        left = Visitor(self.last_ts, None, self.day_records, self.day_events, self.day_bytes)
        left.seen_day, left.return_day = self.seen_day, self.return_day
        left.country, left.region = self.country, self.region
        left.scroll_day, left.scrolls = self.scroll_day, self.scrolls
        return left


def judge(visitor: Visitor, hit: Hit) -> Judgement:
    """Move `visitor` past their next hit in time, and say what it counts as."""
    ts, last = hit.ts, visitor.last_hit
    same_instant = False
    if ts == visitor.last_ts and hit.id and last and hit.id == last.id:
        if hit == last:
            return DUPLICATE
        same_instant = True
    if ts // DAY_MS != visitor.last_ts // DAY_MS:
        visitor.day_records = visitor.day_events = visitor.day_bytes = 0
    elif visitor.is_flooded:
        return FLOOD
    visitor.last_ts = ts
    visitor.last_hit = hit
    text = f"{hit.id}{hit.path}{hit.referrer}{hit.action}{hit.campaign}{hit.ref}{hit.props}"
    visitor.day_bytes += len((text + hit.about).encode())
    if same_instant:
        return COPY
    visitor.day_records += 1
    if visitor.day_bytes > MAX_BYTES_A_DAY:
        return OVER_LIMIT  # kept, or a smaller event after it would seem to fit
    if hit.id:
        if ts - visitor.ids.get(hit.id, 0) < COPY_MS:
            return COPY
        visitor.ids[hit.id] = ts
    if hit.engaged_ms != NOT_GIVEN:
        return REPORT
    visitor.day_events += 1
    if visitor.day_events > MAX_EVENTS_A_DAY:
        return OVER_LIMIT

    what = f"{hit.action}\0{hit.path}{hit.props}" if hit.action else hit.path
    if ts - visitor.counted.get(what, 0) < IDLE_MS and not hit.currency:
        return REPEAT
    visitor.counted[what] = ts
    return EVENT if hit.action else VIEW
