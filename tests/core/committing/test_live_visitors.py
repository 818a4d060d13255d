"""The visitors of the last minutes, which are counted by the second of their latest view."""

from collections import defaultdict

from footfall_core.model.times import HOUR_MS, MINUTE_MS, SECOND_MS
from footfall_core.state.keys import READING_MINUTES
from footfall_core.state.live import count_readers, read_live
from tests.support.partition import NOON, Partition, event
from tests.support.reference import judge
from tests.support.traffic import arrivals, as_record, make_traffic, with_copies

READING_MS = READING_MINUTES * MINUTE_MS


def readers(partition, at):
    [count] = count_readers(partition.redis, [partition.site], at)
    assert read_live(partition.redis, partition.site, at).visitors == count
    return count


def test_a_visitor_is_reading_until_the_second_of_their_latest_view_is_too_old(deploy):
    partition = Partition(deploy())
    partition.commit(event(ts=NOON - MINUTE_MS), event(path="/b"), event("w", NOON - 1))
    assert readers(partition, NOON + READING_MS - 1) == 2
    assert readers(partition, NOON + READING_MS) == 1
    assert readers(partition, NOON + READING_MS + SECOND_MS - 1) == 1
    assert readers(partition, NOON + READING_MS + SECOND_MS) == 0

    partition.commit(event("x", NOON + HOUR_MS), at=NOON + HOUR_MS)
    assert partition.redis.hlen(partition.site.live_visitors) == 1


def test_late_events_and_copies_leave_each_visitor_counted_once(deploy):
    partition, end = Partition(deploy()), NOON + 2 * HOUR_MS
    events = with_copies(make_traffic(5, NOON, end, visitors=200), 5, end)
    timed = arrivals(events, 5, late_share=0.4, max_lateness_ms=6 * MINUTE_MS)
    by_visitor, most = defaultdict(list), 0
    for first in range(0, len(timed), 10):
        batch = timed[first : first + 10]
        partition.commit(*(as_record(one) for _, one in batch), at=(at := batch[-1][0]))
        for _, one in batch:
            by_visitor[one["visitor"]].append(one)
        since = (at - READING_MS) // SECOND_MS * SECOND_MS
        expected = sum(
            any(one["ts"] >= since and "type" not in one for one in judge(own)[0])
            for own in by_visitor.values()
        )
        assert readers(partition, at) == expected
        most = max(most, expected)
    assert most > 10
