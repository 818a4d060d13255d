"""A history that grows by new visitors each day, and faults in what rows say of earlier days."""

import secrets
import tempfile
from contextlib import contextmanager

import pytest

from footfall_core.archive.store import Archive
from footfall_core.model.records import About, Event, Hit, visitor_key
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, to_date
from footfall_core.warehouse.schema import COLUMNS
from footfall_jobs.verify import archived_events, job, questions, recount
from footfall_jobs.verify.reading import Reading
from tests.core.archive.support import copy, count_live
from tests.jobs.verify.support import caught_up_at, served_database
from tests.support.hooks import after_call

DAY = 20_144  # 2025-02-25, so a month ends
SHORT, LONG = 5, 15
SITE = "example.com"


def view(visitor, day, ms, path="/", **more):
    return Event(1, SITE, visitor, Hit((DAY + day) * DAY_MS + ms, "", path, **more))


def add_days(stack, days):
    """Each has the same pages, and 300 visitors of its own, of whom the last stay past midnight."""
    for day in days:
        events = [
            view(f"{day}-{n}", day, n * 288_000 + ms, f"/{n % 50}/{ms}", about=about)
            for n in range(300)
            for ms, about in ((0, ""), (10 * MINUTE_MS, About(f"{n % 3}").pack() * (n % 50 < 2)))
        ]
        events += [view("back", day, HOUR_MS, country="FR" * (day == 0))] * (day in (0, 2, 4, 13))
        stack.produce(events, (DAY + day + 1) * DAY_MS)
        copy(stack)
    count_live(stack)
    caught_up_at(stack, (DAY + days.stop) * DAY_MS)


@pytest.fixture(scope="module")
def stack(module_deploy):
    stack = module_deploy(create_time=True)
    add_days(stack, range(SHORT))
    return stack


@pytest.fixture(autouse=True)
def a_day_at_a_time(monkeypatch):
    monkeypatch.setattr(archived_events, "BATCH_EVENTS", 1)
    monkeypatch.setattr(questions, "QUESTIONS", 0)


@contextmanager
def miscounted(stack, day, changes):
    """Replace a view of the visitor `back`, and its part in the sums, as a faulty rollup would."""
    database, key = served_database(stack), visitor_key(SITE, "back").hex()
    row = f"""(SELECT *, '/' AS path, '' AS about FROM events
        WHERE visitor = unhex('{key}') AND day = {DAY + day} AND previous_day = {DAY + day - 2}
        AND previous_country = 'FR' LIMIT 1)"""

    def add(sign):
        for values in ({"sign": -sign}, {"sign": sign, **changes}):
            columns = ", ".join(str(values.get(name, name)) for name in COLUMNS)
            insert = f"INSERT INTO incoming SELECT {columns} FROM {row}"
            database.execute(insert, insert_deduplication_token=secrets.token_hex(8))

    add(1)
    try:
        yield
    finally:
        add(-1)


AS_NEW = {"previous_day": 0, "previous_return_day": 0, "is_return": 0, "previous_country": "''"}


@pytest.mark.parametrize(
    ("day", "changes", "figure"),
    [
        (4, {"previous_day": DAY}, f"visitors who last came on {to_date(DAY)}"),
        (2, AS_NEW, "visitors who last came on no earlier day"),
        (2, {"previous_country": "'DE'"}, 'change in the visitors last in country "DE"'),
    ],
)
def test_a_range_finds_a_row_that_is_wrong_about_a_day_before_it(stack, day, changes, figure):
    said, date = [], to_date(DAY + day)
    with miscounted(stack, day, changes):
        job.verify(stack.settings, None, said.append, days=range(DAY + day, DAY + day + 1))
    assert f"{SITE}  {date}  checksum of the rows: " in said[0]
    assert f"{SITE}  {date}  {figure}: " in said[0]


def test_a_whole_run_finds_a_day_named_on_which_the_visitor_did_not_come(stack, check, monkeypatch):
    monkeypatch.setattr(archived_events, "BATCH_EVENTS", 1000)
    with miscounted(stack, 2, {"previous_day": DAY + 1}):
        differences, _ = check()
    assert {line.split("  ")[1] for line in differences} == {"2025-02", str(to_date(DAY + 2))}


def test_scratch_space_and_the_files_of_a_range_do_not_grow(stack, check, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sizes, fetched, run_script, fetch = [], set(), recount.run_script, Archive.fetch

    def measuring(work, name):
        """Tables as small as these stay in memory, so their rows are counted too."""
        if name in ("judge", "compare"):
            rows = work.value("SELECT sum(estimated_size) FROM duckdb_tables()")
            sizes.append((sum(path.stat().st_size for path in tmp_path.rglob("*")), rows))
        run_script(work, name)

    def noting(*args, **options):
        snapshot = fetch(*args, **options)
        fetched.update(snapshot.files)
        return snapshot

    def needs(days):
        sizes.clear()
        assert check()[0] == []
        peak_bytes, peak_rows = map(max, zip(*sizes, strict=True))
        fetched.clear()
        assert job.verify(stack.settings, None, print, days=range(DAY + days - 1, DAY + days)) == 0
        return peak_bytes, peak_rows, len(fetched)

    monkeypatch.setattr(recount, "run_script", measuring)
    monkeypatch.setattr(Archive, "fetch", noting)
    short = needs(SHORT)
    add_days(stack, range(SHORT, LONG))
    long = needs(LONG)
    assert all(0 < after < 1.1 * before for before, after in zip(short, long, strict=True))


def test_late_events_during_the_recount_raise_no_alarm(stack, check, monkeypatch):
    """They change what the rows of the open days say of earlier ones, and the month's sums."""

    def send():
        late = [view(name, LONG - 1, 0, country="PL") for name in ("back", "0-0")]
        stack.produce(late, (DAY + LONG) * DAY_MS)
        count_live(stack)

    stack.produce([view("back", LONG, 0), view("0-0", LONG, 0)], (DAY + LONG) * DAY_MS)
    count_live(stack)
    after_call(monkeypatch, Reading, "run", send)
    batches = [range(DAY + LONG), range(DAY + LONG, archived_events.ALL_DAYS.stop)]
    monkeypatch.setattr(archived_events.ArchivedEvents, "_batches", lambda *_: batches)
    assert check()[0] == []


def test_the_first_event_after_quiet_days_raises_no_alarm_about_its_month(
    stack, check, monkeypatch
):
    def send():
        stack.produce([view("new", LONG + 9, 0)], (DAY + LONG + 9) * DAY_MS)
        count_live(stack)

    caught_up_at(stack, (DAY + LONG + 9) * DAY_MS)
    after_call(monkeypatch, Reading, "run", send)
    monkeypatch.setattr(archived_events, "BATCH_EVENTS", 100_000)
    assert check()[0] == []
