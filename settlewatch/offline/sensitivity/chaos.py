"""Sparse polynomial chaos: LARS picks the terms, least squares fits them, leave-one-out stops.

Plain LARS treats a high interaction of two idle inputs as just as likely as a main effect, and
with few runs it picks such terms by chance. So the search goes in rounds: the terms found so far
say which inputs and degrees matter, and thus which terms to offer next and how to weight them.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr, solve_triangular
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import lars_path

from settlewatch.domain.arrays import Floats, Indices

MAX_TERMS = 250
ROUNDS = 6
EXACT = 1e-9
MAX_SEARCH_RUNS = 1536
# Where each search starts: the prior size of an input's linear term, and its decay with degree.
START_PRIORS = ((0.3, 0.7), (0.3, 0.3), (0.9, 0.6))

# For each input, its polynomials at each run.
type Basis = list[Floats]


@dataclass(frozen=True)
class Expansion:
    """`degrees` has a row for each term and a column for each input; the constant is apart."""

    degrees: Indices
    coefficients: Floats
    constant: float
    error: float  # Corrected leave-one-out error, as a fraction of the variance.

    def predict(self, basis: Basis) -> Floats:
        return self.constant + _design(basis, self.degrees) @ self.coefficients

    def variance_fractions(self) -> Floats:
        """Each term's fraction of the variance."""
        squares = self.coefficients**2
        return squares / max(squares.sum(), 1e-300)

    def indices(self) -> Floats:
        """First-order Sobol indices in one row, total indices in a second."""
        involved = self.degrees > 0
        alone = involved & (involved.sum(axis=1, keepdims=True) == 1)
        return np.array([self.variance_fractions() @ alone, self.variance_fractions() @ involved])


def fit(basis: Basis, output: Floats, searches: int = len(START_PRIORS)) -> Expansion:
    """Search from different priors, and average the results by how well each predicts."""
    if len(output) > MAX_SEARCH_RUNS:
        rows = np.random.default_rng(0).permutation(len(output))[:MAX_SEARCH_RUNS]
        return _refit(fit([b[rows] for b in basis], output[rows], searches), basis, output)
    found = []
    for first, decay in START_PRIORS[:searches]:
        found += _search(basis, output, [first * decay ** np.arange(b.shape[1] - 1) for b in basis])
        if found[-1].error < EXACT:
            break
    return average(found)


def fit_linear(basis: Basis, output: Floats) -> Expansion:
    degrees = np.eye(len(basis), dtype=np.intp)
    return _select(_design(basis, degrees), degrees, np.ones(len(basis)), output)


def _refit(expansion: Expansion, basis: Basis, output: Floats) -> Expansion:
    """The same terms, fitted to more runs than could be searched, a block of runs at a time."""
    size = len(expansion.degrees) + 1
    gram, moments = np.zeros((size, size)), np.zeros(size)
    for start in range(0, len(output), 4096):
        rows = slice(start, start + 4096)
        design = _design([b[rows] for b in basis], expansion.degrees)
        design = np.column_stack([np.ones(len(design)), design])
        gram += design.T @ design
        moments += design.T @ output[rows]
    fitted = np.linalg.lstsq(gram, moments, rcond=1e-10)[0]
    return Expansion(expansion.degrees, fitted[1:].astype(float), float(fitted[0]), expansion.error)


def average(expansions: list[Expansion]) -> Expansion:
    errors = np.array([max(each.error, EXACT / 10) for each in expansions])
    weights = (errors.min() / errors) ** 4
    weights = np.where(weights > 0.01, weights, 0)
    weights /= weights.sum()
    kept = [(w, each) for w, each in zip(weights, expansions, strict=True) if w]
    every_term = np.vstack([each.degrees for _, each in kept])
    weighted = np.concatenate([weight * each.coefficients for weight, each in kept])
    degrees, places = np.unique(every_term, axis=0, return_inverse=True)
    coefficients = np.bincount(places.ravel(), weighted)
    constant = sum(weight * each.constant for weight, each in kept)
    return Expansion(degrees, coefficients.astype(float), float(constant), float(weights @ errors))


def _search(basis: Basis, output: Floats, priors: list[Floats]) -> list[Expansion]:
    """Return each round's fit. `priors` scale a term's expected size, by input and degree."""
    found: list[Expansion] = []
    offered = int(np.clip(6 * len(output), 400, 1000)) + 2 * len(basis)
    for _ in range(ROUNDS):
        degrees, sizes = _candidates(priors, offered)
        found.append(_select(_design(basis, degrees), degrees, np.sqrt(sizes), output))
        errors = [each.error for each in found]
        if errors[-1] < EXACT or (len(found) > 2 and min(errors[-2:]) > 0.9 * min(errors[:-2])):
            break
        priors = _updated_priors(average(found), priors)
    return found


def _updated_priors(expansion: Expansion, priors: list[Floats]) -> list[Floats]:
    variance_fractions, updated = expansion.variance_fractions(), []
    for degrees, old in zip(expansion.degrees.T, priors, strict=True):
        seen = np.sqrt(np.bincount(degrees, variance_fractions, len(old) + 1)[1:])
        # A degree not yet seen inherits from the two below it: even and odd responses skip one.
        padded = np.r_[0, 0, seen]
        floor = 0.1 * (np.sqrt(min(expansion.error, 1)) + seen.max()) * 0.6 ** np.arange(len(old))
        prior = np.max([seen, 0.4 * padded[:-2], 0.2 * padded[1:-1], floor], axis=0)
        updated.append(np.minimum(prior, 0.9))
    return updated


def _candidates(priors: list[Floats], count: int) -> tuple[Indices, Floats]:
    """Return the terms of greatest prior size. No factor exceeds 1, so pruning is exact."""
    degrees, sizes = np.zeros((1, 0), np.intp), np.ones(1)
    for factors in priors:
        products = np.outer(sizes, np.r_[1, factors])
        best = np.argsort(-products, axis=None, kind="stable")[: count + 1]
        term, degree = np.unravel_index(best, products.shape)
        degrees, sizes = np.column_stack([degrees[term], degree]), products[term, degree]
    return degrees[1:], sizes[1:]


def _design(basis: Basis, degrees: Indices) -> Floats:
    design = np.ones((len(degrees), len(basis[0])))
    for polynomials, wanted in zip(basis, degrees.T, strict=True):
        terms = np.flatnonzero(wanted)
        design[terms] *= polynomials.T[wanted[terms]]
    return design.T


def _select(design: Floats, degrees: Indices, weights: Floats, output: Floats) -> Expansion:
    """Of the first 0, 1, 2... terms that LARS takes, the set with the least error."""
    runs = len(output)
    order = _lars_order(design, weights, output, min(int(0.75 * runs), MAX_TERMS))
    q, r = qr(np.column_stack([np.ones(runs), design[:, order]]), mode="economic")
    dependent = np.flatnonzero(abs(r.diagonal()) < 1e-7 * np.sqrt(runs))
    usable = dependent[0] if len(dependent) else len(r)
    q, inverse = q[:, :usable], solve_triangular(r[:usable, :usable], np.eye(usable))
    # One factorisation gives the residuals and leverages of every nested fit.
    projections = q.T @ output
    residuals = output[:, None] - np.cumsum(q * projections, axis=1)
    left_out = residuals / np.maximum(1 - np.cumsum(q**2, axis=1), 1e-9)
    # Chapelle's correction, for many terms from few runs.
    terms = np.arange(1, usable + 1)
    correction = runs / (runs - terms) * (1 + np.cumsum((inverse**2).sum(axis=0)))
    errors = (left_out**2).mean(axis=0) * correction / max(output.var(), 1e-300)
    errors = np.maximum(errors, EXACT / 10)
    size = int(errors.argmin()) + 1
    fitted = inverse[:size, :size] @ projections[:size]
    return Expansion(degrees[order[: size - 1]], fitted[1:], float(fitted[0]), float(errors.min()))


def _lars_order(design: Floats, weights: Floats, output: Floats, count: int) -> Indices:
    centred = design - design.mean(axis=0)
    scaled = centred * (weights / weights.max() / np.maximum(centred.std(axis=0), 1e-3))
    # LARS stops at an absolute correlation, so a large scale lets it reach small terms.
    target = 1e6 * (output - output.mean()) / max(output.std(), 1e-300)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Dependent terms are just dropped.
        active = lars_path(scaled, target, method="lar", max_iter=count, return_path=False)[1]
    return np.array(active, dtype=np.intp)
