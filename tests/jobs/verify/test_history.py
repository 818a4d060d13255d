"""A history that grows by new visitors each day, and faults in what rows say of earlier days."""

import secrets
import tempfile
from contextlib import contextmanager

import pytest

from footfall_core.archive.store import Archive
from footfall_core.model.pages import page_id
from footfall_core.model.records import About, Event, Hit, visitor_key
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, to_date
from footfall_core.warehouse.schema import COLUMNS
from footfall_jobs.scratch import scratch
from footfall_jobs.verify import archived_events, earlier_rows, job, questions, recount
from footfall_jobs.verify.reading import Reading
from footfall_jobs.verify.stored_figures import StoredFigures
from tests.core.archive.support import copy, count_live
from tests.jobs.verify.support import caught_up_at, served_database
from tests.support.hooks import after_call

DAY, DAYS = 20_144, 7  # from 2025-02-25, so a month ends. The last two are open to late events.
VISITORS = 100  # a day
REGULARS = ("ann", "bo", "cy")
SITE = "example.com"


def view(visitor, day, ms, path="/", **more):
    return Event(1, SITE, visitor, Hit((DAY + day) * DAY_MS + ms, "", path, **more))


@pytest.fixture(scope="module")
def stack(module_deploy):
    """Each day has the same pages and its own visitors, of whom the last stays past midnight."""
    stack = module_deploy(create_time=True)
    for day in range(DAYS):
        events = [
            view(f"{day}-{n}", day, n * DAY_MS // VISITORS + ms, f"/{n % 50}/{ms}", about=about)
            for n in range(VISITORS)
            for ms, about in ((0, ""), (20 * MINUTE_MS, About(f"{n % 3}").pack() * (n % 50 == 0)))
        ]
        if day % 2 == 0:
            events += [view(name, day, HOUR_MS, country="FR" * (day == 0)) for name in REGULARS]
        stack.produce(events, (DAY + day + 1) * DAY_MS)
        copy(stack)
    count_live(stack)
    caught_up_at(stack, (DAY + DAYS) * DAY_MS)
    return stack


@pytest.fixture(autouse=True)
def no_replies(monkeypatch):
    monkeypatch.setattr(questions, "QUESTIONS", 0)


@contextmanager
def miscounted(stack, visitor, day, **changes):
    """Replace a regular's view, and its part in the sums, as a faulty rollup would."""
    database, key = served_database(stack), visitor_key(SITE, visitor).hex()
    row = f"""(SELECT *, '/' AS path, '' AS about FROM events
        WHERE visitor = unhex('{key}') AND day = {DAY + day} AND previous_day = {DAY + day - 2}
        AND previous_country = 'FR' LIMIT 1)"""

    def add(sign):
        rows = (
            f"SELECT {', '.join(str(values.get(name, name)) for name in COLUMNS)} FROM {row}"
            for values in ({"sign": -sign}, {"sign": sign, **changes})
        )
        insert = f"INSERT INTO incoming {' UNION ALL '.join(rows)}"
        database.execute(insert, insert_deduplication_token=secrets.token_hex(8))

    add(1)
    try:
        yield
    finally:
        add(-1)


def send_after_the_hold(stack, monkeypatch, *events):
    def send():
        stack.produce(events, max((DAY + DAYS) * DAY_MS, events[-1].hit.ts))
        count_live(stack)

    after_call(monkeypatch, Reading, "run", send)


def test_a_range_reads_few_files_and_finds_rows_that_are_wrong_about_earlier_ones(
    stack, monkeypatch
):
    said, fetched, fetch = [], set(), Archive.fetch

    def noting(*args, **options):
        snapshot = fetch(*args, **options)
        fetched.update(min(entry.days) - DAY for entry in snapshot.files)
        return snapshot

    monkeypatch.setattr(Archive, "fetch", noting)
    monkeypatch.setattr(earlier_rows, "ROWS_A_SEARCH", 4 * VISITORS)  # it parts days 0 and 2
    as_new = {"previous_day": 0, "previous_return_day": 0, "is_return": 0, "previous_country": "''"}
    with (
        miscounted(stack, "ann", 4, previous_day=DAY),
        miscounted(stack, "bo", 4, **as_new),
        miscounted(stack, "cy", 4, previous_country="'DE'"),
    ):
        job.verify(stack.settings, None, said.append, days=range(DAY + 4, DAY + 5))
    lines, start = said[0].splitlines(), f"{SITE}  {to_date(DAY + 4)}  "
    assert f"{start}checksum of the rows: " in said[0]
    for figure, right, wrong in [
        (f"visitors who last came on {to_date(DAY)}", 0, 1),
        (f"visitors who last came on {to_date(DAY + 2)}", 3, 1),
        ("visitors who last came on no earlier day", VISITORS, VISITORS + 1),
        ('change in the visitors last in country "DE"', 0, -1),
    ]:
        assert f"{start}{figure}: the archive gives {right}, ClickHouse has {wrong}" in lines
    assert fetched == {2, 3, 4}  # a visit of day 2 runs into day 3


def test_a_whole_run_stays_the_same_size_and_finds_just_the_fault_among_late_events(
    stack, check, monkeypatch, tmp_path
):
    sizes, run_script = [], recount.run_script

    def measuring(work, name):
        """Tables as small as these stay in memory, so their rows are counted too."""
        if name == "compare":
            rows = work.value("SELECT sum(estimated_size) FROM duckdb_tables()")
            sizes.append((sum(path.stat().st_size for path in tmp_path.rglob("*")), rows))
        run_script(work, name)

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(recount, "run_script", measuring)
    monkeypatch.setattr(archived_events, "BATCH_EVENTS", 1)
    # This changes the month's sums, and what the last day's row says of earlier days.
    send_after_the_hold(stack, monkeypatch, view("bo", DAYS - 2, 0, country="PL"))
    with miscounted(stack, "ann", 2, previous_day=DAY + 1):  # a day on which she did not come
        differences, _ = check()
    assert {line.split("  ")[1] for line in differences} == {"2025-02", str(to_date(DAY + 2))}
    assert len(sizes) == DAYS + 1  # it did not have to start again
    (early_bytes, early_rows), (late_bytes, late_rows) = sizes[2:4]
    assert 0 < late_bytes < 1.1 * early_bytes
    assert early_rows - VISITORS < late_rows <= early_rows


def test_the_most_rival_titles_that_one_query_names_take_little_memory(stack):
    page, about_id = page_id(path := "/0/1200000"), page_id(f"{path}\n{About('0').pack()}")
    with scratch() as work:
        recount.create_tables(work)
        work.db.execute(f"""
            INSERT INTO votes SELECT '{SITE}', {page}, if(n = 0, {about_id}, hash(n)), 'x', {DAY}, 0
            FROM range({earlier_rows.VERSIONS_AT_ONCE - 1}) AS numbers(n)
        """)
        database = served_database(stack).with_settings(max_memory_usage=50_000_000)
        stored = StoredFigures(work, database, None, {}, [], None)
        earlier_rows.EarlierRows(work, database, stored, DAY + 1).count_voters()
        assert work.rows("SELECT about_id, visitors FROM votes WHERE visitors > 0") == [
            (about_id, 1)
        ]


def test_an_event_that_changes_a_closed_day_raises_no_alarm(stack, monkeypatch):
    send_after_the_hold(stack, monkeypatch, view("from a slow clock", 0, 0))
    said = []
    assert job.verify(stack.settings, None, said.append, days=range(DAY + 1)) == 0, said
    assert f": {2 * VISITORS + len(REGULARS)} rows, " in said[1]  # one more than at first


def test_the_first_event_after_quiet_days_raises_no_alarm_about_its_month(
    stack, check, monkeypatch
):
    caught_up_at(stack, (DAY + DAYS + 9) * DAY_MS)
    send_after_the_hold(stack, monkeypatch, view("new", DAYS + 9, 0))
    assert check()[0] == []
