"""Operations that take floats or arrays alike. On floats, numpy's own cost ten times as much."""

from functools import reduce
from math import inf
from typing import Any

import numpy as np

# A float, or an array with one for each case that is looked at. A vector is complex: x + iy.
type Values = Any


def minimum(*values: Values) -> Values:
    return reduce(np.minimum, values) if np.ndarray in map(type, values) else min(values)


def maximum(*values: Values) -> Values:
    return reduce(np.maximum, values) if np.ndarray in map(type, values) else max(values)


def where(condition: Values, then: Values, otherwise: Values) -> Values:
    if type(condition) is np.ndarray:
        return np.where(condition, then, otherwise)
    return then if condition else otherwise


def only_if(condition: Values) -> Values:
    """Return a utilisation that never governs where the condition holds, and zero elsewhere."""
    return where(condition, inf, 0.0)


def unless(condition: Values) -> Values:
    """The opposite of `only_if`."""
    return where(condition, 0.0, inf)


def agreed(first: Values, second: Values) -> Values:
    """Return what two estimates of a change both support: the smaller, or 0 if signs differ."""
    return where(first * second > 0, where(abs(first) < abs(second), first, second), 0.0)
