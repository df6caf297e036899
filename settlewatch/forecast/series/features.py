"""What the learned models see of an evenly spaced series, from any number of origins at once.

Everything is a change, divided by the series' own typical change over the same time, and turned
so that the series has risen. So the models are blind to unit, offset and sign. The past is seen
in bins that widen with age. Nothing after an origin reaches that origin's features.
"""

from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats, Floats32, Indices

# How far ahead the models look, in steps of the series.
LEADS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024])

_LAGS = 2 ** np.arange(11)
_WIDTHS = np.repeat([1, 1, 2, 4, 8, 16, 64, 128], 8)
_EDGES = np.concatenate([[0], np.cumsum(_WIDTHS)])
_AGES = _EDGES[1:] - (_WIDTHS - 1) / 2
_SPACINGS = np.diff(_AGES, prepend=0)
_BINS_PER_TOKEN = 4
_TOKENS = len(_WIDTHS) // _BINS_PER_TOKEN
# The step and the record's length are seen against an hour, a day, a month and a year.
_LOG_REFERENCE_DAYS = np.log([1 / 24, 1, 30, 365])
_MEDIAN_WINDOWS = (3, 7, 15, 63)


def _between_lags(steps: Floats | Indices) -> Floats:
    """The matrix that interpolates from _LAGS to `steps` on a log scale."""
    return np.array([np.interp(np.log(steps), np.log(_LAGS), row) for row in np.eye(len(_LAGS))])


_TO_LEADS, _TO_AGES, _TO_SPACINGS = map(_between_lags, (LEADS, _AGES, _SPACINGS))
_TO_TOKENS = _between_lags(_AGES[1::_BINS_PER_TOKEN])


@dataclass(frozen=True)
class Features:
    """One row for each origin."""

    sequence: Floats32  # (origins, tokens, inputs), oldest first
    summary: Floats32
    unit: Floats  # (origins, leads): a model's output times this is the change it forecasts
    rates: Floats  # (origins, 4): median change a step over the last 3, 7, 15 and 63 steps


def features_at(value: Floats, measured: Floats, origins: Indices, step_days: float) -> Features:
    """Return the features of the series as it stood at each origin.

    `measured` is 1 where a value was read and falls to 0 where it was interpolated.
    """
    log_scale, roughness = _typical_changes(value, origins)
    means, filled = _bin_means(value - value[0], origins)
    last = (value[origins] - value[0])[:, None]
    sign = np.where(last >= (means * filled).sum(1, keepdims=True) / _row_sums(filled), 1.0, -1.0)
    present = sign * (filled > 0)
    levels = _squash(present * (last - means) * np.exp(-log_scale @ _TO_AGES))
    changes = -np.diff(means, prepend=last) * np.exp(-log_scale @ _TO_SPACINGS)
    changes = _squash(present * changes)
    read = _bin_means(measured, origins)[0] * filled
    steps = _last_steps(value, origins)
    rates = np.stack([np.sort(steps[:, :n])[:, n // 2] for n in _MEDIAN_WINDOWS], 1)
    by_bin = np.stack([levels, changes, filled, read], 2).reshape(len(origins), _TOKENS, -1)
    place = np.broadcast_to(np.linspace(1, -1, _TOKENS)[:, None], (len(origins), _TOKENS, 1))
    by_token = (roughness @ _TO_TOKENS).transpose(1, 2, 0)
    log_days = np.log(step_days * np.stack([np.ones(len(origins)), origins + 1], 1))
    summary = [
        np.tanh((log_days[:, :, None] - _LOG_REFERENCE_DAYS) / 2).reshape(len(origins), -1),
        changes[:, :12],
        levels[:, 1:16:2],
        levels[:, 17::3],
        *roughness,
        _squash(sign * rates * np.exp(-log_scale[:, :1])),
        _step_statistics(sign * steps * np.exp(-log_scale[:, :1])),
        _position_in_range(present * (last - means)),
        read[:, :4] - 1,
        np.log(np.minimum(origins, _EDGES[-1]) + 1.0)[:, None] / 2 - 2,
    ]
    return Features(
        sequence=np.concatenate([by_bin, by_token, place], 2, dtype=np.float32)[:, ::-1],
        summary=np.hstack(summary, dtype=np.float32),
        unit=sign * np.exp(log_scale @ _TO_LEADS),
        rates=rates,
    )


def _row_sums(weights: Floats) -> Floats:
    return np.maximum(weights.sum(1, keepdims=True), 1e-9)


def _squash(ratio: Floats) -> Floats:
    return np.arcsinh(np.clip(ratio, -100, 100))


def _bin_means(value: Floats, origins: Indices) -> tuple[Floats, Floats]:
    """The mean of each bin before each origin, newest first, and how much of the bin exists."""
    edges = np.maximum(origins[:, None] - _EDGES, 0)
    counts = -np.diff(edges)
    sums = -np.diff(np.concatenate([[0], np.cumsum(value)])[edges])
    return sums / np.maximum(counts, 1), counts / _WIDTHS


def _last_steps(value: Floats, origins: Indices) -> Floats:
    """The latest single changes, newest first. A short record is gone through again."""
    ends = origins[:, None] - np.arange(_MEDIAN_WINDOWS[-1]) % np.maximum(origins, 1)[:, None]
    return value[ends] - value[np.maximum(ends - 1, 0)]


def _step_statistics(steps: Floats) -> Floats:
    """How often the series rises, stands still and moves only a little, lately and for longer."""
    sizes = np.abs(steps)
    marks = np.stack([np.sign(steps) * (sizes > 1e-3), sizes <= 1e-3, np.minimum(sizes, 1)], 2)
    return 2 * np.hstack([marks[:, :12].mean(1), marks.mean(1)]) - [0, 0, 1.3] * 2


def _position_in_range(heights: Floats) -> Floats:
    """Where the last value stands in the range of the past, from -1 to 1, over four spans."""
    spans = [15, 31, 47, 63]
    above = np.maximum.accumulate(heights.clip(0), 1)[:, spans]
    below = np.maximum.accumulate((-heights).clip(0), 1)[:, spans]
    return (above - below) / (above + below + 1e-12)


def _typical_changes(value: Floats, origins: Indices) -> tuple[Floats, Floats]:
    """The log of the typical change over each lag, and four measures of its roughness.

    These are how it grows with the lag, how the recent past compares with the long run, and how
    a straight line has done against no change, recently and in the long run.
    """
    sums = np.zeros((2, len(_LAGS), len(value) + 1))
    for row, lag in enumerate(_LAGS[len(value) > _LAGS]):
        change = value[lag:] - value[:-lag]
        sums[0, row, lag + 1 :] = np.abs(change)
        sums[1, row, 2 * lag + 1 :] = np.abs(change[lag:] - change[:-lag])
    sums = sums.cumsum(2)
    rows, ends = np.arange(len(_LAGS)), origins[:, None] + 1

    def mean(order: int, window: Indices) -> Floats:
        starts = np.minimum(np.maximum(ends - window, (order + 1) * _LAGS), ends)
        total = sums[order, rows, ends] - sums[order, rows, starts]
        return total / np.maximum(ends - starts, 1)

    short, long = np.maximum(12, 2 * _LAGS), np.maximum(96, 12 * _LAGS)
    # The floor keeps a flat stretch of a coarse gauge from giving a scale of zero.
    floor = 0.01 * sums[0, 0, ends] / ends + 1e-12
    recent, usual = mean(0, short) + floor, mean(0, long) + floor
    known = (2 * origins[:, None] >= 3 * _LAGS) | (_LAGS == 1)
    log_scale = 0.65 * np.log(0.9 * recent + 0.1 * usual) + 0.35 * np.log(usual)
    growth = np.diff(log_scale, prepend=log_scale[:, :1] - 0.5)
    last_growth = np.take_along_axis(growth, known.sum(1, keepdims=True) - 1, 1)
    growth = np.where(known, growth, np.clip(last_growth, 0.35, np.log(2)))
    # A cycle's change over its own period is nearly zero, which is no scale for what lies beyond.
    log_scale = np.maximum.accumulate(log_scale[:, :1] - 0.5 + growth.cumsum(1), 1)
    bends = ends > 2 * _LAGS
    roughness = [
        3 * growth - 1,
        known * np.log(recent / usual),
        bends * np.log(mean(1, short) / recent + 0.02),
        bends * np.log(mean(1, long) / usual + 0.02),
    ]
    return log_scale, np.clip(roughness, -4, 4)


def later_changes(value: Floats, origins: Indices) -> Floats:
    """What happened at each lead after each origin; NaN where the series ends first."""
    ends = origins[:, None] + LEADS
    changes = value[np.minimum(ends, len(value) - 1)] - value[origins, None]
    return np.where(ends < len(value), changes, np.nan)
