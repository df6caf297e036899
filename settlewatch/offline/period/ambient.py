"""An ambient vibration record: channels of acceleration at a steady rate."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError
from settlewatch.offline.period.features import is_numeric
from settlewatch.offline.tables import RowError, numbers, plain, require

MIN_SAMPLES, MAX_CHANNELS = 1000, 64
_TIME = re.compile(r"(t|time|timestamp|datetime|seconds|时间)(?P<unit>s|sec|seconds|ms)?")
_NOT_MOTION = re.compile(r"temp|humid|batt|volt|温度")


@dataclass(frozen=True)
class Ambient:
    """`samples` has a column for each channel."""

    channels: list[str]
    samples: Floats
    rate_hz: float
    notes: list[str]

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz


def read_ambient(
    table: pd.DataFrame, rate_hz: float | None = None, channels: list[str] | None = None
) -> Ambient:
    """The rate comes from a column of times, if there is one. By default the channels are all
    numeric columns except counters, constants and temperatures.
    """
    if len(table) < MIN_SAMPLES:
        raise InputError(f"There are {len(table)} samples. Record at least {MIN_SAMPLES:,}.")
    time = next((name for name in table.columns if _TIME.fullmatch(plain(name))), None)
    rate_hz, slots = _timing(table, time, rate_hz)
    named = [require(table, name) for name in channels or ()]
    names = named or [name for name in table.columns if name != time and _is_motion(table, name)]
    if not 1 <= len(names) <= MAX_CHANNELS:
        raise InputError(f"Found {len(names)} channels that vary. Name 1 to 64 in --channels.")
    notes = []
    if unused := [name for name in table.columns if name not in (*names, time)]:
        notes.append(f"Not taken as motion: {', '.join(unused)}.")
    columns, every = [], np.arange(slots[-1] + 1)
    for name in names:
        values = numbers(table, name)
        known = np.isfinite(values)
        if known.sum() < 0.95 * len(every) or np.ptp(values[known]) == 0:
            raise InputError(
                f"Channel {name!r} is constant, or over 5 % of it is missing. "
                "Use an unbroken record, or name the sound channels in --channels."
            )
        if missing := len(every) - int(known.sum()):
            notes.append(f"{name}: {missing} missing samples were bridged.")
        columns.append(np.interp(every, slots[known], values[known]))
    return Ambient(names, np.column_stack(columns), rate_hz, notes)


def _is_motion(table: pd.DataFrame, name: str) -> bool:
    if not is_numeric(table, name) or _NOT_MOTION.search(plain(name)):
        return False
    steps = np.diff(numbers(table, name))
    return bool(min((steps > 0).mean(), (steps < 0).mean()) > 0.01)


def _timing(table: pd.DataFrame, time: str | None, stated_hz: float | None) -> tuple[float, Floats]:
    """The rate, and each row's place on the grid of samples, which may have gaps."""
    slots = np.arange(len(table), dtype=float)
    if stated_hz is not None and not 0 < stated_hz <= 1e6:
        raise InputError("--rate-hz must be above 0, and at most 1,000,000.")
    if time is None:
        if stated_hz is None:
            raise InputError("There is no column of times. Give the sampling rate with --rate-hz.")
        return stated_hz, slots
    time_s = _seconds(table, time)
    steps_s = np.diff(time_s)
    for row in np.flatnonzero(~(steps_s >= 0))[:1]:
        raise RowError(row + 1, time, "the time is unreadable or goes back. Correct it.")
    step_s = float(np.median(steps_s))
    # Times rounded to about a step show no gaps, but still give the mean rate.
    if step_s > 0 and steps_s.min() > 0.6 * step_s:
        slots = np.r_[0, np.cumsum(np.round(steps_s / step_s))]
    if time_s[-1] == time_s[0] or slots[-1] > 1.05 * len(slots):
        raise InputError(f"Column {time!r} does not rise steadily. Use an unbroken record.")
    rate_hz = float(slots[-1] / (time_s[-1] - time_s[0]))
    if stated_hz is not None and abs(stated_hz / rate_hz - 1) > 0.02:
        raise InputError(
            f"Column {time!r} gives {rate_hz:.4g} Hz, not {stated_hz:g}. "
            "Leave out --rate-hz or, if the times are in milliseconds, name the column time_ms."
        )
    return stated_hz or rate_hz, slots


def _seconds(table: pd.DataFrame, time: str) -> Floats:
    if is_numeric(table, time):
        in_ms = plain(time).endswith("ms") or table.attrs.get("units", {}).get(time) == "ms"
        return numbers(table, time) / (1000 if in_ms else 1)
    times = pd.to_datetime(table[time], format="ISO8601", utc=True, errors="coerce")
    return np.asarray((times - times.iloc[0]).dt.total_seconds(), dtype=np.float64)
