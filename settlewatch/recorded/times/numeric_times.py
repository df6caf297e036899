"""Times written as numbers: Unix times, spreadsheet serials, day numbers, a column per field."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, to_ms
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import CLOCK, NUMBER
from settlewatch.recorded.cells.units import duration_ms, split_unit
from settlewatch.recorded.cells.words import listed, plain, quoted
from settlewatch.recorded.tables.columns import Table
from settlewatch.recorded.times.dates import NO_TIME, wall_ms

_SERIAL_1970 = 25569
_SERIALS = (20_000, 73_050)  # 1954 to 2099
_UNIX_S = (3e8, 4.1e9)  # 1979 to 2099
_ELAPSED = re.compile(r"\b(?:elapsed|days?|hours|weeks?)\b|^t\b|天数|历时|第.?天|^天$")
_FIELDS = {
    "year": "year|yr|yyyy|年|年份",
    "month": "month|mon|mo|月|月份",
    "day": "day|dd|日",
    "ordinal": "doy|day of year|julian day|jday",
    "hhmm": "hhmm|hour minute|hrmin",
    "hour": "hour|hr|hh|时",
    "minute": "minute|min|分",
    "second": "second|seconds|sec|ss|秒",
}
# Older loggers write these with no header.
_BARE_FIELDS = (
    ("year", "month", "day", "hour", "minute", "second"),
    ("year", "month", "day", "hhmm", "second"),
    ("year", "ordinal", "hhmm", "second"),
)


@dataclass(frozen=True)
class NumericTimes:
    columns: list[int]
    time_ms: NDArray[np.int64]
    is_instant: bool = False  # otherwise a wall-clock time


def find(table: Table, column: int | None, start: date | None) -> NumericTimes | None:
    numeric = table.of_kind(NUMBER)
    if column is not None:
        return _from_column(table, column, start, chosen=True) if column in numeric else None
    if found := _from_named_fields(table) or _from_bare_fields(table):
        return found
    names = {at: plain(table.names[at]) for at in numeric}
    named = [at for at in numeric if words.TIME.search(names[at]) or names[at] == "year"]
    named += [at for at in numeric if _ELAPSED.search(names[at])]
    for at in named:
        if found := _from_column(table, at, start, chosen=True):
            return found
    if numeric and not table.of_kind(CLOCK):
        return _from_column(table, numeric[0], start, chosen=False)
    return None


def _from_column(
    table: Table, column: int, start: date | None, chosen: bool
) -> NumericTimes | None:
    """Read one column as times. Unless `chosen` by name or option, it must run in order."""
    value, name = table.numbers(column).value, table.names[column]
    known = value[~np.isnan(value)]
    if not len(known) or not (chosen or (np.diff(known) >= 0).all() or (np.diff(known) <= 0).all()):
        return None
    median = float(np.median(known))

    def found(time_ms: NDArray[np.int64], how: str, is_instant: bool = False) -> NumericTimes:
        table.notes.append(f"{quoted(name)} is read as {how}.")
        return NumericTimes([column], time_ms, is_instant)

    unit = table.units[column] or split_unit(name)[1] or plain(name).rpartition(" ")[2]
    step_ms = duration_ms(unit)
    if (compact_ms := _from_compact_dates(value, median)) is not None and step_ms is None:
        return found(compact_ms, "dates without separators")
    for per_second, word in ((1, "seconds"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")):
        if _UNIX_S[0] <= median / per_second <= _UNIX_S[1]:
            time_ms = _within(value / per_second, _UNIX_S, value / (per_second / 1000))
            return found(time_ms, f"Unix time in {word}", is_instant=True)
    if start is None and chosen:
        if _SERIALS[0] <= median <= _SERIALS[1] and step_ms in (None, DAY_MS):
            # Serials are saved with too few decimals to hold less than a second.
            seconds = np.round((value - _SERIAL_1970) * 86400)
            time_ms = _within(value, _SERIALS, _to_whole_minutes(seconds, known) * 1000)
            return found(time_ms, "spreadsheet dates")
        if known.min() >= 1900 and known.max() < 2100 and step_ms is None:
            return found(_decimal_years(value), "years")
        raise table.error(
            f"{quoted(name)} holds numbers such as {known[0]:g}, not dates. If they count from a "
            "start, give the date of 0, as in --start-date 2027-01-31."
        )
    if start is None:
        return None
    if step_ms is None and not _ELAPSED.search(plain(name)):
        table.notes.append(f"{quoted(name)} has no unit, so it is taken to count days.")
    elapsed_ms = value * (step_ms or DAY_MS)
    start_ms = to_ms(start.replace(tzinfo=None) if isinstance(start, datetime) else start, UTC)
    time_ms = _within(elapsed_ms + start_ms, (-2e12, 7e12), elapsed_ms + start_ms)
    return found(time_ms, f"the time since {start.isoformat()}, which is 0")


def _within(value: Floats, bounds: tuple[float, float], time_ms: Floats) -> NDArray[np.int64]:
    valid = (value >= bounds[0]) & (value <= bounds[1])
    return np.where(valid, np.round(np.where(valid, time_ms, 0)).astype(np.int64), NO_TIME)


def _to_whole_minutes(seconds: Floats, serials: Floats) -> Floats:
    """Whole minutes, if the serials' few decimals explain all that differs from them."""
    minutes = np.round(seconds / 60) * 60
    coarse = np.allclose(serials, np.round(serials, 4), rtol=0, atol=1e-9)
    return minutes if coarse and np.nanmax(np.abs(seconds - minutes)) <= 5 else seconds


def _from_compact_dates(value: Floats, median: float) -> NDArray[np.int64] | None:
    """Read dates such as 20270131, with or without hours, minutes and seconds."""
    digits = len(str(int(min(abs(median), 1e20))))
    if digits not in (8, 10, 12, 14) or not 1950 <= median // 10 ** (digits - 4) <= 2099:
        return None
    whole = _whole(value, 10**digits) * 10 ** (14 - digits)
    day, clock = np.divmod(whole, 10**6)
    time_ms = _assemble(*_digit_pairs(day), *_digit_pairs(clock))
    return time_ms if (time_ms != NO_TIME).sum() >= 0.95 * (~np.isnan(value)).sum() else None


def _digit_pairs(whole: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
    """Split yyyymmdd or hhmmss into its three fields."""
    return whole // 10_000, whole // 100 % 100, whole % 100


def _decimal_years(value: Floats) -> NDArray[np.int64]:
    year = _whole(np.floor(value), 2100)
    start_ms, end_ms = wall_ms(year, 1, 1), wall_ms(year + 1, 1, 1)
    seconds = np.round(np.nan_to_num(value % 1) * (end_ms - start_ms) / 1000).astype(np.int64)
    return np.where(year > 0, start_ms + seconds * 1000, NO_TIME)


def _whole(value: Floats, limit: float) -> NDArray[np.int64]:
    """Return the values as integers, with -1 for any that is not whole, from 0 to below `limit`."""
    return np.where((value >= 0) & (value < limit) & (value % 1 == 0), value, -1).astype(np.int64)


def _assemble(year: Any, month: Any, day: Any, hour: Any, minute: Any, second: Any) -> Any:
    clock_ms = hour * HOUR_MS + minute * MINUTE_MS + np.round(second * 1000).astype(np.int64)
    valid = (hour >= 0) & (minute >= 0) & (minute < 60) & (second >= 0) & (second < 60)
    return np.where(valid & (clock_ms <= DAY_MS), wall_ms(year, month, day, clock_ms), NO_TIME)


def _from_fields(table: Table, columns: dict[str, int]) -> NDArray[np.int64]:
    values = {field: table.numbers(at).value for field, at in columns.items()}
    whole = {field: _whole(value, 10_000) for field, value in values.items()}
    second = np.clip(np.nan_to_num(values.get("second", 0.0), nan=-1), -1, 60)
    hour, minute = whole.get("hour", 0), whole.get("minute", 0)
    if "hhmm" in whole:
        hour, minute = np.divmod(whole["hhmm"], 100)
    time_ms = _assemble(
        whole["year"], whole.get("month", 1), whole.get("day", 1), hour, minute, second
    )
    if "ordinal" not in whole:
        return time_ms
    days = whole["ordinal"]
    valid = (time_ms != NO_TIME) & (days >= 1) & (days <= 365 + (whole["year"] % 4 == 0))
    return np.where(valid, time_ms + (days - 1) * DAY_MS, NO_TIME)


def _median(table: Table, column: int) -> float:
    return float(np.median(np.nan_to_num(table.numbers(column).value)))


def _from_named_fields(table: Table) -> NumericTimes | None:
    columns = {
        field: at
        for at in reversed(table.of_kind(NUMBER))
        for field, names in _FIELDS.items()
        if plain(table.names[at]).removesuffix(" rtm") in names.split("|")
    }
    if "day" in columns and "month" not in columns:
        columns["ordinal"] = columns.pop("day")
    if "year" not in columns or not {"month", "ordinal"} & columns.keys():
        return None
    if "month" in columns and "day" in columns:
        columns.pop("ordinal", None)
    elif "ordinal" in columns:
        columns.pop("month", None)
    if "hour" in columns and _median(table, columns["hour"]) > 24:
        columns["hhmm"] = columns.pop("hour")
    if not {"minute", "hhmm"} & columns.keys():
        columns.pop("second", None)
    if "hour" not in columns:
        columns.pop("minute", None)  # a minimum
    return NumericTimes(sorted(columns.values()), _from_fields(table, columns))


def _from_bare_fields(table: Table) -> NumericTimes | None:
    if any(table.parts):
        return None
    numeric = table.of_kind(NUMBER)
    for first in numeric[:3]:
        if not 1970 <= _median(table, first) < 2100:
            continue
        for fields in (*_BARE_FIELDS, *(fields[:-1] for fields in _BARE_FIELDS)):
            columns = dict(zip(fields, range(first, first + len(fields)), strict=True))
            if not set(columns.values()) < set(numeric):
                continue
            if "second" in columns and (table.numbers(columns["second"]).value % 1 > 0).any():
                continue  # a battery voltage
            time_ms = _from_fields(table, columns)
            rising = (time_ms[1:] > time_ms[:-1]).sum() >= 0.8 * (len(time_ms) - 1)
            if rising and (time_ms != NO_TIME).mean() > 0.95:
                names = [table.names[at] for at in columns.values()]
                meaning = ", ".join(fields).replace("ordinal", "day of the year")
                table.notes.append(f"{listed(names)} are read as {meaning}.")
                return NumericTimes(list(columns.values()), time_ms)
    return None


def time_of_day_ms(value: Floats, name: str) -> NDArray[np.int64] | None:
    """A fraction of a day, an hour, hhmm or hhmmss; -1 where unreadable."""
    known = value[~np.isnan(value)]
    if not len(known) or known.min() < 0:
        return None
    if (known % 1).any():
        unit_s = 86400 if known.max() <= 1 else 3600 if name.startswith("h") else 0
        if not unit_s or known.max() > 24:
            return None
        return np.nan_to_num(np.round(value * unit_s) * 1000, nan=-1).astype(np.int64)
    scale = 10_000 if known.max() <= 24 else 100 if known.max() <= 2400 else 1
    whole = _whole(value * scale, 240_001)
    time_ms = _assemble(1970, np.ones_like(whole), 1, *_digit_pairs(whole))
    return np.maximum(time_ms, -1) if (time_ms >= 0).sum() == len(known) else None
