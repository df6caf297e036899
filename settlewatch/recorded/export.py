"""Our own CSV layout, written and read back without loss."""

import re

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.record import Series
from settlewatch.domain.sweeps import OK
from settlewatch.recorded.cells.groups import refine
from settlewatch.recorded.cells.units import split_unit
from settlewatch.recorded.cells.words import plain
from settlewatch.recorded.contents import NamedSeries, in_time_order
from settlewatch.recorded.tables.body import left_out
from settlewatch.recorded.tables.columns import Table
from settlewatch.recorded.tables.labels import split
from settlewatch.recorded.times.timeline import Timeline
from settlewatch.recorded.times.zones import settle_repeated_hours
from settlewatch.recorded.writing import COLUMNS, unguard


def is_export(table: Table) -> bool:
    return set(COLUMNS[:-1]) <= set(map(plain, table.names))


def read_export(table: Table, timeline: Timeline) -> list[NamedSeries]:
    """Values are taken as they stand: here -9999 is a reading."""
    at = {plain(name): column for column, name in enumerate(table.names)}
    value = table.numbers(at["value"]).value
    quality, codes = _qualities(table, at.get("quality"))
    failed = np.array([code != OK for code in codes])[quality]
    left_out(table.notes, table.frame.index[~failed & np.isnan(value)], "with no number")
    keys = [table.texts(at[name], exact=True) for name in ("structure", "point", "channel")]
    group = refine(refine(keys[0][0], keys[1][0]), keys[2][0])
    found, repeats, unnamed = [], [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for rows in split(table, group):
        structure, point, channel = (unguard(names[index[rows[0]]]) for index, names in keys)
        if not (structure and point and channel):
            unnamed.append(rows)
            continue
        rows = rows[failed[rows] | ~np.isnan(value[rows])]
        time_ms, _ = settle_repeated_hours(timeline.time_ms[rows], timeline.late_ms[rows])
        kept, replacement = in_time_order(time_ms)
        repeats.append(rows[np.flatnonzero(replacement != np.arange(len(replacement)))])
        rows, time_ms = rows[kept], time_ms[kept]
        bad = failed[rows]
        reasons = dict(
            zip(time_ms[bad].tolist(), (codes[q] for q in quality[rows[bad]]), strict=True)
        )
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
        left_out(table.notes, table.frame.index[np.sort(np.concatenate(rows_left))], why)
    return [one for one in found if len(one.series.value) or one.series.failed]


def _qualities(table: Table, column: int | None) -> tuple[NDArray[np.intp], list[str]]:
    if column is None:
        return np.zeros(len(table.frame), np.intp), [OK]
    index, names = table.texts(column, exact=True)
    return index, [re.sub(r"[^a-z0-9_-]", "_", unguard(name).lower())[:40] or OK for name in names]
