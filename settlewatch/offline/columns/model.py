"""Train, save, load and apply a model of failure modes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from settlewatch.domain.arrays import Indices
from settlewatch.domain.errors import InputError
from settlewatch.offline import saved
from settlewatch.offline.columns import knn, logistic, rules
from settlewatch.offline.columns.ratios import (
    MODES,
    SEVEN,
    Columns,
    read_columns,
    read_modes,
    what_is_missing,
)
from settlewatch.offline.folds import group_labels
from settlewatch.offline.tables import RowError, match, texts

type Model = logistic.LogisticModel | knn.KnnModel
INSTALLED = Path(__file__).with_name("coefficients.json")
MIN_PER_MODE = 3


class Prediction(msgspec.Struct, frozen=True):
    """`mode` errs towards shear, so it is not always `most_likely`."""

    name: str
    mode: str
    probabilities: dict[str, float]
    most_likely: str
    shape: str
    shape_assumed: bool
    ratios: dict[str, float | None]
    rules: dict[str, str | None]
    outside_training_range: list[str]


class Tests(msgspec.Struct, frozen=True):
    """Laboratory tests with their observed modes. `left_out` counts rows with no mode or ratios."""

    columns: Columns
    modes: Indices
    groups: list[str]
    left_out: int

    def __add__(self, other: Tests) -> Tests:
        mine, theirs = vars(self.columns), vars(other.columns)
        columns = Columns(**{key: np.concatenate([mine[key], theirs[key]]) for key in mine})
        modes = np.r_[self.modes, other.modes]
        return Tests(columns, modes, self.groups + other.groups, self.left_out + other.left_out)


def read_tests(
    table: pd.DataFrame,
    *,
    label: str = "failure_mode",
    group: str | None = None,
    shape: str | None = None,
) -> Tests:
    """Read a table of laboratory tests. Add the results to pool several tables."""
    columns, modes = read_columns(table, shape), read_modes(table, label)
    rows = np.flatnonzero(columns.described & (modes >= 0))
    if not len(rows):
        remedy = what_is_missing(table, columns, 0) if modes.max(initial=-1) >= 0 else ""
        raise InputError(f"No row has both a failure mode and the ratios. {remedy}".strip())
    groups = group_labels(table, group) if group else [""] * len(table)
    return Tests(columns[rows], modes[rows], [groups[row] for row in rows], len(table) - len(rows))


def require_every_mode(modes: Indices) -> None:
    for name, count in zip(MODES, np.bincount(modes, minlength=3), strict=True):
        if count < MIN_PER_MODE:
            raise InputError(
                f"There are {count} {name} failures, and fitting needs {MIN_PER_MODE} of each "
                "mode. Add tests, or score the installed model with `evaluate --installed`."
            )


def train(tests: Tests, *, method: str = "logistic", source: str = "") -> Model:
    """Fit a model by `method`: "logistic", or "knn" for the paper's."""
    require_every_mode(tests.modes)
    if method not in ("logistic", "knn"):
        raise InputError(f"The method must be logistic or knn, not {method!r}.")
    if method == "knn":
        return knn.fit(tests.columns, tests.modes, source)
    return logistic.fit(tests.columns, tests.modes, source)


def save(model: Model, path: Path) -> None:
    saved.save(path, "column", model)


def load(path: Path = INSTALLED) -> Model:
    either: Any = Model
    return saved.load(path, "column", either)


def predict(
    table: pd.DataFrame, model: Model | None = None, *, shape: str | None = None
) -> list[Prediction]:
    """One prediction for each row, by the installed model unless another is given."""
    model = model or load()
    columns = read_columns(table, shape)
    for row in np.flatnonzero(~columns.described)[:1].tolist():
        raise RowError(row, None, what_is_missing(table, columns, row))
    modes, probabilities = model.classify(columns)
    by_rule = {"Vp_over_Vn": rules.by_strength(columns), "a_over_D": rules.by_span(columns)}
    predictions = []
    for row, name in enumerate(_names(table)):
        values = columns.ratios[row].tolist()
        ratios = {key: None if v != v else v for key, v in zip(SEVEN, values, strict=True)}
        predictions.append(
            Prediction(
                name=name,
                mode=MODES[modes[row]],
                probabilities=dict(zip(MODES, probabilities[row].tolist(), strict=True)),
                most_likely=MODES[probabilities[row].argmax()],
                shape="circular" if columns.circular[row] else "rectangular",
                shape_assumed=not columns.shape_known[row],
                ratios=ratios,
                rules={rule: (*MODES, None)[calls[row]] for rule, calls in by_rule.items()},
                outside_training_range=_outside(ratios, model.ranges(columns.circular[row])),
            )
        )
    return predictions


def _outside(
    ratios: Mapping[str, float | None], ranges: Mapping[str, tuple[float, float]]
) -> list[str]:
    if not ranges:
        return ["shape"]
    slack = 1e-3  # Tables round their ratios.
    return [
        name
        for name, (low, high) in ranges.items()
        if (value := ratios.get(name)) is not None and not low - slack <= value <= high + slack
    ]


def _names(table: pd.DataFrame) -> list[str]:
    for wanted in ("specimen", "name", "column", "id"):
        if found := match(table.columns, wanted):
            return texts(table, found)
    return [str(row + 1) for row in range(len(table))]
