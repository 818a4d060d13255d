"""Turns the stored figures into replies. Each function blocks on ClickHouse or Redis."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec import UNSET
from redis import Redis

from footfall_core.model.dimensions import TABLES, Dimension, Level, dimension_of
from footfall_core.model.times import MINUTE_MS, now_ms, rfc3339, to_date
from footfall_core.settings import Site
from footfall_core.state.generations import current_generation, no_generation
from footfall_core.state.heartbeat import seconds_since_beat
from footfall_core.state.live import read_live
from footfall_core.state.position import RollupPosition, read_position
from footfall_core.warehouse.reading import (
    Answer,
    Days,
    Figures,
    Interval,
    Question,
    TableRow,
    Window,
)
from footfall_core.warehouse.reading.summaries import EVERYTHING
from footfall_stats.api import replies
from footfall_stats.api.parameters import Selection


def stats(figures: Figures, asked: Selection, limit: int, interval: Interval) -> replies.Stats:
    question = asked.question(figures, interval)
    tables = [*TABLES] if limit else []
    answer = figures.read(replace(question, tables=tables, window=Window(limit)))
    reply: replies.Stats = replies.StatsWithTables(
        **heading(figures, answer.days, question, [*vars(answer.totals), *tables]),
        interval=interval,
        totals=answer.totals,
        series=_series(figures, answer, interval),
        **{name: list(_rows(answer.tables.get(name, []), name, asked)) for name in TABLES},
    )
    return reply


def table(figures: Figures, asked: Selection, name: str, window: Window) -> replies.TablePart:
    assert window.limit is not None
    one_more = replace(window, limit=window.limit + 1)
    question = asked.question(figures, None)
    answer = figures.read(replace(question, tables=[name], window=one_more))
    rows = list(_rows(answer.tables[name], name, asked))
    return replies.TablePart(
        **heading(figures, answer.days, question, [name]),
        table=name,
        rows=rows[: window.limit],
        more=len(rows) > window.limit,
    )


def whole_table(
    figures: Figures, asked: Selection, name: str, window: Window
) -> tuple[replies.Heading, Iterator[Any]]:
    """The rows are read as they are taken."""
    question = asked.question(figures, None)
    days, rows = figures.read_table(replace(question, tables=[name], window=window))
    return replies.Heading(**heading(figures, days, question, [name])), _rows(rows, name, asked)


def page(figures: Figures, asked: Selection, path: str, interval: Interval) -> replies.Page:
    question = asked.question(figures, interval)
    answer = figures.page(path, question)
    series = _series(figures, answer, interval)
    return replies.Page(
        **heading(
            figures, answer.days, question, ["engaged_seconds", "scroll", "depths"], of_page=True
        ),
        path=path,
        views=answer.totals.views,
        visitors=answer.totals.visitors,
        series=[replies.PagePoint(point.at, point.views, point.visitors) for point in series],
        title=answer.about.title or None,
        authors=list(answer.about.authors),
        section=answer.about.section or None,
        published=answer.about.published or None,
        **answer.reading._asdict(),
        depths=[replies.Depth(*depth) for depth in answer.reached.items()],
    )


def live(redis: Redis, prefix: str, site: Site) -> replies.Live:
    now = now_ms()
    generation = current_generation(redis, prefix) or no_generation(prefix)
    position = read_position(redis, generation)
    found = read_live(redis, generation.keys.site(site.host), now)
    return replies.Live(
        site=site.host,
        now=rfc3339(now),
        as_of=_as_of(position),
        lag_seconds=position.lag_seconds(now),
        halted=position.halted,
        collector_silent_seconds=seconds_since_beat(redis, prefix),
        visitors=found.visitors,
        views=sum(found.views.values()),
        series=[replies.Minute(rfc3339(m * MINUTE_MS), views) for m, views in found.views.items()],
        pages=[replies.LivePage(*row) for row in found.pages],
    )


def heading(
    figures: Figures,
    days: Days,
    question: Question | None = None,
    fields: Sequence[str] = (),
    *,
    of_page: bool = False,
) -> dict[str, Any]:
    """A reply that summary days can add to gives its question, and the `fields` they may lack."""
    found: dict[str, Any] = {
        "site": figures.site.host,
        "timezone": figures.calendar.timezone,
        "first": to_date(days.first),
        "to": to_date(days.last),
        "as_of": _as_of(figures.position),
    }
    if count := len(figures.summaries.within(days)):
        lacks = figures.summaries.lacks(days, question, fields, of_page=of_page)
        is_added_up = len(days) > 1 and (of_page or figures.summaries.has_imported(days))
        is_exact = not is_added_up and "visitors" not in lacks and "last_day" not in lacks
        found |= {
            "summary_days": count,
            "visitors_exact": is_exact or EVERYTHING in lacks,
            "summary_lacks": lacks,
        }
    return found


def _as_of(position: RollupPosition) -> str | None:
    return None if position.as_of_ms is None else rfc3339(position.as_of_ms)


def _series(figures: Figures, answer: Answer, interval: Interval) -> list[replies.SeriesPoint]:
    def start(at: int) -> str:
        hourly = interval is Interval.HOUR
        return (figures.calendar.local(at * MINUTE_MS) if hourly else to_date(at)).isoformat()

    return [
        replies.SeriesPoint(
            at=start(at),
            views=views,
            visitors=UNSET if visitors is None else visitors,
            visits=visits,
            summary=has_summary or UNSET,
        )
        for at, views, visits, visitors, has_summary in answer.series
    ]


def _rows(rows: Iterable[TableRow], table: str, asked: Selection) -> Iterator[Any]:
    dimension = dimension_of(table)
    columns, row_type = columns_of(dimension, asked.is_all_time), replies.row_type(dimension)
    for row in rows:
        values = _values(dimension, row)
        yield row_type(*(values[column] for column in columns))


def columns_of(dimension: Dimension, all_time: bool) -> list[str]:
    """The fields that a table's rows have."""
    fields = replies.row_type(dimension).__struct_fields__
    lacks_visitors = dimension.level is Level.VISIT and not (dimension.has_latest and all_time)
    return [name for name in fields if not (name == "visitors" and lacks_visitors)]


def _values(dimension: Dimension, row: TableRow) -> dict[str, Any]:
    columns = [part.column for part in dimension.parts] or ["name"]
    names = dimension.split(row.name) or [row.name]
    return {
        **{column: name or None for column, name in zip(columns, names, strict=True)},
        dimension.counts: row.total,
        "visitors": row.visitors,
        "title": row.title or None,
        "revenue": row.revenue,
        **row.reading._asdict(),
    }
