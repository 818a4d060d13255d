"""Sends several SELECTs as one query, since even the smallest query costs some milliseconds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, Final

import msgspec

from footfall_core.clients.clickhouse import ClickHouse, WarehouseLostError
from footfall_core.model.errors import FootfallError

ROWS_A_PART: Final = 25_000  # of a long table. With their titles, they take about 50 MB.

# By label, the name and the numbers of each row, in no order.
Results = dict[str, list[tuple[str, list[int]]]]


class TooManyRowsError(FootfallError):
    def __init__(self, most: int) -> None:
        super().__init__(f"The table has over {most:,} rows. Ask for fewer days, or search.")


def select(label: str, name: str, numbers: Iterable[str], rest: str) -> str:
    """A SELECT in the shape that `Statement.run` takes. Each argument is SQL."""
    array = ", ".join(f"toInt64({number})" for number in numbers)
    return f"SELECT toString({label}), toString({name}), [{array}] {rest}"


def added_up(rows: Iterable[tuple[str, list[int]]]) -> Counter[str]:
    """By name, for rows of one number. Events and summary days may each give a row."""
    totals: Counter[str] = Counter()
    for name, (number,) in rows:
        totals[name] += number
    return totals


class Statement:
    """Runs the queries for one site, and holds their parameters.

    With no `database`, nothing has been counted yet, and every result is empty.
    """

    def __init__(self, database: ClickHouse | None, site: str, load: int) -> None:
        self._database = database
        self._parameters = {"site": site}
        self._load = load
        self._is_checked = False

    def text(self, value: str) -> str:
        """SQL for a user's text, which is sent as a parameter."""
        name = next((n for n, known in self._parameters.items() if known == value), None)
        name = name or f"text{len(self._parameters)}"
        self._parameters[name] = value
        return f"{{{name}:String}}"

    def run(self, selects: Iterable[str]) -> Results:
        """The first call also checks that ClickHouse has all that Redis says it has loaded."""
        selects = list(selects)
        if not self._is_checked:
            selects.append(
                select("'load'", "''", ["load"], f"FROM journal WHERE load >= {self._load} LIMIT 1")
            )
        if self._database is None or not selects:
            return _by_label([])
        sql = " UNION ALL ".join(f"({one})" for one in selects)
        results = _by_label(self._database.rows(sql, self._parameters))
        if not self._is_checked and not results["load"]:
            raise WarehouseLostError("ClickHouse has lost rows that were loaded into it")
        self._is_checked = True
        return results

    def run_in_parts(self, one: str, most_rows: int) -> Iterator[Results]:
        """The rows of one SELECT, in its order. They wait on disk, and not in memory."""
        if self._database is None:
            return
        with TemporaryFile() as file:
            self._database.download(one, file, self._parameters)
            file.seek(0)
            if sum(1 for _ in file) > most_rows:
                raise TooManyRowsError(most_rows)
            file.seek(0)
            while lines := list(islice(file, ROWS_A_PART)):
                yield _by_label(map(msgspec.json.decode, lines))


def _by_label(rows: Iterable[list[Any]]) -> Results:
    results: Results = defaultdict(list)
    for label, name, numbers in rows:
        results[label].append((name, numbers))
    return results
