"""The two-stage KNN of Yang, Yan and Dong: SMOTE, ratios chosen by ENN, then Tomek links."""

from itertools import combinations

import msgspec
import numpy as np
lazy from imblearn.over_sampling import SMOTE
lazy from imblearn.under_sampling import TomekLinks
lazy from scipy.spatial import KDTree

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import require_extra
from settlewatch.offline.columns.logistic import mode_probabilities
from settlewatch.offline.columns.ratios import FOUR, SEVEN, Columns
from settlewatch.offline.tables import RowError

# The paper states neither; these are the usual values.
NEIGHBOURS = 5
ENN_NEIGHBOURS = 3


class Stage(msgspec.Struct, frozen=True):
    """Neighbours in the chosen ratios, each scaled to 0..1."""

    ratios: list[str]
    low: Floats
    span: Floats
    points: Floats
    labels: Indices
    enn_kept: float

    def __post_init__(self) -> None:
        if self.points.shape != (len(self.labels), len(self.ratios)) or set(self.ratios) - {*SEVEN}:
            raise ValueError("the points do not match the ratios")

    def votes(self, columns: Columns) -> Floats:
        """The share of each column's neighbours with each label, 0 to 2."""
        values = np.column_stack([columns.ratio(name) for name in self.ratios])
        for row, place in np.argwhere(np.isnan(values))[:1]:
            problem = "this model needs the ratio. Give it, or all the design properties."
            raise RowError(row, self.ratios[place], problem)
        near = _nearest(self.points, (values - self.low) / self.span, NEIGHBOURS)
        return (self.labels[near][:, :, None] == np.arange(3)).mean(axis=1)


class KnnModel(msgspec.Struct, frozen=True, tag="knn"):
    """The two stages. Its probabilities are fractions of the votes, and are not calibrated."""

    first: Stage
    second: Stage
    seen: dict[str, dict[str, tuple[float, float]]]
    source: str = ""

    def classify(self, columns: Columns) -> tuple[Indices, Floats]:
        shear_type, brittle = self.first.votes(columns)[:, 1], self.second.votes(columns)[:, 1]
        probabilities = mode_probabilities(shear_type, brittle)
        return np.where(shear_type < 0.5, 0, 1 + (brittle > 0.5)), probabilities

    def ranges(self, circular: bool) -> dict[str, tuple[float, float]]:
        return self.seen.get("circular" if circular else "rectangular", {})


def fit(columns: Columns, modes: Indices, source: str = "", seed: int = 0) -> KnnModel:
    """Fit both stages, on all seven ratios if every column has them, else on the four."""
    values = _shared_ratios(columns)
    size = int(np.bincount(modes).max())
    first = _fit_stage(values, (modes > 0).astype(np.intp), size, seed)
    second = _fit_stage(values[modes > 0], modes[modes > 0] - 1, size, seed)
    seen = {
        "circular": columns[columns.circular].ranges(),
        "rectangular": columns[~columns.circular].ranges(),
    }
    return KnnModel(first, second, seen, source)


def fit_plain(columns: Columns, modes: Indices) -> Stage:
    """The paper's baseline: one KNN on every ratio, with no resampling."""
    values = _shared_ratios(columns)
    low, span = _scale(values)
    return Stage(list(SEVEN[: values.shape[1]]), low, span, (values - low) / span, modes, 1.0)


def oversample(columns: Columns, modes: Indices, seed: int) -> tuple[Columns, Indices]:
    """The whole table balanced by SMOTE, as the paper does before it splits."""
    values = np.column_stack([_shared_ratios(columns), columns.circular])
    low, span = _scale(values)
    scaled, modes = _smote((values - low) / span, modes, int(np.bincount(modes).max()), seed)
    values = scaled * span + low
    ratios = np.full((len(values), len(SEVEN)), np.nan)
    ratios[:, : values.shape[1] - 1] = values[:, :-1]
    return Columns(ratios, values[:, -1] > 0.5, np.ones(len(values), bool)), modes


def best_subset(points: Floats, labels: Indices) -> tuple[list[int], float]:
    """Of all subsets of the ratios (127 of seven), that of which ENN keeps the largest share.

    The smallest wins a tie.
    """
    places = range(points.shape[1])
    subsets = [list(subset) for size in places for subset in combinations(places, size + 1)]
    kept = [_enn_kept(points[:, subset], labels) for subset in subsets]
    return subsets[int(np.argmax(kept))], max(kept)


def _enn_kept(points: Floats, labels: Indices) -> float:
    """Return the fraction of points that their neighbours do not outvote, which ENN keeps."""
    near = _nearest(points, points, ENN_NEIGHBOURS + 1)
    # Among equal points, a point need not be its own nearest.
    itself = near == np.arange(len(points))[:, None]
    others = np.take_along_axis(near, np.argsort(itself, axis=1, kind="stable")[:, :-1], axis=1)
    return float(((labels[others] == labels[:, None]).mean(axis=1) > 0.5).mean())


def _fit_stage(values: Floats, labels: Indices, size: int, seed: int) -> Stage:
    low, span = _scale(values)
    points, labels = _smote((values - low) / span, labels, size, seed)
    subset, kept = best_subset(points, labels)
    points = points[:, subset]
    if len(set(labels)) > 1:
        points, labels = TomekLinks(sampling_strategy="all").fit_resample(points, labels)
    ratios = [SEVEN[place] for place in subset]
    return Stage(ratios, low[subset], span[subset], points, labels, kept)


def _smote(points: Floats, labels: Indices, size: int, seed: int) -> tuple[Floats, Indices]:
    require_extra("offline", "imblearn")
    counts = np.bincount(labels)
    wanted = {label: max(size, count) for label, count in enumerate(counts) if count > 1}
    if np.count_nonzero(counts) < 2 or not wanted:
        return points, labels
    neighbours = min(NEIGHBOURS, int(counts[list(wanted)].min()) - 1)
    sampler = SMOTE(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed)
    return sampler.fit_resample(points, labels)


def _nearest(points: Floats, queries: Floats, count: int) -> Indices:
    return KDTree(points).query(queries, range(1, min(count, len(points)) + 1))[1]


def _shared_ratios(columns: Columns) -> Floats:
    return columns.ratios if columns.detailed.all() else columns.ratios[:, : len(FOUR)]


def _scale(values: Floats) -> tuple[Floats, Floats]:
    span = np.ptp(values, axis=0)
    return values.min(axis=0), np.where(span > 0, span, 1)
