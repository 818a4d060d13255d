"""Reads all that loads can still change as it was at one load, while the rollup goes on counting.

1. Read the days that are open to late events. Meanwhile note from ClickHouse's journal which days
   the rollup's loads change.
2. Hold loads off, and read those days again, with the pages' `about` that has changed and the page
   views in Redis. Beacons, page counters and the live view go on, and new rows wait in the outbox.

The other days stay as they are, so each is read when the recount comes to it.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Final

from redis import Redis
from redis.exceptions import OutOfMemoryError

from footfall_core.clients.transaction import ConflictError
from footfall_core.model.errors import FootfallError
from footfall_core.model.times import DAY_MS
from footfall_core.state.generations import Generation, read_timezones
from footfall_core.state.position import RollupPosition, read_position
from footfall_core.warehouse.loader import Loader
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify.counter_views import read_counter_views
from footfall_jobs.verify.stored_figures import StoredFigures

# A hold ends by itself, in case verify is killed. The first may fail because a load was already
# under way. A later one fails if it ends too soon, so they grow.
HOLDS_S: Final = (15, 15, 60, 240)

_LOADS_SINCE: Final = """
SELECT min(load), max(load), groupUniqArrayArrayIf(arrayConcat(
    arrayMap(r -> r.day, own), arrayMap(r -> r.visit_day, own)
), load > {known:UInt64})
FROM (
    SELECT load, arrayFilter(r -> {host:String} = '' OR r.site = {host:String}, rows) AS own
    FROM journal WHERE load >= {known:UInt64}
)
"""


def first_open_day(redis: Redis, generation: Generation) -> int:
    """No event that has yet to be loaded is of an earlier day, in any time zone."""
    as_of_ms = read_position(redis, generation).as_of_ms or 0
    return max(0, (as_of_ms - generation.info.max_lateness_ms) // DAY_MS - 1)


class Reading:
    """One reading of the stores. It raises `ConflictError` if it has to be started again.

    If `stored` has a range of days, it reads nothing that covers all time.
    """

    def __init__(
        self,
        work: Scratch,
        redis: Redis,
        loader: Loader,
        generation: Generation,
        stored: StoredFigures,
    ) -> None:
        self._work = work
        self._redis = redis
        self._loader = loader
        self._generation = generation
        self._stored = stored
        self._is_ranged = stored.is_ranged
        self._host = stored.host
        self._known = 0  # a finished load, up to which the changed days have been noted
        self._abouts_known = 0  # likewise, up to which the pages' `about` has been read
        self._changed: set[int] = set()

    def run(self, first_open: int, read_more: Callable[[int], None]) -> RollupPosition:
        """Return the position at which all that was read is right.

        `read_more` is given a day, and must read again whatever depends on it or a later one.
        """
        self._loader.load()  # which also finds out whether ClickHouse has lost rows
        self._known = read_position(self._redis, self._generation).load
        if not self._is_ranged:
            self._stored.read_abouts(-1)  # those of expired days are of load 0
        self._abouts_known = self._known
        for days in self._stored.with_months(self._stored.open_days(first_open)):
            self._stored.read_days(days)
            self._note_changes()
        read_more(0)
        try:
            for hold_s in HOLDS_S:
                if position := self._read_held(hold_s, read_more):
                    break
            else:
                raise FootfallError("ClickHouse was too slow to read between two loads. Try again.")
        finally:
            self._redis.delete(self._generation.keys.loads_held)
        if not self._is_ranged:
            self._stored.read_paths()  # a load only adds paths
        return position

    def _read_held(self, hold_s: int, read_more: Callable[[int], None]) -> RollupPosition | None:
        """None if a load came all the same."""
        keys = self._generation.keys
        with suppress(OutOfMemoryError):  # then nothing is being counted
            self._redis.set(keys.loads_held, b"", ex=hold_s)
        self._loader.load(despite_hold=True)
        position, latest_load = self._note_changes()
        if latest_load != position.load:
            return None
        changed, self._changed = self._changed, set()
        for days in self._stored.with_months(changed):
            self._stored.read_days(days)
        if not self._is_ranged:
            self._read_all_time(position, changed, read_more)
        _, latest_load = self._note_changes()
        return position if latest_load == position.load else None

    def _read_all_time(
        self, position: RollupPosition, changed: set[int], read_more: Callable[[int], None]
    ) -> None:
        keys = self._generation.keys
        if self._stored.read_abouts(self._abouts_known):
            changed.add(0)  # a page's `about` covers all its history
        self._abouts_known = position.load
        if changed:
            read_more(min(changed))
        hosts = [self._host] if self._host else list(read_timezones(self._redis, keys))
        read_counter_views(self._work, self._redis, self._generation, hosts)

    def _note_changes(self) -> tuple[RollupPosition, int]:
        """Return the position, and the latest load that had begun a moment after it."""
        position = read_position(self._redis, self._generation)
        parameters = {"known": self._known, "host": self._host or ""}
        [[first, latest, days]] = self._loader.database.rows(_LOADS_SINCE, parameters)
        if first > self._known + 1:
            raise ConflictError  # the journal has dropped loads, as an erasure makes it do
        self._changed |= set(days) - {0}
        self._known = position.load
        return position, latest
