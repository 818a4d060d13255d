"""The live view: a site's last minutes, which Redis holds, so it works without ClickHouse."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Final

from redis import Redis

from footfall_core.model.times import MINUTE_MS, SECOND_MS
from footfall_core.state.keys import LIVE_MINUTES, READING_MINUTES, SiteKeys

TOP_BUDGET: Final = 25_000  # values that Redis may look at in one go
_TOP: Final = (files(__package__) / "live_top.lua").read_text(encoding="utf-8")


@dataclass(frozen=True)
class LiveFigures:
    visitors: int
    views: dict[int, int]  # by Unix minute, in order
    pages: list[tuple[str, int]]  # by views, and then by path


def read_live(redis: Redis, keys: SiteKeys, at_ms: int, limit: int = 10) -> LiveFigures:
    this_minute = at_ms // MINUTE_MS
    minutes = range(this_minute - LIVE_MINUTES + 1, this_minute + 1)
    page_keys = [keys.live_pages(minute) for minute in minutes]
    pipeline = redis.pipeline()
    pipeline.hgetall(keys.live_visitors)
    pipeline.mget([keys.live_views(minute) for minute in minutes])
    pipeline.eval(_TOP, len(page_keys), *page_keys, limit, TOP_BUDGET)
    visitors, views, top = pipeline.execute()
    pages = _scan(redis, page_keys) if top is None else dict(zip(top[0::2], top[1::2], strict=True))
    ranked = sorted((-int(total), path.decode()) for path, total in pages.items())
    return LiveFigures(
        _readers(visitors, at_ms),
        {minute: int(count or 0) for minute, count in zip(minutes, views, strict=True)},
        [(path, -total) for total, path in ranked[:limit]],
    )


def count_readers(redis: Redis, sites: Sequence[SiteKeys], at_ms: int) -> list[int]:
    """Each site's `LiveFigures.visitors`."""
    pipeline = redis.pipeline(transaction=False)
    for keys in sites:
        pipeline.hgetall(keys.live_visitors)
    return [_readers(by_second, at_ms) for by_second in pipeline.execute()]


def first_reading_second(at_ms: int) -> int:
    """A visitor whose latest view was in this Unix second, or later, is still reading."""
    return (at_ms - READING_MINUTES * MINUTE_MS) // SECOND_MS


def _readers(by_second: Mapping[bytes, bytes], at_ms: int) -> int:
    """A count is below 0 only where the clock has been set back."""
    first = first_reading_second(at_ms)
    return sum(max(0, int(count)) for second, count in by_second.items() if int(second) >= first)


def _scan(redis: Redis, keys: Sequence[str]) -> Counter[bytes]:
    """With no clear leaders, add up every page in small steps, so that writers get their turn."""
    totals = Counter[bytes]()
    for key in keys:
        totals.update(dict(redis.zscan_iter(key, count=2000, score_cast_func=int)))
    return totals
