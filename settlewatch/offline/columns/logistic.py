"""The default model: two logistic stages, flexure or not and then flexure-shear or shear.

Its terms come from mechanics (shear demand over capacity, slenderness, bars over hoops), which
carries to other laboratories' columns better than neighbours or trees do.
"""

from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray
lazy from sklearn.linear_model import LogisticRegression

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.offline.columns.ratios import NO_HOOPS_XI, Columns

# Calling a shear-type failure "flexure" is the dangerous mistake, so even odds are not enough.
FLEXURE_THRESHOLD = 0.7
OTHER_SHAPE_WEIGHT = 0.3
_TYPICAL_FC_MPA = 33.0


class Stages(msgspec.Struct, frozen=True):
    """Coefficients of `terms`, the constant first."""

    shear_type: list[float]
    brittle: list[float]

    def probabilities(self, terms: Floats) -> Floats:
        design = np.column_stack([np.ones(len(terms)), terms])
        log_odds = design @ np.array([self.shear_type, self.brittle]).T
        shear_type, brittle = (1 + np.tanh(log_odds / 2)).T / 2  # the logistic function
        return mode_probabilities(shear_type, brittle)


class ShapeModel(msgspec.Struct, frozen=True):
    """`detailed` is absent if the training table had only the four ratios."""

    four: Stages
    detailed: Stages | None
    ranges: dict[str, tuple[float, float]]
    count: int

    def __post_init__(self) -> None:
        for stages, size in ((self.four, 7), (self.detailed, 10)):
            if stages and not len(stages.shear_type) == len(stages.brittle) == size:
                raise ValueError(f"expected {size} coefficients")


class LogisticModel(msgspec.Struct, frozen=True, tag="logistic"):
    shapes: dict[Literal["circular", "rectangular"], ShapeModel]
    source: str = ""

    def __post_init__(self) -> None:
        if len(self.shapes) != 2:
            raise ValueError("expected both shapes")

    def probabilities(self, columns: Columns) -> Floats:
        result = np.empty((len(columns), 3))
        for shape, model in self.shapes.items():
            rows = columns.circular == (shape == "circular")
            result[rows] = model.four.probabilities(terms(columns[rows], detailed=False))
            rows &= columns.detailed
            if model.detailed:
                # Each set of terms errs in its own way, so their mean is steadier than either.
                result[rows] += model.detailed.probabilities(terms(columns[rows], detailed=True))
                result[rows] /= 2
        return result

    def classify(self, columns: Columns) -> tuple[Indices, Floats]:
        probabilities = self.probabilities(columns)
        shear_type = 1 + probabilities[:, 1:].argmax(axis=1)
        return np.where(probabilities[:, 0] >= FLEXURE_THRESHOLD, 0, shear_type), probabilities

    def ranges(self, circular: bool) -> dict[str, tuple[float, float]]:
        return self.shapes["circular" if circular else "rectangular"].ranges


def mode_probabilities(shear_type: Floats, brittle: Floats) -> Floats:
    """Return a column for each of the three modes, from the probabilities of the two stages."""
    return np.column_stack([1 - shear_type, shear_type * (1 - brittle), shear_type * brittle])


def nominal_demand(columns: Columns) -> Floats:
    """Vp/Vn from the four ratios alone, for typical concrete, cover and layout of bars."""
    slenderness, axial, bars, hoops = columns.ratios[:, :4].T
    steel = np.where(columns.circular, 0.36 * (1 - 0.6 * axial), 0.39 * (1 - 0.5 * axial))
    concrete = np.where(columns.circular, 0.43, 0.5) * axial * (1 - axial / 0.85)
    moment = np.maximum(steel * bars + concrete, 0.02)  # Mn / (fc Ag D)
    cracking = 0.5 / np.sqrt(_TYPICAL_FC_MPA)
    by_hoops = hoops * 0.655 / np.sqrt(_TYPICAL_FC_MPA) * np.where(columns.circular, 0.46, 0.8)
    arching = np.sqrt(np.maximum(1 + axial / cracking, 0.1))
    by_concrete = 0.8 * cracking * arching / np.clip(slenderness / 0.8, 2, 4)
    return moment / slenderness / (by_hoops + by_concrete)


def terms(columns: Columns, *, detailed: bool) -> Floats:
    slenderness, _, bars, hoops = columns.ratios[:, :4].T
    demand = nominal_demand(columns)
    # Av/(b s) is about half the volumetric ratio of the same hoops.
    volumetric = hoops * np.where(columns.circular, 1, 2)
    bars_over_hoops = bars / (volumetric + 0.05) / slenderness
    parts = [demand, np.log(demand), np.log(slenderness), 1 / slenderness]
    parts += [np.log(bars_over_hoops), 1.0 * ~columns.circular]
    if detailed:
        demand = columns.ratio("Vp_over_Vn")
        parts += [demand, np.log(demand), np.log(np.clip(columns.ratio("xi"), 0.01, NO_HOOPS_XI))]
    return np.column_stack(parts)


def fit(columns: Columns, modes: Indices, source: str = "") -> LogisticModel:
    """A model for each shape, in which columns of the other shape count for less."""
    circular = _fit_shape(columns, modes, columns.circular)
    rectangular = _fit_shape(columns, modes, ~columns.circular)
    return LogisticModel({"circular": circular, "rectangular": rectangular}, source)


def _fit_shape(columns: Columns, modes: Indices, own: NDArray[np.bool_]) -> ShapeModel:
    weights = np.where(own, 1, OTHER_SHAPE_WEIGHT)
    four = _fit_stages(terms(columns, detailed=False), modes, weights)
    rows, detailed = columns.detailed, None
    if rows.mean() >= 0.5:
        detailed = _fit_stages(terms(columns[rows], detailed=True), modes[rows], weights[rows])
    return ShapeModel(four, detailed, columns[own].ranges(), int(own.sum()))


def _fit_stages(terms: Floats, modes: Indices, weights: Floats) -> Stages:
    """Both stages in one ridge regression: shared slopes, and the second stage's departure."""
    centre, spread = terms.mean(axis=0), terms.std(axis=0)
    spread[spread < 1e-9] = 1
    # A constant of 10 is all but free of the penalty.
    scaled = np.column_stack([np.full(len(terms), 10.0), (terms - centre) / spread])
    second = modes > 0
    design = np.block([[scaled, 0 * scaled], [scaled[second], scaled[second]]])
    regression = LogisticRegression(C=1.0, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    regression.fit(design, np.r_[second, modes[second] == 2], np.r_[weights, weights[second]])
    shared, departure = regression.coef_.reshape(2, -1)

    def unscaled(fitted: Floats) -> list[float]:
        slopes = fitted[1:] / spread
        return [float(10 * fitted[0] - slopes @ centre), *slopes.tolist()]

    return Stages(unscaled(shared), unscaled(shared + departure))
