"""A sweep as a layout and a flat list. Sweeps repeat their layout, so work on it is cached."""

from collections.abc import Mapping
from itertools import chain
from math import isfinite

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.record import Series
from settlewatch.domain.sweeps import Reading, Sweep

NOT_FINITE = "not-finite"

# The points, and the channels of each.
type Layout = tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]
type Piece = tuple[NDArray[np.int64], NDArray[np.float64]]


def flatten(sweep: Sweep) -> tuple[Layout, list[Reading]]:
    channels = sweep.points.values()
    layout = tuple(sweep.points), tuple(map(tuple, channels))
    return layout, list(chain.from_iterable(map(dict.values, channels)))


def keys_of(layout: Layout) -> list[tuple[str, str]]:
    return [(point, name) for point, names in zip(*layout, strict=True) for name in names]


def checked(reading: Reading) -> Reading:
    if isinstance(reading, str):
        return reading
    return float(reading) if isfinite(reading) else NOT_FINITE


def clean_fields(fields: Mapping[str, float | str]) -> dict[str, float | str]:
    """A result's fields as both stores keep them: text, or finite floats."""
    return {
        name: value if isinstance(value, str) else float(value)
        for name, value in fields.items()
        if isinstance(value, str) or isfinite(value)
    }


def join_series(pieces: list[Piece], failed: dict[int, str]) -> Series | None:
    """One channel from pieces in which NaN means no value. A value outranks a quality code."""
    time_ms = np.concatenate([np.empty(0, np.int64), *(piece[0] for piece in pieces)])
    value = np.concatenate([np.empty(0), *(piece[1] for piece in pieces)])
    absent = np.isnan(value)
    if absent.any():
        time_ms, value = time_ms[~absent], value[~absent]
    if len(pieces) > 1:
        order = np.argsort(time_ms, kind="stable")
        time_ms, value = time_ms[order], value[order]
    if failed:
        only_ms = np.setdiff1d(np.fromiter(failed, np.int64), time_ms, assume_unique=True)
        failed = {t: failed[t] for t in sorted(only_ms.tolist())}
    return Series(time_ms, value, failed) if len(time_ms) or failed else None
