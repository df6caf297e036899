"""Repeat the BLS paper's comparison on measured series: python -m benchmarks.bls_paper

As in the paper, each model maps a window of min-max scaled levels to the next one, trained on the
first 70 % of 131 readings. Its tunnel is not public, so the series are those of SETTLEWATCH_DATA.
"With the spline" interpolates tenfold before the split, as the paper does: each test value is then
a tenth of a step ahead, on a curve drawn through later readings, which is not forecasting.
"""

import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import CubicSpline
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks.forecast_score import measured_series
from settlewatch.forecast.broad import PAPER, BroadLearner
from settlewatch.forecast.series.history import History
from settlewatch.forecast.series.prediction import look_ahead

READINGS = 131
WINDOW = 6


def paper_bls(inputs, targets, tests):
    learner = BroadLearner.fit(inputs, targets[:, None], PAPER, np.random.default_rng(0))
    return learner.predict(tests)[:, 0]


def fitted(build: Callable) -> Callable:
    return lambda inputs, targets, tests: build().fit(inputs, targets).predict(tests)


def belief_svr():
    layers = [BernoulliRBM(16, batch_size=32, n_iter=10, random_state=seed) for seed in (0, 1)]
    return make_pipeline(*layers, SVR(C=10, epsilon=0.005))


MODELS = {
    "BLS, the paper's preset": paper_bls,
    "SVR": fitted(lambda: SVR(C=10, epsilon=0.005)),
    "DBN-SVR": fitted(belief_svr),
    "neural network": fitted(
        lambda: MLPRegressor(hidden_layer_sizes=(32,), solver="lbfgs", random_state=0)
    ),
    "last value": lambda inputs, targets, tests: tests[:, -1],
    "line through the last two": lambda inputs, targets, tests: 2 * tests[:, -1] - tests[:, -2],
}


def compare(history: History, spline: bool) -> list[dict]:
    day, value = history.day, history.value
    if spline:
        fine = np.interp(np.arange(10 * len(day) - 9) / 10, np.arange(len(day)), day)
        value = CubicSpline(day, value)(fine)
    split = int(0.7 * len(value))
    scaled = (value - value[:split].min()) / np.ptp(value[:split])
    rows = sliding_window_view(scaled, WINDOW + 1)
    train, test = rows[: split - WINDOW], rows[split - WINDOW :]
    models = dict(MODELS)
    if not spline:
        whole = History(day, scaled)
        models["Settlewatch auto"] = lambda *_: np.concatenate(
            [
                look_ahead(whole.until(i - 1), day[[i]] - day[i - 1]).median
                for i in range(split, len(day))
            ]
        )
    naive = np.sqrt(np.mean((test[:, -2] - test[:, -1]) ** 2))
    results = []
    for name, model in models.items():
        started_s = time.process_time()
        misses = model(train[:, :-1], train[:, -1], test[:, :-1]) - test[:, -1]
        spent_ms, rmse = 1000 * (time.process_time() - started_s), np.sqrt(np.mean(misses**2))
        results.append(
            {"model": name, "RMSE": rmse, "/ last value": rmse / naive, "CPU ms": spent_ms}
        )
    return results


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    series = [
        (source, history.until(min(READINGS, len(history.day)) - 1))
        for source, _, history in measured_series()
    ]
    for spline in (True, False):
        with threadpool_limits(1):
            rows = [
                {"source": s, **row} for s, history in series for row in compare(history, spline)
            ]
        logs = np.log(pd.DataFrame(rows).set_index(["model", "source"]) + 1e-12)
        table = np.exp(logs.groupby(["model", "source"]).mean().groupby("model").mean())
        print("With the spline" if spline else "On the readings", "(RMSE in the training range)")
        print(table.sort_values("RMSE").to_string(float_format="{:.3g}".format), end="\n\n")


if __name__ == "__main__":
    main()
