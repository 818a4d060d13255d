"""Which views led to a named event, and what they earned."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from footfall_core.model.money import DECIMALS, format_amount, usual_decimals
from footfall_core.model.times import DAY_MS
from footfall_core.warehouse.reading.conditions import Conditions
from footfall_core.warehouse.reading.credit_query import PARTS, Attribution, Model, credit_sql
from footfall_core.warehouse.reading.extent import read_overhang
from footfall_core.warehouse.reading.figures import Figures
from footfall_core.warehouse.reading.questions import Days, Question
from footfall_core.warehouse.reading.statement import TooManyRowsError, select

MAX_ROWS: Final = 250_000  # they are all held in memory, to round their shares and sort them
_CONVERSION_DECIMALS: Final = 6


class Earned(NamedTuple):
    conversions: int | float
    revenue: dict[str, str]  # by currency


class Credit(NamedTuple):
    days: Days
    totals: Earned
    uncredited: Earned
    rows: list[tuple[str, Earned]]  # by conversions, and then by name


@dataclass
class _Tally:
    """Sums in `PARTS`. A share that does not divide evenly is short by less than one."""

    conversions: int = 0
    revenue: Counter[str] = field(default_factory=Counter)

    def add(self, currency: str, conversions: int, revenue: int) -> None:
        self.conversions += conversions
        if currency:
            self.revenue[currency] += revenue

    def earned(self) -> Earned:
        scale = 10**_CONVERSION_DECIMALS
        rounded = _nearest(self.conversions, PARTS // scale)
        return Earned(
            rounded / scale if rounded % scale else rounded // scale,
            {c: format_amount(_nearest(n, PARTS), c) for c, n in sorted(self.revenue.items())},
        )


def read_credit(figures: Figures, question: Question, asked: Attribution) -> Credit:
    """The question's filters choose the views that can earn credit."""
    statement, extent = figures.begin(question)
    # One day is for the part of a day in `within_ms`, and one for a change of the clocks.
    days = Days(extent.days.first - asked.within_ms // DAY_MS - 2, extent.days.last)
    earlier = replace(extent, days=days, overhang=read_overhang(statement, days))
    filters = Conditions(statement, question.filters, earlier.with_both_ends)
    # The sums go as text, since they may not fit in 64 bits.
    text = "concat_ws('\\t', currency, toString(sum(conversions)), toString(sum(revenue)), name)"
    rest = f"""FROM ({credit_sql(statement, asked, extent, earlier, filters)})
        GROUP BY is_credited, name, currency LIMIT {MAX_ROWS + 1}"""
    found = statement.run([select("'credit'", text, ["is_credited"], rest)])["credit"]
    if len(found) > MAX_ROWS:
        raise TooManyRowsError(MAX_ROWS)

    totals, credited, uncredited = _Tally(), _Tally(), _Tally()
    by_name = defaultdict[str, _Tally](_Tally)
    for line, (is_credited,) in found:
        currency, conversions, revenue, *names = line.split("\t")
        tallies = [credited, *(by_name[name] for name in names)] if is_credited else [uncredited]
        for tally in (totals, *tallies):
            tally.add(currency, int(conversions), int(revenue))
    if asked.model is Model.EVEN:
        for currency, total in credited.revenue.items():
            _round_shares(by_name, currency, _nearest(total, PARTS))
    rows = [(name, tally.earned()) for name, tally in by_name.items()]
    rows.sort(key=lambda row: (-row[1].conversions, row[0]))
    return Credit(extent.days, totals.earned(), uncredited.earned(), rows)


def _round_shares(by_name: Mapping[str, _Tally], currency: str, total: int) -> None:
    """Round each row down, and then those with the largest remainders up, to keep their sum."""
    unit = 10 ** (DECIMALS - usual_decimals(currency))
    while total % unit:
        unit //= 10
    unit *= PARTS
    shares = {name: t.revenue[currency] for name, t in by_name.items() if currency in t.revenue}
    spare = _nearest(sum(share % unit for share in shares.values()), unit)
    for place, name in enumerate(sorted(shares, key=lambda name: (-(shares[name] % unit), name))):
        by_name[name].revenue[currency] = (shares[name] // unit + (place < spare)) * unit


def _nearest(number: int, unit: int) -> int:
    """How many units are nearest to the number."""
    return (number + unit // 2) // unit
