"""Which columns of a table hold the time, and the time of each row."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, timedelta, timezone, tzinfo
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, to_ms
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import CLOCK, DATE, NUMBER, TEXT
from settlewatch.recorded.cells.stamps import CLOCK_ONLY, NO_OFFSET, Stamps, parse_stamps
from settlewatch.recorded.cells.words import at_rows, counted, listed, plain, quoted
from settlewatch.recorded.options import ReadOptions
from settlewatch.recorded.tables.columns import Table
from settlewatch.recorded.times import numeric_times
from settlewatch.recorded.times.dates import NO_TIME, resolve_dates
from settlewatch.recorded.times.zones import early_and_late_ms, stated_zone

_HOUR = re.compile(r"(?:time|hour|hours|hr|hhmm|时|时间|时刻)(?: utc| hhmm)?")


@dataclass
class Timeline:
    columns: list[int]
    zone: tzinfo  # to show the times in
    time_ms: NDArray[np.int64]  # NO_TIME where unreadable
    late_ms: NDArray[np.int64]  # differs in the hour that comes twice
    value_columns: range = range(1 << 30)  # the columns whose readings it dates


class _Clock(NamedTuple):
    column: int
    time_ms: NDArray[np.int64]  # of the day; -1 where unreadable
    offset_min: Any


def find_timelines(table: Table, options: ReadOptions, home_zone: tzinfo) -> list[Timeline]:
    """Return the table's timeline, or one for each of several tables that stand side by side."""
    if options.time_column:
        column = table.find(options.time_column, "--time-column")
        return [_timeline(table, column, options, home_zone)]
    dated = table.of_kind(DATE)
    if _are_side_by_side(table, dated):
        timelines = [_timeline(table, column, options, home_zone) for column in dated]
        for timeline, bounds in zip(timelines, pairwise([0, *dated[1:], 1 << 30]), strict=True):
            timeline.value_columns = range(*bounds)
        return timelines
    if not dated:
        return [_timeline(table, None, options, home_zone)]
    column = max(dated, key=lambda at: _time_column_rank(table, at))
    if len(dated) > 1:
        table.notes.append(
            f"Times are taken from {quoted(table.names[column])}; --time-column chooses another."
        )
    return [_timeline(table, column, options, home_zone)]


def _are_side_by_side(table: Table, dated: list[int]) -> bool:
    blocks = ["".join(table.kinds[a:b]) for a, b in pairwise([*dated, len(table.kinds)])]
    if len(blocks) < 2 or not all(NUMBER in block for block in blocks):
        return False
    names = [plain(table.names[at]) for at in dated]
    if any(words.SIDE_TIME.search(name) for name in names):
        return False
    shapes = {block.strip() for block in blocks}
    return len(shapes) == 1 or len({re.sub(r"column|[\d ]", "", name) for name in names}) == 1


def _time_column_rank(table: Table, column: int) -> tuple[bool, bool, int, bool]:
    name, cells = plain(table.names[column]), table.frame[column].iloc[:2000]
    return (
        not words.SIDE_TIME.search(name),
        bool(words.TIME.search(name)),
        len(set(cells.tolist())),
        "utc" in name or "gmt" in name,
    )


def _timeline(table: Table, column: int | None, options: ReadOptions, home: tzinfo) -> Timeline:
    offset_min: Any = np.broadcast_to(np.int16(NO_OFFSET), len(table.frame))
    if column is not None and table.kinds[column] in DATE + TEXT:
        stamps = _stamps(table, column)
        columns, offset_min = [column], stamps.offset_min
        clock = None if stamps.clock_ms.any() else _clock(table, column)
        if clock:  # first, since unbroken hours can tell the day from the month
            stamps.clock_ms[:] = np.maximum(clock.time_ms, 0)
        wall_ms = resolve_dates(stamps, table, column, options.date_order)
    elif found := numeric_times.find(table, column, options.start_date):
        columns, wall_ms = found.columns, found.time_ms
        if found.is_instant:
            return Timeline(columns, options.zone or home, wall_ms, wall_ms)
        has_clock = (wall_ms[wall_ms != NO_TIME] % DAY_MS).any()
        clock = None if has_clock else _clock(table, columns[-1], columns)
        if clock:
            wall_ms = np.where(wall_ms == NO_TIME, NO_TIME, wall_ms + clock.time_ms)
    else:
        columns, wall_ms = _clock_alone(table, column, options)
        clock = None
    if clock:
        columns.append(clock.column)
        wall_ms[clock.time_ms < 0] = NO_TIME
        offset_min = np.where(clock.offset_min == NO_OFFSET, offset_min, clock.offset_min)
    _add_milliseconds(table, columns, wall_ms)
    heading = " ".join(f"{table.names[at]} {table.units[at] or ''}" for at in columns)
    stated = None if options.zone else stated_zone(heading, table.preamble)
    if stated and (offset_min == NO_OFFSET).all():
        table.notes.append(f"Times are in {stated}, as the file says; --timezone overrides that.")
    return _in_zone(table, columns, wall_ms, offset_min, options.zone or stated or home)


def _stamps(table: Table, column: int) -> Stamps:
    return parse_stamps(table.frame[column].to_numpy())


def _clock(table: Table, date: int, taken: Collection[int] = ()) -> _Clock | None:
    """Return the time of day from a column of its own near the dates, if there is one."""
    if clocks := table.of_kind(CLOCK):
        column = min(clocks, key=lambda at: abs(at - date - 0.1))
        stamps = _stamps(table, column)
        clock_ms = np.where(stamps.form == CLOCK_ONLY, stamps.clock_ms, -1).astype(np.int64)
        for at in {column + 1} & set(table.of_kind(TEXT)):  # AM and PM in the next column
            codes, texts = table.texts(at)
            half = np.array([text.upper() for text in texts])[codes]
            if np.isin(half, ("AM", "PM")).mean() > 0.5:
                shifted_ms = clock_ms % (12 * HOUR_MS) + (half == "PM") * 12 * HOUR_MS
                clock_ms = np.where(clock_ms < 0, -1, shifted_ms)
                table.kinds[at] = CLOCK
        return _Clock(column, clock_ms, stamps.offset_min)
    for column in table.of_kind(NUMBER):
        name = plain(table.names[column])
        if abs(column - date) == 1 and column not in taken and _HOUR.fullmatch(name):
            numbered_ms = numeric_times.time_of_day_ms(table.numbers(column).value, name)
            if numbered_ms is not None:
                return _Clock(column, numbered_ms, np.full(len(numbered_ms), NO_OFFSET))
    return None


def _clock_alone(
    table: Table, column: int | None, options: ReadOptions
) -> tuple[list[int], NDArray[np.int64]]:
    clocks = [at for at in table.of_kind(CLOCK) if column in (None, at)]
    if not clocks:
        named = [at for at, name in enumerate(table.names) if words.TIME.search(plain(name))]
        for at in [column] if column is not None else named:
            raise unreadable_times(table, at, 0)
        raise table.error(
            f"no column holds dates or times; the columns are {listed(table.names)}. "
            "Add one, or name it with --time-column (and --start-date for day numbers)."
        )
    if options.start_date is None:
        raise table.error(
            f"{quoted(table.names[clocks[0]])} has times of day but no dates. "
            "Give the first row's date, as in --start-date 2027-01-31."
        )
    stamps = _stamps(table, clocks[0])
    known = stamps.form == CLOCK_ONLY
    clock_ms = stamps.clock_ms[known].astype(np.int64)
    days = np.cumsum(np.diff(clock_ms, prepend=0) < -2 * HOUR_MS)
    wall_ms = np.full(len(known), NO_TIME)
    wall_ms[known] = to_ms(options.start_date, UTC) // DAY_MS * DAY_MS + days * DAY_MS + clock_ms
    return clocks[:1], wall_ms


def _add_milliseconds(table: Table, columns: list[int], wall_ms: NDArray[np.int64]) -> None:
    column = max(columns) + 1
    if column in table.of_kind(NUMBER) and plain(table.names[column]) in ("ms", "msec"):
        milli = np.nan_to_num(table.numbers(column).value)
        if ((milli >= 0) & (milli < 1000)).all():
            wall_ms += np.where(wall_ms == NO_TIME, 0, milli).astype(np.int64)
            columns.append(column)


def _in_zone(
    table: Table, columns: list[int], wall_ms: NDArray[np.int64], offset_min: Any, zone: tzinfo
) -> Timeline:
    known = wall_ms != NO_TIME
    local = known & (offset_min == NO_OFFSET)
    if local.all():
        time_ms, late_ms = early_and_late_ms(wall_ms, zone)
    else:
        time_ms = late_ms = wall_ms - offset_min * np.int64(MINUTE_MS)
        time_ms[~known] = NO_TIME
        if local.any():
            late_ms = time_ms.copy()
            time_ms[local], late_ms[local] = early_and_late_ms(wall_ms[local], zone)
        elif known.any():
            zone = timezone(timedelta(minutes=int(offset_min[np.argmax(known)])))
    if len(skipped := table.frame.index[np.flatnonzero(late_ms < time_ms)]):
        table.notes.append(
            f"{counted(len(skipped), 'time')} in the hour that clocks skip in {zone} "
            f"({at_rows(skipped)}) kept the earlier offset. If the logger's clock ignores summer "
            "time, give its offset, as in --timezone +01:00."
        )
    return Timeline(columns, zone, time_ms, late_ms)


def unreadable_times(table: Table, column: int, index: int) -> Exception:
    cell = table.cell(index, column)
    shown = "an empty cell" if not cell else quoted(cell)
    return table.error(
        f"{shown} in {quoted(table.names[column])} is not a date that "
        "can be read. Write dates as 2027-01-31 08:00, or name another column with --time-column.",
        index,
    )
