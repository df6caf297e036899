"""Statistics of short lists, where numpy's cost for each call would dominate."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import sqrt

MAD_TO_SIGMA = 1.4826


def median(values: Iterable[float]) -> float:
    return middle(sorted(values))


def middle(ordered: Sequence[float]) -> float:
    """Return the median of values that are in order."""
    half = len(ordered) // 2
    return (ordered[half] + ordered[~half]) / 2


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def jitter(series: Iterable[Sequence[float]]) -> float:
    """A standard deviation from successive differences, which a trend or a step barely moves."""
    steps = [abs(second - first) for values in series for first, second in pairwise(values)]
    return MAD_TO_SIGMA * median(steps) / sqrt(2) if steps else 0.0


def allow_for_few(spread: float, count: int) -> float:
    """A spread that rests on few days may well be too low."""
    return spread * (1 + 1 / max(count, 1))
