"""The empirical rules that the paper compares with. Each gives -1 where it lacks its ratio.

The fixed thresholds are the customary ones, recalled and not checked against their sources.
"""

from collections.abc import Callable

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.offline.columns.ratios import Columns

type Rule = Callable[[Columns], Indices]


def by_strength(columns: Columns) -> Indices:
    """Flexure up to Vp/Vn = 0.6, shear above 1."""
    return _band(columns.ratio("Vp_over_Vn"), 0.6, 1.0)


def by_span(columns: Columns) -> Indices:
    """Flexure from a/D = 4, shear below 2."""
    return _band(-columns.ratio("a_over_D"), -4, -2)


def fit_strength(columns: Columns, modes: Indices) -> Rule:
    return _fit_band(lambda these: these.ratio("Vp_over_Vn"), columns, modes)


def fit_index(columns: Columns, modes: Indices) -> Rule:
    """The form of the paper's third rule: thresholds on a weighted sum of the four ratios."""

    def design(these: Columns) -> Floats:
        return np.column_stack([np.ones(len(these)), these.ratios[:, :4]])

    weights = np.linalg.lstsq(design(columns), modes)[0]
    return _fit_band(lambda these: design(these) @ weights, columns, modes)


def _fit_band(index: Callable[[Columns], Floats], columns: Columns, modes: Indices) -> Rule:
    """The two thresholds that call most training columns rightly."""
    values = index(columns)
    cuts = np.quantile(values, np.linspace(0, 1, 101))
    below = [(values[modes == mode] <= cuts[:, None]).sum(axis=1) for mode in range(3)]
    right = (below[0] - below[1])[:, None] + (below[1] - below[2])
    ordered = np.where(cuts[:, None] <= cuts, right, -np.inf)
    low, high = np.unravel_index(ordered.argmax(), ordered.shape)
    return lambda these: _band(index(these), cuts[low], cuts[high])


def _band(values: Floats, low: float, high: float) -> Indices:
    return np.where(np.isnan(values), -1, np.digitize(values, [low, high], right=True))
