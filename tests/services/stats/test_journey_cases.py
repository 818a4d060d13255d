"""Funnels, credit, cohorts and recent minutes, in worked cases and at their limits."""

from datetime import date, timedelta

import pytest

from footfall_core.model.money import MAX_AMOUNT
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, day_number
from footfall_core.warehouse.reading import credit
from tests.services.stats.filling import fill
from tests.support.figures import stats_client

MONDAY = date(2025, 5, 5)
START = day_number(MONDAY) * DAY_MS
NOW = START + 40 * DAY_MS + 12 * HOUR_MS + 30_000
STEPS = ["page:is:/a", "page:is:/b"]


def views(visitor, **times):
    return [{"visitor": visitor, "ts": START + ms, "path": f"/{p}"} for p, ms in times.items()]


def named(visitor, ms, event, amount=None, currency="EUR"):
    sent = {"visitor": visitor, "ts": START + ms, "path": "/checkout", "type": event}
    return sent | ({"revenue": (amount, currency)} if amount else {})


FUNNEL = [
    *views("on-the-edge", a=0, b=DAY_MS),
    *views("a-tick-late", a=0, b=DAY_MS + 1),
    *views("at-once", a=0, b=0),
    *views("backwards", b=0, a=1),
    *views("second-try", a=0),
    *views("second-try", a=2 * DAY_MS, b=2 * DAY_MS + 1),
    # A new start at the very time of the second step does not undo the earlier start.
    *views("again-at-once", a=0),
    *views("again-at-once", a=HOUR_MS, b=HOUR_MS),
]
CREDIT = [
    *views("edges", early=-30 * DAY_MS - 1, edge=-30 * DAY_MS, x=-1, y=-1, same=0, after=1),
    named("edges", 0, "edge"),
    *views("thirds", a=0, b=1, c=2),
    named("thirds", 3, "buy", "10"),
    named("thirds", 4, "buy", "100", "JPY"),
    named("thirds", 5, "refund", "-0.001"),
    named("unseen", 0, "buy", "0.10"),
    *(named("thirds", 10 + n, "large", str(MAX_AMOUNT // 10**6), "VND") for n in range(20)),
]
CREDIT[7] |= {"about": {"title": "=A", "authors": ["Ann", "Bo"]}}
COHORTS = [
    *views("old", a=-1, b=7 * DAY_MS),
    *views("sunday", a=7 * DAY_MS - 1, b=7 * DAY_MS),
    *views("skips", b=0, c=DAY_MS, a=14 * DAY_MS, d=15 * DAY_MS),
    named("no-view", 0, "buy"),
]
RECENT = [
    {"visitor": f"{n}", "ts": ts, "path": "/a", "referrer": f"s{n}.example"}
    for first in [NOW - 30_000 - 29 * MINUTE_MS]
    for n, ts in enumerate([first - 1, first, *[NOW] * 5, NOW + 29_999, NOW + 30_000])
]
SENT = {"funnel": FUNNEL, "credit": CREDIT, "cohorts": COHORTS, "recent": RECENT}


@pytest.fixture(scope="module")
def get(module_deploy):
    """Each route has a site of its own."""
    app = module_deploy(sites=[{"host": f"{name}.example"} for name in [*SENT, "empty"]])
    for name, events in SENT.items():
        fill(app, events, f"{name}.example")
    with stats_client(app) as ask:
        yield lambda route, **params: ask(
            route, **{"site": f"{route.removesuffix('.csv')}.example"} | params
        )


def test_steps_must_follow_each_other_within_the_time_and_the_range(get):
    def visitors(step=STEPS, **params):
        return [one["visitors"] for one in get("funnel", step=step, **params).json()["steps"]]

    assert visitors() == [6, 3]
    assert visitors(within=f"{DAY_MS + 1}ms") == [6, 4]
    assert visitors(within="1ms") == [6, 1]
    assert visitors(to=MONDAY) == [6, 1]
    assert visitors(from_=MONDAY + timedelta(1)) == [1, 1]
    assert visitors(["page:is:https://funnel.example/a/", "page:is:/b/index.html"]) == [6, 3]
    assert visitors(["page:is:/a"] * 2, within="7d") == [6, 2]
    assert visitors(filter="page:is:/b") == [0, 0]


def credited(get, **params):
    rows = get("credit", **params).json()["rows"]
    return [(row["name"], row["conversions"], *row["revenue"].values()) for row in rows]


def test_credit_has_a_bounded_number_of_rows(get, monkeypatch):
    asked = {"event": "edge", "model": "even", "within": "1ms"}
    monkeypatch.setattr(credit, "MAX_ROWS", 2)
    assert len(credited(get, **asked)) == 2
    monkeypatch.setattr(credit, "MAX_ROWS", 1)
    assert get("credit", **asked).status_code == 422


def test_credit_reaches_back_past_the_range_but_not_past_the_time(get):
    asked = {"event": "edge", "from_": MONDAY}
    assert credited(get, **asked) == [("/y", 1)]
    assert credited(get, **asked, filter="page:is_not:/y") == [("/x", 1)]
    assert credited(get, **asked, model="first") == [("/edge", 1)]
    assert credited(get, **asked, model="first", within="31d") == [("/early", 1)]
    assert credited(get, **asked, model="even", within="1ms") == [("/x", 0.5), ("/y", 0.5)]
    assert credited(get, event="edge", to=MONDAY - timedelta(1)) == []


def test_even_shares_of_money_add_up(get):
    assert credited(get, event="buy", model="even") == [
        ("/a", 0.666667, "3.34", "34"),
        ("/b", 0.666667, "3.33", "33"),
        ("/c", 0.666667, "3.33", "33"),
    ]
    refunds = [row[2] for row in credited(get, event="refund", model="even")]
    assert refunds == ["0.00", "0.00", "-0.001"]
    large = [row[2] for row in credited(get, event="large", model="even")]
    assert large == ["6666666666667", "6666666666667", "6666666666666"]
    assert credited(get, event="buy", model="first", by="author") == [
        (author, 2, "10.00", "100") for author in ("Ann", "Bo")
    ]


def test_a_part_of_the_credit_has_the_whole_totals(get):
    for offset, name, more in [(1, "/b", True), (2, "/c", False)]:
        reply = get("credit", event="buy", model="even", limit=1, offset=offset).json()
        assert ([row["name"] for row in reply["rows"]], reply["more"]) == ([name], more)
        assert reply["totals"] == {"conversions": 3, "revenue": {"EUR": "10.10", "JPY": "100"}}
        assert reply["uncredited"] == {"conversions": 1, "revenue": {"EUR": "0.10"}}


def test_a_cohort_has_only_new_visitors(get):
    asked = {"from_": MONDAY, "to": MONDAY + timedelta(20)}
    assert get("cohorts", **asked).json()["cohorts"] == [
        {"at": "2025-05-05", "visitors": 2, "returned": [1, 1]},
        {"at": "2025-05-12", "visitors": 0, "returned": [0]},
        {"at": "2025-05-19", "visitors": 0, "returned": []},
    ]
    by_first_page = get("cohorts", filter="page:is:/b", **asked).json()["cohorts"][0]
    assert (by_first_page["visitors"], by_first_page["returned"]) == (1, [0, 1])


def test_recent_minutes_have_five_sources_and_the_rest(get, monkeypatch):
    monkeypatch.setattr("footfall_stats.figures.journey_queries.now_ms", lambda: NOW)
    reply = get("recent").json()
    assert [row["name"] for row in reply["sources"]] == [f"s{n}.example" for n in range(1, 8)]
    assert (reply["views"], reply["visitors"], len(reply["series"])) == (7, 7, 30)
    assert [reply["series"][n] for n in (0, -1)] == [
        {"at": "2025-06-14T11:31:00Z", "views": 1, "by_source": [1, 0, 0, 0, 0], "other": 0},
        {"at": "2025-06-14T12:00:00Z", "views": 6, "by_source": [0, 1, 1, 1, 1], "other": 2},
    ]


def test_each_comes_as_csv(get):
    saved = get("funnel.csv", step=STEPS, to="2025-05-09", bom=True)
    assert saved.content == b'\xef\xbb\xbfstep,visitors\r\n"page:is:/a",6\r\n"page:is:/b",3\r\n'
    assert "funnel.example-funnel-2025-05-05-2025-05-09.csv" in saved.headers["Content-Disposition"]
    assert get("credit.csv", event="buy", model="even").text.splitlines()[:2] == [
        "name,conversions,revenue,title",
        '"/a",0.666667,"EUR 3.34; JPY 34","\'=A"',
    ]
    assert get("credit.csv", event="edge", by="city", unnamed="None").text.splitlines() == [
        "name,conversions,revenue",
        '"None",1,""',
    ]
    assert get("cohorts.csv", from_=MONDAY, to="2025-05-12").text.splitlines() == [
        "cohort,period,visitors",
        '"2025-05-05","2025-05-05",2',
        '"2025-05-05","2025-05-12",1',
        '"2025-05-12","2025-05-12",0',
    ]


def test_a_site_with_no_events_has_empty_replies(get):
    def reply(route, **params):
        return get(route, site="empty.example", **params).json()

    assert reply("funnel", step=STEPS)["steps"] == [{"visitors": 0}] * 2
    assert reply("credit", event="a'\\{site}")["totals"] == {"conversions": 0, "revenue": {}}
    assert [row["visitors"] for row in reply("cohorts")["cohorts"]] == [0]
    assert [row["views"] for row in reply("recent", minutes=1)["series"]] == [0]


@pytest.mark.parametrize(
    ("route", "parameter", "good", "bad"),
    [
        ("funnel", "step", STEPS * 4, [[], STEPS[:1], [*STEPS * 4, STEPS[0]], ["/a", "/b"]]),
        ("funnel", "step", [f"host:is:{'a' * 4096}"] * 2, [[f"host:is:{'a' * 2731}"] * 3]),
        ("funnel", "within", "3660d", [f"{3660 * DAY_MS + 1}ms", "0s", "7", "1w", "-1d"]),
        ("credit", "within", "3660d", ["3661d", ""]),
        ("credit", "event", "e" * 64, ["e" * 65, "", []]),
        ("credit", "by", "prop.a", ["event", "pages", "prop."]),
        ("credit", "model", "even", ["linear"]),
        ("credit", "page", [], ["/a"]),
        ("cohorts", "event", [], ["buy"]),
        ("cohorts", "interval", "month", ["hour"]),
        ("recent", "minutes", 360, [361, 0]),
        ("recent", "filter", "page:is:/a", ["nothing:is:a"]),
    ],
)
def test_a_wrong_parameter_is_named(get, route, parameter, good, bad):
    needed = {"funnel": {"step": STEPS}, "credit": {"event": "buy"}}.get(route, {})
    assert get(route, **needed | {parameter: good}).status_code == 200
    for value in bad:
        reply = get(route, **needed | {parameter: value})
        assert (reply.status_code, reply.json()["parameter"]) == (422, parameter), value
        assert parameter in reply.json()["detail"]


def test_cohorts_take_600_periods(get):
    def reply(days):
        return get("cohorts", interval="day", from_=MONDAY, to=MONDAY + timedelta(days - 1))

    assert len(reply(600).json()["cohorts"]) == 600
    assert (reply(601).status_code, reply(601).json()["parameter"]) == (422, "interval")
