"""The commit, straight on Redis."""

import pytest

from footfall_core.clients.transaction import ConflictError
from footfall_core.committing.batch import Batch
from footfall_core.committing.committer import TRIM_MARGIN_MS
from footfall_core.counting.rules import IDLE_MS, MAX_BYTES_A_DAY
from footfall_core.model.dimensions import (
    CAMPAIGNS,
    EVENTS,
    OTHER,
    PAGES,
)
from footfall_core.model.records import (
    MAX_PATH,
    Erasure,
    join_campaign,
    partition_of,
    visitor_key,
)
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, now_ms
from footfall_core.state.generations import (
    new_generation,
)
from footfall_core.state.keys import generation_pointer
from footfall_core.state.progress import Progress, record_as_of
from tests.support.hooks import after_call
from tests.support.partition import DAY, NOON, SITE, Partition, event
from tests.support.traffic import arrivals, as_record, make_traffic


def test_a_stale_worker_writes_nothing(deploy):
    partition = Partition(deploy())
    partition.commit(event())
    with pytest.raises(ConflictError):
        partition.committer.commit(0, Progress(), Progress(1), [event("w")], NOON)
    assert partition.table(PAGES) == {"/a": 1}


def test_a_worker_overtaken_in_mid_commit_writes_nothing(deploy, monkeypatch):
    stack = deploy()
    slow, quick = Partition(stack), Partition(stack)

    after_call(monkeypatch, Batch, "fold", lambda: quick.commit(event()))
    with pytest.raises(ConflictError):
        slow.commit(event())
    assert quick.table(PAGES) == {"/a": 1}


def test_a_replaced_generation_takes_no_commit(deploy):
    partition = Partition(deploy())
    fresh = new_generation(partition.redis, partition.prefix, partition.committer.generation.info)
    partition.redis.set(generation_pointer(partition.prefix), fresh.keys.generation)
    with pytest.raises(ConflictError):
        partition.commit(event())
    assert partition.table(PAGES) == {}


def test_open_state_does_not_grow_with_history(deploy):
    partition = Partition(deploy())
    events = make_traffic(3, NOON, NOON + 20 * DAY_MS, visitors=600)
    timed = arrivals(events, 3, late_share=0.2, max_lateness_ms=DAY_MS)
    most_open = 0
    for first in range(0, len(timed), 80):
        batch = timed[first : first + 80]
        outcomes = partition.commit(*(as_record(e) for _, e in batch), at=batch[-1][0])
        assert "stale" not in outcomes
        most_open = max(most_open, sum(len(history.tail) for history in partition.histories()))
    assert most_open < len(events) / 6

    partition.move_time(NOON + 23 * DAY_MS)
    assert partition.table("visitors")["0"] == len(
        {e["visitor"] for e in events if "type" not in e}
    )
    assert partition.histories() == []
    assert partition.redis.keys(partition.keys.root + "open:*") == []


@pytest.mark.parametrize(("early_ms", "outcome"), [(0, "counted"), (1, "stale")])
def test_an_event_counts_back_to_the_horizon(deploy, early_ms, outcome):
    partition = Partition(deploy())
    partition.commit(event(ts=NOON - 5 * HOUR_MS))
    partition.commit(event(ts=NOON - MINUTE_MS))
    now = NOON + DAY_MS + TRIM_MARGIN_MS
    partition.move_time(now)
    assert partition.commit(event(ts=NOON - early_ms, path="/b"), at=now) == {outcome: 1}


@pytest.mark.parametrize(
    ("limit", "table", "fields"),
    [
        ("paths", PAGES, lambda n: {"path": f"/{n}"}),
        ("referrers", "referrers", lambda n: {"referrer": f"r{n}.org"}),
        ("campaigns", CAMPAIGNS, lambda n: {"campaign": join_campaign(f"s{n}", "", "")}),
        ("types", EVENTS, lambda n: {"action": f"t{n}"}),
    ],
)
def test_names_past_a_days_limit_count_as_other(deploy, limit, table, fields):
    partition = Partition(deploy(limits={limit: 3}))
    partition.commit(*(event(f"a{n}", **fields(n)) for n in range(3)))
    assert list(partition.table(table).values()) == [1, 1, 1]

    partition.commit(event("b", **fields(3)), event("c", **fields(0)))
    rows = partition.table(table, DAY)
    assert (rows.pop(OTHER), sorted(rows.values())) == (1, [1, 1, 2])

    partition.commit(event("d", NOON + DAY_MS, **fields(3)))
    assert OTHER not in partition.table(table, DAY + 1)


def test_a_row_taken_back_to_zero_is_gone(deploy):
    partition = Partition(deploy())
    partition.commit(event(referrer="second.org"))
    partition.commit(event(ts=NOON - 1, path="/b", referrer="first.org"))
    assert partition.table("referrers") == {"first.org": 1}


def test_a_counter_holds_when_a_late_copy_takes_a_view_back(deploy):
    partition = Partition(deploy())
    partition.commit(event(id="a"), event(ts=NOON + IDLE_MS, id="b"))
    partition.commit(event(ts=NOON + IDLE_MS - 1, id="b"))
    assert partition.table(PAGES) == {"/a": 1}
    assert partition.counter("/a") == 2


def test_pages_are_kept_by_utc_day_too(deploy):
    partition = Partition(deploy(sites=[{"timezone": "America/Los_Angeles"}]))
    partition.commit(event("v", (DAY + 1) * DAY_MS - 1), event("w", (DAY + 1) * DAY_MS))
    assert partition.table(PAGES, DAY) == {"/a": 2}
    by_utc_day = "SELECT utc_day, sum(views) FROM page_sums WHERE period = 0 GROUP BY 1 ORDER BY 1"
    assert partition.database.rows(by_utc_day) == [[DAY, 1], [DAY + 1, 1]]


def test_an_erased_visitor_leaves_no_state(deploy):
    partition = Partition(deploy())
    marker = Erasure(1, SITE, visitor_key(SITE, "v"), NOON + 1)
    assert partition.commit(event(), marker, event(path="/b")) == {"counted": 1, "erased": 1}
    partition.move_time(NOON + 2 * DAY_MS)
    assert partition.histories() == []


def test_a_record_in_the_wrong_partition_is_set_aside(deploy):
    partition = Partition(deploy(), partitions=2)
    stray = next(v for v in "abcdefgh" if partition_of(visitor_key(SITE, v), 2) == 1)
    assert partition.commit(event(stray), None) == {"misplaced": 1, "undecodable": 1}
    assert partition.redis.hgetall(partition.keys.uncounted) == {
        b"misplaced": b"1",
        b"undecodable": b"1",
    }


def test_a_closed_visitor_leaves_redis_once_loaded_and_is_known_when_back(deploy):
    partition = Partition(deploy())
    partition.commit(event(country="DE"))
    partition.move_time(later := NOON + 3 * DAY_MS)
    assert len(partition.histories()) == 1
    partition.loader.load()
    assert partition.histories() == []
    partition.commit(event(ts=later), at=later)
    assert partition.table("visitors") == {"0": 1, str(DAY): 1}
    assert partition.table("returning") == {"0": 1}
    assert partition.table("latest_country") == {"DE": 1}


def test_a_visitor_who_is_back_before_the_load_stays_in_redis(deploy):
    partition = Partition(deploy())
    partition.commit(event())
    partition.move_time(later := NOON + 3 * DAY_MS)
    partition.commit(event(ts=later), at=later)
    partition.loader.load()
    assert partition.commit(event(ts=later + 1), at=later) == {"repeat": 1}


def test_an_erased_visitor_who_had_closed_comes_back_as_new(deploy):
    partition = Partition(deploy())
    partition.commit(event())
    partition.move_time(later := NOON + 3 * DAY_MS)
    partition.loader.load()
    partition.commit(Erasure(1, SITE, visitor_key(SITE, "v"), later), at=later)
    partition.move_time(later := later + 3 * DAY_MS)
    partition.commit(event(ts=later), at=later)
    assert partition.table("returning") == {}


def test_a_page_costs_redis_under_200_bytes_for_good(deploy):
    partition = Partition(deploy())
    paths = [f"/{n:04}" + "\N{GRINNING FACE}" * (MAX_PATH - 5) for n in range(1000)]
    partition.commit(*(event(f"v{n}", path=path) for n, path in enumerate(paths)))
    partition.move_time(later := NOON + 4 * DAY_MS)
    partition.loader.load()
    partition.committer.drop_closed_days(later)
    redis = partition.redis
    lasting = [key for key in redis.keys(f"{partition.prefix}:*") if redis.ttl(key) < 0]
    assert sum(redis.memory_usage(key, samples=0) for key in lasting) < 200 * len(paths)
    assert partition.counter(paths[7]) == 1


def test_an_event_past_a_visitors_limit_does_not_read_their_tail(deploy):
    partition = Partition(deploy())
    fit = MAX_BYTES_A_DAY // MAX_PATH
    flood = [event(ts=NOON + n, path=f"/{n:04}".ljust(MAX_PATH, "a")) for n in range(fit + 50)]
    assert partition.commit(*flood) == {"counted": fit, "over_limit": 50}
    visitors, key = partition.keys.visitors(0), visitor_key(SITE, "v")
    tail = partition.redis.hget(visitors, key)
    partition.redis.hset(visitors, key, b"would fail to decode")
    assert partition.commit(event(ts=NOON + HOUR_MS)) == {"over_limit": 1}
    partition.redis.hset(visitors, key, tail)
    assert partition.commit(event(ts=(DAY + 1) * DAY_MS)) == {"counted": 1}
    partition.move_time(NOON + 4 * DAY_MS)
    assert not partition.redis.exists(partition.keys.flooded(0))


@pytest.mark.parametrize("clocks", ["Kafka's", "every"])
def test_a_clock_that_was_ahead_does_not_move_time_for_good(deploy, clocks):
    partition, ahead = Partition(deploy()), NOON + 3 * DAY_MS
    partition.commit(event("early", NOON - 2 * HOUR_MS))
    for _ in range(2):
        partition.commit(event("other", ahead if clocks == "every" else NOON), at=ahead)
    for n in range(1, 6):
        at = NOON + n * MINUTE_MS
        views = event("early", at, f"/{n}"), event("new", at, f"/{n}")
        assert partition.commit(*views, at=at) == {"counted": 2}
    assert partition.progress.stream_ms == at


def test_a_day_that_was_full_stays_so_when_the_limit_is_raised(deploy):
    stack = deploy(limits={"referrers": 1})
    Partition(stack).commit(event("a", referrer="a.org"), event("b", referrer="b.org"))
    stack.reconfigure(limits={"referrers": 100})
    partition = Partition(stack)
    partition.commit(event("b", NOON - 1, "/b"))
    assert partition.table("referrers") == {"a.org": 1, "": 1}


def test_as_of_comes_back_from_a_clock_that_was_ahead(deploy):
    partition, now = Partition(deploy()), now_ms()
    for given in (now + DAY_MS, now, now - 1):
        record_as_of(partition.redis, partition.keys, {0: given})
    assert partition.redis.zscore(partition.keys.as_of, 0) == now
