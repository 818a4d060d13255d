"""`footfall sql` agrees with the stats API, changes nothing, and stays within its limits."""

import csv
import io
import re
import signal
import subprocess
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from footfall.local.children import FOOTFALL, environment_without
from footfall.main import main
from footfall_core.model.dimensions import OF_VISITS
from footfall_core.model.times import DAY_MS, now_ms
from footfall_core.state.keys import generation_pointer
from footfall_core.warehouse.databases import drop_database, views_database
from footfall_core.warehouse.views import VIEWS
from footfall_jobs.erase import erase
from footfall_jobs.rebuild import rebuild
from footfall_jobs.sql import query
from tests.core.archive import support
from tests.core.archive.support import count_live, database, send
from tests.support.figures import served_stats
from tests.support.needs import ROOT
from tests.support.traffic import arrivals, enriched, make_traffic, with_copies
from tests.support.waiting import eventually

END = now_ms()
TRAFFIC = with_copies(enriched(make_traffic(4, END - 3 * DAY_MS, END, 80), 4, END), 4, END)
SLOW = "SELECT sum(sleep(0.1)) FROM system.numbers"


@pytest.fixture(scope="module")
def stack(module_deploy):
    """With a warehouse of its own, since queries here run into its limits."""
    own = {"clickhouse": None, "sites": [{"timezone": "Asia/Tokyo"}]}
    stack = module_deploy(create_time=True, kafka={"partitions": 2}, **own)
    stack.start("warehouse")
    timed = [(min(at, END), event) for at, event in arrivals(TRAFFIC, 4, 0.3, DAY_MS)]
    for first in range(0, len(timed), len(timed) // 4):
        send(stack, timed[first : first + len(timed) // 4])
        count_live(stack)
    return stack


def run(stack, *args, input=None):
    return CliRunner().invoke(main, ["sql", "--config", str(stack.config), *map(str, args)], input)


def output(stack, *args, input=None):
    done = run(stack, *args, input=input)
    assert done.exit_code == 0, (done.output, done.exception)
    return done.stdout


def rows(stack, sql):
    return list(csv.reader(io.StringIO(output(stack, "--format", "csv", sql))))[1:]


def published(stack, sql):
    """As a dashboard tool reads the views, with no command to refresh them."""
    return stack.clickhouse.using(views_database(stack.settings.redis.prefix)).rows(sql)


def assert_agrees(stack):
    stats = served_stats(stack, limit=100)
    [totals] = published(
        stack,
        """SELECT sum(views), uniqExact(visitor), uniqExactIf(visitor, is_return), count(),
        countIf(views = 1), intDiv(sum(length_ms), 1000),
        (SELECT intDiv(sum(engaged_ms), 1000) FROM reading) FROM visits""",
    )
    names = [
        "views",
        "visitors",
        "returning",
        "visits",
        "bounces",
        "visit_seconds",
        "engaged_seconds",
    ]
    assert totals == [stats["totals"][name] for name in names]
    pages = published(
        stack, "SELECT path, title, count() FROM events WHERE type = 'view' GROUP BY ALL"
    )
    assert sorted(pages) == sorted([p["name"], p["title"], p["views"]] for p in stats["pages"])
    named = published(stack, "SELECT type, count() FROM events WHERE type != 'view' GROUP BY ALL")
    assert dict(named) == {row["name"]: row["count"] for row in stats["events"]}


def test_the_views_agree_with_the_api_through_late_events_an_erasure_and_a_rebuild(stack):
    assert database(stack).rows("SELECT 1 FROM events WHERE sign < 0 LIMIT 1")
    revenue = "SELECT type, currency, sum(revenue) FROM events WHERE currency != '' GROUP BY ALL"
    assert {(name, code): Decimal(total) for name, code, total in rows(stack, revenue)} == {
        (row["name"], code): Decimal(total)
        for row in served_stats(stack)["events"]
        for code, total in row["revenue"].items()
    }
    assert_agrees(stack)
    tables = {d.table: ("visits", d.filter, "true") for d in OF_VISITS if not d.parts} | {
        "entry_pages": ("visits", "entry_page", "true"),
        "exit_pages": ("visits", "exit_page", "true"),
        "hosts": ("events", "host", "type = 'view'"),
        "authors": ("events", "arrayJoin(authors)", "type = 'view'"),
        "prop.plan": ("events", "nullIf(props['plan'], '')", "true"),
    }
    for table, (view, column, where) in tables.items():
        found = published(stack, f"SELECT {column}, count() FROM {view} WHERE {where} GROUP BY 1")
        served = served_stats(stack, "table", table=table, limit=100)["rows"]
        counts = "visits" if view == "visits" else "count" if "." in table else "views"
        expected = {row["name"]: row[counts] for row in served if row["name"] and row[counts]}
        assert {name: count for name, count in found if name} == expected, table
    [[day, views]] = rows(
        stack,
        "SELECT day, countIf(type = 'view') FROM events GROUP BY day ORDER BY day DESC LIMIT 1",
    )
    assert served_stats(stack, from_=day, to=day)["totals"]["views"] == int(views)

    old, stats_views = support.served(stack).keys, served_stats(stack)["totals"]["views"]
    stack.redis.delete(generation_pointer(old.prefix))
    count_live(stack)  # a rollup that finds no figures counts the topic into new ones
    drop_database(stack.clickhouse, old)
    assert published(stack, "SELECT sum(views) FROM visits") == [[stats_views]]

    before = served_stats(stack)["totals"]["visitors"]
    erase(stack.settings, stack.site, [TRAFFIC[0]["visitor"]], print)
    assert served_stats(stack)["totals"]["visitors"] == before - 1
    assert_agrees(stack)
    rebuild(stack.settings, print)
    assert_agrees(stack)


def test_the_page_lists_every_column_and_its_queries_run(stack):
    page = (ROOT / "docs/sql.md").read_text(encoding="utf-8")
    for view in VIEWS:
        listed = re.findall(rf"^\| (`[^|]*) \| (?:all|[^|]*\b{view}\b[^|]*) \|", page, re.M)
        columns = {name for name, _ in rows(stack, f"DESCRIBE {view}")}
        assert set(re.findall(r"`(\w+)`", "".join(listed))) == columns
    examples = re.findall(r"```sql\n(SELECT.*?)```", page, re.S)
    assert examples
    assert all(rows(stack, sql) for sql in examples)


def test_each_format_keeps_the_values(stack, tmp_path):
    sql = """SELECT '=1+1' AS `@a`, -1 AS n, toDecimal128('123456789012.000001', 6) AS d, NULL AS z,
    '読\\e[2J\\n' AS t, ['x'] AS l, toDateTime(60, 'UTC') AS at; -- a comment"""
    assert output(stack, "--format", "csv", input=sql) == (
        '"\'@a","n","d","z","t","l","at"\n'
        '"\'=1+1",-1,123456789012.000001,"","読\x1b[2J\n","[""x""]","1970-01-01 00:01:00"\n'
    )
    assert output(stack, sql).splitlines() == [
        "@a     n                    d  z     t            l      at",
        "----  --  -------------------  ----  -----------  -----  -------------------",
        '=1+1  -1  123456789012.000001  NULL  読\\x1b[2J\\n  ["x"]  1970-01-01 00:01:00',
    ]
    (file := tmp_path / "query.sql").write_text(sql)
    output(stack, "-f", file, "-o", result := tmp_path / "result.parquet")
    [row] = pq.read_table(result).to_pylist()
    assert (row["@a"], row["d"]) == ("=1+1", Decimal("123456789012.000001"))
    assert row["at"] == datetime(1970, 1, 1, 0, 1, tzinfo=UTC)

    result.chmod(0o600)
    output(stack, "SELECT * FROM events", "-o", result)
    schema = pq.read_schema(result)
    output(stack, "SELECT * FROM events WHERE site = 'none'", "-o", result)
    assert (pq.read_schema(result), pq.read_metadata(result).num_rows) == (schema, 0)
    output(stack, "SELECT number FROM numbers(50000) ORDER BY number DESC", "-o", result)
    (link := tmp_path / "link.parquet").symlink_to(result)
    for to in (result, link):
        assert run(stack, "SELECT throwIf(number = 40000) FROM numbers(50000)", "-o", to).exit_code
    assert pq.read_table(result)["number"].to_pylist() == list(range(50_000))[::-1]
    output(stack, "SELECT 1", "-o", link)
    assert pq.read_metadata(result).num_rows == 1
    assert sorted(tmp_path.iterdir()) == [link, file, result]
    assert result.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("DROP VIEW events", "Only SELECT"),
        ("INSERT INTO events (site) VALUES ('a')", "Only SELECT|failed"),
        ("WITH a AS (SELECT 1) INSERT INTO events (site) SELECT * FROM a", "Only SELECT"),
        ("SET readonly = 0", "Only SELECT"),
        ("SELECT 1; DROP VIEW events", "Multi-statements"),
        ("SELECT 1 settings readonly = 0", "word SETTINGS"),
        ("SELECT * FROM (SELECT 1 SETTINGS max_execution_time = 0)", "word SETTINGS"),
        ("SELECT 1 into outfile 'FOLDER/new'", "use --output"),
        ("SELECT 1 FORMAT CSV", "use --format"),
        ("SELECT * FROM file('FOLDER/own.csv')", "reads files"),
        ("""SELECT '\\'', "file"/**/('FOLDER/own.csv')""", "reads files"),
        ("SELECT * APPLY file FROM (SELECT 'FOLDER/own.csv')", "reads files"),
        ("SELECT * FROM default.`FOLDER/own.csv`", "read no file"),
        ("SELECT * FROM url('WAREHOUSE/healthz', 'LineAsString')", "read no file"),
        ("SELECT * FROM eval('SELECT 1')", "word eval"),
        ("SELEC 1", "Syntax error: failed at position"),
        ("SELECT pth FROM events", "Unknown expression identifier `pth`.*path"),
        ("SELECT 1 FROM evnts", "Unknown table.*The views: events, visits, reading"),
        (" ", "Give a query"),
    ],
)
def test_what_is_not_a_plain_select_is_refused_in_plain_words(stack, tmp_path, sql, said):
    (own := tmp_path / "own.csv").write_text("1\n")
    done = run(
        stack, sql.replace("FOLDER", str(tmp_path)).replace("WAREHOUSE", stack.services[0].url)
    )
    assert (done.exit_code > 0, done.stdout) == (True, "")
    assert re.search(said, done.stderr), done.stderr
    assert list(tmp_path.iterdir()) == [own]


def test_limits(stack, monkeypatch):
    longest = "SELECT 'file SETTINGS'".ljust(query.MAX_QUERY_BYTES)
    assert rows(stack, longest) == [["file SETTINGS"]]
    assert "may have 100,000 bytes" in run(stack, longest + " ").stderr
    assert "needs over 1 s" in run(stack, "--timeout", 1, SLOW).stderr
    greedy = "SELECT groupArray(repeat(toString(number), 1000)) FROM system.numbers"
    assert "needs over 500 MB" in run(stack, greedy).stderr
    monkeypatch.setattr(query, "_MAX_RESULT_BYTES", 10**6)
    assert "The result is over" in run(stack, "SELECT number FROM numbers(1000000)").stderr


def test_ctrl_c_ends_the_query_in_the_warehouse(stack):
    def running():
        return stack.clickhouse.rows(
            "SELECT 1 FROM system.processes WHERE query LIKE 'SELECT sum(%'"
        )

    argv = [*FOOTFALL, "sql", "--config", stack.config, "--timeout=3600", SLOW]
    # A shell's background job ignores SIGINT, and so would its children.
    argv = ["env", "--default-signal=INT", *argv]
    with subprocess.Popen(argv, env=environment_without("FOOTFALL_")) as process:
        try:
            eventually(running)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 1
        finally:
            process.kill()
    eventually(lambda: not running())
