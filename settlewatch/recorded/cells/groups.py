"""Grouping rows. A grouping is a code for each row, counted from 0 in order of appearance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Codes = NDArray[np.intp]


def refine(group: Codes, codes: Codes) -> Codes:
    """Rows stay together only if they are together in both."""
    if not codes.any():
        return group
    return pd.factorize(group * (int(codes.max()) + 1) + codes)[0] if group.any() else codes


def alike(matrix: NDArray[np.uint8]) -> Codes:
    """Group equal rows of bytes, eight bytes at a time."""
    if spare := -matrix.shape[1] % 8:
        matrix = np.pad(matrix, ((0, 0), (0, spare)))
    group = np.zeros(len(matrix), np.intp)
    for word in matrix.view(np.uint64).T:
        if (word != word[:1]).any():
            group = refine(group, pd.factorize(word, size_hint=64)[0])
    return group


def rows_of_each(group: Codes) -> list[NDArray[np.intp]]:
    counts = np.bincount(group)
    # Narrow integers get numpy's radix sort.
    order = np.argsort(group.astype(np.min_scalar_type(len(counts))), kind="stable")
    return np.split(order, np.cumsum(counts)[:-1])
