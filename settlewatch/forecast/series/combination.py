"""Weigh models, and size their interval, by how they did from earlier origins."""

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.features import LEADS

# Neighbouring leads say much about each other, and long ones have little evidence of their own.
_LEAD_SMOOTHING = np.exp(-np.abs(np.log(LEADS[:, None] / LEADS)) / 0.5)
_MEMORY_STEPS = 24
SHARPNESS = 4.0
_PRIOR_OUTCOMES = 8.0
_MAX_ERROR = 4.0
# Mean past error, as a fraction of the distance to the interval's edge, at which 90 % of measured
# readings fall inside. Normal errors would give 0.49, but real series change their behaviour.
_CALIBRATED_ERROR = 0.35
_PRIOR_ERRORS = 12.0
# Where a record has no errors of its own yet, the simulated series prove wilder than measured ones.
_PRIOR_SCALE = 0.78
CAUTION = 4500.0
_MID_LEADS = LEADS - (np.diff(LEADS, prepend=0) + 1) / 2


def relevance(origins: Indices, outcomes: Floats) -> Floats:
    """Return the weight of each (origin, lead): less when old, or overlapping its neighbours."""
    age = np.maximum(origins[-1] - origins[:, None] - LEADS, 0)
    independence = np.minimum(np.diff(origins, append=origins[-1] + 1)[:, None] / LEADS, 1)
    return np.isfinite(outcomes) * independence / (1 + age / (_MEMORY_STEPS + 2 * LEADS)) ** 2


def model_weights(forecasts: Floats, outcomes: Floats, counts: Floats, priors: Floats) -> Floats:
    """Weigh (models, leads) by past forecasts (models, origins, leads); with none, by priors."""
    sizes = np.minimum(np.abs(forecasts - np.nan_to_num(outcomes)), _MAX_ERROR)
    errors = (sizes * counts).sum(1) @ _LEAD_SMOOTHING + 1e-9
    seen = counts.sum(0) @ _LEAD_SMOOTHING
    sharpness = SHARPNESS * seen / (seen + _PRIOR_OUTCOMES)
    weights = priors[:, None] * (errors.min(0) / errors) ** sharpness
    return weights / weights.sum(0)


def interval_scale(errors: Floats, below: Floats, above: Floats, counts: Floats) -> Floats:
    """Return the factor that widens the interval at each lead, judged by past errors."""
    known = np.nan_to_num(errors)
    ratios = np.minimum(np.maximum(known / above, -known / below), _MAX_ERROR)
    total = (ratios * counts).sum(0) @ _LEAD_SMOOTHING / _CALIBRATED_ERROR
    seen = counts.sum(0) @ _LEAD_SMOOTHING
    return (total + _PRIOR_SCALE * _PRIOR_ERRORS) / (seen + _PRIOR_ERRORS)


def damped(changes: Floats, value: Floats) -> Floats:
    """Damp the forecast changes: the shorter and noisier the record, the more.

    A dozen scattered readings have no past forecasts at long leads to check a trend against.
    A long record, or a clean one, is hardly touched.
    """
    scatter = np.abs(np.diff(value, 2)).mean() / (np.ptp(value) + 1e-12)
    damping = CAUTION * (scatter / len(value)) ** 2
    return np.cumsum(np.diff(changes, prepend=0) * np.exp(-damping * _MID_LEADS))
