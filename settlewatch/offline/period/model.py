"""Train, save, load and apply a model of building periods."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from settlewatch.domain.errors import InputError
from settlewatch.offline import saved
from settlewatch.offline.folds import group_labels, group_numbers
from settlewatch.offline.period.features import Buildings, is_numeric, read_buildings
from settlewatch.offline.period.stack import Records, Settings, Stack, fit_stack
from settlewatch.offline.tables import match, numbers, reject, require

MIN_ROWS, MAX_ROWS, MAX_FEATURES = 15, 200_000, 100
_REPEATS_BY_CHANCE = 0.1  # of a table's rows; our own choice
# Columns that give the answer away, or only label the rows.
_NOT_A_FEATURE = re.compile(r"period|freq|hz|周期|频率|(^|[\W_])(id|group|name|[tf]\d)($|[\W_])")


class Prediction(msgspec.Struct, frozen=True):
    """The interval is at 90 %. `unknown` names the features that were blank or rare."""

    period_s: float
    lower_s: float
    upper_s: float
    outside_training_range: list[str]
    unknown: list[str]


def read_records(
    table: pd.DataFrame,
    target: str = "period_s",
    features: Sequence[str] | None = None,
    group: str | None = None,
) -> Records:
    """Rows with no period are left out. By default every column is a feature, except identifiers
    and other periods or frequencies.
    """
    target = require(table, target)
    period_s = numbers(table, target)
    reject(period_s <= 0, period_s, target, "is not a period. Correct it or leave the cell blank")
    if features is None:
        apart = (target, group and require(table, group))
        features = [
            n for n in table.columns if n not in apart and not _NOT_A_FEATURE.search(str(n).lower())
        ]
    names = list(dict.fromkeys(require(table, name) for name in features))
    if target in names:
        raise InputError(f"The target {target!r} cannot also be a feature.")
    rows = np.flatnonzero(np.isfinite(period_s))
    if not (MIN_ROWS <= len(rows) <= MAX_ROWS and 1 <= len(names) <= MAX_FEATURES):
        raise InputError(
            f"There are {len(rows)} periods and {len(names)} features. Training needs {MIN_ROWS} "
            f"to {MAX_ROWS:,} periods, and 1 to {MAX_FEATURES} features."
        )
    if np.ptp(period_s[rows]) == 0:
        raise InputError(f"Column {target!r} is the same in every row. Name another --target.")
    numeric = [name for name in names if is_numeric(table, name)]
    buildings = read_buildings(table, numeric, [name for name in names if name not in numeric])
    groups = group_numbers(group_labels(table, group)) if group else np.arange(len(table))
    if len(np.unique(groups[rows])) < 3:
        raise InputError(f"Column {group!r} has fewer than three groups. Leave out --group.")
    return Records(buildings, period_s, groups)[rows]


def suspect_repeats(records: Records, table_rows: int) -> int:
    """Return how many rows repeat another's features, or 0 if chance may explain them.

    Many repeats suggest one building measured several times, which flatters random folds.
    """
    repeats = records.buildings.repeats()
    return repeats if repeats > _REPEATS_BY_CHANCE * table_rows else 0


def train(records: Records, settings: Settings | None = None) -> Stack:
    return fit_stack(records, settings or Settings())


def save(model: Stack, path: Path) -> None:
    saved.save(path, "period", model)


def load(path: Path) -> Stack:
    model = saved.load(path, "period", Stack)
    try:
        model.period_s(model.encoder.read(pd.DataFrame(index=[0])))
    except ValueError, IndexError:
        raise InputError(f"{path}: the model is damaged. Train it again.") from None
    return model


def with_settings(
    table: pd.DataFrame | None, settings: Sequence[str], model: Stack
) -> pd.DataFrame:
    """Return the table, or one blank building, with each NAME=VALUE set in every row."""
    table = pd.DataFrame(index=[0]) if table is None else table
    for name, equals, value in (text.partition("=") for text in settings):
        feature = match(model.encoder.names, name)
        if not equals or feature is None:
            names = ", ".join(model.encoder.names)
            raise InputError(f"--set takes NAME=VALUE, for one of: {names}.")
        table[match(table.columns, feature) or feature] = value
    return table


def predict(table: pd.DataFrame, model: Stack) -> list[Prediction]:
    """One prediction for each row. Any feature may be blank or absent, but not all."""
    buildings = model.encoder.read(table)
    if not any(match(table.columns, name) for name in buildings.names):
        raise InputError(f"None of the model's features is given: {', '.join(buildings.names)}.")
    for number in model.encoder.numbers:
        if number.offset is not None:
            values = buildings.numeric[number.name]
            reject(values < 0, values, number.name, "is negative. Correct it or leave it blank")
    period_s = model.period_s(buildings)
    rows = np.column_stack([period_s, *model.interval_s(buildings, period_s)]).tolist()
    return [
        Prediction(period, lower, upper, *_remarks(model, buildings, row))
        for row, (period, lower, upper) in enumerate(rows)
    ]


def _remarks(model: Stack, buildings: Buildings, row: int) -> tuple[list[str], list[str]]:
    outside, unknown = [], []
    for number in model.encoder.numbers:
        value = buildings.numeric[number.name][row]
        if np.isnan(value):
            unknown.append(number.name)
        elif not number.low <= value <= number.high:
            outside.append(number.name)
    for name, common in model.encoder.categories.items():
        if (label := buildings.categories[name][row]) not in common:
            unknown.append(name)
            if label not in ("", "unknown"):
                outside.append(name)
    return outside, unknown
