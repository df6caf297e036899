"""Fewer points for a plot, with every peak and every silence still in it."""

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats, Integers

_INTERVALS_IN_A_GAP = 5
_STEPS_BESIDE = 5


class Curve(Struct, kw_only=True):
    """Real samples only. A null breaks the line where the point was silent.

    For daily values, `value` is the day's median and `low` and `high` are its extremes; the
    latest reading may follow the last day.
    """

    point: str
    quantity: str
    time_ms: list[int]
    value: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None


def thin(
    point: str,
    quantity: str,
    time_ms: Integers,
    value: Floats,
    buckets: int,
    extremes: tuple[Floats, Floats] | None = None,
) -> Curve:
    """Keep the lowest and highest sample of each of `buckets` equal spans, and each run's ends."""
    low, high = extremes or (value, value)
    before_gaps = _before_gaps(time_ms, buckets)
    kept = np.union1d(_peaks(time_ms, low, high, buckets), np.r_[before_gaps, before_gaps + 1])
    breaks = np.searchsorted(kept, before_gaps) + 1

    def column(values: Floats) -> list[float | None]:
        return np.insert(values[kept].round(5).astype(object), breaks, None).tolist()  # type: ignore[call-overload]

    return Curve(
        point=point,
        quantity=quantity,
        time_ms=np.insert(time_ms[kept], breaks, time_ms[before_gaps] + 1).tolist(),
        value=column(value),
        low=column(low) if extremes else None,
        high=column(high) if extremes else None,
    )


def _peaks(time_ms: Integers, low: Floats, high: Floats, buckets: int) -> NDArray[np.intp]:
    if len(time_ms) <= 2 * buckets:
        return np.arange(len(time_ms))
    bucket = (time_ms - time_ms[0]) * buckets // (time_ms[-1] - time_ms[0] + 1)
    starts = np.flatnonzero(np.diff(bucket, prepend=-1))
    lowest = np.lexsort((low, bucket))[starts]
    highest = np.lexsort((-high, bucket))[starts]
    return np.r_[0, lowest, highest, len(time_ms) - 1]


def _before_gaps(time_ms: Integers, buckets: int) -> NDArray[np.intp]:
    """A gap is long beside the usual step on both sides, so a change of interval is not one."""
    steps_ms = np.diff(time_ms)
    if len(steps_ms) < 3:
        return np.empty(0, np.intp)
    visible = np.flatnonzero(steps_ms > (time_ms[-1] - time_ms[0]) / buckets)
    padded_ms = np.pad(steps_ms, _STEPS_BESIDE)
    around_ms = sliding_window_view(padded_ms, 2 * _STEPS_BESIDE + 1)[visible]
    usual_ms = np.maximum(
        np.median(around_ms[:, :_STEPS_BESIDE], axis=1),
        np.median(around_ms[:, -_STEPS_BESIDE:], axis=1),
    )
    return visible[(usual_ms > 0) & (steps_ms[visible] > _INTERVALS_IN_A_GAP * usual_ms)]
