"""The SQL and the rollup's fold must give the same rows and sums, on the hard cases."""

import random
from dataclasses import replace

import msgspec
import pytest

from footfall_core.archive.schema import STORED
from footfall_core.committing.committer import Committer
from footfall_core.counting.rules import (
    COPY_MS,
    IDLE_MS,
    MAX_BYTES_A_DAY,
    MAX_EVENTS_A_DAY,
    MAX_RECORDS_A_DAY,
)
from footfall_core.model.dimensions import ALL_TABLES, Level
from footfall_core.model.filters import Operator, parse_filter
from footfall_core.model.money import MAX_AMOUNT
from footfall_core.model.records import About, Event, Hit, pack_props, visitor_key
from footfall_core.model.times import DAY_MS, MINUTE_MS
from footfall_core.settings.model import Limits
from footfall_core.state.generations import GenerationInfo
from footfall_core.state.progress import Progress
from footfall_core.warehouse.databases import create_generation
from footfall_core.warehouse.reading.figures import Figures
from footfall_core.warehouse.reading.questions import Days, Question
from footfall_jobs.scratch import scratch
from footfall_jobs.verify import questions, recount, shares, stored_figures
from footfall_jobs.verify.earlier_rows import EarlierRows
from footfall_jobs.verify.reading import Reading
from footfall_jobs.verify.reply_check import ReplyCheck
from footfall_jobs.verify.wording import Difference
from tests.support.traffic import as_record, enriched, make_traffic, with_copies

START = 1_740_787_200_000  # 2025-03-01, eight days before New York's clocks change
DAY = START // DAY_MS
SITES = {"example.com": "America/New_York", "np.example": "Asia/Kathmandu", "utc.example": "UTC"}


@pytest.fixture(scope="module")
def stack(module_deploy):
    return module_deploy(sites=[{"host": h, "timezone": zone} for h, zone in SITES.items()])


def agreed(stack, events, **options):
    differences, figures = compared(stack, events, **options)
    assert differences == []
    return figures


def compared(stack, events, *, with_replies=True, **limits):
    """Count the events both ways. Returns the differences, and the SQL's daily figures."""
    settings = stack.settings.model_copy(update={"limits": Limits(**limits)})
    info = GenerationInfo("", "", 1, DAY_MS)
    generation = create_generation(stack.redis, stack.clickhouse, settings.redis.prefix, info)
    committer = Committer(stack.redis, stack.clickhouse, settings, generation, served=False)
    # In two batches, so that the second has late events, which take rows back.
    progress = committer.commit(0, Progress(), Progress(1), events[::2], START).progress
    committer.commit(0, progress, Progress(2), events[1::2], START)
    with scratch() as work:
        work.db.from_arrow(STORED.empty_table()).create("counted")
        work.insert("counted", map(as_archived, events))
        recount.create_tables(work)

        def read(host, question):
            site = settings.need_site(host)
            return Figures(stack.redis, stack.clickhouse, generation, site).read(question)

        work.db.execute("CREATE VIEW archived AS FROM counted")
        asked = list(questions.choose_questions(work, SITES, 1)) if with_replies else []
        replies = ReplyCheck(work, asked, read)
        database = committer.loader.database
        stored = stored_figures.StoredFigures(work, database, None, {}, [], None)
        Reading(work, stack.redis, committer.loader, generation, stored).run(DAY + 20, replies.ask)
        earlier = EarlierRows(work, database, stored, 0)
        recount.recount(work, SITES, replies.recount_share, None)
        recount.compare(work, stored, None)
        earlier.count_voters()
        recount.run_script(work, "abouts")
        replies.judge()
        differences = [str(Difference(*row)) for row in work.rows("FROM differences")]
        figures = work.rows("""
            SELECT figure, day, coalesce(path, name), sum(value)
            FROM expected LEFT JOIN path_of ON page = name WHERE period = 'day' GROUP BY ALL
        """)
        figures += work.rows("""
            SELECT 'title', 0, path, split_part(about, chr(10), 1)
            FROM standing JOIN path_of ON path_of.page = standing.page::TEXT
        """)
        return differences, {row[:3]: row[3] for row in figures}


def as_archived(event):
    key = visitor_key(event.site, event.visitor)
    return event.site, event.visitor, key, *msgspec.structs.astuple(event.hit), 1, 0, 0, 0


def pages(figures, day=DAY):
    return {name: n for (figure, on, name), n in figures.items() if (figure, on) == ("pages", day)}


def traffic(seed, days=40):
    end = START + days * DAY_MS
    return [
        as_record(event, site)
        for site in SITES
        for event in with_copies(enriched(make_traffic(seed, START, end, 50), seed, end), seed, end)
    ]


def of_one_visitor(hits):
    return [Event(1, "utc.example", "v", hit) for hit in hits]


def test_seeded_traffic_agrees_however_the_visitors_are_shared_out(stack, monkeypatch):
    monkeypatch.setattr(shares, "SHARE_EVENTS", 1500)
    monkeypatch.setattr(recount, "_LOOKED_UP_AT_ONCE", 7)
    monkeypatch.setattr(stored_figures, "ROWS_AT_ONCE", 3000)
    assert len({figure for figure, _, _ in agreed(stack, traffic(1))}) == 37


def test_the_longest_events_are_shared_out_in_the_usual_memory():
    with scratch() as work:
        work.db.from_arrow(STORED.empty_table()).create("one")
        work.insert("one", map(as_archived, of_one_visitor([Hit(START, "", "/")])))
        work.db.execute("""
            CREATE VIEW counted AS SELECT one.* REPLACE (
                n::TEXT AS visitor, n::TEXT::BLOB AS key,
                chr(10) || 'a' || chr(9) || repeat(md5(n::TEXT), 300) AS props
            ) FROM one, range(30000) AS numbers(n)
        """)
        assert sum(work.value("SELECT count(*) FROM share") for _ in shares.shares(work)) == 30_000
        assert work.value("SELECT sum(strlen(props)) FROM share") < 30_000_000


def test_many_filtered_replies_agree_even_when_their_tables_are_cut_short(stack, monkeypatch):
    monkeypatch.setattr(questions, "QUESTIONS", 12)
    monkeypatch.setattr(questions, "TABLES_A_QUESTION", len(ALL_TABLES))
    monkeypatch.setattr(questions, "TABLE_ROWS", 4)
    assert agreed(stack, traffic(3, days=4))


def test_one_run_asks_with_every_operator_level_and_table():
    with scratch() as work:
        work.db.from_arrow(STORED.empty_table()).create("archived")
        work.insert("archived", map(as_archived, traffic(1)))
        asked = [question for _, question in questions.choose_questions(work, SITES, 5)]
    filters = [one for question in asked for one in question.filters]
    assert {one.operator for one in filters} == set(Operator)
    assert {one.subject.dimension.level for one in filters} == set(Level)
    tables = {table for question in asked for table in question.tables}
    assert {table.partition(".")[0] for table in tables} == {*ALL_TABLES, "prop"}


def test_each_field_of_a_reply_is_looked_at(stack, monkeypatch):
    more = {"props": pack_props({"plan": "pro"}), "about": About("Title", ("Ann",)).pack()}
    hits = [
        Hit(START, "", "/a", **more),
        Hit(START + 1, "", "/a", engaged_ms=2999, scroll=0),
        Hit(START + 2, "", "/a", action="buy", amount=9_990_000, currency="EUR"),
    ]
    tables = ["pages", "events", "prop.plan", "authors"]
    asked = Question(Days(DAY, DAY), [parse_filter("page:is:/a")], tables=tables)
    monkeypatch.setattr(questions, "choose_questions", lambda *_: [("utc.example", asked)])
    read = Figures.read

    def wrong(figures, question):
        answer = read(figures, question)
        [page], [event] = answer.tables["pages"], answer.tables["events"]
        tables = {
            "pages": [page._replace(title="Other", reading=page.reading._make((3, 0.1)))],
            "events": [event._replace(visitors=2, revenue={"EUR": "9.990001"})],
        }
        return replace(answer, totals=replace(answer.totals, engaged_seconds=3), tables=tables)

    monkeypatch.setattr(Figures, "read", wrong)
    differences, _ = compared(stack, of_one_visitor(hits))
    form = '{}, under "page:is:/a": the archive gives {}, the reply has {}'
    assert {line.split("  ")[2] for line in differences} == {
        'the title of "/a": ClickHouse has "Title", the reply has "Other"',
        form.format("engaged_seconds", 2, 3),
        form.format('engaged_seconds of "/a"', 2, 3),
        form.format('scroll of "/a"', 0, 0.1),
        form.format('visitors of "buy"', 1, 2),
        form.format('revenue in EUR of "buy"', 9.99, 9.990001),
        form.format('"prop.plan" "pro"', 1, 0),
        form.format('authors "Ann"', 1, 0),
    }


def test_replies_agree_under_each_filter_of_richer_events(stack, monkeypatch):
    tables = [*ALL_TABLES, "prop.plan", "prop.pla"]
    filters = [
        "author:is:Bo|author:starts_with:çE",
        "author:is_not:Bo|section:is_not:|language:is:de",
        "author:is:|host:contains:EXAMPLE",
        "prop.plan:is:pro|channel:is_not:Direct",
        "prop.pla:is:|event:is:signup|city:is_not:Köln",
        "prop.my plan:is_not:pro|event:is_not:signup|source:is:",
    ]
    days = Days(DAY, DAY + 2)
    asked = [
        ("example.com", Question(days, list(map(parse_filter, some.split("|"))), tables=tables))
        for some in filters
    ]
    monkeypatch.setattr(questions, "choose_questions", lambda *_: asked)
    assert agreed(stack, traffic(4, days=4))


def test_names_past_a_limit_agree_in_the_other_row(stack):
    hosts = of_one_visitor(Hit(START, "", f"/{host}", host=host) for host in "ab")
    limits = dict.fromkeys(Limits.model_fields, 1) | {"paths": 3, "properties": 2, "titles": 3}
    figures = agreed(stack, traffic(2, days=10) + hosts, **limits)
    assert {figure for figure, _, name in figures if name == "(other)"} == {
        *("pages", "page_ms", "page_depths", "page_readers", "events", "props", "hosts"),
        *("referrers", "sources", "campaigns", "cities"),
    }


def test_a_title_stands_by_visitors_over_the_last_seven_days_with_any(stack):
    def sent(path, title, visitors, *days):
        hits = [Hit(START + day * DAY_MS, "", path, about=About(title).pack()) for day in days]
        return [Event(1, "utc.example", visitor, hit) for visitor in visitors for hit in hits]

    events = [
        *sent("/seventh", "Old", "ab", 0) + sent("/seventh", "New", "c", *range(2, 14, 2)),
        *sent("/eighth", "Old", "ab", 0) + sent("/eighth", "New", "c", *range(2, 16, 2)),
        *sent("/tie", "é", "a", 0, 1) + sent("/tie", "z", "b", 1) + sent("/tie", "", "cd", 1),
    ]
    figures = agreed(stack, events, with_replies=False)
    titles = {path: title for (figure, _, path), title in figures.items() if figure == "title"}
    assert titles == {"/seventh": "Old", "/eighth": "New", "/tie": "z"}


def test_ties_and_long_chains_agree(stack):
    rng = random.Random(3)
    steps = [0, 0, 1, 10 * MINUTE_MS - 1, 10 * MINUTE_MS]
    extras = [{}, {}, {"props": pack_props({"a": "1"})}, {"amount": MAX_AMOUNT, "currency": "EUR"}]
    extras += [{"engaged_ms": 5, "scroll": depth, "about": "T"} for depth in (-1, 0, 60)]
    events = []
    for visitor in range(30):
        ts = START + 22 * 60 * MINUTE_MS
        for _ in range(60):
            ts += rng.choice(steps)
            choices = (["", "a", "B"], ["/", "/é"], [0, 1], [0, 2, 10], ["", "US"], ["", "CA"])
            fields = map(rng.choice, (*choices, ["", "r.example"], ["", "x"], ["", "s\t\t"]))
            more = rng.choice(extras)
            events.append(Event(1, "example.com", f"v{visitor}", Hit(ts, *fields, **more)))
    assert agreed(stack, events)["repeats", DAY, ""]


def test_a_chain_is_measured_from_the_last_event_kept(stack):
    repeats = [Hit(START + at, "", "/a") for at in (0, IDLE_MS - 1, IDLE_MS, 2 * IDLE_MS - 1)]
    times = (0, COPY_MS - 1, COPY_MS, 2 * COPY_MS - 1)
    copies = [Hit(START + at, "e", f"/{n}") for n, at in enumerate(times)]
    assert pages(agreed(stack, of_one_visitor(repeats + copies), with_replies=False)) == {
        "/a": 2,
        "/0": 1,
        "/2": 1,
    }


def test_both_daily_limits_stop_on_the_edge(stack):
    many = [Hit(START + n, f"e{n}", f"/{n}") for n in range(MAX_EVENTS_A_DAY + 1)]
    reports = [Hit(ts, "", "/read", engaged_ms=1) for ts in (START, START + 5000)]
    day_two = START + DAY_MS
    flood = [Hit(day_two + n, "same", "/flood") for n in range(MAX_RECORDS_A_DAY - 1)]
    last = [Hit(day_two + 5000, "in", "/in"), Hit(day_two + 5001, "out", "/out")]
    last.append(Hit(day_two + 5002, "", "/read", engaged_ms=1))
    hits = many + reports + flood + flood[:9] + last
    figures = agreed(stack, of_one_visitor(hits), with_replies=False)
    assert (figures["engaged_ms", DAY, ""], figures.get(("engaged_ms", DAY + 1, ""))) == (2, None)
    assert figures["views", DAY, ""] == MAX_EVENTS_A_DAY
    assert pages(figures, DAY + 1) == {"/flood": 1, "/in": 1}


def test_the_limit_on_bytes_stops_on_the_edge(stack):
    def day_of(day, name, spare, *more):
        """Hits that leave `spare` bytes for a last view, which needs 8, and then a tiny one."""
        start = day * DAY_MS
        # Each of these is 2,048 bytes: 3 + 2,033 + 1 + 1 + 2 + 1 + 4 + 3.
        text = {"referrer": "r", "action": "x", "campaign": "é", "ref": "f"}
        text |= {"props": pack_props({"a": "b"}), "about": "Té"}
        full = [Hit(start + n, f"{n:03}", "/" + "é" * 1016, **text) for n in range(127)]
        rest = Hit(start + 200, "i", "/" + "a" * (MAX_BYTES_A_DAY - 127 * 2048 - 2 - spare))
        extra = [msgspec.structs.replace(hit, ts=start + 300) for hit in more]
        return [*full, rest, *extra, Hit(start + 400, "", name), Hit(start + 500, "", "/")]

    with_id, no_id = Hit(0, "k", "/k"), Hit(0, "", "/k")
    days = [
        ("/on-edge", 8),
        ("/onepast", 7),
        ("/dupfree", 8 + 3, with_id, with_id),
        ("/twinfit", 8 + 6, with_id, Hit(0, "k", "/z")),
        ("/twinout", 8 + 5, with_id, Hit(0, "k", "/z")),
        ("/no-id-2", 8 + 3, no_id, no_id),
    ]
    hits = [hit for n, day in enumerate(days) for hit in day_of(DAY + n, *day)]
    figures = agreed(stack, of_one_visitor(hits), with_replies=False)
    counted = {name for figure, _, name in figures if figure == "pages" and len(name) in (1, 8)}
    assert counted == {"/on-edge", "/dupfree", "/twinfit"}
