"""One series of a file, with the temperature that goes with it."""

import re
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.instruments import Instrument
from settlewatch.recorded.cells import words
from settlewatch.recorded.cells.units import convert, split_unit
from settlewatch.recorded.cells.words import listed, plain, quoted
from settlewatch.recorded.contents import NamedSeries, Recorded

_SPACE = re.compile(r"(?<=\D) | (?=\D)")  # but "1 12" is not "11 2"


@dataclass(frozen=True)
class Picked:
    name: str
    unit: str | None  # of `value`, which is as the file gives it
    time_ms: NDArray[np.int64]
    value: Floats
    temperature_c: Floats | None  # at the same times; NaN where there is none
    zone: tzinfo


def measured(recorded: Recorded) -> list[NamedSeries]:
    """The series that are neither temperatures nor row counters, if there are any."""
    series = [one for one in recorded.series if len(one.series.value)]
    wanted = [
        one
        for one in series
        if not one.is_temperature and not words.COUNTER.fullmatch(plain(one.column))
    ]
    return wanted or series


def series_named(series: list[NamedSeries], name: str) -> list[NamedSeries]:
    """Return the series that a name matches exactly, or else by the first looser test that fits."""
    key = plain(name)
    tests = (
        lambda s: s.name == name,
        lambda s: plain(s.name) == key,
        lambda s: plain(split_unit(s.name)[0]) == key,
        lambda s: _SPACE.sub("", plain(s.name)) == _SPACE.sub("", key),
        lambda s: key in (plain(s.column), plain(split_unit(s.column)[0]), f"column {s.position}"),
        lambda s: key in map(plain, s.labels + s.headings) and not s.is_temperature,
    )
    return next((found for test in tests if key and (found := list(filter(test, series)))), [])


def pick(recorded: Recorded, name: str | None = None) -> Picked:
    """The series of that name, or without a name the only one that is measured."""
    found = series_named(recorded.series, name) if name else measured(recorded)
    if len(found) != 1:
        problem = f"there is no series {quoted(name)}" if not found else "there are several series"
        names = [one.name for one in found or recorded.series]
        raise InputError(f"{recorded.place}: {problem}. Give --series one of {listed(names, 30)}.")
    (one,) = found
    time_ms, temperature_c = one.series.time_ms, None
    if partner := temperature_of(one, recorded.series):
        celsius = convert(partner.series.value, partner.unit or "°C", "°C")
        if celsius is not None and len(celsius):
            at = np.minimum(partner.series.time_ms.searchsorted(time_ms), len(celsius) - 1)
            temperature_c = np.where(partner.series.time_ms[at] == time_ms, celsius[at], np.nan)
    return Picked(one.name, one.unit, time_ms, one.series.value, temperature_c, recorded.zone)


def values_by_channel(picked: Picked, instrument: Instrument, place: str) -> dict[str, list[float]]:
    """Return the series as the instrument's first channel, with its temperature if it has one."""
    channel = instrument.channels[0]
    value = convert(picked.value, picked.unit or channel.unit, channel.unit)
    if value is None:
        raise InputError(
            f"{place}: {picked.name!r} is in {picked.unit}, and a {instrument.kind} point needs "
            f"{channel.unit}. Give --kind or --unit."
        )
    values = {channel.name: value.tolist()}
    if picked.temperature_c is not None and np.isfinite(picked.temperature_c).any():
        values[TEMPERATURE] = picked.temperature_c.tolist()
    return values


def temperature_of(one: NamedSeries, series: list[NamedSeries]) -> NamedSeries | None:
    """The temperature whose name has most in common with this series', if one stands out."""
    if one.is_temperature:
        return None
    own = set(plain(one.name).split())
    others = [s for s in series if s.is_temperature and _same_place(s, one)]
    shared = [len(own & set(plain(s.name).split())) for s in others]
    best = [s for s, count in zip(others, shared, strict=True) if count == max(shared)]
    return best[0] if len(best) == 1 else None


def _same_place(temperature: NamedSeries, one: NamedSeries) -> bool:
    """Whether the labels differ at most in the one that says "temperature"."""
    return all(
        theirs == ours or words.TEMPERATURE.search(plain(theirs))
        for theirs, ours in zip(temperature.labels, one.labels, strict=False)
    )
