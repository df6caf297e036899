"""Weigh models, and size their interval, by how they did from earlier origins."""

import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.forecast.series.features import LEADS

# Neighbouring leads say much about each other, and long ones have little evidence of their own.
_NEIGHBOURS = np.exp(-np.abs(np.log(LEADS[:, None] / LEADS)) / 0.5)
_MEMORY_STEPS = 24
SHARPNESS = 4.0
_PRIOR_OUTCOMES = 8.0
_WORST_MISS = 4.0
# The mean past miss, as a share of the distance to the interval's edge, at which 90 % of measured
# readings fall inside. Normal errors would give 0.49, but real series change their behaviour.
_CALIBRATED_MISS = 0.35
_PRIOR_MISSES = 12.0
# Where a record has no errors of its own yet, the simulated series prove wilder than measured ones.
_PRIOR_STRETCH = 0.78
CAUTION = 4500.0
_MID_LEADS = LEADS - (np.diff(LEADS, prepend=0) + 1) / 2


def evidence(origins: Indices, outcomes: Floats) -> Floats:
    """What each (origin, lead) counts for: less when old, or when it overlaps its neighbours."""
    age = np.maximum(origins[-1] - origins[:, None] - LEADS, 0)
    fresh = np.minimum(np.diff(origins, append=origins[-1] + 1)[:, None] / LEADS, 1)
    return np.isfinite(outcomes) * fresh / (1 + age / (_MEMORY_STEPS + 2 * LEADS)) ** 2


def weigh(forecasts: Floats, outcomes: Floats, counts: Floats, priors: Floats) -> Floats:
    """(models, leads), from forecasts (models, origins, leads). Without evidence, the priors."""
    misses = np.minimum(np.abs(forecasts - np.nan_to_num(outcomes)), _WORST_MISS)
    errors = (misses * counts).sum(1) @ _NEIGHBOURS + 1e-9
    seen = counts.sum(0) @ _NEIGHBOURS
    sharpness = SHARPNESS * seen / (seen + _PRIOR_OUTCOMES)
    weights = priors[:, None] * (errors.min(0) / errors) ** sharpness
    return weights / weights.sum(0)


def stretch(misses: Floats, below: Floats, above: Floats, counts: Floats) -> Floats:
    """By how much to widen the interval at each lead."""
    known = np.nan_to_num(misses)
    shares = np.minimum(np.maximum(known / above, -known / below), _WORST_MISS)
    total = (shares * counts).sum(0) @ _NEIGHBOURS / _CALIBRATED_MISS
    return (total + _PRIOR_STRETCH * _PRIOR_MISSES) / (counts.sum(0) @ _NEIGHBOURS + _PRIOR_MISSES)


def faded(changes: Floats, value: Floats) -> Floats:
    """Let the movement die away sooner, the less the record can vouch for it.

    A dozen scattered readings cannot, and have no past forecasts at long leads to show it.
    A long record, or a clean one, is hardly touched.
    """
    scatter = np.abs(np.diff(value, 2)).mean() / (np.ptp(value) + 1e-12)
    fading = CAUTION * (scatter / len(value)) ** 2
    return np.cumsum(np.diff(changes, prepend=0) * np.exp(-fading * _MID_LEADS))
