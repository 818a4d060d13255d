"""Keeps the rows that the replies are recounted from, where those span several batches of days."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Final

from footfall_core.model.times import DAY_MS
from footfall_core.warehouse.reading.questions import Days, Question
from footfall_jobs.scratch import Scratch
from footfall_jobs.verify.journey_check import Journey
from footfall_jobs.verify.recount import find_slots
from footfall_jobs.verify.shares import by_visitor, count_shares

# The rows of the days asked about, with the whole of each visit that touches those days or, being
# open at the end of this batch, still may.
_NEEDED: Final = """
FROM {table} WHERE list_contains(getvariable('asked_sites'), site) AND CASE
    WHEN day >= {first} THEN least(day, visit_day) <= {last}
    ELSE visit_ts IS NOT NULL AND (key, visit_ts) IN (
        SELECT key, visit_ts FROM {table} LEFT JOIN bounds USING (site)
        WHERE visit_ts IS NOT NULL AND (day >= {first} OR ts >= end_ms - 1800000)
    )
END
"""
# `seq`, `who` and `visit` were only good within their batch, so they are given anew.
_SHARE: Final = """
CREATE OR REPLACE TEMP TABLE rows AS
SELECT * EXCLUDE (place) REPLACE (
    place AS seq,
    min(place) OVER theirs AS who,
    if(visit_ts IS NULL, NULL, coalesce(
        min(place) FILTER (number = 1) OVER (PARTITION BY key, visit_ts), -min(place) OVER theirs
    )) AS visit
)
FROM (SELECT *, row_number() OVER (ORDER BY key, ts, seq) AS place FROM asked_share)
WINDOW theirs AS (PARTITION BY key)
"""
_TEXT_BYTES: Final = "strlen(concat(path, entry_path, props, referrer, campaign))"


def question_within(batch: range, question: Question) -> Question:
    """Cut its days down to the batch and the day before, so that few rows have to be kept."""
    days = question.days
    return replace(question, days=days and _within(batch, days.first, days.last))


def journey_within(batch: range, journey: Journey) -> Journey:
    """Likewise. Its credit looks back at most a day further."""
    days = _within(batch, journey.first_day, journey.last_day)
    within_ms = min(journey.within_ms, (days.first - batch.start + 2) * DAY_MS)
    return journey._replace(first_day=days.first, last_day=days.last, within_ms=within_ms)


def _within(batch: range, first: int, last: int) -> Days:
    first = max(first, batch.start - 1)
    return Days(first, max(first, min(last, batch.stop - 1)))


class AskedRows:
    """Call `note_share` for each share, `end_batch` for each batch, and then use `shares`."""

    def __init__(
        self, work: Scratch, questions: Collection[tuple[str, Question]], journey: Journey
    ) -> None:
        self._work = work
        self._has_table = False
        # The extra day is for one that the clocks make short.
        looked_back = journey.first_day - journey.within_ms // DAY_MS - 1
        ranges = [Days(looked_back, journey.last_day), *(q.days for _, q in questions if q.days)]
        self._days = {"first": min(d.first for d in ranges), "last": max(d.last for d in ranges)}
        work.rows("SET VARIABLE asked_sites = ?", [journey.site, *(site for site, _ in questions)])

    def note_share(self) -> None:
        start = "INSERT INTO asked_rows" if self._has_table else "CREATE TEMP TABLE asked_rows AS"
        self._work.db.execute(start + _NEEDED.format(table="rows", **self._days))
        self._has_table = True

    def end_batch(self, batch: range) -> None:
        """Drop the visits that have ended before the days asked about."""
        if self._has_table and batch.start <= self._days["first"]:
            needed = _NEEDED.format(table="asked_rows", **self._days)
            self._work.db.execute(f"CREATE OR REPLACE TEMP TABLE asked_rows AS {needed}")

    def shares(self, zones: Mapping[str, str]) -> Iterator[None]:
        """Fill `rows` with those of each share of the visitors in turn."""
        if self._has_table:
            find_slots(self._work, zones, "asked_rows")
            count = count_shares(self._work, "asked_rows", _TEXT_BYTES)
            for _ in by_visitor(self._work, {"asked_share": "FROM asked_rows"}, count):
                self._work.db.execute(_SHARE)
                yield
