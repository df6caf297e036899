"""Learners on top of a power law, blended linearly by their errors on held-out buildings."""

import time
from dataclasses import dataclass

import msgspec
import numpy as np
lazy from threadpoolctl import threadpool_limits

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import require_extra
from settlewatch.offline.folds import split
from settlewatch.offline.period.features import Buildings, Encoder, fit_encoder
from settlewatch.offline.period.fitted import Fitted
from settlewatch.offline.period.learners import Candidate, candidates, ridge

INNER_FOLDS = 4
COVERAGE = 0.9


@dataclass(frozen=True)
class Settings:
    """`per_family` counts the networks, the XGBoost and the LightGBM models (the paper has 20).

    No further candidate is started once it would overrun `budget_s`.
    """

    per_family: int = 2
    budget_s: float = 60.0
    plain_median: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Records:
    """Buildings with known periods. Rows of one group, such as one tower, share a fold."""

    buildings: Buildings
    period_s: Floats
    groups: Indices

    def __getitem__(self, rows: Indices) -> Records:
        return Records(self.buildings[rows], self.period_s[rows], self.groups[rows])

    def weights(self) -> Floats:
        """Return each row's weight: the nine rows of one tower count for three in all."""
        weights = np.bincount(self.groups)[self.groups] ** -0.5
        return weights / weights.mean()


class Trend(msgspec.Struct, frozen=True):
    """The power law in the leading feature. It alone is carried past the training range."""

    constant: float
    slope: float
    low: Floats
    high: Floats

    def at(self, matrix: Floats) -> Floats:
        return self.constant + self.slope * matrix[:, 0]

    def within(self, matrix: Floats) -> Floats:
        return np.clip(matrix, self.low - 0.5, self.high + 0.5)


class Member(msgspec.Struct, frozen=True):
    name: str
    fitted: Fitted
    direct: bool
    scale: float
    weight: float = 1.0

    def log_period(self, trend: Trend, matrix: Floats) -> Floats:
        base = trend.at(matrix)
        if self.direct:
            base -= trend.slope * np.clip(matrix[:, 0], trend.low[0], trend.high[0])
        return base + self.scale * self.fitted.predict(trend.within(matrix))


class Trial(msgspec.Struct, frozen=True):
    name: str
    mape_percent: float
    weight: float


class Stack(msgspec.Struct, frozen=True):
    """A trained model. `shift` (to the least percentage error) and `band` are logs of factors."""

    encoder: Encoder
    trend: Trend
    members: list[Member]
    shift: float
    band: tuple[float, float]
    slopes: Floats
    count: int
    trials: list[Trial]
    cut_short: bool

    def period_s(self, buildings: Buildings) -> Floats:
        matrix = self.encoder.matrix(buildings)
        blended = sum(each.weight * each.log_period(self.trend, matrix) for each in self.members)
        return np.exp(np.asarray(blended) + self.shift)

    def interval_s(self, buildings: Buildings, period_s: Floats) -> tuple[Floats, Floats]:
        """The middle 90 % of the held-out errors, widened for each blank number."""
        centre, half = np.mean(self.band), np.ptp(self.band) / 2
        half = np.sqrt(half**2 + 1.645**2 * self.encoder.blank_variance(buildings, self.slopes))
        low, high = np.minimum(centre - half, 0), np.maximum(centre + half, 0)
        return period_s * np.exp(low), period_s * np.exp(high)


@dataclass(frozen=True)
class _Prepared:
    encoder: Encoder
    matrix: Floats
    log_period: Floats
    weights: Floats
    trend: Trend

    def fit(self, candidate: Candidate) -> Member:
        base = self.trend.constant if candidate.direct else self.trend.at(self.matrix)
        target = self.log_period - base
        scale = max(float(target.std()), 1e-6)
        fitted = candidate.fit(self.matrix, target / scale, self.weights)
        return Member(candidate.name, fitted, candidate.direct, scale)


def _prepare(records: Records, settings: Settings) -> _Prepared:
    log_period, weights = np.log(records.period_s), records.weights()
    encoder = fit_encoder(records.buildings, log_period, plain_median=settings.plain_median)
    matrix = encoder.matrix(records.buildings)
    slope, constant = np.polyfit(matrix[:, 0], log_period, 1, w=np.sqrt(weights))
    trend = Trend(float(constant), float(slope), matrix.min(axis=0), matrix.max(axis=0))
    return _Prepared(encoder, matrix, log_period, weights, trend)


def fit_stack(records: Records, settings: Settings) -> Stack:
    require_extra("offline", "lightgbm", "xgboost")
    with threadpool_limits(1):  # On matrices this small, threads only wait for each other.
        tried, errors, cut_short = _try_candidates(records, settings)
        whole = _prepare(records, settings)
        blend = _blend(errors, records.groups, settings.seed)
        members = [
            msgspec.structs.replace(whole.fit(candidate), weight=weight)
            for candidate, weight in zip(tried, blend.tolist(), strict=True)
            if weight
        ]
    shift = _best_shift(errors @ blend)
    # A finite sample of errors needs slightly wider quantiles than its nominal ones.
    tail = max((1 - COVERAGE) / 2 - 0.5 / len(errors), 0)
    low, high = np.quantile(-(errors @ blend + shift), [tail, 1 - tail])
    numbers = whole.matrix[:, : len(whole.encoder.numbers)]
    slopes = ridge(numbers, whole.log_period, whole.weights).slopes if numbers.size else np.zeros(0)
    trials = [
        Trial(candidate.name, 100 * float(_mape(column + _best_shift(column))), float(weight))
        for candidate, column, weight in zip(tried, errors.T, blend, strict=True)
    ]
    band = float(low), float(high)
    return Stack(
        whole.encoder, whole.trend, members, shift, band, slopes, len(errors), trials, cut_short
    )


def _try_candidates(records: Records, settings: Settings) -> tuple[list[Candidate], Floats, bool]:
    """Each candidate's log errors on held-out rows, and whether the budget ended the list."""
    started_s = time.monotonic()
    folds = []
    for training, held_out in split(records.groups, INNER_FOLDS, settings.seed):
        prepared = _prepare(records[training], settings)
        folds.append((prepared, held_out, prepared.encoder.matrix(records.buildings[held_out])))
    tried: list[Candidate] = []
    errors: list[Floats] = []
    for candidate in candidates(settings.per_family, settings.seed):
        # Leave time for one more candidate, and for fitting the chosen ones to all the rows.
        needed_s = (time.monotonic() - started_s) * (1.3 + 1 / max(len(tried), 1))
        if len(tried) >= 2 and needed_s > settings.budget_s:
            return tried, np.column_stack(errors), True
        error = -np.log(records.period_s)
        for prepared, held_out, matrix in folds:
            error[held_out] += prepared.fit(candidate).log_period(prepared.trend, matrix)
        tried.append(candidate)
        errors.append(error)
    return tried, np.column_stack(errors), False


def _mape(log_errors: Floats) -> Floats:
    return abs(np.expm1(log_errors)).mean(axis=0)


def _best_shift(log_errors: Floats) -> float:
    """An overestimate can be any percentage and an underestimate at most 100, so the best
    estimate lies a little low: at the median of the errors weighted by their exponentials.
    """
    ordered = np.sort(log_errors)
    # Misreported periods must not set the shift.
    weights = np.cumsum(np.exp(np.minimum(ordered - np.median(ordered), 1.5)))
    near = np.interp(np.linspace(0.4, 0.6, 9), weights / weights[-1], ordered)
    return -float(near.mean())


def _blend(errors: Floats, groups: Indices, seed: int) -> Floats:
    """Weights that sum to one: greedy selection, averaged over resampled groups for steadiness."""
    random, picks = np.random.default_rng(seed), np.zeros(errors.shape[1])
    errors = errors + [_best_shift(column) for column in errors.T]
    # On a small table, a weak candidate would get in by chance.
    strong = np.flatnonzero(_mape(errors) <= 1.05 * _mape(errors).min())
    errors = errors[:, strong]
    for _ in range(30):
        sample = errors[random.poisson(1, groups.max() + 1)[groups].astype(bool)]
        total = np.zeros((len(sample), 1))
        for size in range(1, 11 if len(sample) else 0):
            best = _mape((total + sample) / size).argmin()
            total += sample[:, [best]]
            picks[strong[best]] += 1
    picks[picks < 0.02 * picks.max()] = 0
    return picks / picks.sum()
