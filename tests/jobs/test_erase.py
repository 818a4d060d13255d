"""An erased visitor leaves Redis, ClickHouse and the bucket, and never comes back."""

import re
import tomllib

import pytest
import tomli_w
from click.testing import CliRunner

from footfall.main import main
from footfall_core.archive.catalog import CATALOG, ErasureStage
from footfall_core.archive.daily_export import write_days
from footfall_core.clients.bucket import DamagedObjectError
from footfall_core.model.pages import page_id
from footfall_core.model.records import Event, Hit, pack_props, partition_of, visitor_key
from footfall_core.model.times import DAY_MS, MINUTE_MS, now_ms
from footfall_core.state.generations import current_generation
from footfall_core.state.live import count_readers
from footfall_core.warehouse.databases import drop_database
from footfall_jobs.erase import erase, job
from footfall_jobs.rebuild import following, rebuild
from tests.core.archive.killed import run_killed
from tests.core.archive.support import (
    MIDNIGHT,
    SITE,
    add_import,
    archive_of,
    assert_counts,
    copy,
    count_live,
    counter,
    database,
    empty_redis,
    generations,
    hard_traffic,
    histories,
    page_views,
    pass_retention,
    places_with,
    remake_topic,
    send,
    served,
    stored,
    stored_keys,
    view,
)
from tests.jobs.warehouse_disk import rows_with
from tests.support.hooks import after_call
from tests.support.traffic import as_record

OTHERS = hard_traffic(seed=7, days=2, visitors=30)
KEPT = [event for _, event in OTHERS]
NAME, PATH, REFERRER = "forget-me", "/only-theirs", "only-theirs.example.org"
KEY = visitor_key(SITE, NAME)
READERS = 2 * [[len({e["visitor"] for e in KEPT if e["path"] == "/page/0" and "type" not in e})]]


def theirs(ts, path=PATH):
    more = {"city": NAME, "about": NAME, "props": pack_props({NAME: NAME})}
    return Event(
        1, SITE, NAME, Hit(ts, f"id-{NAME}-{ts}", path, country="IS", referrer=REFERRER, **more)
    )


# The last is in the hour that one day hands on to the next.
ARCHIVED = [theirs(MIDNIGHT + 5, "/page/0"), theirs(MIDNIGHT + DAY_MS - MINUTE_MS)]


@pytest.fixture
def stack(deploy):
    """The visitor has two events in the archive and in a daily file, and one only in Kafka."""
    stack = deploy(create_time=True, kafka={"partitions": 2})
    stack.produce(ARCHIVED, MIDNIGHT)
    send(stack, OTHERS)
    copy(stack)
    write_days(archive_of(stack), now_ms())
    stack.produce([theirs(now_ms() - MINUTE_MS)])
    count_live(stack)
    return stack


def erase_them(stack):
    """Return the number of events erased, and what was said."""
    said = []
    return erase(stack.settings, stack.site, [NAME], said.append)[NAME], "\n".join(said)


def traces(stack):
    """The Redis keys and the objects that hold anything of the visitor's."""
    return places_with(stack, [word.encode() for word in (NAME, PATH, REFERRER)])


def estimates(stack):
    """The estimated visitors of /page/0, from its days and from its months. So few are exact."""
    return database(stack).rows(
        f"SELECT uniqCombinedMerge(14)(visitors) FROM page_visitors WHERE site = '{SITE}' "
        f"AND page = {page_id('/page/0')} GROUP BY period"
    )


def assert_erased(stack):
    assert traces(stack) == set()
    assert_counts(stack, KEPT)
    assert estimates(stack) == READERS
    assert counter(stack, "/page/0") == page_views(stack)["/page/0"]
    assert counter(stack, PATH) == 0
    assert len(generations(stack)) == 1
    assert rows_with(database(stack), [KEY, PATH.encode(), REFERRER.encode()]) == set()
    assert sorted(map(repr, stored(stack).elements())) == sorted(repr(as_record(e)) for e in KEPT)
    assert {marker.stage for marker in archive_of(stack).catalog().erasures} == {ErasureStage.DONE}


def test_no_trace_is_left_with_no_rebuild_and_none_comes_back_with_one(stack):
    folders = {name.split("/")[0] for name in traces(stack) if isinstance(name, str)}
    assert folders == {"raw", "events", "days"}
    old = served(stack)
    assert old.keys.visitors(partition_of(KEY, 2)).encode() in traces(stack)
    stack.start("rollup")

    done = stack.run("erase", "--site", SITE, NAME, "stranger")
    assert done.stdout == f"{NAME}: erased 3 events\nstranger: no events are stored for {SITE}\n"
    assert served(stack) == old
    assert_erased(stack)
    assert not histories(stack)[KEY].tail

    rebuild(stack.settings, print)
    assert_erased(stack)


@pytest.mark.parametrize(
    ("target", "when"),
    [
        ("footfall_jobs.erase.job:_send_markers", "after"),
        ("footfall_jobs.erase.subtraction:_commit", "after"),
        ("footfall_core.warehouse.erasing:delete_rows", "after"),
        ("footfall_core.warehouse.erasing:_forget_paths", "after"),
        ("footfall_core.warehouse.erasing:remove_leftovers", "before"),
        ("footfall_core.archive.store:Archive.replace", "after"),
        ("footfall_jobs.erase.job:rewrite_days", "before"),
    ],
)
def test_it_can_be_run_again_after_a_kill_at_any_step(stack, target, when):
    old = served(stack)
    run_killed(stack, target, "erase", "--site", SITE, NAME, when=when)
    stack.redis.delete(f"{stack.settings.redis.prefix}:lock")  # as its lease would
    erase_them(stack)
    assert served(stack) == old
    assert_erased(stack)


def test_a_conflict_with_the_rollup_does_not_make_it_chase_new_traffic(stack, monkeypatch):
    def rollup_comes_first():
        count_live(stack)
        stack.produce([view("still-to-count", now_ms(), "/page/0")])

    after_call(monkeypatch, following, "decode", rollup_comes_first)
    erase_them(stack)
    assert_erased(stack)
    before = counter(stack, "/page/0")
    count_live(stack)
    assert counter(stack, "/page/0") == before + 1


def test_what_a_killed_rebuild_left_of_them_goes_too(stack):
    run_killed(stack, "footfall_jobs.rebuild.catching_up:switch", "rebuild", when="before")
    prefix = stack.settings.redis.prefix
    stack.redis.delete(f"{prefix}:lock", *stack.redis.keys(f"{prefix}:*:edge:held"))  # they expire
    erase_them(stack)
    assert_erased(stack)


def test_no_replay_import_or_late_beacon_brings_them_back(stack):
    erase_them(stack)
    assert add_import(stack, ARCHIVED) == 0
    stack.produce([theirs(now_ms() - 5 * MINUTE_MS)])
    count_live(stack)
    copy(stack)
    assert_erased(stack)

    remake_topic(stack, create_time=True)
    stack.produce(ARCHIVED, MIDNIGHT)
    empty_redis(stack)
    rebuild(stack.settings, print)
    assert_erased(stack)


def test_what_they_do_afterwards_is_a_new_visitors_and_can_be_erased_too(stack):
    erase_them(stack)
    [marker] = archive_of(stack).catalog().erasures
    stack.produce([view(NAME, marker.ts, "/on-the-edge"), view(NAME, marker.ts + 1, PATH)])
    count_live(stack)
    assert_counts(stack, [*KEPT, {"visitor": "new", "ts": marker.ts + 1, "path": PATH}])
    assert erase_them(stack) == (1, "")
    assert_erased(stack)


def test_imported_events_go_too_and_the_same_id_on_another_site_stays(stack):
    add_import(stack, [theirs(MIDNIGHT - 400 * DAY_MS)])
    rebuild(stack.settings, print)
    stack.produce([elsewhere := Event(1, "other.example", NAME, Hit(now_ms(), "", "/"))])
    assert erase_them(stack) == (4, "")
    assert [event for event in stored(stack) if event.visitor == NAME] == [elsewhere]
    assert_counts(stack, KEPT)


def test_they_leave_the_live_visitors_and_others_stay_through_a_rebuild(stack):
    def readers():
        keys = current_generation(stack.redis, stack.settings.redis.prefix).keys
        return count_readers(stack.redis, [keys.site(SITE)], now_ms())

    stack.produce([theirs(now_ms(), "/next"), Event(1, SITE, "stays", Hit(now_ms(), "", "/"))])
    count_live(stack)
    assert readers() == [2]
    erase_them(stack)
    assert readers() == [1]
    rebuild(stack.settings, print)
    assert readers() == [1]


def erase_with(stack, sites, host):
    """Run the command with other sites in the settings."""
    config = stack.folder / "changed.toml"
    config.write_text(tomli_w.dumps(tomllib.loads(stack.config.read_text()) | {"sites": sites}))
    return CliRunner().invoke(main, ["erase", "--config", str(config), "--site", host, NAME])


@pytest.mark.parametrize(("alias", "host"), [(SITE, SITE), ("*.com", "new.example")])
def test_a_renamed_site_loses_them_under_each_of_its_names(stack, alias, host):
    hosts = ["new.example", "other.com"]
    events = [Event(1, site, NAME, Hit(now_ms(), "", "/")) for site in hosts]
    stack.produce(events)
    sites = [{"host": "new.example", "aliases": [alias]}, {"host": "other.com"}]
    assert erase_with(stack, sites, host).stdout == f"{NAME}: erased 4 events\n"
    assert [event for event in stored(stack) if event.visitor == NAME] == events[1:]
    assert erase_with(stack, sites, "other.com").stdout == f"{NAME}: erased 1 event\n"
    assert_erased(stack)


def test_a_removed_site_loses_them_and_a_typo_is_refused(stack):
    sites, ends = [{"host": "other.example"}], stack.end_offsets()
    refused = erase_with(stack, sites, "typo.example")
    assert (refused.exit_code, stack.end_offsets()) == (1, ends)
    assert f"Sites with stored events: {SITE}." in refused.stderr
    assert erase_with(stack, sites, SITE.upper()).stdout == f"{NAME}: erased 3 events\n"
    assert_erased(stack)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (empty_redis, "Redis has no figures"),
        (lambda stack: drop_database(stack.clickhouse, served(stack).keys), "ClickHouse has lost"),
    ],
    ids=["an empty Redis", "an empty warehouse"],
)
def test_figures_that_are_lost_are_rebuilt(stack, spoil, cause):
    spoil(stack)
    assert re.match(f"{cause}.*, so this erasure needs a rebuild", erase_them(stack)[1])
    assert_erased(stack)


def test_figures_that_have_more_and_less_than_the_archive_need_no_rebuild(stack):
    old = served(stack)
    pass_retention(stack)  # so their last event is counted, and never archived
    add_import(stack, [theirs(MIDNIGHT - 1)])  # and this one is the other way round
    events, said = erase_them(stack)
    assert (events, served(stack)) == (3, old)
    assert said.startswith("Warning: Kafka deleted offsets")
    assert_erased(stack)


def test_a_rebuild_between_a_crash_and_the_next_run_takes_nothing_off_twice(stack, monkeypatch):
    def crash():
        raise KeyboardInterrupt

    after_call(monkeypatch, job, "_create_erased_table", crash)
    with pytest.raises(KeyboardInterrupt):
        erase_them(stack)
    rebuild(stack.settings, print)
    assert_counts(stack, KEPT)
    erase_them(stack)
    assert_erased(stack)


def test_a_damaged_file_or_a_wrong_argument_stops_it_before_any_change(stack):
    copy(stack)
    bucket, key, ends = archive_of(stack).bucket, stored_keys(stack)[0], stack.end_offsets()
    bucket.put(key, b"junk")
    catalog = bucket.get(CATALOG)
    with pytest.raises(DamagedObjectError, match=f"{key} is damaged"):
        erase_them(stack)
    for words, cause in [(["typo.example", NAME], "typo.example"), ([SITE, "v" * 65], "not a vis")]:
        done = CliRunner().invoke(main, ["erase", "--config", str(stack.config), "--site", *words])
        assert done.exit_code
        assert cause in done.stderr
    assert (stack.end_offsets(), bucket.get(CATALOG)) == (ends, catalog)
