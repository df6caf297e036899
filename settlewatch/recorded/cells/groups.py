"""Grouping rows. A grouping is a code for each row, counted from 0 in order of appearance."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from settlewatch.domain.arrays import Indices


def refine(group: Indices, codes: Indices) -> Indices:
    """Split the groups so that rows stay together only if their codes are equal too."""
    if not codes.any():
        return group
    return pd.factorize(group * (int(codes.max()) + 1) + codes)[0] if group.any() else codes


def group_equal_rows(matrix: NDArray[np.uint8]) -> Indices:
    """Group equal rows of bytes, eight bytes at a time."""
    if spare := -matrix.shape[1] % 8:
        matrix = np.pad(matrix, ((0, 0), (0, spare)))
    group = np.zeros(len(matrix), np.intp)
    for word in matrix.view(np.uint64).T:
        if (word != word[:1]).any():
            group = refine(group, pd.factorize(word, size_hint=64)[0])
    return group


def rows_of_each(group: Indices) -> list[Indices]:
    """Return the rows of each group, in their order."""
    counts = np.bincount(group)
    # Narrow integers get numpy's radix sort.
    order = np.argsort(group.astype(np.min_scalar_type(len(counts))), kind="stable")
    return np.split(order, np.cumsum(counts)[:-1])
