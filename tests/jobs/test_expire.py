"""Retention on real servers. The tests share one site, and run in order."""

from collections import Counter
from datetime import date, time

import pytest
from click.testing import CliRunner
from prometheus_client import REGISTRY

from footfall.commands.exporter import expire_command
from footfall.main import main
from footfall_core.archive.catalog import EVENTS, READING, Catalog
from footfall_core.archive.cuts import Cut
from footfall_core.archive.daily_export import write_days
from footfall_core.archive.expiry_runs import ExpiryRuns, write_runs
from footfall_core.archive.repair import replace_files
from footfall_core.counting.calendar import calendar_for
from footfall_core.directory.site_effects import Counted, effects
from footfall_core.model.errors import FootfallError
from footfall_core.model.records import About, Event, Hit, visitor_key
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, day_number, now_ms, to_date
from footfall_core.page_counters.edge_days import EdgeDay
from footfall_core.page_counters.edge_store import EdgeStore
from footfall_core.page_counters.operations import update_counters
from footfall_core.settings import Site, parse_settings
from footfall_core.warehouse.behind import behind_catalog
from footfall_exporter.expiry import EXPIRE_AT_MS, RETRY_MS, NightlyExpiry
from footfall_jobs.access import access
from footfall_jobs.erase import erase
from footfall_jobs.expire import clearing, cutting, expire, job
from footfall_jobs.expire.clock import MAX_LEAP_MS, check_leap
from footfall_jobs.expire.due import Due
from footfall_jobs.rebuild import rebuild
from footfall_jobs.status.problems import EXPIRY_OVERDUE_MS, of_expiry
from footfall_jobs.status.survey import survey
from footfall_jobs.verify import archived_events
from footfall_jobs.verify.job import verify
from tests.core.archive import support
from tests.core.archive.support import SITE, archive_of, count_live, database, places_with, served
from tests.jobs.warehouse_disk import files_with, rows_with
from tests.support.figures import served_stats, stats_client
from tests.support.partition import read_counts
from tests.support.traffic import arrivals, as_record, enriched, make_traffic, with_copies

ZONE = "America/New_York"
CALENDAR = calendar_for(ZONE)
# The week from then has a month's end and a change of clocks, whatever day it is now.
FIRST = day_number(date(2026, 10, 30))
PATHS = [*(f"/page/{number}" for number in range(8)), "/old"]
SETTINGS = {"timezone": ZONE, "retention": "30d"}
LATER = {"timezone": "Pacific/Honolulu", "merge_paths": {"/old": "/new"}}


def midnight(day):
    return CALENDAR.at(FIRST + day, time())


def event(visitor, ts, path="/page/0", id="", **more):
    return Event(1, SITE, visitor, Hit(ts, id, path, **more))


def at_the_cut(cut):
    """A visit across it, a repeat and a copy of what expires, and an event on either side."""
    name = f"across-{cut}"
    return [
        event(name, cut - 5 * MINUTE_MS, "/old", "a", country="DE", referrer="t.co"),
        event(name, cut + MINUTE_MS, "/old", "b"),
        event(name, cut + 2 * MINUTE_MS, "/page/1", "a"),
        event(name, cut + 3 * MINUTE_MS, "/page/2", "c", country="FR"),
        event(f"last-{cut}", cut - 1),
        event(f"first-{cut}", cut),
    ]


@pytest.fixture(scope="module")
def stack(module_deploy, tmp_path_factory):
    own = {"url": None, "password": None, "dir": tmp_path_factory.mktemp("warehouse")}
    sites = [SETTINGS, {"host": "other.example"}]
    stack = module_deploy(create_time=True, kafka={"partitions": 2}, clickhouse=own, sites=sites)
    stack.start("warehouse")
    return stack


def expire_before(stack, day, **options):
    said = []
    at_ms = midnight(day) + 30 * DAY_MS
    expire(stack.settings, None, at_ms, said.append, **options)
    return "\n".join(said)


def figures(stack):
    """Unfiltered replies and page counters, but for what expired days say that they lack."""

    def kept(value):
        if isinstance(value, list):
            return list(map(kept, value))
        if not isinstance(value, dict):
            return value
        left_out = {"as_of", "summary", "summary_days", "summary_lacks", "visitors_exact"}
        return {name: kept(inner) for name, inner in value.items() if name not in left_out}

    def days(first, last):
        return {"from_": str(to_date(FIRST + first)), "to": str(to_date(FIRST + last))}

    found = []
    with stats_client(stack) as get:
        for asked in ({}, days(1, 1), days(1, 4), days(2, 6), {**days(1, 2), "interval": "hour"}):
            found.append(reply := kept(get("stats", limit=100, **asked).json()))
            for row in (*reply["pages"], *reply["events"]) if asked != days(1, 1) else ():
                del row["visitors"]
        found += [kept(get("table", table="exit_pages", **days(1, 1)).json()["rows"])]
        page = get("page", path="/page/0", **days(1, 1)).json()
        found += [[page[name] for name in ("views", "visitors", "title", "engaged_seconds")]]
    return [*found, counts(stack)]


def counts(stack):
    return read_counts(stack.redis, served(stack).keys.site(SITE), PATHS)


def reconcile(stack, **options):
    servers = stack.redis, stack.clickhouse, archive_of(stack).bucket
    update_counters(*servers, stack.settings, stack.site, now_ms(), **options)


def daily_rows(stack, since_ms):
    files = [
        item.key for start in (EVENTS, READING) for item in archive_of(stack).bucket.list(start)
    ]
    rows = [row for key in files for row in support.read_table(stack, key).to_pylist()]
    return [r for r in rows if r["site"] != SITE or r["ts"].timestamp() * 1000 >= since_ms]


def words_for(visitors):
    keys = [visitor_key(SITE, name) for name in visitors]
    spelled = [word.encode() for key in keys for word in (key.hex(), key.hex().upper())]
    in_parquet = [repr(value).encode() for value in (*visitors, *keys)]
    return [*keys, *spelled, *in_parquet]


def traces(stack, words):
    """RocksDB's list of files names the first and last key of each, and has no values."""
    files = files_with(stack.settings.clickhouse.dir, words)
    places = {
        name.split("/")[0] if isinstance(name, str) else "redis"
        for name in places_with(stack, words)
    }
    suffixes = {path.suffix for path in files if not path.name.startswith("MANIFEST-")}
    return places | rows_with(database(stack), words) | suffixes


def assert_verified(stack):
    said = []
    assert (
        verify(stack.settings, None, said.append, seed=len(archive_of(stack).catalog().days)) == 0
    ), "\n".join(said)


def stop(*_):
    raise KeyboardInterrupt


def test_figures_outlive_their_events_whatever_is_killed_and_no_file_keeps_an_id(
    stack, monkeypatch
):
    paid = {"action": "buy", "amount": 1_500_000, "currency": "EUR"}
    own = [
        *at_the_cut(midnight(2)),
        *at_the_cut(midnight(4)),
        event("titled", midnight(0), "/old", about=About("Old news").pack()),
        *(event("buyer", midnight(day) + HOUR_MS, **paid) for day in (0, 1, 5)),
        event("loyal", midnight(0), country="DE"),
        event("loyal", midnight(6)),
        Event(1, "other.example", "kept", Hit(midnight(0), "", "/")),
    ]
    support.add_import(stack, [event("imported", midnight(0))])
    assert "Redis has no figures" in expire_before(stack, -1)
    end = midnight(7)
    traffic = with_copies(enriched(make_traffic(5, midnight(0), end, 70), 5, end), 5, end)
    timed = [(at, as_record(one)) for at, one in arrivals(traffic, 5, 0.2, DAY_MS)]
    timed = sorted([*timed, *((one.hit.ts, one) for one in own)], key=lambda pair: pair[0])
    for part in (timed[: len(timed) // 2], timed[len(timed) // 2 :]):
        stack.produce([one for _, one in part], [at for at, _ in part])
        count_live(stack)
    support.copy(stack)
    EdgeStore(archive_of(stack).bucket, SITE).put_day(FIRST + 1, "logs", EdgeDay({"/page/0": 500}))
    reconcile(stack)
    assert counts(stack)["/page/0"] > 500
    write_days(archive_of(stack), now_ms())
    before, rows_before = figures(stack), daily_rows(stack, midnight(3))
    events = [one for one in support.stored(stack).elements() if one.site == SITE]
    last = {one.visitor: one.hit.ts for one in sorted(events, key=lambda one: one.hit.ts)}
    words = words_for([name for name, ts in last.items() if ts < midnight(3)])
    assert traces(stack, words) >= {
        "raw",
        "imports",
        "events",
        "reading",
        "days",
        "closed_visitors",
        ".bin",
    }

    revision, due = (
        archive_of(stack).catalog().revision,
        sum(e.hit.ts < midnight(2) for e in events),
    )
    assert f"would expire {due} events on 2 days" in expire_before(stack, 2, dry_run=True)
    assert archive_of(stack).catalog().revision == revision

    generation = served(stack)
    for owner, step in ((cutting, "_commit"), (job, "clear"), (clearing, "scrub_files")):
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, stop)
            if step == "clear":  # its first call has nothing to do
                calls = iter([lambda *_: None, stop])
                patch.setattr(owner, step, lambda *_, calls=calls: next(calls)())
            with pytest.raises(KeyboardInterrupt):
                expire_before(stack, 2)
        if step == "clear":
            assert figures(stack) == before
            assert_verified(stack)
    expire_before(stack, 3)
    assert served(stack) == generation
    assert figures(stack) == before
    assert traces(stack, words) == set()
    assert daily_rows(stack, 0) == rows_before
    assert {one for one in support.stored(stack) if one.site == SITE} == {
        one for one in events if one.hit.ts >= midnight(3)
    }
    assert_verified(stack)

    # Killed just after the commit in the bucket, which only a rebuild can follow.
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(cutting, "note_cut", stop)
        expire_before(stack, 4)
    assert_verified(stack)
    behind = behind_catalog(stack.redis, generation.keys, archive_of(stack).catalog())
    assert behind.cause == "The figures still hold events that have expired"
    assert "needs a rebuild" in expire_before(stack, 4)
    reconcile(stack, also_days=[FIRST + 1])
    assert figures(stack) == before
    # A day of events at a time, and a file of expired sums.
    monkeypatch.setattr(archived_events, "BATCH_EVENTS", 1)
    monkeypatch.setattr("footfall_jobs.verify.job.ROWS_AT_ONCE", 0)
    assert_verified(stack)


def test_replies_say_what_expired_days_lack(stack):
    with stats_client(stack) as get:
        reply = get().json()
        said = [reply[name] for name in ("summary_days", "visitors_exact", "summary_lacks")]
        assert said == [4, True, ["row_visitors"]]
        assert get(filter=["page:is:/old"]).json()["summary_lacks"] == ["all"]
        # The rest of a visit across the cut gives the expired day no visit, and takes no bounce.
        last = dict.fromkeys(("from_", "to"), str(to_date(FIRST + 3)))
        for asked in ({"filter": ["page:is:/page/2"]}, {"until": "23:59"}):
            assert not any(get(**last, **asked).json()["totals"].values())
        page = get("page", path="/old").json()
        said = [page[name] for name in ("title", "summary_lacks", "visitors_exact")]
        assert said == ["Old news", ["depths"], False]
        assert get("table", table="next_pages").json()["summary_lacks"] == ["next_pages"]


def test_summary_days_refuse_imported_events_and_undo(stack):
    def refusal(*words):
        done = CliRunner().invoke(main, ["import", *words, "--config", str(stack.config)])
        assert done.exit_code == 1, done.output
        return done.output

    (file := stack.folder / "old.csv").write_text(f"ts,visitor,path\n{midnight(4) - 1},ann,/a\n")
    assert "have expired" in refusal("events", "--site", SITE, str(file))
    assert "cannot be undone" in refusal("undo", "1")


def test_expired_events_do_not_come_back_when_the_topic_is_read_again(stack):
    archive, before = archive_of(stack), support.stored(stack)
    [key] = [entry.key for entry in archive.catalog().files if entry.epoch]
    archive.bucket.delete(key)
    replace_files(stack.settings, archive, [key])
    assert archive.catalog().epoch == 2
    assert support.stored(stack) == before


def test_the_forgotten_are_new_and_an_erasure_takes_the_state_but_not_the_sums(stack):
    def totals():
        found = served_stats(stack, limit=0)["totals"]
        return found["visitors"], found["views"]

    visitors, views = totals()
    stack.produce([event(name, now_ms()) for name in ("imported", "loyal")], now_ms())
    count_live(stack)
    assert totals() == (visitors + 1, views + 2)

    words = words_for(["loyal"])
    [kept] = [
        one for one in access(stack.settings, None, "loyal", print) if one["record"] == "expired"
    ]
    assert (kept["country"], kept["last_day"]) == ("DE", str(to_date(FIRST)))
    assert "visitors" in traces(stack, words)
    erase(stack.settings, stack.site, ["loyal"], print)
    assert traces(stack, words) <= {"redis"}  # where their marker waits for late events
    assert totals() == (visitors + 1, views)


def test_sums_follow_a_later_zone_and_later_rules_and_stay_without_a_retention(stack):
    before, old = served_stats(stack)["totals"], support.page_views(stack)
    stack.reconfigure(sites=[LATER, {"host": "other.example"}])
    rebuild(stack.settings, print)
    assert expire_before(stack, 6) == "No retention is set, so nothing expires."
    # The visit across the cut remembers /old, so its repeat is now a view of /new.
    moved = {"views": before["views"] + 1, "repeats": before["repeats"] - 1}
    assert served_stats(stack)["totals"] == before | moved
    assert support.page_views(stack) == {"/new": old.pop("/old") + 1, **old}
    assert served_stats(stack, "page", path="/new")["title"] == "Old news"
    assert_verified(stack)


def test_the_exporter_runs_the_command_each_night_and_again_after_a_failure(stack, caplog):
    def failures():
        return REGISTRY.get_sample_value("footfall_exporter_failures_total", {"task": "expiry"})

    def is_overdue():
        return any("No expiry has finished" in text for text in survey(stack.settings).problems)

    # The site other.example is removed. A wildcard covers its name, but its events stay.
    stack.reconfigure(sites=[LATER | {"retention": "30d", "aliases": ["*.example"]}])
    night = 20_000 * DAY_MS + EXPIRE_AT_MS
    nightly = NightlyExpiry(expire_command(stack.config), night - HOUR_MS)
    before, stored = failures(), support.stored(stack)
    for at_ms in (night - 1, night, night + RETRY_MS - 1):  # the last run was weeks ago
        nightly.run_if_due(at_ms)
    assert (failures(), nightly.overdue_s(night + 5000)) == (before + 1, 5)
    assert "If the clock is right" in caplog.text
    assert support.stored(stack) == stored
    assert is_overdue()

    write_runs(archive_of(stack).bucket, ExpiryRuns(now_ms() - DAY_MS, 0))
    totals = served_stats(stack)["totals"]
    rollup = stack.start("rollup")
    nightly.run_if_due(night + RETRY_MS)
    assert (failures(), nightly.overdue_s(night + DAY_MS)) == (before + 1, 0)
    assert not is_overdue()
    assert {one.visitor for one in support.stored(stack)} == {"kept", "imported"}
    assert served_stats(stack)["totals"] == totals
    stack.produce([event("later", now_ms())], now_ms())
    stack.settle()  # counting has gone on after the pause
    rollup.kill()
    assert_verified(stack)

    nightly.run_if_due(night - 9 * DAY_MS)  # the clock is set back
    assert nightly.overdue_s(night - 8 * DAY_MS + 5000) == 5


def test_a_former_host_and_an_erased_visitor_s_marker_expire_too(stack, monkeypatch):
    before = Site(host=SITE, retention="30d")
    stack.reconfigure(sites=[LATER | {"retention": "30d", "aliases": ["other.example"]}])
    warned = effects(before, stack.site, Counted.read(stack.redis, stack.settings.redis.prefix))
    assert [one.field for one in warned if one.kind == "deletes"] == ["aliases"]

    ahead = CALENDAR.day(now_ms()) + 3 - FIRST
    with pytest.raises(FootfallError, match="this machine's clock"):
        expire_before(stack, ahead)
    monkeypatch.setattr(job, "check_skew", lambda *_: None)
    expire_before(stack, ahead)
    assert not support.stored(stack)
    assert traces(stack, words_for(["loyal"])) == set()


def test_the_limits_on_a_clock_s_leap_an_overdue_run_and_lateness():
    settings = parse_settings({"max_lateness": "1d", "sites": [{"host": SITE, "retention": "9d"}]})
    runs, catalog = ExpiryRuns(0, 0), Catalog(cuts={SITE: Cut(1, 1)})
    check_leap(runs, MAX_LEAP_MS)
    with pytest.raises(FootfallError, match="by hand"):
        check_leap(runs, MAX_LEAP_MS + 1)

    def problems(at_ms):
        return [text.split()[0] for text in of_expiry(settings, catalog, runs, at_ms)]

    assert (problems(DAY_MS), problems(DAY_MS + 1)) == (["max_lateness"], [])
    assert (problems(EXPIRY_OVERDUE_MS), problems(EXPIRY_OVERDUE_MS + 1)) == ([], ["No"])


def test_a_long_history_expires_some_whole_days_at_a_time():
    due = Due(
        SITE, CALENDAR, midnight(9), Counter({FIRST: 9, FIRST + 1: 1, FIRST + 3: 9, FIRST + 5: 10})
    )
    assert list(due.steps(10)) == [midnight(2), midnight(9)]


def test_a_retention_must_outlast_late_events_and_reconciling():
    def parse(retention):
        return parse_settings(
            {"max_lateness": "25h", "sites": [{"host": SITE, "retention": retention}]}
        )

    assert parse("5d").sites[0].retention == 5 * DAY_MS
    with pytest.raises(FootfallError, match='at least "5d"'):
        parse(f"{5 * DAY_MS - 1}ms")
