"""What rows change in Redis itself: page counters, and the live view."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Final

from footfall_core.clients.transaction import Command
from footfall_core.counting.rows import Row, counted_page
from footfall_core.counting.rules import VIEW
from footfall_core.model.times import MINUTE_MS, SECOND_MS
from footfall_core.page_counters.formula import add_views, hold_floors
from footfall_core.state.keys import LIVE_MINUTES, READING_MINUTES, SiteKeys
from footfall_core.state.live import first_reading_second

_ADD_LIVE: Final = """
local call, half = redis.call, #ARGV / 2
for i = 1, half do call('ZINCRBY', KEYS[1], ARGV[half + i], ARGV[i]) end
call('ZREMRANGEBYSCORE', KEYS[1], '-inf', 0)
"""
_MOVE_VISITORS: Final = """
local call, half = redis.call, (#ARGV - 1) / 2
for i = 2, half + 1 do call('HINCRBY', KEYS[1], ARGV[i], ARGV[half + i]) end
for _, second in ipairs(call('HKEYS', KEYS[1])) do
  if tonumber(second) < tonumber(ARGV[1]) then call('HDEL', KEYS[1], second) end
end
"""


def view_commands(
    keys: SiteKeys, rows: Sequence[Row], now_ms: int, *, keep_floors: bool = True
) -> Iterator[Command]:
    """Commands for one site's rows. With `keep_floors`, no counter falls when its views do."""
    live_since = (now_ms // MINUTE_MS - LIVE_MINUTES) * MINUTE_MS
    pages: dict[int, int] = defaultdict(int)
    minutes: dict[int, Counter[str]] = defaultdict(Counter)
    seconds: dict[int, int] = defaultdict(int)
    for row in rows:
        if row.kind is VIEW:
            pages[counted_page(row)] += row.sign
            if row.ts >= live_since:
                minutes[row.ts // MINUTE_MS][row.path] += row.sign
                # A visitor moves on from their view before. One of an earlier visit is too old.
                seconds[row.ts // SECOND_MS] += row.sign
                if row.number > 1:
                    seconds[(row.ts - row.gap_ms) // SECOND_MS] -= row.sign
    if keep_floors and (falling := [page for page, change in pages.items() if change < 0]):
        yield hold_floors(keys, falling)
    if pages:
        yield add_views(keys, pages)
    first = first_reading_second(now_ms)
    if moved := {at: change for at, change in seconds.items() if change and at >= first}:
        yield "EVAL", _MOVE_VISITORS, 1, keys.live_visitors, first, *moved, *moved.values()
        yield "PEXPIRE", keys.live_visitors, 2 * READING_MINUTES * MINUTE_MS
    for minute, paths in minutes.items():
        expiry_ms = (minute + LIVE_MINUTES + 2) * MINUTE_MS - now_ms
        yield "EVAL", _ADD_LIVE, 1, keys.live_pages(minute), *paths, *paths.values()
        yield "PEXPIRE", keys.live_pages(minute), expiry_ms
        yield "INCRBY", keys.live_views(minute), sum(paths.values())
        yield "PEXPIRE", keys.live_views(minute), expiry_ms
