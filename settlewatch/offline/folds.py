"""Cross-validation folds that keep each group on one side of a split."""

import numpy as np
import pandas as pd

from settlewatch.domain.arrays import Indices
from settlewatch.domain.errors import InputError
from settlewatch.offline.tables import plain, require, texts


def group_labels(table: pd.DataFrame, column: str) -> list[str]:
    """Return the labels without case and spacing. Punctuation counts: 1.1 is not 11."""
    return ["".join(text.casefold().split()) for text in texts(table, require(table, column))]


def group_numbers(labels: list[str]) -> Indices:
    """Number the groups. A row with no label is a group of its own."""
    keys = [label if plain(label) else f" {row}" for row, label in enumerate(labels)]
    return pd.factorize(np.array(keys, dtype=object))[0]


def split(
    groups: Indices, count: int, seed: int, classes: Indices | None = None
) -> list[tuple[Indices, Indices]]:
    """Return up to `count` folds (training rows, held-out rows), about equal in each class."""
    members = np.unique(groups, return_inverse=True)[1]
    if members.max() == 0:
        raise InputError("Cross-validation needs at least two groups. Leave out --group.")
    classes = np.zeros_like(members) if classes is None else classes
    sizes = np.zeros((members.max() + 1, classes.max() + 1))
    np.add.at(sizes, (members, classes), 1)
    count = min(count, len(sizes))
    # Large groups go first, each to the fold that has least of its classes.
    jitter = np.random.default_rng(seed).uniform(1, 2, len(sizes))
    filled = np.zeros((count, sizes.shape[1]))
    fold_of = np.zeros(len(sizes), int)
    for group in np.argsort(-sizes.sum(axis=1) * jitter):
        fold_of[group] = np.argmin(filled @ sizes[group] + 1e-6 * filled.sum(axis=1))
        filled[fold_of[group]] += sizes[group]
    folds = fold_of[members]
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]
