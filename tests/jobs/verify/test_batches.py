"""A history that is recounted a day at a time, whole and in a range."""

import random

import pytest
from click.testing import CliRunner

from footfall.main import main
from footfall_core.archive.store import Archive
from footfall_core.counting.rules import (
    COPY_MS,
    IDLE_MS,
    MAX_BYTES_A_DAY,
    MAX_EVENTS_A_DAY,
    MAX_RECORDS_A_DAY,
)
from footfall_core.model.dimensions import ALL_TABLES
from footfall_core.model.filters import parse_filter
from footfall_core.model.records import About, Event, Hit
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, to_date
from footfall_core.warehouse.reading.questions import Days, Question
from footfall_jobs.verify import archived_events, earlier_rows, job, recount, shares
from tests.core.archive.support import archive_of, copy, count_live
from tests.jobs.verify.support import added_by_hand, caught_up_at
from tests.support.traffic import as_record, enriched, make_traffic, with_copies

START = 1_740_787_200_000  # 2025-03-01
DAY, DAYS = START // DAY_MS, 5
SITE = "example.com"


def midnight(day):
    """New York's, which is five hours into a UTC day."""
    return START + day * DAY_MS + 5 * HOUR_MS


def across_midnights():
    """Visitors for whom each thing that is carried makes a difference."""
    rng, at = random.Random(1), midnight(2)
    hits = {
        "joins": [Hit(at - IDLE_MS, "", "/a", country="FR"), Hit(at, "", "/b")],
        "splits": [Hit(at - IDLE_MS - 1, "", "/a"), Hit(at, "", "/b")],
        "repeats": [Hit(at + ms, "", "/a") for ms in (1 - IDLE_MS, -1, 0, 1)],
        "copies": [Hit(at + ms, "e", f"/{ms}") for ms in (1 - COPY_MS, -1, 0, 1)],
        "events": [Hit(at + 5 - MAX_EVENTS_A_DAY + n, f"e{n}", "/") for n in range(2002)],
        "records": [Hit(at - 1 - n, "same", "/") for n in range(MAX_RECORDS_A_DAY - 1)]
        + [Hit(at, "", "/in"), Hit(at + 1, "", "/out")],
        "bytes": [Hit(at - 1 - n, "", "/" * 1024) for n in range(MAX_BYTES_A_DAY // 1024 - 1)]
        + [Hit(at, "", "/i" * 512), Hit(at + 1, "", "/out")],
        "stays": [
            Hit(ts, "", f"/{n % 7}", action="signup" * (n in (1, 290)))
            for n, ts in enumerate(range(midnight(1) - HOUR_MS, midnight(4) + HOUR_MS, 900_000))
        ],
        "loyal": [Hit(midnight(d), "", "/vote", about=About("Z").pack()) for d in range(4)],
        "once": [Hit(midnight(0), "", "/vote", about=About("A").pack())],
        "away": [Hit(midnight(0), "", "/", country="US", region="CA"), Hit(midnight(3), "", "/")],
        # "Z" stands only if those on a closed day and those on an open one are added up.
        **{
            f"voter{n}": [Hit(midnight(day), "", "/close", about=About(title).pack())]
            for n, (day, title) in enumerate([(0, "Z"), (4, "Z"), (1, "A")])
        },
        # Which of these count depends on the very first.
        "reloads": [Hit(ts, "", "/") for ts in range(midnight(0), midnight(4), 7 * MINUTE_MS)],
        "one id": [Hit(ts, "x", "/") for ts in range(midnight(0), midnight(4), 13 * MINUTE_MS)],
    }
    for visitor in range(20):
        ts = midnight(rng.randrange(1, 4)) - HOUR_MS
        choices = (["", "a", "b"], ["/", "/a"], [0, 1], [0, 2], ["", "", "US"], ["", "", "CA"])
        extras = [{}, {}, {"action": "signup"}, {"engaged_ms": 5, "scroll": 9}]
        extras += [{"action": "signup", "amount": 10**6, "currency": "EUR"}]
        hits[f"r{visitor}"] = [
            Hit(ts := ts + rng.choice([0, 1, 10 * MINUTE_MS]), *fields, **rng.choice(extras))
            for _ in range(30)
            for fields in [map(rng.choice, choices)]
        ]
    return [Event(1, SITE, visitor, hit) for visitor, theirs in hits.items() for hit in theirs]


@pytest.fixture(scope="module")
def stack(module_deploy):
    """Each UTC day is in a file of its own. The last two are open to late events."""
    sites = [{"timezone": "America/New_York"}, {"host": "np.example", "timezone": "Asia/Kathmandu"}]
    stack, end = module_deploy(create_time=True, sites=sites), START + DAYS * DAY_MS
    usual = with_copies(enriched(make_traffic(1, START, end, 30), 1, end), 1, end)
    events = [as_record(event, site) for event in usual for site in (SITE, "np.example")]
    events = sorted(events + across_midnights(), key=lambda event: event.hit.ts)
    for day in range(DAY, DAY + DAYS):
        of_day = [event for event in events if event.hit.ts // DAY_MS == day]
        stack.produce(of_day, [event.hit.ts for event in of_day])
        copy(stack)
    count_live(stack)
    caught_up_at(stack, end)
    return stack


@pytest.fixture
def on_disk(monkeypatch):
    """A batch is one day. Gives the days of the files on disk after each download."""
    monkeypatch.setattr(archived_events, "BATCH_EVENTS", 1)
    days, fetch = [], Archive.fetch

    def noting(archive, folder, *args, **options):
        snapshot = fetch(archive, folder, *args, **options)
        assert set(folder.glob("archive/*")) == set(snapshot.paths)
        days.append({day - DAY for entry in snapshot.files for day in entry.days})
        return snapshot

    monkeypatch.setattr(Archive, "fetch", noting)
    return days


def wrong_sum(stack, figure, day):
    return added_by_hand(
        stack, "sums", f"SELECT '{SITE}', '{figure}', 0, {DAY + day}, '', {{sign}}"
    )


def test_a_whole_run_holds_few_files_and_finds_just_the_fault(stack, check, on_disk, monkeypatch):
    asked = [
        (SITE, Question(Days(DAY + 2, DAY + 2), [parse_filter(one)], tables=list(ALL_TABLES)))
        for one in ("event:is:signup", "page:starts_with:/")
    ]
    monkeypatch.setattr(job, "choose_questions", lambda *_: asked)
    monkeypatch.setattr(job, "question_within", lambda _, question: question)
    monkeypatch.setattr(shares, "SHARE_EVENTS", 4000)
    monkeypatch.setattr(earlier_rows, "SHARE_VISITORS", 40)
    with wrong_sum(stack, "visits", 3):
        [difference], said = check()
    assert difference.startswith(f"{SITE}  {to_date(DAY + 3)}  visits: ")
    assert "a funnel, credit, cohorts and 2 filtered replies" in said
    # New York's day reaches into the next UTC day, and Kathmandu's into the last.
    assert max(map(len, on_disk)) == 3
    assert len(archive_of(stack).catalog().files) == len(set().union(*on_disk)) == DAYS


def test_a_range_finds_a_fault_in_it_and_reads_no_later_file(stack, on_disk):
    def run(*words):
        return CliRunner().invoke(main, ["verify", "--config", str(stack.config), *words])

    day = str(to_date(DAY + 1))
    with wrong_sum(stack, "views", 0), wrong_sum(stack, "bounces", 1), wrong_sum(stack, "views", 2):
        done = run("--from", day, "--to", day)
    first, _, limits, compared, _, count = done.stdout.splitlines()
    assert first.startswith(f"{SITE}  {day}  bounces: ")
    assert limits.startswith("Compared only the daily figures")
    assert compared.startswith(f"{SITE}: compared 1 day with events from {day} to {day}")
    assert (done.exit_code, count.split(".")[0]) == (1, "Differences: 1")
    assert set().union(*on_disk) == {0, 1, 2}  # its day ends five hours into the third

    for words in (["--to", "2025-03-01"], ["--seed", "1"]):
        assert run("--from", day, *words).exit_code == 2


@pytest.mark.parametrize(("first", "batch_events"), [(2, 1), (3, archived_events.BATCH_EVENTS)])
def test_a_range_goes_further_back_only_for_those_who_never_paused(
    stack, monkeypatch, first, batch_events
):
    recounted = set()

    def noting(work, *tables):
        for _ in shares.shares(work, *tables):
            recounted.update(work.rows("SELECT visitor, min(ts) FROM share GROUP BY ALL"))
            yield

    monkeypatch.setattr(archived_events, "BATCH_EVENTS", batch_events)
    monkeypatch.setattr(recount, "shares", noting)
    said, days = [], range(DAY + first, DAY + first + 1)
    assert job.verify(stack.settings, SITE, said.append, days=days) == 0, said
    assert {("reloads", midnight(0)), ("one id", midnight(0))} <= recounted
    assert ("loyal", midnight(0)) not in recounted
