"""Flexural and shear strength of RC sections, for many columns at once. Units: N, mm, MPa."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from settlewatch.domain.arrays import Floats

CRUSHING_STRAIN = 0.003
STEEL_MODULUS_MPA = 200_000.0


@dataclass(frozen=True)
class Sections:
    """One row for each column; the bar arrays have one further axis, for layers of bars."""

    circular: NDArray[np.bool_]
    depth_mm: Floats
    width_mm: Floats
    bar_depth_mm: Floats
    bar_area_mm2: Floats
    fc_mpa: Floats
    fy_mpa: Floats

    @property
    def area_mm2(self) -> Floats:
        return self.depth_mm * self.width_mm * np.where(self.circular, np.pi / 4, 1)


def _stress_block(sections: Sections, block_mm: Floats) -> tuple[Floats, Floats]:
    """The area of the compressed concrete, and its first moment about the centre."""
    radius_mm = sections.depth_mm / 2
    angle = np.arccos(np.clip(1 - block_mm / radius_mm, -1, 1))
    segment_mm2 = radius_mm**2 * (angle - np.sin(angle) * np.cos(angle))
    strip_mm2 = sections.width_mm * block_mm
    segment_mm3 = 2 / 3 * (radius_mm * np.sin(angle)) ** 3
    strip_mm3 = strip_mm2 * (radius_mm - block_mm / 2)
    area_mm2 = np.where(sections.circular, segment_mm2, strip_mm2)
    return area_mm2, np.where(sections.circular, segment_mm3, strip_mm3)


def _resultants(sections: Sections, neutral_mm: Floats) -> tuple[Floats, Floats]:
    """Axial force (compression positive) and moment at crushing, for a neutral axis depth."""
    block_share = np.clip(0.85 - 0.05 * (sections.fc_mpa - 28) / 7, 0.65, 0.85)
    block_mm = np.minimum(block_share * neutral_mm, sections.depth_mm)
    area_mm2, first_moment_mm3 = _stress_block(sections, block_mm)
    strain = CRUSHING_STRAIN * (1 - sections.bar_depth_mm / neutral_mm[:, None])
    fy_mpa = sections.fy_mpa[:, None]
    bar_n = sections.bar_area_mm2 * np.clip(STEEL_MODULUS_MPA * strain, -fy_mpa, fy_mpa)
    lever_mm = sections.depth_mm[:, None] / 2 - sections.bar_depth_mm
    concrete_mpa = 0.85 * sections.fc_mpa
    return (
        concrete_mpa * area_mm2 + bar_n.sum(axis=1),
        concrete_mpa * first_moment_mm3 + (bar_n * lever_mm).sum(axis=1),
    )


def moment_strength_nmm(sections: Sections, axial_n: Floats) -> Floats:
    """Nominal moment: plane sections, rectangular stress block, steel without hardening."""
    low_mm, high_mm = 1e-4 * sections.depth_mm, 10 * sections.depth_mm
    for _ in range(30):
        middle_mm = (low_mm + high_mm) / 2
        too_deep = _resultants(sections, middle_mm)[0] > axial_n
        low_mm = np.where(too_deep, low_mm, middle_mm)
        high_mm = np.where(too_deep, middle_mm, high_mm)
    return _resultants(sections, high_mm)[1]


def shear_strength_n(
    sections: Sections, *, axial_n: Floats, span_mm: Floats, hoop_n: Floats, spacing_mm: Floats
) -> Floats:
    """Sezen and Moehle's form, before any loss through ductility. `hoop_n` is Av fyt of one set."""
    effective_mm = 0.8 * sections.depth_mm
    # Hoops nearly as far apart as the section is deep may miss the crack.
    crossing = np.clip((1 - spacing_mm / effective_mm) / 0.25, 0, 1)
    steel_n = crossing * hoop_n * effective_mm / spacing_mm
    cracking_n = 0.5 * np.sqrt(sections.fc_mpa) * sections.area_mm2
    arching = np.sqrt(np.maximum(1 + axial_n / cracking_n, 0))
    return steel_n + 0.8 * cracking_n * arching / np.clip(span_mm / effective_mm, 2, 4)
