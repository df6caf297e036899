"""Options of the offline commands that combine or question their input."""

import numpy as np
import pandas as pd
import pytest

from settlewatch.offline import sensitivity
from tests.support.commands import settlewatch, settlewatch_json


def test_a_reference_stands_beside_the_fit_and_must_have_its_inputs(tmp_path):
    inputs = {"a": sensitivity.uniform(0, 1), "b": sensitivity.uniform(0, 1)}
    for name, saltelli in (("fit", False), ("reference", True)):
        runs = sensitivity.sample(inputs, 256, saltelli=saltelli)
        runs["y"] = 2 * runs["a"] + runs["b"]  # The variances are as 4 to 1.
        runs.to_csv(tmp_path / f"{name}.csv", index=False)
    runs.rename(columns={"b": "c"}).to_csv(tmp_path / "other.csv", index=False)
    analyze = "sensitivity", "analyze", "fit.csv", "--reference"

    analyses = settlewatch_json(*analyze, "reference.csv", cwd=tmp_path)["analyses"]
    totals = {each["method"]: each["total"]["a"] for each in analyses}
    assert totals == pytest.approx({"pce": 0.8, "mc": 0.8}, abs=0.02)
    error = settlewatch(*analyze, "other.csv", cwd=tmp_path, status=2).stderr
    assert "other.csv: its inputs are not those of fit.csv" in error


@pytest.mark.parametrize(("repeats", "warned"), [(3, False), (4, True)])
def test_more_than_a_tenth_of_repeated_rows_calls_for_groups(tmp_path, repeats, warned):
    height_m = np.r_[np.arange(10, 40 - repeats), np.full(repeats, 10)]  # 30 rows
    table = pd.DataFrame({"height_m": height_m, "period_s": 0.07 * height_m**0.75})
    table.to_csv(tmp_path / "towers.csv", index=False)
    quick = "--per-family", 0, "--folds", 2, "--shuffles", 2
    done = settlewatch("period", "importance", "towers.csv", *quick, cwd=tmp_path)
    assert (f"{repeats} rows repeat another's features" in done.stderr) == warned
