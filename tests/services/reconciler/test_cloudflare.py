"""The client, against the stand-in."""

import logging
from contextlib import ExitStack, closing

import pytest

from footfall_core.edge.cloudflare import Api, CloudflareError, TooOldError, Zone, check_cloudflare
from footfall_core.edge.cloudflare.api import QUOTA, QUOTA_S
from footfall_core.model.times import DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS
from footfall_core.settings import Site, parse_settings
from tests.services.reconciler.stand_in import (
    FIELDS,
    FREE,
    NO_CONTENT_TYPE,
    TOKEN,
    Reply,
    error,
    zones,
)
from tests.services.reconciler.world import DAY, EXAMPLE, add_example

NOW = (DAY + 1) * DAY_MS + 30 * MINUTE_MS


class Clock:
    def __init__(self):
        self.waits = []

    def ms(self):
        return NOW + sum(self.waits) * SECOND_MS


@pytest.fixture
def clock(cloudflare):
    clock = Clock()
    cloudflare.clock = clock.ms
    return clock


@pytest.fixture
def zone(cloudflare, clock):
    with ExitStack() as stack:

        def open_zone(max_paths=1000, timeout_s=60, **source):
            site = Site(
                host="example.com",
                aliases=["www.example.com"],
                cloudflare=cloudflare.source | source,
            )
            api = Api(
                site.cloudflare,
                timeout_s=timeout_s,
                sleep=clock.waits.append,
                clock=lambda: clock.ms() / SECOND_MS,
            )
            return Zone(stack.enter_context(closing(api)), site, max_paths)

        yield open_zone


def test_only_people_are_loads(cloudflare, zone):
    add_example(cloudflare, DAY)
    day = zone().read_day(DAY)
    assert (day.loads, day.verdicts, day.sampled, day.notes) == ({"/a": 123}, EXAMPLE, False, [])


def test_only_the_sites_pages_on_that_day_are_read(cloudflare, zone):
    cloudflare.add(DAY, ms=0)
    cloudflare.add(DAY, ms=DAY_MS - SECOND_MS, clientRequestHTTPHost="www.example.com")
    cloudflare.add(DAY, ms=-SECOND_MS)
    cloudflare.add(DAY, ms=DAY_MS)
    cloudflare.add(DAY, clientRequestHTTPHost="shop.example.com")
    cloudflare.add(DAY, clientRequestHTTPMethodName="HEAD")
    cloudflare.add(DAY, edgeResponseStatus=404)
    cloudflare.add(DAY, edgeResponseContentTypeName="json")
    cloudflare.add(DAY, requestSource="edgeWorkerFetch")
    cloudflare.add(DAY, path="/cdn-cgi/l/email-protection")
    day = zone().read_day(DAY)
    assert (day.loads, day.skipped) == ({"/a": 2}, {"internal": 1})


def test_a_wildcard_reads_the_subdomains_that_are_not_another_sites(cloudflare, clock):
    cloudflare.page_size = 2
    aliases = ["*.example.com", "*.b.shop.example.com", "straße.example"]
    sites = [
        {"host": "example.com", "aliases": aliases, "cloudflare": cloudflare.source},
        {"host": "blog.example.com", "aliases": ["*.shop.example.com"]},
    ]
    own = ["example.com", "a.b.example.com", "a.b.shop.example.com", "xn--strae-oqa.example"]
    for host in [*own, "blog.example.com", "a.shop.example.com", "notexample.com"]:
        for session in "AB":
            cloudflare.add(DAY, path=f"/{host};jsessionid={session}", clientRequestHTTPHost=host)
    site = parse_settings({"sites": sites}).sites[0]
    with closing(Api(site.cloudflare)) as api:
        assert Zone(api, site, 1000).read_day(DAY).loads == {f"/{host}": 2 for host in own}


def test_spellings_of_a_path_are_joined(cloudflare, zone):
    for path in ("/café", "/caf%C3%A9", "/caf%c3%a9", "/guide", "/guide/", "/"):
        cloudflare.add(DAY, path=path)
    assert zone().read_day(DAY).loads == {"/café": 3, "/guide": 2, "/": 1}


def test_sampled_counts_are_not_scaled_twice(cloudflare, zone):
    cloudflare.add(DAY, 12, interval=10)
    cloudflare.add(DAY, 2, "/b", interval=1.5)
    day = zone().read_day(DAY)
    assert (day.loads, day.sampled) == ({"/a": 120, "/b": 3}, True)


@pytest.mark.parametrize("page_size", [1, 2, 5, 10])
def test_pages_of_rows_may_end_inside_a_path(cloudflare, zone, page_size):
    cloudflare.page_size = page_size
    for path in ("/a", "/b"):
        for verdict, hits in EXAMPLE.items():
            cloudflare.add(DAY, hits // 10, path, botManagementDecision=verdict)
    assert zone().read_day(DAY).loads == {"/a": 12, "/b": 12}


@pytest.mark.parametrize("advertised", [FREE, FIELDS], ids=["as listed", "though listed"])
def test_a_plan_without_verdicts_is_judged_by_agent_and_says_so(cloudflare, zone, advertised):
    cloudflare.fields, cloudflare.advertised, cloudflare.page_size = FREE, advertised, 1
    phone = (
        "Mozilla/5.0 (Linux; Android 13; %s) AppleWebKit/537.36 Chrome/120.0 Mobile Safari/537.36"
    )
    for agent in (phone % "CUBOT KINGKONG 9", phone % "M BOT 60", "ExampleBot/1.0", ""):
        cloudflare.add(DAY, userAgent=agent)
    cloudflare.add(DAY, 3)
    cloudflare.add(DAY, 7, verifiedBotCategory="Search Engine Crawler")
    day = zone().read_day(DAY)
    assert (day.loads, day.verdicts) == ({"/a": 5}, {"human": 5, "bot": 2, "verified_bot": 7})
    assert "judged by user agent and verified-bot category" in day.notes[0]


def test_a_plan_with_no_way_to_tell_bots_is_refused(cloudflare, zone):
    cloudflare.fields = FREE - {"userAgent"}
    with pytest.raises(CloudflareError, match="cannot be told from bots"):
        zone().read_day(DAY)


def test_without_content_types_pages_are_told_by_path(cloudflare, zone):
    cloudflare.fields = NO_CONTENT_TYPE
    for path in ("/a", "/a.css", "/feed.xml"):
        cloudflare.add(DAY, path=path)
    day = zone().read_day(DAY)
    assert (day.loads, day.skipped) == ({"/a": 1}, {"asset": 1, "feed": 1})
    assert "no content types" in day.notes[0]


def test_an_unknown_verdict_is_named_and_not_counted(cloudflare, zone):
    cloudflare.add(DAY, 4, botManagementDecision="signed_agent")
    day = zone().read_day(DAY)
    assert (day.loads, day.verdicts) == ({}, {"signed_agent": 4})
    assert "'signed_agent'" in day.notes[0]


def test_paths_past_the_limit_count_as_other(cloudflare, zone):
    for path in ("/a", "/b", "/c"):
        cloudflare.add(DAY, path=path)
    assert zone(max_paths=3).read_day(DAY).loads == {"/a": 1, "/b": 1, "/c": 1}
    assert zone(max_paths=2).read_day(DAY).loads == {"/a": 1, "/b": 1, "(other)": 1}


def test_a_day_is_split_to_fit_the_plans_range(cloudflare, zone):
    cloudflare.max_duration_s = 7 * 3600
    for hour in range(24):
        cloudflare.add(DAY, ms=hour * HOUR_MS)
    assert zone().read_day(DAY).loads == {"/a": 24}
    assert len(cloudflare.queried_at) == 1 + 4


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "query time range is too large"),
        error(200, "cannot request a time range wider than 1d, but your query spans 1w"),
        error(429, "query consumed excessive resources"),
        error(200, "queries too many nodes, zones and accounts"),
        error(503, "unable to execute query"),
        error(200, "too many queries in progress"),
        error(200, "Internal server error"),
        error(429, "rate limiter budget depleted", **{"Retry-After": 30}),
        Reply(502, b"<html>Bad gateway</html>"),
        Reply(200, b""),
        Reply(200, {"data": None, "errors": None}),
        zones({"httpRequestsAdaptiveGroups": None}),
    ],
)
def test_a_passing_fault_on_page_two_loses_and_doubles_nothing(cloudflare, zone, fault):
    cloudflare.page_size, cloudflare.faults = 2, [None, fault]
    add_example(cloudflare, DAY)
    assert zone().read_day(DAY).verdicts == EXAMPLE
    assert cloudflare.faults == []


def test_a_query_that_times_out_is_sent_again(cloudflare, zone, clock):
    add_example(cloudflare, DAY)
    cloudflare.faults = [Reply(hangs=True)]
    assert zone(timeout_s=1).read_day(DAY).loads == {"/a": 123}
    assert clock.waits[0] == 1


@pytest.mark.parametrize("with_200", [False, True])
@pytest.mark.parametrize(
    ("status", "said", "advice"),
    [
        (401, "Unauthorized", "Zone > Analytics > Read"),
        (403, "does not have access to the path", "Zone > Analytics > Read"),
        (429, "rate limiter budget depleted, try again after 5 minutes", "lifts within 5 minutes"),
        (400, "Zone abc has exceeded its rate limit", "lifts within 5 minutes"),
        (400, "error parsing args", "error parsing args"),
        (400, "limit must be positive number and not greater than 1", "limit must be"),
        (400, "number of fields can't be more than 2", "number of fields"),
    ],
)
def test_a_lasting_fault_ends_the_day_at_once(cloudflare, zone, status, said, advice, with_200):
    cloudflare.faults = [error(200 if with_200 else status, said)]
    with pytest.raises(CloudflareError, match=advice):
        zone().read_day(DAY)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([zones()], "no such zone"),
        ([Reply(400, {"errors": [{"code": 10000, "message": "Authentication error"}]})], "token"),
        ([Reply(500, b"oops")] * 4, "answered 500"),
        ([error(429, "slow down", **{"Retry-After": 31})], "lifts within 5 minutes"),
        ([error(429, "query consumed excessive resources")] * 20, "excessive"),
        ([Reply(200, zones({"httpRequestsAdaptiveGroups": []}).body | error(0, "x").body)], "x"),
    ],
)
def test_a_failure_is_never_an_empty_day(cloudflare, zone, faults, message):
    cloudflare.faults = list(faults)
    with pytest.raises(CloudflareError, match=message):
        zone().read_day(DAY)


@pytest.mark.parametrize("with_200", [False, True])
def test_a_wrong_token_or_zone_says_what_to_check(cloudflare, zone, with_200):
    cloudflare.errors_with_200 = with_200
    for wrong in ({"token": "wrong"}, {"zone": "example.com"}):
        with pytest.raises(CloudflareError, match="the zone's ID"):
            zone(**wrong)


def test_the_oldest_day_is_the_first_that_is_kept_whole(cloudflare, zone):
    opened = zone()
    assert opened.oldest_day(NOW) == DAY - 2
    assert opened.read_day(DAY - 2).loads == {}
    with pytest.raises(TooOldError):
        opened.read_day(DAY - 3)


def test_the_client_waits_for_the_quota(cloudflare, zone, clock):
    opened = zone()
    for _ in range(QUOTA - 1):
        opened.read_day(DAY)
    assert clock.waits == []
    with pytest.raises(CloudflareError, match="rate limit"):
        zone()
    opened.read_day(DAY)
    assert clock.waits == [QUOTA_S + 1]


def test_the_token_is_in_no_error_or_log(cloudflare, zone, caplog):
    caplog.set_level(logging.DEBUG)
    cloudflare.faults = [error(500, f"upstream refused Bearer {TOKEN}")] * 4
    with pytest.raises(CloudflareError, match=r"Bearer \[token\]"):
        zone().read_day(DAY)
    with pytest.raises(CloudflareError, match="holds a space") as refusal:
        zone(token=f"{TOKEN}\nmore")
    assert "[token]" in caplog.text
    assert TOKEN not in caplog.text + str(refusal.value)


def test_a_token_pasted_with_its_newline_works(zone):
    assert zone(token=TOKEN + "\n").read_day(DAY).loads == {}


def test_the_check_says_how_bots_are_judged(cloudflare):
    cloudflare.fields = FREE
    site = Site(host="example.com", cloudflare=cloudflare.source)
    assert check_cloudflare(site).endswith("judged by user agent")
