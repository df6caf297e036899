"""Reading a million rows, against `pandas.read_csv` with dates parsed. The rows are simulated.

    python -m benchmarks.reading [ROWS]

pandas is told each file's separator, header and date format; Settlewatch is told nothing, and
also places the times in a zone with clock changes and parts, sorts and checks the series.
Times are CPU seconds, the best of three; pandas may spread its share over several cores.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from settlewatch.recorded.options import ReadOptions
from settlewatch.recorded.series import read_series

ZONE = ZoneInfo("Europe/Amsterdam")
POINTS = 8

# A name, the file's text, the arguments that pandas needs, and the readings in it.
Case = tuple[str, str, dict[str, Any], int]


def cases(rows: int) -> Iterator[Case]:
    local = pd.date_range("2024-01-01", periods=rows, freq="min", tz=ZONE).tz_localize(None)
    stamps = np.datetime_as_string(local.to_numpy(), unit="s").tolist()
    walks = np.random.default_rng(0).normal(0, 0.01, (3, rows)).cumsum(axis=1).round(3)
    a, b, c = ([repr(value) for value in walk.tolist()] for walk in walks)

    def lines(separator: str, *columns: list[str]) -> str:
        return "\n".join(map(separator.join, zip(*columns, strict=True))) + "\n"

    iso = {"parse_dates": [0], "date_format": "ISO8601"}
    yield "one series", "time,A3\n" + lines(",", stamps, a), iso, rows
    wide = "time,A3,A4,A5\n" + lines(",", stamps, a, b, c)
    yield "wide", wide, iso, 3 * rows
    untidy = f"Report\n\n{wide}Mean,n/a,0.5,see note\n"
    yield "wide, title and summary", untidy, iso | {"skiprows": 2, "nrows": rows}, 3 * rows
    day_first = [f"{s[8:10]}.{s[5:7]}.{s[:4]} {s[11:16]}" for s in stamps]
    text = "Zeit;A3;A4\n" + lines(
        ";", day_first, *([v.replace(".", ",") for v in x] for x in (a, b))
    )
    european = {"sep": ";", "decimal": ",", "parse_dates": [0], "date_format": "%d.%m.%Y %H:%M"}
    yield "semicolons, day first", text, european, 2 * rows
    shared = [stamps[row // POINTS] for row in range(rows)]
    points = [f"A{row % POINTS}" for row in range(rows)]
    yield "long", "time,point,value\n" + lines(",", shared, points, a), iso, rows
    own = [f"{stamp}Z,house,{point},level_mm" for stamp, point in zip(shared, points, strict=True)]
    header = "time,structure,point,channel,value,quality\n"
    yield "own export", header + lines(",", own, a, ["ok"] * rows), iso, rows


def best_s(work: Callable[[], Any]) -> tuple[float, Any]:
    times_s = []
    for _ in range(3):
        start_s = time.process_time()
        result = work()
        times_s.append(time.process_time() - start_s)
    return min(times_s), result


def main(rows: int = 1_000_000) -> None:
    print(f"{rows:,} rows; the target is a ratio of at most 2")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "readings.csv"
        for name, text, arguments, readings in cases(rows):
            path.write_text(text)
            pandas_s, frame = best_s(partial(pd.read_csv, path, **arguments))
            ours_s, recorded = best_s(partial(read_series, path, ReadOptions(zone=ZONE)))
            assert frame.dtypes.iloc[0].kind == "M"
            assert sum(len(one.series.value) for one in recorded.series) == readings
            print(
                f"{name:<24} pandas {pandas_s:5.2f} s, "
                f"Settlewatch {ours_s:5.2f} s: {ours_s / pandas_s:.2f}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
