"""Rankings, names past a limit, generations, and a warehouse that has lost rows."""

import random
from collections import Counter
from datetime import date

import msgspec
import pytest

from footfall_core.model.dimensions import OTHER, PAGES
from footfall_core.model.filters import parse_filter
from footfall_core.model.pages import page_id
from footfall_core.model.times import DAY_MS, MINUTE_MS, day_number, now_ms
from footfall_core.state import live
from footfall_core.state.keys import generation_pointer
from footfall_core.warehouse.databases import create_generation, database_of, drop_database
from footfall_core.warehouse.reading import (
    Days,
    Figures,
    Question,
    TooManyRowsError,
    Window,
    statement,
    with_figures,
)
from tests.services.stats.filling import INFO, fill, served
from tests.support.figures import served_stats, stats_client
from tests.support.traffic import enriched, make_traffic

FIRST = day_number(date(2025, 1, 25))
DAYS = Days(FIRST, FIRST + 39)  # seven days, February, and five days
VIEW = {"visitor": "v", "ts": FIRST * DAY_MS, "path": "/"}
SHAPES = {  # a row's count in one period, by its rank
    "zipf": lambda rng, rank: int(rng.uniform(0.5, 1.5) * 900 / rank),
    "all tied": lambda rng, rank: 1,
    "flat": lambda rng, rank: rng.randrange(4),
    "tied at the edge": lambda rng, rank: 50 if rank < 30 else rng.randrange(2),
    "leaders that lead no period": lambda rng, rank: (
        20 if rank % 50 == 0 else rng.choice([0] * 15 + [30])
    ),
}


@pytest.fixture(scope="module")
def app(module_deploy):
    return module_deploy()


@pytest.fixture
def figures(app, request):
    """Each test has a site of its own."""
    site = app.site.model_copy(update={"host": f"{page_id(request.node.name)}.example"})
    return Figures(app.redis, app.clickhouse, served(app), site)


def periods_of(shape, count, names=600):
    rng = random.Random(1)
    return [
        {f"/é{rank}": n for rank in range(1, names + 1) if (n := SHAPES[shape](rng, rank))}
        for _ in range(count)
    ]


def ranked(periods):
    return sorted(sum(map(Counter, periods), Counter()).items(), key=lambda r: (-r[1], r[0]))


def store(figures, periods):
    """As the sums of the first day, of February, and of the last day."""
    rows = [
        (figures.site.host, period, day, page_id(path), path, views)
        for (period, day), views_of in zip(
            [(0, FIRST), (1, FIRST + 7), (0, DAYS.last)], periods, strict=True
        )
        for path, views in views_of.items()
    ]
    columns = "site String, period UInt8, day Int32, page UInt64, path String, views Int64"
    for target in (
        "paths SELECT site, page, path",
        "page_sums SELECT site, period, day, page, 0, views",
    ):
        sql = f"INSERT INTO {target} FROM input('{columns}') FORMAT JSONCompactEachRow"
        figures.database.insert(sql, msgspec.json.Encoder().encode_lines(rows))
    return ranked(periods)


def pages(figures, window):
    answer = figures.read(Question(DAYS, interval=None, tables=[PAGES], window=window))
    return [row[:2] for row in answer.tables[PAGES]]


@pytest.mark.parametrize("shape", SHAPES)
def test_top_rows_equal_those_of_the_whole_sum(figures, shape):
    whole = store(figures, periods_of(shape, 3))
    for limit, offset in ((1, 0), (10, 0), (10, 25), (1000, 0), (10, len(whole) - 3)):
        assert pages(figures, Window(limit, offset)) == whole[offset : offset + limit]
    assert pages(figures, Window()) == whole
    assert pages(figures, Window(5, 1, ("É1",))) == [r for r in whole if "é1" in r[0]][1:6]


@pytest.mark.parametrize("budget", [live.TOP_BUDGET, 50])
@pytest.mark.parametrize("minutes", [1, 13])
@pytest.mark.parametrize("shape", SHAPES)
def test_top_live_pages_equal_those_of_the_whole_sum(
    app, figures, monkeypatch, shape, minutes, budget
):
    monkeypatch.setattr(live, "TOP_BUDGET", budget)
    keys, now = figures.generation.keys.site(figures.site.host), now_ms()
    periods = periods_of(shape, minutes)
    for age, rows in enumerate(periods):
        app.redis.zadd(keys.live_pages(now // MINUTE_MS - age), rows)
    for limit in (1, 10):
        assert live.read_live(app.redis, keys, now, limit).pages == ranked(periods)[:limit]


def test_a_whole_table_has_a_bounded_number_of_rows(figures, monkeypatch):
    store(figures, periods_of("all tied", 3, names=100))
    question = Question(DAYS, interval=None, tables=[PAGES])
    limit = "footfall_core.warehouse.reading.figures.MAX_ROWS"
    monkeypatch.setattr(limit, 100)
    assert len(list(figures.read_table(question)[1])) == 100
    monkeypatch.setattr(limit, 99)
    with pytest.raises(TooManyRowsError, match="over 99 rows"):
        next(figures.read_table(question)[1])


@pytest.mark.parametrize("filters", [[], [parse_filter("device:is:desktop")]])
def test_a_table_read_in_parts_has_the_same_rows(app, figures, monkeypatch, filters):
    end = VIEW["ts"] + 2 * DAY_MS
    fill(app, enriched(make_traffic(1, VIEW["ts"], end), 1, end), figures.site.host)
    monkeypatch.setattr(statement, "ROWS_A_PART", 2)
    for table in (PAGES, "countries", "events", "authors"):
        question = Question(filters=filters, interval=None, tables=[table])
        answer, (days, rows) = figures.read(question), figures.read_table(question)
        assert (days, list(rows)) == (answer.days, answer.tables[table])
        assert len(answer.tables[table]) > 1


def test_limits_on_names_bound_only_unfiltered_figures(deploy):
    app = deploy(limits={"paths": 1, "referrers": 1})
    for name in "abc":
        fill(app, [VIEW | {"visitor": name, "path": f"/{name}", "referrer": f"{name}.example"}])

    def names(table, **params):
        rows = served_stats(app, "table", table=table, **params)["rows"]
        return {row["name"]: row.get("views") or row["visits"] for row in rows}

    assert names("pages") == {OTHER: 2, "/a": 1}
    assert names("referrers") == {OTHER: 2, "a.example": 1}
    assert names("pages", filter="referrer:is_not:a.example") == {"/b": 1, "/c": 1}
    assert names("referrers", filter="page:is:/c") == {"c.example": 1}
    assert served_stats(app, "page", path=OTHER)["visitors"] == 2
    assert served_stats(app, "page", path="/c")["visitors"] == 1


def test_a_page_that_the_release_stored_with_a_session_token_can_be_asked_for(deploy):
    app, old = deploy(sites=[{"aliases": ["*.example.com"]}]), "/shop.jsp;jsessionid=A1"
    assert served_stats(app, "page", path=old)["path"] == "/shop.jsp"
    paths = [old, "/shop.jsp", "/shop.jsp"]
    fill(app, [VIEW | {"visitor": f"v{n}", "path": path} for n, path in enumerate(paths)])
    with stats_client(app) as get:
        for path, views in [(f"{old}?a=1", 1), ("/shop.jsp;jsessionid=B2", 2), ("/shop.jsp", 2)]:
            assert get("page", path=path).json()["views"] == views
            assert get("counter", path=path).json()["count"] == views
            assert get(filter=f"page:is:{path}").json()["totals"]["views"] == views
        found = get("table", table="pages", search="m.example.com/shop.jsp").json()["rows"]
        assert [row["name"] for row in found] == ["/shop.jsp", old]


def test_a_read_is_repeated_if_a_rebuild_drops_its_database(deploy):
    app, seen = deploy(), []
    prefix = app.settings.redis.prefix
    reply = served_stats(app, filter="page:is:/")
    assert (reply["totals"]["views"], reply["as_of"]) == (0, None)
    old, new = served(app), create_generation(app.redis, app.clickhouse, prefix, INFO)
    fill(app, [VIEW], generation=new)

    def read(current):
        seen.append(current.generation)
        app.redis.set(generation_pointer(prefix), new.keys.generation)
        drop_database(app.clickhouse, old.keys)
        return current.read(Question()).totals.views

    assert with_figures(app.redis, app.clickhouse, prefix, app.site, read) == 1
    assert seen == [old, new]


def test_figures_that_are_not_all_there_are_never_served(deploy):
    app = deploy()
    fill(app, [VIEW])
    keys = served(app).keys
    database = database_of(app.clickhouse, keys)

    def check(cause):
        with stats_client(app) as get:
            assert get("live").is_success
            assert get("refusals").is_success
            replies = [get("stats", filter="page:is:/")]
            for route in ("stats", "table", "stats.csv", "page", "reach", "counter"):
                replies.append(get(route, table="pages", path="/"))
        for reply in replies:
            assert reply.status_code == 503
            assert cause in reply.json()["detail"]
            assert "footfall rebuild" in reply.json()["detail"]

    database.execute("ALTER TABLE journal DELETE WHERE load > 0", mutations_sync=1)
    check("ClickHouse has lost rows")
    database.execute("TRUNCATE TABLE journal")
    check("ClickHouse has lost rows")
    drop_database(app.clickhouse, keys)
    check("ClickHouse has lost the database")
    app.redis.set(keys.info, msgspec.json.encode(msgspec.structs.replace(INFO, format=1)))
    check("earlier release")
