"""Ground motions: PEER .AT2 records, and a simulated one for trying the workflow."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.domain.errors import InputError

GRAVITY_M_S2 = 9.80665
MAX_BYTES = 50_000_000
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?"


@dataclass(frozen=True)
class Motion:
    step_s: float
    acceleration_g: Floats

    @property
    def duration_s(self) -> float:
        return self.step_s * (len(self.acceleration_g) - 1)


def read_at2(path: Path) -> Motion:
    """Three lines of text, one with the count and the step, then accelerations in g."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: expected a PEER .AT2 record of at most 50 MB.")
    lines = path.read_text("latin-1").splitlines()
    header = re.findall(_NUMBER, lines[3]) if len(lines) > 4 and "NPTS" in lines[3].upper() else []
    if len(header) < 2 or not 0 < float(header[1]) < 1:
        raise InputError(f"{path}, line 4: expected NPTS and DT, as in a PEER .AT2 record.")
    if re.search("VELOCITY|DISPLACEMENT|CM/S", lines[2].upper()):
        raise InputError(f"{path}, line 3: this is not acceleration in g. Use the .AT2 file.")
    # Fixed-width columns may leave no space before a minus sign.
    values = np.array(re.findall(_NUMBER, " ".join(lines[4:])), float)
    count = int(float(header[0]))
    if len(values) < count or values[count:].any() or not values.any():
        raise InputError(f"{path}: line 4 promises {count} values of motion; found {len(values)}.")
    return Motion(float(header[1]), values[:count])


def simulated() -> Motion:
    """20 s of noise, filtered as by firm ground (Kanai-Tajimi, 2.5 Hz), with a peak of 0.3 g."""
    time_s = np.arange(0, 20, 0.01)
    ratio = np.fft.rfftfreq(len(time_s), 0.01) / 2.5
    ground = (1 + 1.2j * ratio) / (1 - ratio**2 + 1.2j * ratio) * ratio**2 / (ratio**2 + 0.01)
    noise = np.fft.irfft(ground * np.fft.rfft(np.random.default_rng(0).normal(size=len(time_s))))
    shaking = noise * time_s**2 * np.exp(-time_s / 2)
    return Motion(0.01, 0.3 * shaking / abs(shaking).max())


@cache
def strong_motion(record: str | None, pga_g: float | None = None) -> Motion:
    """The record up to 2 s past both its peak and 95 % of its energy, scaled to any `pga_g`."""
    motion = read_at2(Path(record)) if record else simulated()
    shaking_g = motion.acceleration_g
    energy = np.cumsum(shaking_g**2)
    strong_end = max(energy.searchsorted(0.95 * energy[-1]), abs(shaking_g).argmax())
    end = strong_end + int(2 / motion.step_s)
    scale = pga_g / abs(shaking_g).max() if pga_g else 1
    return Motion(motion.step_s, scale * shaking_g[:end])
