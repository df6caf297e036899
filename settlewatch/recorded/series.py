"""The time series in a recorded file, whether it is laid out long or wide."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError
from settlewatch.domain.record import Series
from settlewatch.recorded import export
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.kinds import EMPTY, MISSING, NUMBER, TEXT
from settlewatch.recorded.cells.numbers import placeholders, split_number
from settlewatch.recorded.cells.units import is_temperature, is_unit, same_unit, split_unit
from settlewatch.recorded.cells.words import at_rows, counted, listed, plain, quoted
from settlewatch.recorded.contents import NamedSeries, Recorded, in_time_order
from settlewatch.recorded.options import ReadOptions
from settlewatch.recorded.tables.body import is_blank, note_dropped
from settlewatch.recorded.tables.columns import Table
from settlewatch.recorded.tables.labels import Group, check_count, find_groups
from settlewatch.recorded.tables.loading import load_tables
from settlewatch.recorded.times.dates import NO_TIME
from settlewatch.recorded.times.timeline import Timeline, find_timelines, unreadable_times
from settlewatch.recorded.times.zones import settle_repeated_hours

_UNIT_LINE = re.compile(r"(?:\bunits?|单位) ?[:：= ] ?([^\s,;，；)）]+)", re.I)


def read_series(
    path: Path, options: ReadOptions | None = None, home_zone: tzinfo = UTC
) -> Recorded:
    """Read every series of a file. `home_zone` is for times whose zone nothing else gives."""
    options = options or ReadOptions()
    tables = load_tables(Path(path), options)
    series: list[NamedSeries] = []
    notes, zones = [], []
    for table in tables:
        found, zone = _read(table, options, home_zone)
        sheet = (table.sheet,) if table.sheet else ()
        prefix = f"{table.sheet} " if len(tables) > 1 else ""
        series += [replace(s, name=prefix + s.name, labels=s.labels + sheet) for s in found]
        notes += [(prefix and f"Sheet {quoted(table.sheet)}: ") + note for note in table.notes]
        zones.append(zone)
    if not series:
        raise tables[0].error("there are times but no readings. Check that the export holds data.")
    return Recorded(
        str(path), _with_units(series, options, path), [*dict.fromkeys(notes)], zones[0]
    )


def _read(
    table: Table, options: ReadOptions, home_zone: tzinfo
) -> tuple[list[NamedSeries], tzinfo]:
    timelines = find_timelines(table, options, home_zone)
    taken = {column for timeline in timelines for column in timeline.columns}
    series = []
    for timeline in timelines:
        part = _dated_rows(table, timeline)
        if export.is_export(part):
            series += export.read_export(part, timeline)
        else:
            series += _read_columns(part, timeline, taken, options)
    return series, timelines[0].zone


def _dated_rows(table: Table, timeline: Timeline) -> Table:
    """Leave out of the table and the timeline the rows that have no time."""
    known = timeline.time_ms != NO_TIME
    if known.all():
        return table
    own = table.frame.loc[~known, [at for at in table.frame if at in timeline.value_columns]]
    lost = own.index[~is_blank(own)]
    timed = lost[~is_blank(table.frame.loc[lost, timeline.columns])]
    if len(timed) > known.sum() or not known.any():
        first = int(table.frame.index.searchsorted(timed[0])) if len(timed) else 0
        raise unreadable_times(table, timeline.columns[0], first)
    if len(timed):
        example = " ".join(words.text_of(table.frame.at[timed[0], at]) for at in timeline.columns)
        note_dropped(table.notes, timed, f"whose time cannot be read, such as {quoted(example)}")
    note_dropped(table.notes, lost.difference(timed), "with no time")
    timeline.time_ms, timeline.late_ms = timeline.time_ms[known], timeline.late_ms[known]
    return replace(table, frame=table.frame[known])


@dataclass
class _Omissions:
    """What a table's series left out, gathered so that each cause makes one note."""

    missing: Counter[str] = field(default_factory=Counter)
    codes: defaultdict[float, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    twice: list[Any] = field(default_factory=list)  # rows that repeat a time and its value
    overruled: list[Any] = field(default_factory=list)  # and those with another value
    unsure: int = 0  # times in the hour that comes twice


def _read_columns(
    table: Table, timeline: Timeline, taken: set[int], options: ReadOptions
) -> list[NamedSeries]:
    groups, keys = find_groups(table, timeline.time_ms, taken, options.by)
    columns = [
        at
        for at in table.of_kind(NUMBER + MISSING + EMPTY)
        if at in timeline.value_columns and at not in taken and at not in keys
        if not (table.names[at] == "table" and "_time" in table.names)
    ]
    columns += _numbers_among_words(table, timeline, taken | set(keys))
    check_count(table, len(groups) * len(columns))
    omitted = _Omissions()
    times_ms = []
    for group in groups:
        time_ms, unsure = settle_repeated_hours(
            timeline.time_ms[group.rows], timeline.late_ms[group.rows]
        )
        times_ms.append(time_ms)
        omitted.unsure += unsure
    values = {at: _values(table, at, options.missing, omitted) for at in sorted(columns)}
    found = []
    for group, time_ms in zip(groups, times_ms, strict=True):
        for at, (value, unit) in values.items():
            series = _series(table, at, group, time_ms, value[group.rows], omitted)
            if len(series.value):
                found.append(_named(table, at, group, unit, series))
    _note_omissions(table, omitted)
    return found


def _numbers_among_words(table: Table, timeline: Timeline, taken: set[int]) -> list[int]:
    """Return the text columns of sensors that write their word for "missing" more than numbers."""
    columns = []
    for at in table.of_kind(TEXT):
        name = plain(table.names[at])
        if at in timeline.value_columns and at not in taken and not words.REMARK.search(name):
            cells = table.texts(at)[1][:1000]
            numbers = sum(split_number(cell) is not None for cell in cells)
            if numbers and (numbers > len(cells) - numbers or split_unit(table.names[at])[1]):
                columns.append(at)
    return columns


def _values(
    table: Table, column: int, missing: tuple[str, ...], omitted: _Omissions
) -> tuple[Floats, str | None]:
    numbers, name = table.numbers(column), table.names[column]
    value, unit = numbers.value, _stated_unit(table, column)
    codes = [float(text) for text in missing if re.fullmatch(r"[-+]?\d+\.?\d*", text)]
    if codes:
        value[np.isin(value, codes)] = np.nan
    bad = numbers.unreadable
    if missing:
        bad = bad[[words.text_of(cell) not in missing for cell in table.frame[column].iloc[bad]]]
    if len(bad):
        table.notes.append(
            f"Left out {counted(len(bad), 'cell')} of {quoted(name)} with no number, such as "
            f"{quoted(table.cell(bad[0], column))} ({at_rows(table.frame.index[bad])})."
        )
    if numbers.unit and unit and not same_unit(numbers.unit, unit):
        raise table.error(
            f"{quoted(name)} is in {unit}, but some of its cells are in {numbers.unit}. "
            "Use one unit."
        )
    absent = int(np.isnan(value).sum()) - len(bad)
    if absent and (absent < len(value) or (name != "result" and table.parts[column])):
        omitted.missing[name] = absent
    return value, unit or numbers.unit


def _stated_unit(table: Table, column: int) -> str | None:
    """Return the unit in a row of units, the heading, or a "Unit: m" line above the table."""
    for part in reversed(table.parts[column]):
        if unit := table.units[column] or split_unit(part)[1]:
            return unit
    name = plain(table.names[column])
    stated = [
        (plain(before), match[1])
        for before, line in pairwise(["", *table.preamble])
        if (match := _UNIT_LINE.search(line)) and is_unit(match[1])
    ]
    for before, unit in stated:
        if before == name:
            return unit
    for_one = any(before in map(plain, table.names) for before, _ in stated if before)
    is_reading = not words.TEMPERATURE.search(name) and not words.COUNTER.fullmatch(name)
    return stated[0][1] if len(stated) == 1 and is_reading and not for_one else None


def _series(
    table: Table,
    column: int,
    group: Group,
    time_ms: NDArray[np.int64],
    value: Floats,
    omitted: _Omissions,
) -> Series:
    coded = placeholders(value)
    for code, count in Counter(value[coded].tolist()).items():
        omitted.codes[code][table.names[column]] += count
    usable = ~(coded | np.isnan(value))
    if not usable.all():
        time_ms, value = time_ms[usable], value[usable]
    kept, replacement = in_time_order(time_ms)
    repeated = replacement != np.arange(len(replacement))
    if repeated.any() and not words.COUNTER.fullmatch(plain(table.names[column])):
        rows = table.frame.index.to_numpy()[group.rows][usable]
        differs = value[replacement] != value
        omitted.twice.append(rows[repeated & ~differs])
        omitted.overruled.append(rows[differs])
        _refuse_several_points(table, rows, replacement, differs)
    return Series(time_ms[kept], value[kept])


def _refuse_several_points(table: Table, rows: Any, replacement: Any, differs: Any) -> None:
    """Refuse many times that come again with other values: they are another point's."""
    group_size = np.bincount(replacement)[replacement]
    apart = differs & (replacement - np.arange(len(rows)) >= group_size)
    if apart.sum() >= max(3, 0.25 * len(rows)):
        at = int(np.argmax(apart))
        raise InputError(
            f"{table.place}, rows {rows[at]} and {rows[replacement[at]]}: the same time has two "
            f"values, as do {apart.sum() - 1:,} more, so the table seems to hold several points. "
            "Name the column that tells them apart with --by, or give each a file of its own."
        )


def _named(
    table: Table, column: int, group: Group, unit: str | None, series: Series
) -> NamedSeries:
    name = table.names[column]
    is_value = words.VALUE.fullmatch(plain(split_unit(name)[0]))
    if not words.TEMPERATURE.search(plain(name)):
        unit = (group.unit or unit) if is_value else (unit or group.unit)
        unit = unit or split_unit(group.quantity)[1]
    title = group.name if group.name and is_value else f"{group.name} {name}".strip()
    return NamedSeries(
        title, unit, series, name, column + 1, table.parts[column], group.labels, group.quantity
    )


def _note_omissions(table: Table, omitted: _Omissions) -> None:
    def in_columns(counts: Counter[str]) -> str:
        return f"{counted(counts.total(), 'cell')} of {listed(list(counts), 6)}"

    if omitted.missing:
        table.notes.append(f"No value in {in_columns(omitted.missing)}.")
    for code, counts in sorted(omitted.codes.items())[:20]:
        table.notes.append(f"Left out the placeholder {code:.10g} in {in_columns(counts)}.")
    overruled, twice = (
        np.unique(np.concatenate([np.empty(0, int), *rows]))
        for rows in (omitted.overruled, omitted.twice)
    )
    note_dropped(table.notes, np.setdiff1d(twice, overruled), "that a later row repeats")
    note_dropped(
        table.notes, overruled, "whose time comes again with another value; the later is kept"
    )
    if omitted.unsure:
        table.notes.append(
            f"{counted(omitted.unsure, 'time')} in the hour that comes twice when the clocks go "
            "back could be either; the first is taken."
        )


def _with_units(series: list[NamedSeries], options: ReadOptions, path: Path) -> list[NamedSeries]:
    """Apply --unit. A plain unit is for the columns that state none and are no temperatures."""
    for text in options.units:
        name, _, unit = text.rpartition("=")
        for at, one in enumerate(series):
            if name:
                names = (one.name, one.column, split_unit(one.column)[0], str(one.position))
                applies = plain(name) in map(plain, (*names, f"column {one.position}"))
            else:
                for_temperature = is_temperature(unit.lstrip("-"))
                applies = one.unit is None and one.is_temperature == for_temperature
            if applies and not one.address:
                series[at] = replace(one, unit=unit.strip())
        if name and not any(one.unit == unit.strip() for one in series):
            raise InputError(
                f"{path}: --unit names {quoted(name)}, which is not in the file. "
                f"Use one of {listed([one.name for one in series])}."
            )
    return series
