"""What a recorded file holds, once read."""

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Indices
from settlewatch.domain.record import Series
from settlewatch.recorded.cells import units, words


@dataclass(frozen=True)
class NamedSeries:
    name: str
    unit: str | None  # as the file or an option states it; the values are not converted
    series: Series
    column: str = ""  # the column's name
    position: int = 0  # and its number, from 1
    headings: tuple[str, ...] = ()  # the column's name, a part for each header row
    labels: tuple[str, ...] = ()  # what a long table's label columns and the sheet call it
    quantity: str = ""  # the label that says what was measured
    address: tuple[str, str, str] | None = None  # structure, point and channel, in our own export

    @property
    def is_temperature(self) -> bool:
        is_value = words.VALUE.fullmatch(words.plain(self.column))
        named = words.TEMPERATURE.search(words.plain(self.name if is_value else self.column))
        by_name = named and (not self.unit or units.converts(self.unit, "°C"))
        return units.is_temperature(self.unit) or bool(by_name)


@dataclass(frozen=True)
class Recorded:
    place: str
    series: list[NamedSeries]
    notes: list[str]  # what was assumed, and what was left out and why
    zone: tzinfo  # the one that its times are given in


def in_time_order(time_ms: NDArray[np.int64]) -> tuple[Indices | slice, Indices]:
    """The rows to keep, the last of each time, and for each row the one kept in its place."""
    if (time_ms[1:] > time_ms[:-1]).all():
        return slice(None), np.empty(0, np.intp)
    order = np.argsort(time_ms, kind="stable")
    last = np.append(np.diff(time_ms[order]) > 0, True)
    kept = order[last]
    replacement = np.empty(len(order), np.intp)
    replacement[order] = kept[np.cumsum(last) - last]
    return kept, replacement
