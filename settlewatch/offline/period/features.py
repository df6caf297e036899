"""From a table of buildings, with any cell blank, to the matrix that the learners see."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import InputError
from settlewatch.offline.tables import match, optional_numbers, parsed, texts

MIN_CATEGORY_ROWS = 5
MAX_CATEGORIES = 24
MAX_RATIOS = 8


@dataclass(frozen=True)
class Buildings:
    """Numbers (NaN if blank) and categories ("" if blank), by feature."""

    count: int
    numeric: dict[str, Floats]
    categories: dict[str, np.ndarray]

    def __getitem__(self, rows: Indices) -> Buildings:
        numeric = {name: values[rows] for name, values in self.numeric.items()}
        return Buildings(len(rows), numeric, {k: v[rows] for k, v in self.categories.items()})

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.categories]

    def repeats(self) -> int:
        return int(pd.DataFrame(self.numeric | self.categories).duplicated().sum())

    def with_feature(self, name: str, donors: Buildings) -> Buildings:
        """These buildings, with one feature from others."""
        if name in self.numeric:
            return replace(self, numeric=self.numeric | {name: donors.numeric[name]})
        return replace(self, categories=self.categories | {name: donors.categories[name]})


def is_numeric(table: pd.DataFrame, column: str) -> bool:
    """Whether a column is mostly numbers; any text among them is then a mistake."""
    return bool(np.isfinite(parsed(table, column)).sum() > 0.7 * table[column].notna().sum())


def read_buildings(
    table: pd.DataFrame, numeric: Sequence[str], categories: Sequence[str]
) -> Buildings:
    """Read the named features. One that the table lacks is blank throughout."""

    def labels(name: str) -> np.ndarray:
        column = match(table.columns, name)
        cells = [""] * len(table) if column is None else texts(table, column)
        return np.array([re.sub(r"[\s_-]+", " ", cell.casefold()) for cell in cells], dtype=object)

    values = {name: optional_numbers(table, name) for name in numeric}
    return Buildings(len(table), values, {name: labels(name) for name in categories})


class Number(msgspec.Struct, frozen=True):
    """The scaling of a numeric feature. A size is log(value + offset): periods follow powers."""

    name: str
    low: float
    high: float
    offset: float | None
    median: float = 0.0
    spread: float = 1.0

    def scaled(self, values: Floats) -> Floats:
        if self.offset is not None:
            values = np.log(np.maximum(values + self.offset, 0.01 * (self.low + self.offset)))
        return (values - self.median) / self.spread


class Encoder(msgspec.Struct, frozen=True):
    """Turns buildings into a matrix. `numbers[0]`, often height, tells most about the period."""

    numbers: list[Number]
    categories: dict[str, list[str]]
    correlation: Floats
    plain_median: bool

    @property
    def names(self) -> list[str]:
        return [*(each.name for each in self.numbers), *self.categories]

    def read(self, table: pd.DataFrame) -> Buildings:
        return read_buildings(table, [each.name for each in self.numbers], list(self.categories))

    def scaled(self, buildings: Buildings) -> Floats:
        columns = [each.scaled(buildings.numeric[each.name]) for each in self.numbers]
        return np.column_stack(columns) if columns else np.zeros((buildings.count, 0))

    def matrix(self, buildings: Buildings) -> Floats:
        """Scaled numbers, the leading one's ratios to the next (such as slenderness), then a
        column for each common category. A rare or blank category is "unknown": all zeros.
        """
        scaled = self.scaled(buildings)
        filled = np.nan_to_num(scaled) if self.plain_median else _fill(scaled, self.correlation)
        ratios = filled[:, :1] - filled[:, 1 : MAX_RATIOS + 1]
        flags = [
            buildings.categories[name] == label
            for name, labels in self.categories.items()
            for label in labels
        ]
        return np.column_stack([filled, ratios, *flags]).astype(float)

    def blank_variance(self, buildings: Buildings, slopes: Floats) -> Floats:
        """What each row's blank numbers add to the variance of a linear prediction."""
        blank, variance = np.isnan(self.scaled(buildings)), np.zeros(buildings.count)
        for pattern in np.unique(blank[blank.any(axis=1)], axis=0):
            left = _regress(self.correlation, pattern)[1]
            variance[(blank == pattern).all(axis=1)] = slopes[pattern] @ left @ slopes[pattern]
        return variance


def fit_encoder(buildings: Buildings, log_period: Floats, *, plain_median: bool) -> Encoder:
    described = [_fit_scaling(name, values) for name, values in buildings.numeric.items()]
    usable = [each for each in described if each is not None]

    def relevance(number: Number) -> float:
        scaled = np.nan_to_num(number.scaled(buildings.numeric[number.name]))
        return float(abs(np.cov(scaled, log_period)[0, 1]) / scaled.std())

    categories = {name: _common(labels) for name, labels in buildings.categories.items()}
    if not usable and not any(categories.values()):
        raise InputError(
            "No number varies, and no category has five rows in each training fold. "
            "Add buildings, or name other --features."
        )
    usable.sort(key=relevance, reverse=True)
    scaled = Encoder(usable, categories, np.zeros(0), plain_median).scaled(buildings)
    return Encoder(usable, categories, _correlation(scaled), plain_median)


def _fit_scaling(name: str, values: Floats) -> Number | None:
    known = values[np.isfinite(values)]
    if len(known) < 3 or np.ptp(known) == 0:
        return None
    low, high, offset = float(known.min()), float(known.max()), None
    if low >= 0:
        typical = float(np.median(known[known > 0]))
        offset = 0.0 if low > 0.02 * typical else 0.2 * typical
    scaled = Number(name, low, high, offset).scaled(known)
    return Number(name, low, high, offset, float(np.median(scaled)), float(scaled.std()))


def _common(labels: np.ndarray) -> list[str]:
    counts = Counter(label for label in labels if label not in ("", "unknown"))
    return [label for label, n in counts.most_common(MAX_CATEGORIES) if n >= MIN_CATEGORY_ROWS]


def _correlation(scaled: Floats) -> Floats:
    """Estimate the correlations of numbers with blanks, by filling and estimating in turn."""
    correlation = np.eye(scaled.shape[1])
    for _ in range(8):
        filled = _fill(scaled, correlation)
        correlation = filled.T @ filled / len(filled) + 0.03 * np.eye(len(correlation))
    return correlation


def _regress(correlation: Floats, blank: np.ndarray) -> tuple[Floats, Floats]:
    """The slopes of the blank numbers on the others, and the covariance that these leave."""
    across = correlation[np.ix_(~blank, blank)]
    slopes = np.linalg.solve(correlation[np.ix_(~blank, ~blank)], across)
    return slopes, correlation[np.ix_(blank, blank)] - across.T @ slopes


def _fill(scaled: Floats, correlation: Floats) -> Floats:
    """A blank takes the median, moved by what the row's other numbers imply: a building of 40
    storeys is not of median height.
    """
    filled, blank = np.nan_to_num(scaled), np.isnan(scaled)
    for pattern in np.unique(blank[blank.any(axis=1)], axis=0):
        rows = (blank == pattern).all(axis=1)
        slopes = _regress(correlation, pattern)[0]
        filled[np.ix_(rows, pattern)] = filled[np.ix_(rows, ~pattern)] @ slopes
    return filled
