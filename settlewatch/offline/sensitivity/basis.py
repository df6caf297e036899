"""Polynomials that are orthonormal under an input's distribution."""

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from numpy.polynomial.legendre import legvander
from scipy.special import factorial

from settlewatch.domain.arrays import Floats
from settlewatch.offline.sensitivity.distributions import Distribution

MAX_DEGREE = 20
# Higher Hermite polynomials have most of their variance in tails that no sample reaches.
MAX_UNBOUNDED_DEGREE = 8


def polynomials(distribution: Distribution, values: Floats, *, as_uniform: bool = False) -> Floats:
    """Evaluate the polynomials: a row for each value and a column for each degree, from zero.

    `as_uniform` maps an unbounded input to a uniform one, which suits responses that level off.
    """
    if distribution.family == "empirical":
        return _of_sample(_ranks(values) if as_uniform else distribution.standard(values))
    standard = distribution.standard(values)
    if distribution.bounded or as_uniform:
        uniform = standard if distribution.bounded else 2 * distribution.cdf(values) - 1
        return legvander(uniform, MAX_DEGREE) * np.sqrt(2 * np.arange(MAX_DEGREE + 1) + 1)
    degrees = np.arange(MAX_UNBOUNDED_DEGREE + 1)
    return hermevander(standard, MAX_UNBOUNDED_DEGREE) / np.sqrt(factorial(degrees))


def _ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / len(values) - 1


def _of_sample(values: Floats) -> Floats:
    """Stieltjes's procedure, with the sample as the distribution. k levels allow degree k - 1."""
    columns = np.ones((len(values), 1))
    for _ in range(min(12, len(np.unique(values)) - 1)):
        column = values * columns[:, -1]
        for _ in range(2):
            column = column - columns @ (columns.T @ column) / len(values)
        if column.std() < 1e-8:
            break
        columns = np.column_stack([columns, column / column.std()])
    return columns
