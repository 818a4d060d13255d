"""Reads a site's figures from ClickHouse. docs/stats-api.md says what a reader may rely on."""

from footfall_core.warehouse.reading.figures import Figures, with_figures
from footfall_core.warehouse.reading.questions import (
    Answer,
    Days,
    Interval,
    Point,
    Question,
    TableRow,
    Totals,
    Window,
)
from footfall_core.warehouse.reading.statement import TooManyRowsError

__all__ = [
    "Answer",
    "Days",
    "Figures",
    "Interval",
    "Point",
    "Question",
    "TableRow",
    "TooManyRowsError",
    "Totals",
    "Window",
    "with_figures",
]
