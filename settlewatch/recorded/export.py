"""Our own CSV layout, written and read back without loss."""

import re

import numpy as np

from settlewatch.domain.arrays import Indices
from settlewatch.domain.record import Series
from settlewatch.domain.sweeps import OK
from settlewatch.recorded.cells.groups import refine
from settlewatch.recorded.cells.units import split_unit
from settlewatch.recorded.cells.words import plain
from settlewatch.recorded.contents import NamedSeries, in_time_order
from settlewatch.recorded.tables.body import note_dropped
from settlewatch.recorded.tables.columns import Table
from settlewatch.recorded.tables.labels import split_rows
from settlewatch.recorded.times.timeline import Timeline
from settlewatch.recorded.times.zones import settle_repeated_hours
from settlewatch.recorded.writing import COLUMNS, unescape_cell


def is_export(table: Table) -> bool:
    return set(COLUMNS[:-1]) <= set(map(plain, table.names))


def read_export(table: Table, timeline: Timeline) -> list[NamedSeries]:
    """Read the series of an export. Values are taken as they stand: here -9999 is a reading."""
    at = {plain(name): column for column, name in enumerate(table.names)}
    value = table.numbers(at["value"]).value
    quality, codes = _qualities(table, at.get("quality"))
    failed = np.array([code != OK for code in codes])[quality]
    note_dropped(table.notes, table.frame.index[~failed & np.isnan(value)], "with no number")
    keys = [table.texts(at[name], exact=True) for name in ("structure", "point", "channel")]
    group = refine(refine(keys[0][0], keys[1][0]), keys[2][0])
    found, repeats, unnamed = [], [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for rows in split_rows(table, group):
        structure, point, channel = (unescape_cell(names[index[rows[0]]]) for index, names in keys)
        if not (structure and point and channel):
            unnamed.append(rows)
            continue
        rows = rows[failed[rows] | ~np.isnan(value[rows])]
        time_ms, _ = settle_repeated_hours(timeline.time_ms[rows], timeline.late_ms[rows])
        kept, replacement = in_time_order(time_ms)
        repeats.append(rows[np.flatnonzero(replacement != np.arange(len(replacement)))])
        rows, time_ms = rows[kept], time_ms[kept]
        bad = failed[rows]
        reasons = {int(t): codes[q] for t, q in zip(time_ms[bad], quality[rows[bad]], strict=True)}
        address = (structure, point, channel)
        series = Series(time_ms[~bad], value[rows[~bad]], reasons)
        unit = split_unit(channel)[1]
        found.append(
            NamedSeries(" ".join(address), unit, series, channel, labels=address, address=address)
        )
    for rows_left, why in (
        (unnamed, "with no structure, point or channel"),
        (repeats, "whose time comes again; the later is kept"),
    ):
        note_dropped(table.notes, table.frame.index[np.sort(np.concatenate(rows_left))], why)
    return [one for one in found if len(one.series.value) or one.series.failed]


def _qualities(table: Table, column: int | None) -> tuple[Indices, list[str]]:
    if column is None:
        return np.zeros(len(table.frame), np.intp), [OK]
    index, names = table.texts(column, exact=True)
    codes = [re.sub(r"[^a-z0-9_-]", "_", unescape_cell(name).lower()) for name in names]
    return index, [code[:40] or OK for code in codes]
