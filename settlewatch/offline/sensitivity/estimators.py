"""Four estimators of Sobol indices from runs: polynomial chaos, and the paper's three."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
lazy from SALib.analyze import sobol
lazy from scipy.special import stdtrit
lazy from sklearn.ensemble import RandomForestRegressor
lazy from sklearn.linear_model import Lars

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import InputError, require_extra
from settlewatch.offline.folds import split
from settlewatch.offline.sensitivity import chaos
from settlewatch.offline.sensitivity.basis import polynomials
from settlewatch.offline.sensitivity.distributions import refitted
from settlewatch.offline.sensitivity.runs import Runs


@dataclass(frozen=True)
class Estimate:
    """`indices` has first-order indices in one row and totals in a second; so has each bound.

    `held_out` is each finished run's standardised output, predicted without that run.
    """

    indices: Floats
    bounds: tuple[Floats, Floats] | None = None
    held_out: Floats | None = None
    interactions: dict[tuple[int, ...], float] = field(default_factory=dict)
    inc_mse_percent: Floats | None = None


def by_chaos(runs: Runs, seed: int) -> Estimate:
    """Fit a polynomial chaos. Each fold repeats the search, so lucky terms hide no error."""
    values, output = runs.finished()
    # Many runs leave little to chance, so fewer repeats will do.
    searches, folds = (3, 8) if len(output) <= 128 else (1, 6 if len(output) <= 512 else 4)
    as_uniform, expansion = _best_expansion(runs, values, output)
    predicted, found = np.empty((2, len(output))), []
    for training, rows in split(np.arange(len(output)), folds, seed):
        basis = _basis(runs, values, as_uniform, training)
        known = [b[training] for b in basis], output[training]
        parts = chaos.fit(*known, searches), chaos.fit_linear(*known)
        predicted[:, rows] = [part.predict([b[rows] for b in basis]) for part in parts]
        found.append([part.indices() for part in parts])
    # With few runs of a rough response, the search can do worse than a straight line.
    choice = int(((predicted - output) ** 2).sum(axis=1).argmin())
    if choice:
        expansion = chaos.fit_linear(_basis(runs, values, as_uniform), output)
    held_out, replicates = predicted[choice], [each[choice] for each in found]
    indices = expansion.indices()
    jackknife = stdtrit(folds - 1, 0.975) * np.sqrt(folds - 1) * np.std(replicates, axis=0)
    # The variance that the fit misses could belong to any input, or to none.
    missed = min(float(np.mean((held_out - output) ** 2)), 1)
    bounds = (
        indices - np.hypot(jackknife, missed * indices),
        indices + np.hypot(jackknife, missed * (1 - indices)),
    )
    return Estimate(indices, bounds, held_out, _interactions(expansion))


def _basis(
    runs: Runs, values: Floats, as_uniform: bool, rows: Indices | None = None
) -> chaos.Basis:
    """Return the polynomials. With `rows`, recognised distributions are refitted to those runs."""
    basis = []
    for (name, each), column in zip(runs.inputs.items(), values.T, strict=True):
        if rows is not None and name in runs.recognised:
            each = refitted(each, column, rows)
        basis.append(polynomials(each, column, as_uniform=as_uniform))
    return basis


def _best_expansion(runs: Runs, values: Floats, output: Floats) -> tuple[bool, chaos.Expansion]:
    plain = chaos.fit(_basis(runs, values, as_uniform=False), output)
    if all(each.bounded for each in runs.inputs.values()) or plain.error < 1e-3:
        return False, plain
    as_uniform = chaos.fit(_basis(runs, values, as_uniform=True), output)
    return (True, as_uniform) if as_uniform.error < plain.error else (False, plain)


def _interactions(expansion: chaos.Expansion) -> dict[tuple[int, ...], float]:
    by_inputs: dict[tuple[int, ...], float] = defaultdict(float)
    for degrees, fraction in zip(expansion.degrees, expansion.variance_fractions(), strict=True):
        if len(involved := tuple(np.flatnonzero(degrees).tolist())) > 1:
            by_inputs[involved] += float(fraction)
    ranked = sorted(by_inputs.items(), key=lambda item: -item[1])
    return {involved: fraction for involved, fraction in ranked if fraction >= 0.01}


def by_lars(runs: Runs, seed: int) -> Estimate:
    """Each input's fraction of the variance in a linear fit, which is blind to interactions."""
    values, output = runs.finished()
    values = (values - values.mean(axis=0)) / values.std(axis=0)

    def fitted(rows: Indices) -> Lars:
        return Lars(n_nonzero_coefs=len(rows) // 2).fit(values[rows], output[rows])

    held_out = np.empty(len(output))
    for training, rows in split(np.arange(len(output)), 10, seed):
        held_out[rows] = fitted(training).predict(values[rows])
    whole = fitted(np.arange(len(output)))
    # Shared out by the slopes, so that chance correlations in a small sample add no variance.
    fractions = whole.score(values, output) * whole.coef_**2 / max((whole.coef_**2).sum(), 1e-300)
    return Estimate(np.array([fractions, fractions]), None, held_out)


def by_forest(runs: Runs, seed: int) -> Estimate:
    """Totals from the out-of-bag error, which rises by twice an input's total variance when that
    input is shuffled; first-order indices from the forest's mean response to each input.
    """
    random = np.random.default_rng(seed)
    values, output = runs.finished()
    values = ((values - values.mean(axis=0)) / values.std(axis=0)).astype(np.float32)
    trees = int(np.clip(200_000 // len(output), 60, 300))
    forest = RandomForestRegressor(
        trees, max_samples=min(len(output), 10_000), oob_score=True, random_state=seed
    ).fit(values, output)
    errors = np.zeros(values.shape[1] + 1)
    for tree, in_bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = random.permutation(np.setdiff1d(np.arange(len(output)), in_bag))[:2000]
        if len(rows):
            trials = _swapped(values[rows], values[random.integers(len(output), size=len(rows))])
            predicted = tree.predict(trials, check_input=False).reshape(len(errors), -1)
            errors += ((predicted - output[rows]) ** 2).mean(axis=1) / trees
    rise = errors[1:] - errors[0]
    background = values[random.permutation(len(values))[:128]]
    grid = np.quantile(values, (np.arange(32) + 0.5) / 32, axis=0, method="nearest")
    trials = _swapped(np.tile(background, (32, 1)), np.repeat(grid, len(background), axis=0))
    means = forest.predict(trials).reshape(len(errors), 32, -1).mean(axis=2)
    first = means[1:].var(axis=1)
    indices = np.array([first, np.maximum(rise / 2, first)])
    return Estimate(indices, None, forest.oob_prediction_, {}, 100 * rise / max(errors[0], 1e-12))


def _swapped(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The rows as they are, then again for each input with that one taken from `others`."""
    width = values.shape[1]
    return np.where(np.eye(width + 1, width, -1, bool)[:, None], others, values).reshape(-1, width)


def saltelli_blocks(runs: Runs) -> Floats | None:
    """The outputs as blocks (A, A with each input from B, B), if the runs have that layout."""
    width = len(runs.inputs)
    # A design for second-order indices has further rows before B; constant inputs add rows too.
    declared = width + len(runs.constants)
    for size in (declared + 2, 2 * declared + 2):
        if len(runs.output) % size:
            continue
        blocks = runs.values.reshape(-1, size, width)
        mixed = [np.where(own, blocks[:, -1], blocks[:, 0]) for own in np.eye(width, dtype=bool)]
        places = [np.flatnonzero((blocks == rows[:, None]).all(axis=(0, 2))) for rows in mixed]
        if width > 1 and all(len(found) for found in places):
            order = [0, *(int(found[0]) for found in places), -1]
            return runs.output.reshape(-1, size)[:, order]
    return None


def by_monte_carlo(runs: Runs, seed: int) -> Estimate:
    """Estimate by Saltelli's method, the reference: it fits nothing, and needs many runs."""
    require_extra("offline", "SALib")
    blocks = saltelli_blocks(runs)
    if blocks is not None:
        blocks = blocks[np.isfinite(blocks).all(axis=1)]
    if blocks is None or len(blocks) < 8:
        raise InputError(
            "The Monte Carlo reference needs at least 8 whole blocks of runs, in their order, "
            "from `sensitivity sample --saltelli`."
        )
    problem = {"num_vars": len(runs.inputs), "names": list(runs.inputs)}
    found = sobol.analyze(problem, blocks.ravel(), calc_second_order=False, seed=seed + 1)
    indices = np.array([found["S1"], found["ST"]])
    margin = np.array([found["S1_conf"], found["ST_conf"]])
    return Estimate(indices, (indices - margin, indices + margin))


METHODS = {"pce": by_chaos, "forest": by_forest, "lars": by_lars, "mc": by_monte_carlo}
