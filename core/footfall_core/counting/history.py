"""A visitor's stored history, which lets a late event count as if it had come on time."""

from bisect import bisect_left, bisect_right
from itertools import chain
from operator import attrgetter
from typing import Final

import msgspec

from footfall_core.counting.calendar import Calendar
from footfall_core.counting.rows import Row, next_row, replay
from footfall_core.counting.rules import COPY_MS, DUPLICATE, REPORT, Judgement, Visitor, judge
from footfall_core.counting.structs import plain_setattr
from footfall_core.model.formats import refuse_extra_fields
from footfall_core.model.records import Hit

_TS: Final = attrgetter("ts")


@plain_setattr
class History(msgspec.Struct, array_like=True, gc=False, forbid_unknown_fields=True):
    """One visitor's stored state: a summary of their past, plus a tail of recent hits.

    The tail holds, in order, the hits that a late event could still precede. The summary is the
    visitor's state before the tail, or None if there was nothing before it.
    """

    summary: Visitor | None = None
    tail: list[Hit] = []
    # The horizon at the last trim, if the summary's own events reach to within an hour of it.
    trimmed_to: int = 0
    closed_at: int = 0  # the partition's offset when the tail last closed
    # What the summary will be once the tail has closed. It saves a replay then, and at a return.
    final: Visitor | None = None


pack: Final = msgspec.msgpack.Encoder().encode
_unpack: Final = msgspec.msgpack.Decoder(History).decode


def unpack(packed: bytes) -> History:
    try:
        return _unpack(packed)
    except msgspec.ValidationError as error:
        refuse_extra_fields(error, "A visitor in Redis")
        raise


class HistoryUpdater:
    """Applies new hits to one site's visitor histories, and collects the rows that result."""

    def __init__(self, site: str, calendar: Calendar) -> None:
        self.rows: list[Row] = []
        self.taken_back: list[Row] = []
        self.judgements = [0] * len(Judgement)  # the net change in the number of each
        self.stale = 0  # events older than their visitor's tail, which only a rebuild can count
        self.erased = 0  # events that came after their erasure
        self._site = site
        self._calendar = calendar

    def add(self, key: bytes, history: History, arrivals: list[Hit]) -> Visitor:
        """Add hits, given in any order. Returns the visitor as they are after their last hit.

        Stored hits that come after the earliest new one are taken back and counted again.
        """
        if history.summary is not None:
            arrivals = self._drop_erased_and_stale(history, history.summary, arrivals)
        arrivals.sort()
        tail = history.tail
        if not tail and history.summary is None:  # a new visitor, as most are
            visitor = Visitor()
        elif history.final and arrivals and arrivals[0].ts - tail[-1].ts >= COPY_MS:
            visitor = history.final
        else:
            split = bisect_right(tail, arrivals[0]) if arrivals else len(tail)
            visitor = self._replay(history.summary, tail[:split])
            if later := tail[split:]:
                self._count(key, visitor.copy(), later, -1)
                arrivals = sorted(later + arrivals)
                del tail[split:]
        tail += self._count(key, visitor, arrivals, 1)
        history.final = visitor.after_leaving() if tail else None
        return visitor

    def erase(self, key: bytes, history: History, until: int) -> Visitor | None:
        """Forget the hits up to and including `until`. Later hits count as a new visitor's.

        The rows of the forgotten hits stay until `footfall erase` takes them back, because only
        ClickHouse has all of them. Returns as `add` does, or None for a marker that is out of date.
        """
        summary, tail = history.summary, history.tail
        if summary is not None and max(summary.last_ts, summary.erased_ts) > until:
            return None
        split = bisect_right(tail, until, key=_TS)
        self._count(key, self._replay(summary, tail[:split]), tail[split:], -1)
        history.summary, history.trimmed_to = Visitor(erased_ts=until), 0
        visitor = Visitor()
        history.tail, history.final = self._count(key, visitor, tail[split:], 1), None
        return visitor

    def trim(self, history: History, horizon: int) -> int:
        """Move the hits before `horizon` into the summary.

        Returns the time of the last hit if there will be more to trim, or else 0.
        """
        tail = history.tail
        if history.final and horizon - tail[-1].ts >= COPY_MS:
            history.summary, history.tail, history.final = history.final, [], None
            history.trimmed_to = 0
            return 0
        split = bisect_left(tail, horizon, key=_TS)
        summary = self._replay(history.summary, tail[:split])
        summary.forget(horizon)
        last_ts = tail[-1].ts if tail else max(summary.last_ts, summary.erased_ts)
        history.summary = summary if summary.last_ts or summary.erased_ts else None
        is_recent = horizon - summary.last_ts < COPY_MS
        history.trimmed_to = max(history.trimmed_to, horizon) if is_recent else 0
        del tail[:split]
        if not tail:
            history.final = None
        return last_ts if horizon - last_ts < COPY_MS else 0

    def _drop_erased_and_stale(
        self, history: History, summary: Visitor, arrivals: list[Hit]
    ) -> list[Hit]:
        """A hit is stale if judging it needs something that the summary has forgotten."""
        kept = [hit for hit in arrivals if hit.ts > summary.erased_ts]
        self.erased += len(arrivals) - len(kept)
        start = history.trimmed_to or summary.last_ts + COPY_MS
        fresh = [hit for hit in kept if hit.ts >= start]
        self.stale += len(kept) - len(fresh)
        return fresh

    def _replay(self, summary: Visitor | None, hits: list[Hit]) -> Visitor:
        """Return the visitor as they were after `hits`, which are counted already."""
        visitor = Visitor() if summary is None else summary.copy()
        replay(visitor, hits, self._calendar)
        return visitor

    def _count(self, key: bytes, visitor: Visitor, hits: list[Hit], sign: int) -> list[Hit]:
        """Collect the rows of `hits`, and return the hits that the tail must keep."""
        rows, judgements, kept = self.rows if sign > 0 else self.taken_back, self.judgements, []
        for hit in hits:
            judgement = judge(visitor, hit)
            judgements[judgement] += sign
            if judgement <= REPORT:
                rows.append(
                    next_row(visitor, hit, judgement, self._calendar, sign, self._site, key)
                )
            if judgement < DUPLICATE:
                kept.append(hit)
        return kept

    def net_rows(self) -> list[Row]:
        """All rows, less those that were taken back and came out the same when counted again."""
        if not self.taken_back:
            return self.rows
        old: dict[tuple[bytes, int], list[Row]] = {}
        for row in self.taken_back:
            old.setdefault((row.visitor, row.ts), []).append(row)
        new = []
        for row in self.rows:
            candidates = old.get((row.visitor, row.ts))
            if candidates and (twin := msgspec.structs.replace(row, sign=-1)) in candidates:
                candidates.remove(twin)
            else:
                new.append(row)
        return [*chain.from_iterable(old.values()), *new]
