import csv
import re
from datetime import date, timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from footfall_core.clients.bucket import Bucket
from footfall_core.model.times import day_number, now_ms
from footfall_core.page_counters.operations import set_openings
from tests.browser.chromium import AGENT, accessibility_faults, until
from tests.browser.dashboard import (
    MARKUP,
    PHONE,
    TODAY,
    ZONE,
    address,
    asks,
    at,
    becomes,
    day,
    days_ago,
    loaded,
    press,
    query,
    rows,
    service,
    shows,
    sign_in,
    tile,
    view,
)
from tests.browser.website import Website

SHOP, WIDE, TEXT, EDGE = "shop.example", "wide.example", "text.example", "edge.example"
PUBLIC, NEW, OLD = "public.example", "new.localhost", "old.example"


def shop_traffic():
    """The last 7 days have 3 visitors, 5 visits and 7 views; the 7 before, one visit of 2."""
    ann = {"country": "US", "region": "CA", "user_agent": AGENT}
    return [
        view(SHOP, "/", "old", 7),
        view(SHOP, "/cart", "old", 7, 10),
        view(SHOP, "/", "ann", 6, **ann, referrer="https://news.example/a"),
        view(SHOP, "/cart", "ann", 6, 5, **ann),
        view(SHOP, "/", "ann", 1, **ann),
        view(SHOP, "/", "ann", 0, **ann),
        view(SHOP, "/?utm_source=ads&utm_campaign=fall", "bob", 1, country="DE"),
        view(SHOP, "/cart", "bob", 1, 1, country="DE"),
        view(SHOP, "/cart", "bob", 1, 2, type="signup"),
        view(SHOP, "/about", "cy", 0, country="SG"),
    ]


def old_traffic():
    """Each view is another visitor's. It is now between 9:00 and 18:00."""
    times = [(0, 9), (1, 9), (1, 9), (1, 18), (20, 9), (40, 9), (40, 18), (365, 9)]
    times += [(364, 9)] * 4 + [(364, 18)]
    return [view(OLD, "/", f"v{n}", ago, hour=hour) for n, (ago, hour) in enumerate(times)]


@pytest.fixture(scope="module")
def stack(module_deploy):
    sites = [{"host": host, "timezone": ZONE} for host in (SHOP, WIDE, TEXT, EDGE, NEW, OLD)]
    sites[0]["aliases"] = [f"www.{SHOP}"]
    sites.append({"host": PUBLIC, "public_stats": True})
    stack = module_deploy(sites=sites, max_lateness="400d")
    stack.start_all("collector", "rollup", "stats")
    stack.track([*shop_traffic(), *old_traffic(), view(PUBLIC, "/", "ann")])
    stack.track(view(WIDE, f"/p{n % 201:03}", f"v{n}") for n in range(1202))
    stack.settle()
    return stack


@pytest.fixture(scope="module")
def edge(stack):
    """/a has an opening balance, a day that the edge wins, and a day that the beacon wins."""
    first, second = days_ago(4, "UTC"), days_ago(3, "UTC")
    stack.track(
        {"url": f"https://{EDGE}/a", "visitor": f"v{n}", "ts": at(when, 12, n, "UTC")}
        for when, count in ((first, 2), (second, 4))
        for n in range(count)
    )
    stack.settle()
    hits = [(first, AGENT)] * 6 + [(second, AGENT)] * 3 + [(second, "ExampleBot/1.0")] * 3
    log = stack.folder / "access.log"
    log.write_text(
        "".join(
            f'203.0.113.9 - - [{when:%d/%b/%Y}:12:00:00 +0000] "GET /a HTTP/1.1" 200 9 "-" '
            f'"{agent}"\n'
            for when, agent in hits
        )
    )
    stack.run("reconcile", "--site", EDGE, "--logs", log)
    site, bucket = stack.settings.find_site(EDGE), Bucket(stack.settings.need_s3())
    through = day_number(first) - 1
    stores = (stack.redis, stack.clickhouse, bucket)
    assert set_openings(*stores, stack.settings, site, {"/a": 1000}, through, now_ms())
    return first, second


def test_headline_figures_and_their_changes(stack, page):
    page.goto(address(stack, SHOP, range="7d"))
    for label, lines in {
        "Views": ["7", "↑up 250% from 2"],
        "Visitors": ["3", "↑up 200% from 1"],
        "Returning visitors": ["1", "up from 0"],
        "Visits": ["5", "↑up 400% from 1"],
        "Bounce rate": ["60%", "↑up 60 pts from 0%"],
        "Visit length": ["1m 12s", "↓down 88% from 10m 0s"],
    }.items():
        expect(tile(page, label)).to_have_text(lines)
    expect(tile(page, "Bounce rate").locator(".worse")).to_be_visible()
    expect(page.get_by_text(re.compile(r"Data is \d+s old"))).to_be_visible()


def test_an_unfinished_today_is_compared_with_the_same_hours(stack, page):
    page.goto(address(stack, OLD, range="today"))
    expect(tile(page, "Views")).to_have_text(["1", "↓down 50% from 2"])
    expect(page.locator(".legend .dashed")).to_contain_text(re.compile(r"until \d+:\d\d\sPM"))

    page.get_by_label("Comparison").select_option("year")
    expect(tile(page, "Views")).to_have_text(["1", "↓down 75% from 4"])
    page.reload()
    expect(tile(page, "Visitors")).to_have_text(["1", "↓down 75% from 4"])
    page.get_by_label("Period").select_option("yesterday")
    expect(tile(page, "Views")).to_have_text(["3", "↑up 200% from 1"])
    page.get_by_label("Comparison").select_option("none")
    expect(tile(page, "Views")).to_have_text(["3"])


def test_days_still_to_come_are_not_compared(stack, page):
    page.goto(address(stack, OLD, from_=day(0), to=day(-1)))
    expect(tile(page, "Views")).to_have_text(["1", "up from 0"])


@pytest.mark.parametrize(
    ("choice", "start"),
    [("Weeks", lambda d: d - timedelta(d.weekday())), ("Months", lambda d: d.replace(day=1))],
)
def test_weeks_and_months_meet_the_same_days_of_the_earlier_period(stack, page, choice, start):
    page.goto(address(stack, OLD, from_=day(32), to=day(1)))
    loaded(page)
    press(page, choice)
    press(page, "Show table")
    now, before = {1: 3, 20: 1}, {40 - 32: 2}
    expected = {}
    for ago in range(32, 0, -1):
        sums = expected.setdefault(start(date.fromisoformat(day(ago))), [0, 0])
        sums[0] += now.get(ago, 0)
        sums[1] += before.get(ago, 0)
    table = page.get_by_role("table", name=f"Views by {choice.lower()[:-1]}")
    expect(table.locator("td")).to_have_text([str(n) for sums in expected.values() for n in sums])


def test_every_table_and_map_equals_the_api(stack, page):
    origins = set()
    page.on("request", lambda request: origins.add(urlsplit(request.url).netloc))
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address(stack, SHOP, range="7d"))
    api = stack.stats(site=SHOP, from_=day(6), to=day(0))

    shows(page, "Pages", [[r["name"], str(r["views"]), f"≈{r['visitors']}"] for r in api["pages"]])
    shows(page, "Events", [["signup", "1", "1"]])
    shows(
        page,
        "Sources",
        [["Direct or none", "3", "60%"], ["ads", "1", "20%"], ["news.example", "1", "20%"]],
    )
    press(page, "Referrers")
    shows(page, "Referrers", [["Direct or none", "4", "80%"], ["news.example", "1", "20%"]])
    shows(page, "Browsers", [["Chrome", "3", "60%"], ["Unknown", "2", "40%"]])
    names = {"US": "United States", "DE": "Germany", "SG": "Singapore"}
    places = [
        [names[r["name"]], str(r["visits"]), f"{r['visits'] * 20}%"] for r in api["countries"]
    ]
    shows(page, "Countries", places)
    shaded = page.locator("[data-place][style]")
    expect(shaded).to_have_count(3)
    loaded(page)  # a card that arrives later would move the map from under the mouse
    page.locator("[data-place=DE]").hover()
    expect(page.locator(".tooltip")).to_have_text("GermanyVisits 1")

    press(page, "Entry pages")
    shows(page, "Entry pages", [["/", "4", "80%"], ["/about", "1", "20%"]])
    press(page, "Exit pages")
    shows(page, "Exit pages", [["/", "2", "40%"], ["/cart", "2", "40%"], ["/about", "1", "20%"]])
    for name in ("Campaigns", "Devices", "US states", "Visitors", "Show table"):
        press(page, name)
    shows(page, "Campaigns", [["fall ads", "1", "20%"]])
    shows(page, "Devices", [["Desktop", "3", "60%"], ["Unknown", "2", "40%"]])
    shows(page, "US states", [["California", "3", "60%"]])
    expect(shaded).to_have_attribute("data-place", "US-CA")
    charted = [int(row[1]) for row in rows(page, "Visitors by day")]
    assert charted == [point["visitors"] for point in api["series"]] == [1, 0, 0, 0, 0, 2, 2]
    assert origins == {urlsplit(page.url).netloc}
    assert complaints == []


def test_ranges_are_the_sites_days_wherever_the_reader_is(stack, new_page):
    page = new_page(timezone_id="Pacific/Kiritimati" if "+" in ZONE else "Pacific/Pago_Pago")
    page.goto(address(stack, SHOP))
    for label, days in {
        "Today": {"from_": day(0), "to": day(0)},
        "Last 7 days": {"from_": day(6), "to": day(0)},
        "Yesterday": {"from_": day(1), "to": day(1)},
        "Last 30 days": {"from_": day(29), "to": day(0)},
        "Last 90 days": {"from_": day(89), "to": day(0)},
        "This month": {"from_": day(TODAY.day - 1), "to": day(0)},
        "All time": {},
    }.items():
        page.get_by_label("Period").select_option(label=label)
        loaded(page)
        api = stack.stats(site=SHOP, **days)
        expect(tile(page, "Views").first).to_have_text(str(api["totals"]["views"]))
        press(page, "Show table")
        points = 24 if label in ("Today", "Yesterday") else len(api["series"])
        if label == "This month" and TODAY.day == 1:
            points = 24
        expect(page.locator(".chart tbody tr")).to_have_count(points)
        press(page, "Hide table")
    page.get_by_label("Period").select_option(label="Last 12 months")
    press(page, "Show table")
    expect(page.locator(".chart tbody tr")).to_have_count(12)


def test_the_view_lives_in_the_address(stack, page):
    page.goto(address(stack, SHOP, range="today"))
    page.get_by_label("Period").select_option(label="Custom range")
    page.get_by_label("First day").fill(day(6))
    page.get_by_label("Last day").fill(day(7))
    press(page, "Apply")
    press(page, "Hours")
    expected = {"site": [SHOP], "from": [day(7)], "to": [day(6)], "interval": ["hour"]}
    becomes(page, lambda: query(page), expected)

    page.reload()
    loaded(page)
    press(page, "Show table")
    hours = rows(page, "Views by hour")
    assert [(n, row[1]) for n, row in enumerate(hours) if row[1] != "0"] == [(9, "2"), (33, "2")]
    assert "9:00" in hours[9][0]
    page.go_back()
    expect(page.get_by_role("button", name="Days")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize(
    ("wanted", "text"),
    [
        ({"range": "constructor", "list": "x", "from_": "2026-02-30", "to": "x"}, "/about"),
        ({"from_": "2001-01-01", "to": "2026-01-01"}, "A range takes up to 3660 days"),
        ({"from_": "2001-01-01", "to": "2001-01-09"}, "No views in this period."),
    ],
)
def test_an_odd_address_gets_a_sensible_page(stack, page, wanted, text):
    page.goto(address(stack, SHOP, **wanted))
    expect(page.get_by_text(text)).to_be_visible()


def test_a_full_list_by_keyboard_with_search_and_csv(stack, page):
    page.goto(address(stack, WIDE))
    expect(tile(page, "Views").first).to_have_text("1,202")
    opener = page.get_by_role("link", name="View all: Pages")
    opener.press("Enter")
    dialog = page.get_by_role("dialog")
    for first in ("/p000", "/p100"):
        expect(dialog.locator("tbody th").first).to_have_text(first)
        expect(dialog.locator("tbody tr")).to_have_count(100)
        press(dialog, "Next")
    expect(dialog.locator("tbody th")).to_have_text(["/p200"])

    dialog.get_by_role("searchbox").press_sequentially("P19")
    expect(dialog.locator("tbody th")).to_have_text([f"/p19{n}" for n in range(10)])
    asks(page, "q", ["P19"])
    with page.expect_download() as download:
        press(dialog, "CSV of pages")
    assert len(download.value.path().read_text(encoding="utf-8-sig").splitlines()) == 1 + 201
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    expect(opener).to_be_focused()


def test_places_are_found_by_name(stack, page):
    page.goto(address(stack, SHOP, list="countries", q="germ"))
    expect(page.get_by_role("dialog").locator("tbody th")).to_have_text(["Germany"])


def test_reach_and_how_a_counter_is_made(stack, edge, page):
    page.goto(address(stack, EDGE))
    expect(tile(page, "People at the edge").first).to_have_text("9")
    expect(tile(page, "Bots at the edge")).to_have_text(["3", "25% of requests for pages"])
    expect(tile(page, "Seen by the beacon")).to_have_text(["60%", "6 of 10"])

    page.get_by_role("link", name="Open /a").click()
    expect(page.get_by_role("heading", name="/a")).to_be_focused()
    expect(tile(page, "Views").first).to_have_text("6")
    first, second = (f"{when:%a, %b} {when.day}, {when.year}" for when in edge)
    sums = [["Opening balance", "1,000"], ["Counter", "1,010"]]
    shows(page, "Counter by day", [[second, "4", "3", "4"], [first, "2", "6", "6"], *sums])
    assert stack.count("/a", site=EDGE)[0]["count"] == 1010

    page.goto(address(stack, EDGE, page="/a", range="today"))
    shows(page, "Counter by day", [["Days outside this period", "10"], *sums])


def test_users_text_stays_text_on_load_on_live_update_and_in_csv(stack, page, new_page):
    page.goto(address(stack, TEXT, view="live"))
    expect(page.get_by_text("No views in the last 30 minutes.")).to_be_visible()
    url = (
        f"https://{TEXT}/%3Cb%20id%3Dprobe%3Ehi%3C%2Fb%3E?utm_source=%3D1%2B1&utm_campaign={MARKUP}"
    )
    beacon = {"url": url, "visitor": "ann", "referrer": "javascript:void(0)"}
    stack.track([beacon, beacon | {"type": MARKUP}])
    stack.settle()
    path = stack.stats(site=TEXT)["pages"][0]["name"]
    assert path.startswith("/<b id=probe>hi<")

    other = new_page()
    other.goto(address(stack, TEXT, sources="campaigns"))
    shows(other, "Pages", [[path, "1", "≈1"]])
    shows(other, "Campaigns", [[f"{MARKUP} =1+1", "1", "100%"]])
    shows(other, "Events", [[MARKUP, "1", "1"]])
    with other.expect_download() as download:
        press(other, "CSV of campaigns")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [(row["source"], row["name"]) for row in csv.DictReader(file)] == [("'=1+1", MARKUP)]
    press(other, "Referrers")
    shows(page, "Top pages", [[path, "1"]])
    expect(tile(page, "Readers now").first).to_have_text("1")
    for one in (page, other):
        expect(one.locator("#probe, a[href^='javascript']")).to_have_count(0)

    page.get_by_role("link", name=f"Open {path}").click()
    expect(page.get_by_role("heading", name=path)).to_be_visible()
    expect(tile(page, "Counter").first).to_have_text("1")


def test_a_new_site_shows_its_tag_its_refusals_and_then_its_first_visit(stack, page, new_page):
    collector = service(stack, "collector").url
    headers = {"User-Agent": "ExampleBot/1.0"}
    stack.http.post(f"{collector}/api/track", json={"url": f"http://{NEW}/"}, headers=headers)
    page.goto(address(stack, NEW))
    expect(page.get_by_role("heading", name="Waiting for the first visit")).to_be_visible()
    expect(page.get_by_role("rowheader", name="Bot")).to_be_visible()
    assert accessibility_faults(page) == []

    website = Website(NEW, collector)
    try:
        new_page().goto(website.page("/hello", page.locator(".snippet code").inner_text()))
        shows(page, "Pages", [["/hello", "1", "≈1"]])
    finally:
        website.close()


def test_signing_in_and_out(stack, page):
    tokens = {site.host: site.read_token for site in stack.settings.sites}
    page.goto(address(stack, SHOP, signed_in=False))
    for token, problem in {
        "not-the-token": "That token is wrong.",
        "пароль": "That token is wrong.",
        tokens[WIDE]: f"That token does not open {SHOP}.",
    }.items():
        sign_in(page, token)
        expect(page.get_by_role("alert")).to_have_text(problem)
    assert accessibility_faults(page) == []

    sign_in(page, f" {tokens[SHOP]} ")
    expect(page.get_by_label("Site").locator("option")).to_have_text([SHOP, PUBLIC])
    assert page.evaluate("localStorage.length") == 0
    page.goto(address(stack, WIDE, signed_in=False))
    expect(page.get_by_role("heading", name=f"Sign in to {WIDE}")).to_be_visible()

    page.get_by_label("Stay signed in").check()
    sign_in(page, stack.settings.admin_token)
    expect(tile(page, "Views").first).to_have_text("1,202")
    tab = page.context.new_page()
    tab.goto(page.url)
    tab.get_by_label("Site").select_option(SHOP)
    expect(tile(tab, "Views").first).to_have_text("9")
    press(tab, "Sign out")
    expect(tab.get_by_label("Token")).to_be_visible()
    stored = tab.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert stack.settings.admin_token not in stored


def test_a_token_leaves_the_address_and_an_alias_opens_its_site(stack, page):
    page.goto(address(stack, f"www.{SHOP}"))
    expect(page.get_by_role("heading", name=SHOP, exact=True)).to_be_attached()
    expect(page).not_to_have_url(re.compile("token"))


def test_a_public_site_needs_no_token_and_outlives_a_stale_one(stack, page):
    page.goto(service(stack, "stats").url + "/?range=all#token=stale")
    expect(tile(page, "Views").first).to_have_text("1")
    asks(page, "site", [PUBLIC])
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()


def test_too_many_wrong_tokens_say_how_long_to_wait(stack, page):
    own = stack.start("stats")  # the limit is per process, and this one is spent
    page.goto(f"{own.url}/?site={SHOP}")
    for number in range(11):
        with page.expect_response("**/api/sites"):
            sign_in(page, f"mistyped-{number}")
        expect(page.get_by_role("alert")).to_contain_text("Wait" if number == 10 else "is wrong")
    own.kill()


def test_loading_failing_and_recovering(stack, page):
    held = []
    page.route("**/api/stats?*", lambda route: held.append(route))
    page.goto(address(stack, SHOP))
    expect(page.get_by_text("Loading the figures")).to_be_attached()
    until(page, lambda: held)
    while held:
        held.pop().abort()
    expect(page.get_by_role("alert")).to_contain_text("footfall cannot be reached.")
    press(page, "Try again")  # the page's own next try is held too, so the button stays
    expect(page.get_by_text("Loading the figures")).to_be_attached()
    until(page, lambda: held)
    page.unroute("**/api/stats?*")  # which lets the held ones go
    expect(tile(page, "Views").first).to_have_text("9")

    page.context.set_offline(True)
    expect(page.get_by_text("Data age unknown")).to_be_visible()
    expect(tile(page, "Views").first).to_have_text("9")


@pytest.mark.parametrize(
    ("change", "warnings"),
    [
        ({"lag_seconds": 60}, []),
        ({"lag_seconds": 61}, [re.compile("Counting is behind")]),
        ({"halted": "Run footfall rebuild."}, ["Counting has stopped. Run footfall rebuild."]),
    ],
)
def test_a_pipeline_that_lags_gets_a_warning(stack, page, change, warnings):
    page.route("**/api/live?*", lambda route: route.fulfill(json=route.fetch().json() | change))
    page.goto(address(stack, SHOP, view="live"))
    expect(page.get_by_text("Data is")).to_be_visible()
    expect(page.locator(".warning")).to_have_text(warnings)


@pytest.mark.parametrize("device", [{"color_scheme": "light"}, {"color_scheme": "dark", **PHONE}])
def test_every_view_fits_the_screen_and_passes_axe(stack, edge, new_page, device):
    page = new_page(**device)
    for wanted in ({}, {"list": "pages"}, {"page": "/a"}, {"view": "live"}, {"view": "setup"}):
        page.goto(address(stack, EDGE, from_=day(9), to=day(0), **wanted))
        loaded(page)
        assert accessibility_faults(page) == [], wanted
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_the_theme_follows_the_system_until_it_is_switched(stack, new_page):
    page = new_page(color_scheme="dark")
    page.goto(address(stack, SHOP, signed_in=False))
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
