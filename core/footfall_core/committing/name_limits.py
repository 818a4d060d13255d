"""Bounds how many distinct names a table takes in one day, by the `[limits]` settings.

Redis keeps the names that each open day has taken. That set only grows, so a name gets the same
answer all day, and a row that is taken back comes off the sum that it was added to.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Final

from redis import Redis

from footfall_core.clients.transaction import Command, Transaction
from footfall_core.counting.rows import Row
from footfall_core.counting.rules import EVENT, REPORT, VIEW
from footfall_core.model.dimensions import (
    ABOUT_VERSIONS,
    LIMITED,
    OF_VISITS,
    PROP_NAMES,
    Dimension,
    Level,
)
from footfall_core.model.pages import page_id
from footfall_core.model.records import unpack_props
from footfall_core.model.times import DAY_MS
from footfall_core.settings.model import Limits
from footfall_core.state.keys import Keys, page_field

# Takes names while there is room. Returns the positions, from 1, of those that it refused.
# A day that has refused one stays full, even if the limit is raised.
_ADMIT: Final = """
if redis.call('EXISTS', KEYS[1]) == 0 then return {} end
local call, limit, refused = redis.call, tonumber(ARGV[1]), {}
if call('SISMEMBER', KEYS[3], 'full') == 1 then limit = 0 end
call('ZADD', KEYS[2], ARGV[2], KEYS[3])
for first = 3, #ARGV, 4000 do
  local last, size = math.min(#ARGV, first + 3999), call('SCARD', KEYS[3])
  if size + last - first < limit then
    call('SADD', KEYS[3], unpack(ARGV, first, last))
  else
    for i = first, last do
      if size < limit then
        size = size + call('SADD', KEYS[3], ARGV[i])
      elseif call('SISMEMBER', KEYS[3], ARGV[i]) == 0 then
        refused[#refused + 1] = i - 2
      end
    end
  end
end
if #refused > 0 then call('SADD', KEYS[3], 'full') end
return refused
"""


def mark_over_limit(
    redis: Transaction, keys: Keys, site: str, rows: Sequence[Row], limits: Limits
) -> None:
    """Set `over_limit` on those of a site's rows whose names their day has no room for."""
    asked = []
    commands: list[Command] = []
    first_views = [row for row in rows if row.number == 1]  # spares each table of visits the rest
    for bit, dimension in enumerate(LIMITED):
        by_day: dict[int, dict[int, None]] = defaultdict(dict)
        for row, name in _names(dimension, first_views if dimension.level is Level.VISIT else rows):
            by_day[row.day][name] = None
        for day, names in by_day.items():
            named = keys.info, keys.name_sets, keys.site(site).names(dimension.table, day)
            limit = getattr(limits, dimension.limit or "")
            asked.append((bit, day, list(names)))
            commands.append(("EVAL", _ADMIT, 3, *named, limit, day, *map(page_field, names)))
    refused: dict[int, set[tuple[int, int]]] = defaultdict(set)
    for (bit, day, given), positions in zip(asked, redis.run(commands), strict=True):
        refused[bit].update((day, given[position - 1]) for position in positions)
    for bit, dimension in enumerate(LIMITED):
        if refused[bit]:
            for row, name in _names(dimension, rows):
                if (row.day, name) in refused[bit]:
                    row.over_limit |= 1 << bit


def drop_closed_days(redis: Redis, keys: Keys, horizon: int) -> None:
    """Forget the names of days that ended before `horizon` in every time zone."""
    if closed := redis.zrangebyscore(keys.name_sets, "-inf", horizon // DAY_MS - 2):
        redis.unlink(*closed)
        redis.zrem(keys.name_sets, *closed)


def _names(dimension: Dimension, rows: Sequence[Row]) -> Iterator[tuple[Row, int]]:
    """The rows that a dimension's table counts, each with the hash of its name, if it is known."""
    if dimension.is_page:
        return ((row, row.page) for row in rows if row.kind is VIEW or row.kind is REPORT)
    if dimension is ABOUT_VERSIONS:
        return ((row, row.about_id) for row in rows if row.about_id)
    if dimension is PROP_NAMES:
        counted = (row for row in rows if row.props and row.kind <= EVENT)
        return ((row, page_id(name)) for row in counted for name in unpack_props(row.props))
    if dimension.level is Level.VISIT:
        at = 1 + OF_VISITS.index(dimension)
        return ((row, page_id(row.visit[at])) for row in rows if row.number == 1 and row.visit[at])
    kind, name_of = EVENT if dimension.level is Level.EVENT else VIEW, attrgetter(dimension.field)
    return ((row, page_id(name)) for row in rows if row.kind is kind and (name := name_of(row)))
