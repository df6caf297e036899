"""From a column's date fields to wall-clock times, with day and month decided for all of it."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Indices
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.recorded.cells.stamps import (
    SHORT_YEAR,
    YEAR_LAST,
    YEAR_MONTH_DAY,
    Stamps,
    full_year,
)
from settlewatch.recorded.cells.words import quoted
from settlewatch.recorded.options import DateOrder
from settlewatch.recorded.tables.columns import Table

NO_TIME = np.iinfo(np.int64).min
type TimesByOrder = dict[DateOrder, NDArray[np.int64]]

_FIRST_YEAR, _LAST_YEAR = 1900, 2199
_MONTH_STARTS = (
    np.arange(f"{_FIRST_YEAR}-01", f"{_LAST_YEAR + 1}-02", dtype="datetime64[M]")
    .astype("datetime64[D]")
    .astype(np.int64)
)
_MONTH_DAYS = np.diff(_MONTH_STARTS)
_HINTS: dict[DateOrder, str] = {
    "year": r"yy[-/.]mm?[-/.]d",
    "day": r"(?:dd|tt|jj)[-/.]mm",
    "month": r"mm[-/.]dd",
}


def wall_ms(year: Any, month: Any, day: Any, clock_ms: Any = 0) -> NDArray[np.int64]:
    """Milliseconds since 1970 on a wall clock; NO_TIME where the calendar has no such date."""
    valid = (year >= _FIRST_YEAR) & (year <= _LAST_YEAR) & (month >= 1) & (month <= 12)
    index = np.where(valid, (year - _FIRST_YEAR) * 12 + month - 1, 0)
    valid &= (day >= 1) & (day <= _MONTH_DAYS[index])
    return np.where(valid, (_MONTH_STARTS[index] + day - 1) * DAY_MS + clock_ms, NO_TIME)


def _wall_ms_by_runs(year: Any, month: Any, day: Any, clock_ms: Any) -> NDArray[np.int64]:
    """Like `wall_ms`, but consult the calendar once for each run of rows on one date."""
    changes = (day[1:] != day[:-1]) | (month[1:] != month[:-1]) | (year[1:] != year[:-1])
    starts = np.append(0, np.flatnonzero(changes) + 1)
    dates_ms = wall_ms(year[starts], month[starts], day[starts])
    time_ms = np.repeat(dates_ms, np.diff(starts, append=len(day)))
    return np.add(
        time_ms, clock_ms, out=time_ms, where=(dates_ms != NO_TIME).all() or time_ms != NO_TIME
    )


def resolve_dates(
    stamps: Stamps, table: Table, column: int, order: DateOrder | None
) -> NDArray[np.int64]:
    a, b, c = stamps.date
    time_ms = _wall_ms_by_runs(a, b, c, stamps.clock_ms)
    time_ms[stamps.form != YEAR_MONTH_DAY] = NO_TIME
    rows = np.flatnonzero(stamps.form >= YEAR_LAST)
    if not len(rows):
        return time_ms
    (a, b, c), clock_ms = stamps.date[:, rows], stamps.clock_ms[rows]
    short = stamps.form[rows] == SHORT_YEAR
    year = np.where(short, full_year(c), c)
    by_order: TimesByOrder = {
        "day": _wall_ms_by_runs(year, b, a, clock_ms),
        "month": _wall_ms_by_runs(year, a, b, clock_ms),
    }
    if short.all():
        by_order["year"] = _wall_ms_by_runs(full_year(a), b, c, clock_ms)
    if order not in by_order:
        hint = f"{table.names[column]} {table.units[column] or ''}".lower()
        orders = _likely_orders(by_order, hint, dotted=bool(stamps.dotted[rows].all()))
        if len(orders) > 1:
            raise _ambiguous_date(table, column, rows, {name: by_order[name] for name in orders})
        order = orders[0]
        table.notes.append(f"Dates are read with the {order} first.")
    assert order is not None
    _refuse_mixed(table, column, rows, by_order, order)
    time_ms[rows] = by_order[order]
    if table.sheet is not None:
        _refuse_swapped(table, column, stamps, time_ms)
    return time_ms


def _likely_orders(by_order: TimesByOrder, hint: str, dotted: bool) -> list[DateOrder]:
    valid = {order: int((time_ms != NO_TIME).sum()) for order, time_ms in by_order.items()}
    orders = [order for order in by_order if valid[order] == max(valid.values())]
    hinted = next((order for order, text in _HINTS.items() if re.search(text, hint)), None)
    if hinted in orders:
        return [hinted]
    if len(orders) == 1:
        return orders
    steps = {o: np.abs(np.diff(by_order[o][by_order[o] != NO_TIME])) for o in orders}
    if "year" in orders:
        # With day and year exchanged, a record leaps by years from one row to the next.
        distance = {order: float(steps[order].sum(dtype=float)) for order in orders}
        other = min(distance[order] for order in orders if order != "year")
        if 5 * distance["year"] < other:
            return ["year"]
        if distance["year"] > 5 * other or dotted:
            orders.remove("year")
    if dotted and "day" in orders:  # no country writes month.day.year
        return ["day"]
    # Readings that run through midnight go on the next day, not the next month.
    gap_ms = {o: np.diff(np.unique(by_order[o][by_order[o] != NO_TIME])) for o in orders}
    unbroken = [order for order in orders if gap_ms[order].max(initial=0) <= 12 * HOUR_MS]
    orders = unbroken or orders
    same = all(np.array_equal(by_order[order], by_order[orders[0]]) for order in orders)
    return orders[:1] if same else orders


def _ambiguous_date(table: Table, column: int, rows: Indices, by_order: TimesByOrder) -> Exception:
    times_ms = np.array(list(by_order.values()))
    at = int(np.argmax((times_ms != times_ms[0]).any(axis=0)))
    meanings = " or ".join(
        f"{np.datetime64(int(time_ms[at]), 'ms').astype('datetime64[D]')} (--{order}-first)"
        for order, time_ms in by_order.items()
    )
    return table.error(
        f"the date {quoted(table.cell(rows[at], column))} is ambiguous, and no other row tells "
        f"the day from the month. It could be {meanings}. Give one of these options.",
        rows[at],
    )


def _refuse_mixed(
    table: Table, column: int, rows: Indices, by_order: TimesByOrder, order: DateOrder
) -> None:
    other: DateOrder = "month" if order == "day" else "day"
    against = (by_order[order] == NO_TIME) & (by_order[other] != NO_TIME)
    if against.any():
        at = rows[np.argmax(against)]
        raise table.error(
            f"the date {quoted(table.cell(at, column))} has the {other} first, but the file is "
            f"read with the {order} first. Write all dates one way, or give --{other}-first "
            "if they are.",
            at,
        )


def _refuse_swapped(table: Table, column: int, stamps: Stamps, time_ms: NDArray[np.int64]) -> None:
    """Refuse dates whose day and month a spreadsheet has exchanged.

    A spreadsheet set to another country turns 03/04 into the wrong date and leaves 13/04.
    """
    typed = (stamps.form == YEAR_MONTH_DAY) & (time_ms != NO_TIME)
    year, month, day = stamps.date
    if not typed.any() or (day[typed] > 12).any():
        return
    known = time_ms != NO_TIME
    swapped_ms = np.where(typed, wall_ms(year, day, month, stamps.clock_ms), time_ms)
    distance, swapped = (np.abs(np.diff(t[known])).sum(dtype=float) for t in (time_ms, swapped_ms))
    if 2 * swapped < distance:
        at = int(np.argmax(swapped_ms != time_ms))
        raise table.error(
            f"the spreadsheet seems to have exchanged day and month in "
            f"{quoted(table.cell(at, column))}: only days up to the 12th became dates, and they "
            "are out of order. Read the logger's own file, or mend the dates.",
            at,
        )
