"""One partition's batch in memory: its records, the histories they touch, and the changes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from footfall_core.counting.calendar import calendar_for
from footfall_core.counting.history import History, HistoryUpdater, pack, unpack
from footfall_core.model.records import Erasure, Event, Hit, Record, partition_of, visitor_key
from footfall_core.model.site_rules import Ignored, Rulebook
from footfall_core.model.times import DAY_MS
from footfall_core.state.open_tails import OpenTails


class SetAside(StrEnum):
    """Why a record in the topic was skipped instead of counted."""

    UNDECODABLE = "undecodable"  # not a footfall record
    MISPLACED = "misplaced"  # not in its visitor's partition; a rebuild counts it
    STALE = "stale"  # older than its visitor's tail; a rebuild counts it


@dataclass(frozen=True)
class _Segment:
    """Part of a batch: one site's events between two erasures, by visitor key, or one erasure."""

    site: str
    arrivals: dict[bytes, list[Hit]]
    erase_until: int | None = None


class Batch:
    """Groups one partition's records by visitor, and applies them to the histories in memory."""

    def __init__(
        self, records: Sequence[Record | None], partition: int, partitions: int, rules: Rulebook
    ) -> None:
        self.ignored: Counter[Ignored] = Counter()
        self.set_aside: Counter[SetAside] = Counter()
        self.updaters: dict[str, HistoryUpdater] = {}
        self.histories: dict[bytes, bytes | None] = {}  # packed; None for an unknown visitor
        self.changed: dict[bytes, bytes | None] = {}  # likewise; None for one to delete
        self.closed: list[tuple[bytes, bytes]] = []  # see `outbox.Block`
        self.flooded: dict[bytes, int] = {}  # changes to `Keys.flooded`; 0 deletes
        self.flood_events = 0  # passed over without reading their visitors
        self._segments: list[_Segment] = []

        events: dict[str, dict[str, list[Hit]]] = defaultdict(lambda: defaultdict(list))
        has_own_rules = rules.sites.keys()
        for record in records:
            if type(record) is Event:
                hit = record.hit
                if hit.referrer or record.site in has_own_rules:  # the lists are of referrers
                    ruled = rules.of(record.site).apply(hit)
                    if not isinstance(ruled, Hit):
                        self.ignored[ruled] += 1
                        continue
                    hit = ruled
                events[record.site][record.visitor].append(hit)
            elif type(record) is Erasure:
                self._close_segments(events)
                self._segments.append(_Segment(record.site, {record.key: []}, record.ts))
            else:
                self.set_aside[SetAside.UNDECODABLE] += 1
        self._close_segments(events)
        for segment in self._segments:
            for key in [k for k in segment.arrivals if partition_of(k, partitions) != partition]:
                self.set_aside[SetAside.MISPLACED] += len(segment.arrivals.pop(key)) or 1

    @property
    def sites(self) -> set[str]:
        return {segment.site for segment in self._segments}

    @property
    def visitors(self) -> list[bytes]:
        return [key for segment in self._segments for key in segment.arrivals]

    def pass_over_floods(self, flooded: Mapping[bytes, int]) -> None:
        """Drop the events that come after their visitor's day is full, without reading the tail."""
        erased = {key for s in self._segments if s.erase_until is not None for key in s.arrivals}
        for segment in self._segments:
            for key in (segment.arrivals.keys() & flooded.keys()) - erased:
                hits, full_at = segment.arrivals.pop(key), flooded[key]
                midnight = (full_at // DAY_MS + 1) * DAY_MS
                if kept := [hit for hit in hits if not full_at < hit.ts < midnight]:
                    segment.arrivals[key] = kept
                self.flood_events += len(hits) - len(kept)

    def fold(self, timezones: Mapping[str, str], tails: OpenTails) -> None:
        """Apply the records to `histories`, which the caller has read."""
        self.updaters = {s: HistoryUpdater(s, calendar_for(timezones[s])) for s in self.sites}
        histories = self.histories
        for segment in self._segments:
            updater = self.updaters[segment.site]
            for key, hits in segment.arrivals.items():
                packed = histories[key]
                history = unpack(packed) if packed else History()
                was_open = bool(history.tail)
                if segment.erase_until is None:
                    visitor = updater.add(key, history, hits)
                    last_ts = history.tail[-1].ts if history.tail else 0
                elif left := updater.erase(key, history, segment.erase_until):
                    visitor, last_ts, was_open = left, segment.erase_until, False
                    self.closed.append((key, b""))
                    self.flooded[key] = 0
                else:
                    continue
                if last_ts and not was_open:
                    tails.watch(segment.site, key, last_ts)
                if history.tail and visitor.is_flooded:
                    self.flooded[key] = visitor.last_ts
                if (repacked := pack(history)) != packed:
                    histories[key] = self.changed[key] = repacked
        self.set_aside[SetAside.STALE] = sum(u.stale for u in self.updaters.values())

    def trim(
        self,
        site: str,
        visitors: Iterable[bytes],
        timezone: str,
        horizon: int,
        tails: OpenTails,
        offset: int,
    ) -> None:
        """Trim these visitors' tails to `horizon`. `offset` is where the batch ends."""
        updater = HistoryUpdater(site, calendar_for(timezone))
        for key in visitors:
            if not (packed := self.histories[key]):
                continue
            history = unpack(packed)
            if open_ts := updater.trim(history, horizon):
                tails.watch(site, key, open_ts)
                self.changed[key] = pack(history)
            elif history.summary:
                history.closed_at = offset
                self.changed[key] = packed = pack(history)
                self.closed.append((key, packed))
            else:
                self.changed[key] = None

    def _close_segments(self, events: dict[str, dict[str, list[Hit]]]) -> None:
        for site, visitors in events.items():
            by_key = {visitor_key(site, visitor): hits for visitor, hits in visitors.items()}
            self._segments.append(_Segment(site, by_key))
        events.clear()
