"""Simulated deformation series: a movement, a drift and an instrument, each drawn at random.

Time is in steps, except for the climate. The unit is arbitrary, since the models are blind to it.
"""

import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from settlewatch.domain.arrays import Floats
from settlewatch.forecast.series.history import History


def draw_series(random: Generator) -> tuple[History, float]:
    """Readings about one step apart, with gaps; and the days in a step."""
    count = int(_log_uniform(random, 20, 4000))
    # People survey by hand, and briefly, what they know to be moving; and stop once it has settled.
    campaign = count < 150 and random.random() < 0.6
    step_days = _step_days(random, count, campaign)
    value = _disturbance(random, count)
    if random.random() < (0.12 if campaign else 0.4):
        climate = _climate(random, count, step_days)
        value += (
            climate * np.diff(value).std() * _log_uniform(random, 0.2, 4) / np.diff(climate).std()
        )
    if campaign or random.random() < 0.7:
        kinds, usual, surveyed = zip(*_MOVEMENTS, strict=True)
        kind = random.choice(len(kinds), p=surveyed if campaign else usual)
        movement = kinds[kind](random, count)
        # From lost in the disturbance over the whole record, to far above it at every step.
        size = _log_uniform(random, 1.5 * value.std(), 30 * count * np.diff(value).std())
        value += size * movement / (np.ptp(movement) + 1e-12)
    if random.random() < 0.12:
        value = gaussian_filter1d(value, _log_uniform(random, 0.5, 3), mode="nearest")
    return _as_read(random, value), step_days


def _step_days(random: Generator, count: int, campaign: bool) -> float:
    if campaign:
        return _log_uniform(random, 0.5, 45)
    if random.random() < 0.2:
        return 1.0
    return _log_uniform(random, 0.004, min(60, 20_000 / count))


def _climate(random: Generator, count: int, step_days: float) -> Floats:
    """Days, weather and seasons, felt with a delay."""
    day = step_days * np.arange(count + 50)
    temperature = _red_noise(random, len(day), _log_uniform(random, 2, 10) / step_days)
    for period_days, size in (1, 1.5), (365.25, 5):
        if step_days < period_days / 3:
            phase = 2 * np.pi * (day / period_days + random.random())
            wave = np.sin(phase) + random.uniform(0, 0.3) * np.sin(2 * phase + random.uniform(0, 6))
            # Forecasts see only what is left of a cycle that has repeated.
            left = random.uniform(0, 0.3) if day[count] > 2.5 * period_days else 1
            temperature += left * size * random.lognormal(0, 0.7) * wave
    keep = np.exp(-step_days / _log_uniform(random, 0.03, 30))
    return lfilter([1], [1, -keep], temperature - temperature[0])[50:]


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _red_noise(random: Generator, count: int, memory: float) -> Floats:
    """An Ornstein-Uhlenbeck process of unit variance."""
    keep = np.exp(-1 / memory)
    shocks = random.standard_normal(count) * np.sqrt(1 - keep**2)
    shocks[0] = random.standard_normal()
    return lfilter([1], [1, -keep], shocks)


def _settling(random: Generator, age: Floats, duration: float) -> Floats:
    """Exponential, hyperbolic, logarithmic or root-time settlement after a load."""
    x = np.maximum(age, 0) / duration
    shape = random.choice(4, p=[0.35, 0.35, 0.2, 0.1])
    return (-np.expm1(-x), x / (1 + x), np.log1p(3 * x) / 3, np.sqrt(x + 0.01) / 2)[shape]


def _steady(random: Generator, count: int) -> Floats:
    return np.arange(count, dtype=float)


def _consolidation(random: Generator, count: int) -> Floats:
    return _settling(random, np.arange(count, dtype=float), count * _log_uniform(random, 0.05, 1))


def _staged_loading(random: Generator, count: int) -> Floats:
    duration = count * _log_uniform(random, 0.03, 0.6)
    starts = random.uniform(-0.1, random.uniform(0.2, 1), random.integers(1, 6)) * count
    stages = [
        random.lognormal(0, 0.7) * _settling(random, np.arange(count) - start, duration)
        for start in starts
    ]
    ramp = count * _log_uniform(random, 0.003, 0.1)
    return lfilter([1], [1, -np.exp(-1 / ramp)], np.sum(stages, 0))


def _arrested(random: Generator, count: int) -> Floats:
    """Movement that dies down when the digging moves on or the support goes in."""
    stop = random.uniform(0.08, 0.45) * count
    fading = np.tanh((np.arange(count) - stop) / (stop * _log_uniform(random, 0.15, 1)))
    rate = (1 - fading) / 2 + _log_uniform(random, 0.01, 0.3) * (random.random() < 0.6)
    return np.cumsum(rate * np.exp(random.uniform(0.05, 0.5) * _red_noise(random, count, 1.5)))


def _passing_works(random: Generator, count: int) -> Floats:
    x = (np.arange(count) / count - random.uniform(0.1, 0.8)) / _log_uniform(random, 0.03, 0.3)
    return np.exp(-np.exp(-np.maximum(x, -5))) if random.random() < 0.6 else np.tanh(x)


def _changing_rates(random: Generator, count: int) -> Floats:
    period = np.cumsum(random.random(count) < random.uniform(1, 5) / count)
    rates = random.normal(random.uniform(0, 1.5), 1, count + 1) * (random.random(count + 1) < 0.75)
    return np.cumsum(rates[period])


def _creep(random: Generator, count: int) -> Floats:
    """Always one way, at a rate that drifts, flickers and surges."""
    log_rate = np.zeros(count) + sum(
        _log_uniform(random, 0.1, 1.1) * _red_noise(random, count, _log_uniform(random, *memory))
        for memory in ((0.2, 3), (2, 40), (count / 10, 2 * count))
    )
    if random.random() < 0.4:
        surge = gaussian_filter1d(_red_noise(random, count, 1), _log_uniform(random, 2, 30))
        log_rate += random.uniform(1, 4) * np.maximum(surge / surge.std() - 1, 0).clip(0, 1.3)
    return np.cumsum(np.exp(log_rate))


def _drifting_rate(random: Generator, count: int) -> Floats:
    rate = _red_noise(random, count, _log_uniform(random, 2, count))
    return np.cumsum(rate + random.normal(0, 1))


def _accelerating(random: Generator, count: int) -> Floats:
    x = np.arange(count) / count
    if random.random() < 0.5:
        return -np.log(1 + _log_uniform(random, 0.02, 0.5) - x)
    return np.maximum(x - random.uniform(-0.2, 0.7), 0) ** random.uniform(1, 3)


def _stick_slip(random: Generator, count: int) -> Floats:
    """Slow loading and quick release."""
    period = _log_uniform(random, 6, max(7, count / 3))
    pace = np.exp(random.uniform(0.1, 0.6) * _red_noise(random, count, period))
    phase = (random.random() + np.cumsum(pace) / period) % 1
    rise = random.uniform(0.7, 0.97)
    return np.minimum((phase / rise) ** random.uniform(0.5, 1), (1 - phase) / (1 - rise))


# Each movement's probability in any record, and in a short survey campaign.
_MOVEMENTS = (
    (_steady, 0.12, 0.03),
    (_consolidation, 0.13, 0.32),
    (_staged_loading, 0.13, 0.25),
    (_arrested, 0.04, 0.28),
    (_passing_works, 0.06, 0.06),
    (_changing_rates, 0.1, 0.02),
    (_creep, 0.18, 0.03),
    (_drifting_rate, 0.1, 0.0),
    (_accelerating, 0.04, 0.01),
    (_stick_slip, 0.1, 0.0),
)


def _power_law(random: Generator, count: int) -> Floats:
    """From flicker noise to a little beyond a random walk."""
    size = 2 ** int(np.log2(count) + 2)
    spectrum = np.fft.rfft(random.standard_normal(size))
    spectrum *= np.arange(1, len(spectrum) + 1) ** -random.uniform(0.4, 1.15)
    return np.fft.irfft(spectrum)[:count]


def _weather(random: Generator, count: int) -> Floats:
    """Something that returns to its mean, felt with a delay."""
    memory = _log_uniform(random, 1, max(2, count / 5))
    keep = np.exp(-1 / (memory * _log_uniform(random, 0.02, 1)))
    return lfilter([1], [1, -keep], _red_noise(random, 2 * count, memory))[count:]


def _cycle(random: Generator, count: int) -> Floats:
    """Days, seasons or a reservoir's level: never quite the same twice."""
    period = _log_uniform(random, 5, min(500, 1.5 * count))
    slip = _log_uniform(random, 0.03, 1.5) * _red_noise(random, count, 2 * period)
    phase = 2 * np.pi * (np.arange(count) / period + random.random()) + slip
    wave = np.sin(phase) + random.uniform(0, 0.5) * np.sin(2 * phase + random.uniform(0, 6.3))
    return wave * (1 + _log_uniform(random, 0.05, 1) * _red_noise(random, count, period))


def _smooth(random: Generator, count: int) -> Floats:
    """Smooth ups and downs with no period."""
    width = _log_uniform(random, 0.8, max(1, min(count / 15, 40)))
    return gaussian_filter1d(random.standard_normal(count + 100), width)[50:-50]


def _episodes(random: Generator, count: int) -> Floats:
    """Rain or drought: a quick change that fades."""
    kicks = random.exponential(1, count) * (random.random(count) < _log_uniform(random, 0.01, 0.3))
    return lfilter([1], [1, -np.exp(-1 / _log_uniform(random, 1, 60))], kicks)


_DRIFTS = ((_power_law, 0.35), (_weather, 0.45), (_cycle, 0.3), (_smooth, 0.15), (_episodes, 0.12))


def _disturbance(random: Generator, count: int) -> Floats:
    """Reading noise and drift, with calm and rough spells."""
    value = random.standard_t(_log_uniform(random, 3, 40), count) * _log_uniform(random, 0.03, 2)
    roughness = np.exp(
        random.uniform(0, 0.7) * _red_noise(random, count, _log_uniform(random, 5, 300))
    )
    if random.random() < 0.5:
        value *= roughness
    if random.random() < 0.3:
        value += np.cumsum(random.standard_t(5, count) * roughness) * _log_uniform(random, 0.05, 1)
    for drift, probability in _DRIFTS:
        if random.random() < probability:
            part = drift(random, count)
            size = _log_uniform(random, 0.15, 1.5) / (np.diff(part).std() + 1e-9)
            value += random.choice([-1, 1]) * size * part
    return value


def _as_read(random: Generator, value: Floats) -> History:
    """Knocks, spikes, rounding, visits that are early or late, and missed readings."""
    count, jitter = len(value), float(np.median(np.abs(np.diff(value))))
    steps = np.arange(count, dtype=float)
    for persists in (True, False):
        if random.random() < 0.2:
            hits = random.random(count) < _log_uniform(random, 0.3 / count, 0.04)
            jumps = hits * random.standard_normal(count) * jitter * _log_uniform(random, 3, 20)
            value = value + (np.cumsum(jumps) if persists else jumps)
    if count < 400 and random.random() < 0.15:
        visits = steps + random.uniform(0.1, 0.48) * random.uniform(-1, 1, count)
        steps, value = visits, CubicSpline(steps, value)(visits)
    if random.random() < 0.15:
        resolution = jitter * _log_uniform(random, 0.3, 8) + 1e-9
        value = np.round(value / resolution) * resolution
    read = np.ones(count, bool)
    if random.random() < 0.25:
        read &= random.random(count) > _log_uniform(random, 0.02, 0.4)
    if random.random() < 0.15:
        read &= _red_noise(random, count, _log_uniform(random, 3, count)) < random.uniform(0.8, 2)
    read[[0, -1]] = True
    return History(steps[read] - steps[-1], value[read])
