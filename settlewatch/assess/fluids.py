"""Levelling liquids, and the head of liquid that a pressure stands for."""

from typing import NamedTuple

from settlewatch.config.structure import FluidName, HeadUnit
from settlewatch.instruments.units import GRAVITY_M_PER_S2, PASCALS


class Fluid(NamedTuple):
    densities_kg_per_m3: tuple[float, float, float]  # at 0, 20 and 40 °C
    freezes_c: float

    def density_kg_per_m3(self, temperature_c: float) -> float:
        cold, mild, warm = self.densities_kg_per_m3
        step = (temperature_c - 20) / 20
        return mild + step * (warm - cold) / 2 + step**2 * (warm - 2 * mild + cold) / 2


# Calculated with CoolProp 8; mixtures by mass.
FLUIDS: dict[FluidName, Fluid] = {
    "water": Fluid((999.8, 998.2, 992.2), 0.0),
    "ethylene-glycol-30": Fluid((1045.0, 1038.0, 1028.8), -15.0),
    "ethylene-glycol-40": Fluid((1060.4, 1051.9, 1041.4), -24.0),
    "ethylene-glycol-50": Fluid((1074.6, 1064.9, 1053.4), -36.0),
    "propylene-glycol-40": Fluid((1042.3, 1032.3, 1020.1), -21.0),
}
WEAKEST_ANTIFREEZE = FLUIDS["ethylene-glycol-30"]


def head_mm(reading: float, unit: HeadUnit, fluid: Fluid, temperature_c: float = 20.0) -> float:
    """h = p / (density * g)."""
    if unit == "mm":
        return reading
    weight_n_per_m3 = fluid.density_kg_per_m3(temperature_c) * GRAVITY_M_PER_S2
    return 1000 * reading * PASCALS[unit] / weight_n_per_m3
