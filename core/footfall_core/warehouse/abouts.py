"""Chooses each page's title, authors and section, from the versions that its readers sent.

The version that most visitors sent, over the page's last seven days that have any, stands. Ties go
by text. The table `about_versions` has each day's versions, and `abouts` the one that stands.

Anyone can send a page any number of versions, so ClickHouse returns only one row for each page.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

import msgspec

from footfall_core.clients.clickhouse import ClickHouse
from footfall_core.model.records import About
from footfall_core.model.summaries import VOTES
from footfall_core.warehouse.schema import ABOUT_COLUMNS, HAS_ABOUT, OF_SITE, Period, declared

_DAYS: Final = 7
_PAGES_AT_ONCE: Final = 5000


class _Candidates(NamedTuple):
    """The versions that a page was sent on its last seven days that have any."""

    days: list[int]
    has_rivals: bool
    about_id: int  # of one of them


def choose_abouts(database: ClickHouse, load: int, is_latest: str) -> None:
    """Bring `abouts` up to date with a load. Nothing is written unless `is_latest` still holds."""
    for site, pages in database.rows(_unsettled(load)):
        choose_for_pages(database, site, pages, load, is_latest)


def choose_for_pages(
    database: ClickHouse, site: str, pages: Sequence[int], load: int, is_latest: str
) -> None:
    for first in range(0, len(pages), _PAGES_AT_ONCE):
        some = pages[first : first + _PAGES_AT_ONCE]
        candidates = _read_candidates(database, site, some)
        winners = _read_winners(database, site, candidates)
        rows = []
        for page in some:  # a page whose versions were all taken back gets an empty row
            days, has_rivals, _ = candidates.get(page, ([], False, 0))
            about_id, text = winners.get(page, (0, ""))
            rows.append((site, page, load, about_id, days, has_rivals, *About.unpack(text)))
        database.insert(
            f"INSERT INTO abouts SELECT * FROM input('{declared(ABOUT_COLUMNS)}') "
            f"WHERE {is_latest} FORMAT JSONCompactEachRow",
            msgspec.json.Encoder().encode_lines(rows),
            insert_deduplication_token=secrets.token_hex(8),
        )


def _unsettled(load: int) -> str:
    """SQL for the pages whose version the load can have changed, by site.

    One more reader of the version that stands changes nothing, unless it has rivals and the reader
    moves the seven days on.
    """
    return f"""SELECT site, groupUniqArray(page) FROM (
            SELECT DISTINCT r.site AS site, r.page AS page, r.about_id AS sent, r.day AS day,
                journal.sign * r.sign < 0 AS is_taken_back
            FROM journal ARRAY JOIN rows AS r WHERE load = {load} AND sent != 0
        ) AS arrived LEFT JOIN (
            SELECT site, page, about_id, days, has_rivals FROM abouts FINAL
            WHERE page IN (SELECT arrayJoin(rows.page) FROM journal WHERE load = {load})
        ) AS standing USING (site, page)
        WHERE is_taken_back OR sent != about_id OR (has_rivals AND NOT has(days, day))
        GROUP BY site"""


def _versions(pages: Sequence[int]) -> str:
    """SQL for what was sent on each of the pages' last seven days."""
    return f"""SELECT page, day, about_id FROM about_versions
        WHERE {OF_SITE} AND page IN {pages} GROUP BY page, day, about_id HAVING sum(sent) > 0
        QUALIFY dense_rank() OVER (PARTITION BY page ORDER BY day DESC) <= {_DAYS}"""


def _read_candidates(
    database: ClickHouse, site: str, pages: Sequence[int]
) -> dict[int, _Candidates]:
    sql = f"""SELECT page, arraySort(groupUniqArray(day)), min(about_id) != max(about_id),
        min(about_id) FROM ({_versions(pages)}) GROUP BY page"""
    return {page: _Candidates(*rest) for page, *rest in database.rows(sql, {"site": site})}


def _read_winners(
    database: ClickHouse, site: str, candidates: Mapping[int, _Candidates]
) -> dict[int, tuple[int, str]]:
    """By page, the `about_id` and the text. Visitors are counted only where there are rivals."""
    tests = []
    if unopposed := [one.about_id for one in candidates.values() if not one.has_rivals]:
        tests.append(f"about_id IN {unopposed}")
    if days := {page: one.days for page, one in candidates.items() if one.has_rivals}:
        tests.append(f"about_id IN ({_most_sent(days)})")
    if not tests:
        return {}
    # The rows that an erasure takes back have no text.
    sql = f"""SELECT page, argMin(about_id, about), min(about) FROM about_versions
        PREWHERE {OF_SITE} AND page IN {list(candidates)} AND ({" OR ".join(tests)})
        WHERE about != '' GROUP BY page"""
    return {page: (about_id, text) for page, about_id, text in database.rows(sql, {"site": site})}


def _most_sent(days: Mapping[int, Sequence[int]]) -> str:
    """SQL for each page's versions with the most visitors on its `days`. Several can tie."""
    # ClickHouse parses an array of numbers as one value, but refuses a long list of pairs.
    pages = [page for page, theirs in days.items() for _ in theirs]
    sent_on = f"arrayZip({pages}, {[day for theirs in days.values() for day in theirs]})"
    return f"""SELECT about_id FROM (
            SELECT page, about_id, toInt64(1) AS votes FROM events
            WHERE {OF_SITE} AND {HAS_ABOUT} AND (page, day) IN {sent_on}
            GROUP BY page, about_id, visitor HAVING sum(sign) > 0
            UNION ALL SELECT toUInt64OrZero(substringIndex(name, ' ', 1)) AS page,
                toUInt64OrZero(substringIndex(name, ' ', -1)), value FROM summary_sums
            WHERE {OF_SITE} AND period = {Period.DAY:d} AND figure = '{VOTES}'
                AND (page, day) IN {sent_on}
        ) WHERE about_id IN (SELECT about_id FROM ({_versions(list(days))}))
        GROUP BY page, about_id
        QUALIFY rank() OVER (PARTITION BY page ORDER BY sum(votes) DESC) = 1"""
