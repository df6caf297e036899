"""The example building, and a small model of it that needs no solver. Units: kN, m, s.

The paper gives the storeys, bays and random inputs. The sections, the width that the frame
carries and the dampers' places are assumed.
"""

from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats
from settlewatch.offline.sensitivity.motions import GRAVITY_M_S2, strong_motion

STOREYS_M = (4.2, 3.6, 3.6, 3.6, 3.6, 3.6, 3.6)
BAYS, BAY_M = 3, 6.0
FRAME_SPACING_M = 6.0
COVER_M = 0.045  # To the centres of the bars.

# Name: distribution, mean, coefficient of variation.
INPUT_TABLE = {
    "damper_c_kn_s_per_mm": ("normal", 3, 0.1),
    "damper_k_kn_per_mm": ("normal", 100, 0.1),
    "damping_ratio": ("normal", 0.055, 0.2),
    "weight_kpa": ("normal", 6, 0.1),
    "fy_mpa": ("lognormal", 384, 0.078),
    "es_mpa": ("normal", 228_559, 0.033),
    "fc_mpa": ("normal", 34.82, 0.14),
    "ec_mpa": ("normal", 33_904, 0.08),
}
DEMANDS = ("base_shear_kn", "roof_displacement_mm", "drift_percent")


@dataclass(frozen=True)
class Section:
    """`bars` counts the bars in each layer, evenly spaced through the depth."""

    width_m: float
    depth_m: float
    bars: tuple[int, ...]
    bar_m: float

    @property
    def bar_m2(self) -> float:
        return np.pi / 4 * self.bar_m**2


COLUMN = Section(0.6, 0.6, (4, 2, 2, 4), 0.022)
BEAM = Section(0.3, 0.6, (4, 4), 0.02)


@dataclass(frozen=True)
class Properties:
    damper_c_kn_s_per_mm: float
    damper_k_kn_per_mm: float
    damping_ratio: float
    weight_kpa: float
    fy_mpa: float
    es_mpa: float
    fc_mpa: float
    ec_mpa: float

    @property
    def floor_kn(self) -> float:
        return self.weight_kpa * BAYS * BAY_M * FRAME_SPACING_M


def rayleigh(ratio: float, first: float, third: float) -> tuple[float, float]:
    """Factors of mass and of stiffness that damp two circular frequencies by `ratio`."""
    return 2 * ratio * first * third / (first + third), 2 * ratio / (first + third)


def demands(shear_kn: Floats, floors_m: Floats) -> dict[str, float]:
    """Peaks of the base shear and of the floors' displacements, which have a row for each step."""
    drift = np.diff(floors_m, axis=1, prepend=0) / STOREYS_M
    peaks = abs(shear_kn).max(), 1e3 * abs(floors_m[:, -1]).max(), 100 * abs(drift).max()
    return dict(zip(DEMANDS, map(float, peaks), strict=True))


def _storeys(given: Properties) -> tuple[Floats, Floats]:
    """Each storey's stiffness, and its strength once the beams hinge."""

    def rigidity(section: Section) -> float:
        concrete = 0.3 * given.ec_mpa * section.width_m * section.depth_m**3 / 12  # Cracked.
        steel = 2 * section.bars[0] * section.bar_m2 * (section.depth_m / 2 - COVER_M) ** 2
        return 1e3 * (concrete + 0.5 * given.es_mpa * steel)

    heights_m = np.array(STOREYS_M)
    columns, beams = (BAYS + 1) * rigidity(COLUMN) / heights_m, BAYS * rigidity(BEAM) / BAY_M
    base = np.arange(len(heights_m)) == 0  # Fixed feet double the restraint, and add hinges.
    stiffness = 12 / heights_m**2 / (1 / columns + 1 / (beams * (1 + base)))
    pull_kn = 1e3 * given.fy_mpa * BEAM.bars[0] * BEAM.bar_m2
    lever_m = BEAM.depth_m - COVER_M - pull_kn / (1700 * given.fc_mpa * BEAM.width_m)
    return stiffness, 2 * BAYS * pull_kn * lever_m / heights_m * (1 + 0.5 * base)


def shear_building(
    record: str | None = None, pga_g: float | None = None, **values: float
) -> dict[str, float]:
    """One bilinear spring and one Maxwell damper in each storey, stepped explicitly."""
    given, motion, step_s = Properties(**values), strong_motion(record, pga_g), 0.005
    mass_t, count = given.floor_kn / GRAVITY_M_S2, len(STOREYS_M)
    stiffness, strength_kn = _storeys(given)
    to_drift = np.eye(count) - np.eye(count, k=-1)
    modes = np.sqrt(np.linalg.eigvalsh(to_drift.T * stiffness @ to_drift / mass_t))
    by_mass, by_stiffness = rayleigh(given.damping_ratio, modes[0], modes[2])
    dashpot = 1e3 * given.damper_c_kn_s_per_mm * BAY_M**2 / (BAY_M**2 + np.square(STOREYS_M))
    relaxed = np.exp(-step_s * given.damper_k_kn_per_mm / given.damper_c_kn_s_per_mm)
    recorded_s = motion.step_s * np.arange(len(motion.acceleration_g))
    ground_g = np.interp(np.arange(0, motion.duration_s, step_s), recorded_s, motion.acceleration_g)
    floors_m, shear_kn = np.zeros((len(ground_g) + 1, count)), np.zeros(len(ground_g))
    speed, yielding_kn, damper_kn = np.zeros((3, count))
    for step, shaking in enumerate(GRAVITY_M_S2 * ground_g):
        rate = to_drift @ speed
        yielding_kn = (yielding_kn + 0.95 * stiffness * rate * step_s).clip(
            -strength_kn, strength_kn
        )
        damper_kn = relaxed * damper_kn + (1 - relaxed) * dashpot * rate
        storey_kn = yielding_kn + 0.05 * stiffness * (to_drift @ floors_m[step]) + damper_kn
        resisting_kn = (storey_kn + by_stiffness * stiffness * rate) @ to_drift
        speed = speed - step_s * (shaking + by_mass * speed + resisting_kn / mass_t)
        floors_m[step + 1], shear_kn[step] = floors_m[step] + step_s * speed, storey_kn[0]
    return demands(shear_kn, floors_m)
