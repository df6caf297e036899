"""Score the forecasts on measured series: python -m benchmarks.forecast_score [--left-out]

Reads $SETTLEWATCH_DATA/series/*.csv (series,time,value,temperature), one file for each source.
The score is mean absolute error over that of repeating the last value, from 40 origins in the
last 60 % of each series: a geometric mean over series, then horizons, then sources.

--left-out chooses two settings of `auto` (how sharply weights follow recent errors, and how soon
short records fade) on all sources but one and scores that one, in turn.
"""

import argparse
import itertools
import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from settlewatch.forecast import MODELS
from settlewatch.forecast.series import combination
from settlewatch.forecast.series.backtest import (
    Forecaster,
    Horizon,
    backtest,
    readings_ahead,
    score,
    spread_origins,
)
from settlewatch.forecast.series.history import History, read_history
from settlewatch.forecast.series.prediction import look_ahead

Named = tuple[str, str, History]


def measured_series() -> Iterator[Named]:
    """Source, name and readings, thinned to the last of each hour."""
    if not os.environ.get("SETTLEWATCH_DATA"):
        raise SystemExit("Set SETTLEWATCH_DATA to the folder of public data sets.")
    for path in sorted(Path(os.environ["SETTLEWATCH_DATA"], "series").glob("*.csv")):
        table = pd.read_csv(path, parse_dates=["time"], dtype={"series": str})
        table["hour"] = table.time.dt.floor("h")
        for name, rows in table.drop_duplicates(["series", "hour"], keep="last").groupby("series"):
            yield path.stem, str(name), read_history(rows.time, rows.value, rows.temperature)[0]


def whole_day(number: int) -> Horizon:
    def targets(day, origin):
        bounds = day[origin] + 1e-9 + np.array([number - 1, number])
        return np.arange(*np.searchsorted(day, bounds))

    return Horizon(f"day {number}", targets)


def horizons_for(history: History) -> list[Horizon]:
    step_days = np.median(np.diff(history.day))
    if step_days < 1.001 / 24:
        return [readings_ahead(1), whole_day(7), whole_day(30)]
    long_and_daily = step_days < 1.001 and len(history.day) > 1000
    return [readings_ahead(n) for n in ((1, 7, 30) if long_and_daily else (1, 6, 12))]


def score_cells(series: list[Named], forecaster: Forecaster, origins: int = 40) -> pd.DataFrame:
    cells = []
    for source, name, history in series:
        horizons = horizons_for(history)
        trials = backtest(
            history, forecaster, horizons, spread_origins(len(history.day), origins, 11)
        )
        for label, horizon in zip(("next", "medium", "long"), horizons, strict=True):
            if horizon.name in trials:
                result = score(history, trials[horizon.name])
                cells.append((source, name, label, np.log(result.ratio), result.inside_share))
    return pd.DataFrame(cells, columns=["source", "series", "horizon", "log_ratio", "inside"])


def log_by_source(cells: pd.DataFrame) -> pd.Series:
    return cells.groupby(["source", "horizon"]).log_ratio.mean().groupby("source").mean()


def summary(cells: pd.DataFrame) -> dict[str, float]:
    by_horizon = cells.groupby(["horizon", "source"]).log_ratio.mean().groupby("horizon").mean()
    return {
        "score": np.exp(log_by_source(cells).mean()),
        "worst series": np.exp(cells.groupby(["source", "series"]).log_ratio.mean().max()),
        "inside 90 %": cells.groupby("source").inside.mean().mean(),
        **np.exp(by_horizon[["next", "medium", "long"]]),
        **np.exp(log_by_source(cells)),
    }


def left_out(series: list[Named]) -> None:
    by_setting = {}
    for setting in itertools.product(("0", "4"), ("0", "1500", "4500", "13500")):
        with (
            patch.object(combination, "SHARPNESS", float(setting[0])),
            patch.object(combination, "CAUTION", float(setting[1])),
        ):
            by_setting[setting] = score_cells(series, look_ahead)
    table = pd.DataFrame({key: log_by_source(cells) for key, cells in by_setting.items()})
    held = []
    for source in table.index:
        best = table.drop(source).mean().idxmin()
        print(f"Without {source}: sharpness {best[0]}, caution {best[1]}")
        held.append(by_setting[best][by_setting[best].source == source])
    print(pd.Series(summary(pd.concat(held))).round(3).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--left-out", action="store_true")
    arguments = parser.parse_args()
    series = list(measured_series())
    started_s = time.process_time()
    if arguments.left_out:
        left_out(series)
    else:
        columns = {m: summary(score_cells(series, partial(look_ahead, model=m))) for m in MODELS}
        print(pd.DataFrame(columns).round(3).to_string())
    print(f"{len(series)} series, {time.process_time() - started_s:.0f} s of CPU")


if __name__ == "__main__":
    main()
