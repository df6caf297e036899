"""The stack's candidates: a few steady ones, then networks, XGBoost and LightGBM at random."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
lazy import lightgbm
lazy import xgboost
lazy from scipy.linalg import cho_factor, cho_solve, solve
lazy from scipy.optimize import minimize
lazy from sklearn.ensemble import ExtraTreesRegressor
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.linear_model import RidgeCV
lazy from sklearn.neural_network import MLPRegressor

from settlewatch.domain.arrays import Floats
from settlewatch.offline.period.fitted import (
    Boosted,
    Fitted,
    Forest,
    Kernel,
    Linear,
    Network,
    Tree,
    matern,
)

MAX_KERNEL_ROWS = 1500
MAX_TUNING_ROWS = 400


@dataclass(frozen=True)
class Candidate:
    """`fit` takes the matrix, a target of unit variance and the rows' weights.

    The target is what the power law leaves of the log period or, if `direct`, all of it.
    """

    name: str
    fit: Callable[[Floats, Floats, Floats], Fitted]
    direct: bool = False


def candidates(per_family: int, seed: int) -> Iterator[Candidate]:
    """Yield the learners. Families alternate, so a budget that runs out leaves a mixed stack."""
    random, trees = np.random.default_rng(seed), partial(_extra_trees, seed=seed)
    yield Candidate("power law", lambda *_: Linear(0.0, np.zeros(0)))
    yield Candidate("ridge", ridge)
    yield Candidate("extra trees", partial(trees, leaf=3, share=0.4))
    yield Candidate("extra trees, direct", partial(trees, leaf=4, share=0.5), direct=True)
    yield Candidate("Gaussian process", _gaussian_process)
    yield Candidate("robust kernel", _robust_kernel)
    for number in range(1, per_family + 1):
        direct = number % 2 == 1
        yield Candidate(
            f"LightGBM {number}", partial(_lightgbm, _draw_lightgbm(random)), not direct
        )
        yield Candidate(f"XGBoost {number}", partial(_xgboost, _draw_xgboost(random)), direct)
        yield Candidate(f"network {number}", partial(_network, _draw_network(random)))


def ridge(matrix: Floats, target: Floats, weights: Floats) -> Linear:
    fitted = RidgeCV(np.logspace(-2, 3, 11)).fit(matrix, target, weights)
    return Linear(float(fitted.intercept_), fitted.coef_)


def _extra_trees(
    matrix: Floats, target: Floats, weights: Floats, *, leaf: int, share: float, seed: int
) -> Forest:
    forest = ExtraTreesRegressor(
        100, min_samples_leaf=leaf + len(target) // 5000, max_features=share, random_state=seed
    )
    trees = []
    for grown in (each.tree_ for each in forest.fit(matrix, target, weights).estimators_):
        children = np.column_stack([grown.children_left, grown.children_right])
        number = np.where(grown.children_left < 0, grown.value.ravel(), grown.threshold)
        trees.append(Tree(children, grown.feature.copy(), number.round(6)))
    return Forest(trees)


def _gaussian_process(matrix: Floats, target: Floats, weights: Floats) -> Kernel:
    """Fit a Gaussian process with a length scale for each feature, tuned on a sample of rows."""
    rows = np.random.default_rng(0).permutation(len(target))[:MAX_KERNEL_ROWS]
    few = rows[:MAX_TUNING_ROWS]
    start = np.log([*np.full(matrix.shape[1], 1 / np.sqrt(matrix.shape[1])), 0.3])
    arguments = matrix[few], target[few], start
    bounds = [(-8, 4)] * len(start)
    best = minimize(_loss, start, arguments, jac=True, bounds=bounds, options={"maxfun": 15}).x
    scales, noise = np.exp(best[:-1]), np.exp(best[-1])
    points = matrix[rows] * scales
    covariance = matern(points, points)[0] + np.diag(noise / weights[rows])
    return Kernel(scales, points, solve(covariance, target[rows], assume_a="pos"))


def _robust_kernel(matrix: Floats, target: Floats, weights: Floats) -> Kernel:
    """For scattered, measured periods: a rough kernel, refitted with outliers weighted down."""
    rows = np.random.default_rng(0).permutation(len(target))[:MAX_KERNEL_ROWS]
    scales = np.full(matrix.shape[1], 0.5 / np.sqrt(matrix.shape[1]))
    points, noise = matrix[rows] * scales, 0.25 / weights[rows]
    kernel = matern(points, points)[1]
    for _ in range(3):
        fitted = solve(kernel + np.diag(noise), target[rows], assume_a="pos")
        residuals = abs(fitted * noise)
        typical = max(float(np.median(residuals)), 1e-9)
        noise = 0.2 / weights[rows] * np.maximum(residuals / typical, 1)
    return Kernel(scales, points, fitted, rough=True)


def _loss(logs: Floats, matrix: Floats, target: Floats, prior: Floats) -> tuple[float, Floats]:
    """Minus the log-posterior of the scales and the noise, and its gradient."""
    points, noise, count = matrix * np.exp(logs[:-1]), np.exp(logs[-1]), len(target)
    kernel, slope = matern(points, points)
    factor = cho_factor(kernel + noise * np.eye(count))
    inverse = cho_solve(factor, np.eye(count))
    weights = inverse @ target
    variance = max(target @ weights / count, 1e-12)
    pull = np.outer(weights, weights) / variance - inverse
    spread = pull * slope
    by_scale = spread.sum(axis=1) @ points**2 - (points * (spread @ points)).sum(axis=0)
    value = count / 2 * np.log(variance) + np.log(factor[0].diagonal()).sum()
    gradient = np.r_[by_scale, -noise * pull.trace() / 2]
    return float(value + ((logs - prior) ** 2).sum() / 2), gradient + logs - prior


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _rounds(rows: int) -> int:
    """Return the number of boosting rounds: fewer for a small table, which overfits sooner."""
    return int(np.clip(10 * np.sqrt(rows), 60, 600))


def _draw_lightgbm(random: np.random.Generator) -> dict[str, Any]:
    return {
        "objective": "huber",
        "learning_rate": _log_uniform(random, 0.03, 0.1),
        "num_leaves": round(_log_uniform(random, 6, 40)),
        "min_data_in_leaf": round(_log_uniform(random, 3, 12)),
        "feature_fraction": random.uniform(0.4, 0.9),
        "extra_trees": bool(random.random() < 0.8),
        "seed": int(random.integers(2**31)),
    }


def _lightgbm(settings: dict[str, Any], matrix: Floats, target: Floats, weights: Floats) -> Boosted:
    settings = settings | {"num_threads": 1, "verbose": -1}
    rows = lightgbm.Dataset(matrix, target, weight=weights)
    booster = lightgbm.train(settings, rows, _rounds(len(target)))
    return Boosted("lightgbm", booster.model_to_string())


def _draw_xgboost(random: np.random.Generator) -> dict[str, Any]:
    return {
        "eta": _log_uniform(random, 0.015, 0.06),
        "max_depth": int(random.integers(3, 9)),
        "min_child_weight": _log_uniform(random, 1, 6),
        "subsample": random.uniform(0.6, 0.9),
        "colsample_bynode": random.uniform(0.2, 0.7),
        "seed": int(random.integers(2**31)),
    }


def _xgboost(settings: dict[str, Any], matrix: Floats, target: Floats, weights: Floats) -> Boosted:
    settings = settings | {"nthread": 1, "max_bin": 128}
    rows = xgboost.DMatrix(matrix, target, weight=weights, nthread=1)
    booster = xgboost.train(settings, rows, _rounds(len(target)))
    return Boosted("xgboost", booster.save_raw("json").decode())


def _draw_network(random: np.random.Generator) -> dict[str, Any]:
    shapes = ((50, 40, 30), (100,), (64, 32))
    return {
        "hidden_layer_sizes": shapes[random.integers(len(shapes))],
        "activation": str(random.choice(["relu", "tanh", "logistic"], p=(0.5, 0.4, 0.1))),
        "learning_rate_init": _log_uniform(random, 2e-3, 1e-2),
        "alpha": _log_uniform(random, 1e-3, 0.3),
        "random_state": int(random.integers(2**31)),
    }


def _network(settings: dict[str, Any], matrix: Floats, target: Floats, _: Floats) -> Network:
    """Fit a network, stopping once a tenth of the rows, set aside, no longer improves."""
    network = MLPRegressor(
        **settings, max_iter=150, early_stopping=len(target) >= 50, n_iter_no_change=12
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit(matrix, target)
    return Network(settings["activation"], network.coefs_, network.intercepts_)
