"""Natural frequencies, damping and shapes from ambient vibration.

Covariance-driven stochastic subspace identification fits models of rising order. A mode is a pole
that recurs through the orders and also shows as a peak of the spectrum.
"""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import fft, signal

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.offline.period.ambient import Ambient

HIGHEST_HZ = 25.0
BLOCK_ROWS = 40
ORDERS = range(10, 51, 2)
# Less damping than this is a machine's hum; more is no resonance of a building.
MIN_DAMPING, MAX_DAMPING = 0.001, 0.15


class Mode(msgspec.Struct, frozen=True):
    """`frequency_sd_hz` is the scatter to expect between records of this length."""

    frequency_hz: float
    period_s: float
    damping_percent: float
    frequency_sd_hz: float
    shape: dict[str, float]


@dataclass(frozen=True)
class Spectrum:
    """The largest singular values of the cross-spectra, and the frequencies of clear peaks."""

    frequency_hz: Floats
    power_db: Floats
    peaks_hz: Floats


@dataclass(frozen=True)
class Poles:
    order: Floats
    frequency_hz: Floats
    damping: Floats
    shapes: NDArray[Any]


@dataclass(frozen=True)
class Identified:
    modes: list[Mode]
    spectrum: Spectrum
    poles: Poles
    highest_hz: float


def cautions(record: Ambient, found: Identified) -> list[str]:
    """Return what limits the trust in the modes that were found in a record."""
    if not found.modes:
        return ["no mode stands out of the noise. Record for longer, or higher up."]
    if record.duration_s < 500 * found.modes[0].period_s:
        return ["the record is under 500 periods long, so its damping is only rough."]
    return []


def identify(record: Ambient, *, highest_hz: float | None = None) -> Identified:
    """Modes from the lowest up; by default to ten times the lowest peak, and at most 25 Hz."""
    samples = signal.detrend(record.samples, axis=0)
    size = samples.std(axis=0)
    limit_hz = min(highest_hz or HIGHEST_HZ, 0.4 * record.rate_hz)
    samples, rate_hz = _decimate(samples / size, record.rate_hz, limit_hz)
    spectrum = _spectrum(samples, rate_hz, limit_hz)
    # A low peak may be a machine's hum or drift; if its band holds no mode, try the next one's.
    for lowest_hz in spectrum.peaks_hz[:4].tolist() or [limit_hz / 10]:
        top_hz = limit_hz if highest_hz else min(limit_hz, 10 * lowest_hz)
        poles = _poles(*_band_pass(samples, rate_hz, lowest_hz / 5, top_hz), top_hz)
        modes = [_mode(poles, members, record, size) for members in _stable_poles(poles)]
        if shown := [mode for mode in modes if _has_peak(mode, spectrum)]:
            break
    return Identified(sorted(shown, key=lambda m: m.frequency_hz), spectrum, poles, top_hz)


def _band_pass(
    samples: Floats, rate_hz: float, low_hz: float, high_hz: float
) -> tuple[Floats, float]:
    """Filter out drift and faster motion, which would take up the model's orders."""
    samples, rate_hz = _decimate(samples, rate_hz, high_hz)
    high_pass = signal.butter(2, low_hz, "highpass", fs=rate_hz, output="sos")
    return signal.sosfilt(high_pass, samples, axis=0), rate_hz


def modal_assurance(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """The modal assurance criterion between rows of shapes: 1 if alike, 0 if orthogonal."""
    norms = np.outer((abs(first) ** 2).sum(axis=1), (abs(second) ** 2).sum(axis=1))
    return abs(first.conj() @ second.T) ** 2 / np.maximum(norms, 1e-300)


def _decimate(samples: Floats, rate_hz: float, limit_hz: float) -> tuple[Floats, float]:
    factor = min(int(rate_hz / (2.5 * limit_hz)), len(samples) // (10 * BLOCK_ROWS))
    if factor <= 1:
        return samples, rate_hz
    return signal.resample_poly(samples, 1, factor), rate_hz / factor


def _spectrum(samples: Floats, rate_hz: float, limit_hz: float) -> Spectrum:
    length = fft.prev_fast_len(min(len(samples) // 12, int(100 * rate_hz), 8192), real=True)
    segments = np.lib.stride_tricks.sliding_window_view(samples, length, axis=0)[:: length // 2]
    frequency_hz = fft.rfftfreq(length, 1 / rate_hz)
    band = (frequency_hz > 0) & (frequency_hz <= limit_hz)
    lines = fft.rfft(segments * signal.windows.hann(length))[..., band].transpose(2, 1, 0)
    cross = lines @ lines.conj().transpose(0, 2, 1) / len(segments)
    power_db = 10 * np.log10(np.maximum(np.linalg.eigvalsh(cross)[:, :-4:-1], 1e-12))
    peaks_hz = _peaks(frequency_hz[band], power_db[:, 0], len(segments))
    return Spectrum(frequency_hz[band], power_db, peaks_hz)


def _peaks(frequency_hz: Floats, power_db: Floats, averages: int) -> Floats:
    """Peaks that stand higher than noise does by chance, once smoothed over 2 % of frequency."""
    place = np.arange(len(power_db))
    reach = np.maximum(place // 100, 1)
    low, high = np.maximum(place - reach, 0), np.minimum(place + reach + 1, len(place))
    sums = np.r_[0, np.cumsum(power_db)]
    noise_db = 4.34 / np.sqrt(averages * (high - low) / 2)
    smoothed_db = (sums[high] - sums[low]) / (high - low)
    found = signal.find_peaks(smoothed_db, prominence=np.maximum(7 * noise_db, 2))[0]
    return frequency_hz[found[found >= 4]]


def _poles(samples: Floats, rate_hz: float, limit_hz: float) -> Poles:
    count, channels = samples.shape
    # A few principal components carry all the modes, and keep the matrix narrow.
    references = samples @ np.linalg.eigh(samples.T @ samples)[1][:, -6:]
    rows = min(BLOCK_ROWS * (2 if channels < 3 else 1), count // 4)
    lagged = [samples[k:].T @ references[: count - k] / (count - k) for k in range(1, 2 * rows)]
    hankel = np.block([lagged[row : row + rows] for row in range(rows)])
    basis = np.linalg.svd(hankel, full_matrices=False)[0]
    found = []
    for order in ORDERS:
        observability = basis[:, :order]
        step = np.linalg.lstsq(observability[:-channels], observability[channels:])[0]
        values, vectors = np.linalg.eig(step)
        roots = np.log(values[values.imag > 0]) * rate_hz
        frequency_hz, damping = abs(roots) / (2 * np.pi), -roots.real / abs(roots)
        shapes = (observability[:channels] @ vectors[:, values.imag > 0]).T
        kept = (damping > MIN_DAMPING) & (damping < MAX_DAMPING) & (frequency_hz < limit_hz)
        found.append((np.full(kept.sum(), order), frequency_hz[kept], damping[kept], shapes[kept]))
    return Poles(*map(np.concatenate, zip(*found, strict=True)))


def _stable_poles(poles: Poles) -> list[Indices]:
    """Sets of like poles from at least half of the orders, the densest first."""
    apart = abs(np.log(poles.frequency_hz[:, None] / poles.frequency_hz))
    alike = modal_assurance(poles.shapes, poles.shapes)
    damping_apart = abs(np.log(poles.damping[:, None] / poles.damping))
    near = (apart < 0.01) & (alike > 0.9) & (damping_apart < 0.7)
    free, sets = np.ones(len(near), bool), []
    while free.any():
        centre = ((near & free).sum(axis=1) * free).argmax()
        members = np.flatnonzero(near[centre] & free)
        if len(set(poles.order[members])) >= len(ORDERS) / 2:
            sets.append(members)
            # High orders split one mode into twins within its own bandwidth.
            bandwidth = max(0.02, 2 * poles.damping[centre])
            free &= ~((apart[centre] < bandwidth) & (alike[centre] > 0.8))
        free[members] = free[centre] = False
    return sets


def _mode(poles: Poles, members: Indices, record: Ambient, size: Floats) -> Mode:
    frequencies_hz = poles.frequency_hz[members]
    frequency_hz = float(np.median(frequencies_hz))
    damping = float(np.median(poles.damping[members]))
    shape = poles.shapes[members[abs(frequencies_hz - frequency_hz).argmin()]] * size
    shape = (shape / shape[abs(shape).argmax()]).real
    # Au's law for a record of so many cycles, and the scatter between orders.
    by_length = damping * frequency_hz / (2 * np.pi * record.duration_s)
    sd_hz = float(np.sqrt(by_length + frequencies_hz.var()))
    named = dict(zip(record.channels, shape.tolist(), strict=True))
    return Mode(frequency_hz, 1 / frequency_hz, 100 * damping, sd_hz, named)


def _has_peak(mode: Mode, spectrum: Spectrum) -> bool:
    """Whether the spectrum has a clear peak near the mode, or a lesser one beside a neighbour."""
    reach_hz = max(0.05, mode.damping_percent / 100) * mode.frequency_hz + spectrum.frequency_hz[0]
    if (abs(spectrum.peaks_hz - mode.frequency_hz) < reach_hz).any():
        return True
    neighbours_hz = spectrum.peaks_hz[abs(spectrum.peaks_hz / mode.frequency_hz - 1) < 0.25]
    if not len(neighbours_hz):
        return False
    # Unlike a pole on the neighbour's flank, a mode has a dip on both sides.
    half_hz = abs(neighbours_hz - mode.frequency_hz).min() / 2
    offsets = np.array([[-1], [0], [1]]) + np.linspace(-0.3, 0.3, 15)
    around_hz = mode.frequency_hz + half_hz * offsets
    levels_db = np.interp(around_hz, spectrum.frequency_hz, spectrum.power_db[:, 0]).mean(axis=1)
    return bool(levels_db[1] > max(levels_db[0], levels_db[2]) + 2)
