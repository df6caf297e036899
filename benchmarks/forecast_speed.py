"""CPU of a forecast beside AutoETS, in one run: python -m benchmarks.forecast_speed

Needs SETTLEWATCH_DATA, and for the peer: pip install statsforecast. It wants an older pandas, so
give it an environment of its own, with msgspec too, and run from the project's root.
"""

import time
from collections.abc import Callable
from importlib.util import find_spec
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.forecast_score import horizons_for, measured_series
from settlewatch.domain.assessment import DailySeries, Limit
from settlewatch.domain.times import DAY_MS
from settlewatch.forecast import predict
from settlewatch.forecast.broad import PAPER, BroadLearner
from settlewatch.forecast.outlook import outlook
from settlewatch.forecast.series.backtest import spread_origins

START = np.datetime64("2027-01-01", "ms")


def cpu_ms(job: Callable[..., object], *arguments: object, repeats: int = 1) -> float:
    started_s = time.process_time()
    for _ in range(repeats):
        job(*arguments)
    return 1000 * (time.process_time() - started_s) / repeats


def auto_ets(value: np.ndarray, steps: int, season: int) -> object:
    from statsforecast.models import AutoETS

    return AutoETS(season_length=season).forecast(value, steps, level=[90])


def on_measured_series() -> dict[str, float]:
    jobs: dict[str, list[float]] = {}
    for _, _, history in measured_series():
        times = START + (history.day * DAY_MS).astype("timedelta64[ms]")
        step_days = np.median(np.diff(history.day))
        season = 24 if step_days < 0.05 else 12 if 25 < step_days < 35 else 1
        for origin in spread_origins(len(times), 3, 11):
            at = np.concatenate([h.targets(history.day, origin) for h in horizons_for(history)])
            past = history.until(origin)
            given = times[: origin + 1], past.value, times[at], past.temperature
            for model in ("auto", "bls", "lstm"):
                jobs.setdefault(model, []).append(cpu_ms(predict, *given, model))
            for name, length in (("AutoETS", season), ("AutoETS, no season", 1)):
                if find_spec("statsforecast"):
                    spent = cpu_ms(auto_ets, past.value, int(at.max() - origin), length)
                    jobs.setdefault(name, []).append(spent)
    return {name: fmean(spent[1:]) for name, spent in jobs.items()}


def on_simulated_series() -> dict[str, float]:
    random = np.random.default_rng(0)
    walk = random.normal(0.02, 0.1, 1_000_000).cumsum()
    windows = np.lib.stride_tricks.sliding_window_view(np.diff(walk[:2014]), 13)
    inputs, targets = windows[:, :-1], windows[:, -1:]
    learner = BroadLearner.fit(inputs, targets, PAPER, random)

    def update() -> None:
        learner.add_rows(inputs[-1:], targets[-1:])
        learner.predict(inputs[-1:])

    series = DailySeries(
        point="A3",
        quantity="settlement_mm",
        time_ms=[day * DAY_MS for day in range(170)],
        value=walk[:170].tolist(),
        limits=tuple(Limit(criterion="settlement", value=mm) for mm in (10, 14, 20, 50)),
    )
    minutes = START + np.arange(len(walk)).astype("timedelta64[m]")
    month = minutes[-1:] + np.timedelta64(30, "D")
    return {
        "BLS, refit on 2,000 rows": cpu_ms(BroadLearner.fit, inputs, targets, PAPER, random),
        "BLS, one more row and a forecast": cpu_ms(update, repeats=200),
        "outlook on 170 days": cpu_ms(outlook, series, repeats=50),
        "auto, 100,000 readings": cpu_ms(predict, minutes[-100_000:], walk[-100_000:], month),
        "auto, 1,000,000 readings": cpu_ms(predict, minutes, walk, month),
    }


def main() -> None:
    with threadpool_limits(1):
        figures = on_measured_series() | on_simulated_series()
    peer = "AutoETS" if "AutoETS" in figures else "auto"
    print(f"{'':34} {'CPU ms':>8}  share of {peer}")
    for name, spent_ms in figures.items():
        print(f"{name:34} {spent_ms:8.2f}  {spent_ms / figures[peer]:.3f}")


if __name__ == "__main__":
    main()
