"""Records: one structure's raw readings in columns, for bulk work."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.sweeps import Reading, Sweep

_SWEEPS_PER_BLOCK = 4096


@dataclass(frozen=True)
class Series:
    """One channel. `time_ms` rises strictly; failed reads are kept apart from the values."""

    time_ms: NDArray[np.int64]
    value: NDArray[np.float64]
    failed: dict[int, str] = field(default_factory=dict)  # time_ms -> quality code


# Keyed by (point, channel).
type Record = dict[tuple[str, str], Series]


def sweeps_of(structure: str, record: Record) -> Iterator[Sweep]:
    """The record in time order, built a block at a time to keep memory small."""
    failed_ms = {
        key: np.array(sorted(series.failed), dtype=np.int64) for key, series in record.items()
    }
    if not record:
        return
    times_ms = np.unique(
        np.concatenate([*(s.time_ms for s in record.values()), *failed_ms.values()])
    )
    for start in range(0, len(times_ms), _SWEEPS_PER_BLOCK):
        block_ms = times_ms[start : start + _SWEEPS_PER_BLOCK].tolist()
        bounds_ms = (block_ms[0], block_ms[-1] + 1)
        points_at: dict[int, dict[str, dict[str, Reading]]] = {t: {} for t in block_ms}
        for (point, channel), series in record.items():
            for t in failed_ms[point, channel][
                slice(*failed_ms[point, channel].searchsorted(bounds_ms))
            ].tolist():
                points_at[t].setdefault(point, {})[channel] = series.failed[t]
            part = slice(*series.time_ms.searchsorted(bounds_ms))
            for t, value in zip(
                series.time_ms[part].tolist(), series.value[part].tolist(), strict=True
            ):
                points_at[t].setdefault(point, {})[channel] = value
        for t, points in points_at.items():
            yield Sweep(structure, t, points)
