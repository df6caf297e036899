"""The stack's accuracy and each feature's importance, on buildings that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec
import numpy as np
lazy from joblib import Parallel, cpu_count, delayed
lazy from scipy.special import stdtr

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import require_extra
from settlewatch.offline.folds import split
from settlewatch.offline.period.codes import code_periods
from settlewatch.offline.period.features import Buildings
from settlewatch.offline.period.stack import Records, Settings, Stack, fit_stack
from settlewatch.offline.tables import plain

type Progress = Callable[[int, int], None]


class Errors(msgspec.Struct, frozen=True):
    mape_percent: float
    rmse_s: float
    mae_s: float
    r2: float


class Evaluation(Errors, frozen=True):
    """`coverage_percent` is the share of periods within their 90 % intervals."""

    coverage_percent: float
    baselines: dict[str, Errors]
    count: int
    folds: int
    features: list[str]
    cut_short: bool
    observed_s: list[float]
    predicted_s: list[float]


class Importance(msgspec.Struct, frozen=True):
    """How the held-out errors rise when a feature is shuffled.

    `p_value` is the chance of such a rise from a useless feature. The groups of buildings, not
    the shuffles, are its sample: more shuffles cannot make a feature significant.
    """

    feature: str
    rmse_rise_s: float
    mape_rise_percent: float
    mape_rise_error: float
    p_value: float


@dataclass(frozen=True)
class _Fold:
    training: Indices
    held_out: Indices
    stack: Stack


def evaluate(
    records: Records,
    settings: Settings | None = None,
    *,
    folds: int = 5,
    progress: Progress = lambda done, total: None,
) -> Evaluation:
    """Cross-validate. Each fold repeats all of training: filling, scaling, learners and blend."""
    fitted = _fit_folds(records, settings or Settings(), folds, progress)
    period_s = records.period_s
    predicted_s, lower_s, upper_s = np.empty((3, len(period_s)))
    for fold in fitted:
        rows, buildings = fold.held_out, records.buildings[fold.held_out]
        predicted_s[rows] = fold.stack.period_s(buildings)
        lower_s[rows], upper_s[rows] = fold.stack.interval_s(buildings, predicted_s[rows])
    return Evaluation(
        **msgspec.structs.asdict(_errors(predicted_s, period_s)),
        coverage_percent=100 * float(np.mean((lower_s <= period_s) & (period_s <= upper_s))),
        baselines={name: _errors(v, period_s) for name, v in _baselines(records, fitted).items()},
        count=len(period_s),
        folds=len(fitted),
        features=records.buildings.names,
        cut_short=any(fold.stack.cut_short for fold in fitted),
        observed_s=period_s.tolist(),
        predicted_s=predicted_s.tolist(),
    )


def importance(
    records: Records,
    settings: Settings | None = None,
    *,
    folds: int = 5,
    shuffles: int = 20,
    progress: Progress = lambda done, total: None,
) -> list[Importance]:
    """Return the permutation importance of each feature, the most important first."""
    settings = settings or Settings()
    fitted = _fit_folds(records, settings, folds, progress)
    random, count = np.random.default_rng(settings.seed), len(records.period_s)

    def errors_s(shuffled: str | None) -> Floats:
        repeats = shuffles if shuffled else 1
        predicted_s = np.empty((repeats, count))
        for fold in fitted:
            buildings = records.buildings[np.tile(fold.held_out, repeats)]
            if shuffled:
                donors = records.buildings[random.integers(count, size=buildings.count)]
                buildings = buildings.with_feature(shuffled, donors)
            predicted_s[:, fold.held_out] = fold.stack.period_s(buildings).reshape(repeats, -1)
        return predicted_s - records.period_s

    before_s = errors_s(None)
    found = [_rise(name, before_s, errors_s(name), records) for name in records.buildings.names]
    return sorted(found, key=lambda each: -each.mape_rise_percent)


def _rise(name: str, before_s: Floats, after_s: Floats, records: Records) -> Importance:
    rise = 100 * (abs(after_s) - abs(before_s)).mean(axis=0) / records.period_s
    groups = np.unique(records.groups, return_inverse=True)[1]
    by_group, count = np.bincount(groups, rise - rise.mean()), groups.max() + 1
    error = float(np.sqrt(count / (count - 1) * (by_group**2).sum()) / len(rise))
    p_value = float(stdtr(count - 1, -rise.mean() / error)) if error > 1e-9 else 1.0
    rmse_rise_s = np.sqrt((after_s**2).mean()) - np.sqrt((before_s**2).mean())
    return Importance(name, float(rmse_rise_s), float(rise.mean()), error, p_value)


def _fit_folds(records: Records, settings: Settings, folds: int, progress: Progress) -> list[_Fold]:
    require_extra("offline", "lightgbm", "xgboost")
    splits = split(records.groups, folds, settings.seed)
    # A further process costs seconds of imports, which a small table never repays.
    jobs = min(cpu_count(), len(splits)) if len(records.period_s) > 200 else 1
    stacks = Parallel(jobs, return_as="generator")(
        delayed(fit_stack)(records[training], settings) for training, _ in splits
    )
    fitted = []
    for (training, held_out), stack in zip(splits, stacks, strict=True):
        fitted.append(_Fold(training, held_out, stack))
        progress(len(fitted), len(splits))
    return fitted


def _baselines(records: Records, fitted: list[_Fold]) -> dict[str, Floats]:
    median_s, power_s = np.empty((2, len(records.period_s)))
    height = _height_feature(records.buildings)
    for fold in fitted:
        training, encoder = fold.training, fold.stack.encoder
        median_s[fold.held_out] = np.median(records.period_s[training])
        place = next((at for at, each in enumerate(encoder.numbers) if each.name == height), 0)
        size = encoder.matrix(records.buildings)[:, place]
        line = np.polyfit(size[training], np.log(records.period_s[training]), 1)
        power_s[fold.held_out] = np.exp(np.polyval(line, size[fold.held_out]))
    baselines = {"power law": power_s, "median": median_s}
    if height:
        heights_m = records.buildings.numeric[height].tolist()
        by_code_s = [code_periods(height_m)[0].period_s for height_m in heights_m]
        baselines["ASCE 7, other systems"] = np.array(by_code_s)
    return baselines


def _height_feature(buildings: Buildings) -> str | None:
    """A feature that is plainly the whole height in metres, and is never blank."""
    for name, values in buildings.numeric.items():
        named = plain(name) in ("heightm", "buildingheightm", "totalheightm", "hm")
        if named and ((values >= 1) & (values <= 1000)).all():
            return name
    return None


def _errors(predicted_s: Floats, period_s: Floats) -> Errors:
    errors_s = predicted_s - period_s
    return Errors(
        mape_percent=100 * float(np.mean(abs(errors_s) / period_s)),
        rmse_s=float(np.sqrt(np.mean(errors_s**2))),
        mae_s=float(np.mean(abs(errors_s))),
        r2=1 - float(np.mean(errors_s**2) / period_s.var()),
    )
