"""Conversion between units, with each factor stated once."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

GRAVITY_M_PER_S2 = 9.80665  # standard gravity
MM_OF_WATER = "mm-water"

# Each table gives the size of a unit in the one that the table is named after.
MILLIMETRES: frozendict[str, float] = frozendict(
    {"mm": 1, "um": 1e-3, "0.01mm": 0.01, "0.1mm": 0.1, "cm": 10, "m": 1e3, "in": 25.4, "ft": 304.8}
)
DEGREES: frozendict[str, float] = frozendict(
    deg=1,
    mdeg=1e-3,
    arcmin=1 / 60,
    arcsec=1 / 3600,
    rad=math.degrees(1),
    mrad=math.degrees(1e-3),
    urad=math.degrees(1e-6),
    gon=0.9,
    mgon=0.9e-3,
)
TANGENTS: frozendict[str, float] = frozendict({"mm/m": 1e-3, "%": 1e-2})
PASCALS: frozendict[str, float] = frozendict(
    {MM_OF_WATER: GRAVITY_M_PER_S2}, Pa=1, hPa=100, mbar=100, kPa=1e3, bar=1e5, MPa=1e6
)
# The size of a degree in °C, and the reading at 0 °C.
_TEMPERATURES = frozendict({"°C": (1, 0), "C": (1, 0), "K": (1, 273.15), "F": (5 / 9, 32)})
_SINE = "sin"

UNITS = (*MILLIMETRES, *DEGREES, _SINE, *TANGENTS, *PASCALS, *_TEMPERATURES)

type Converter = Callable[[Any], Any]  # of a number, or of an array


def converter(unit: str, target: str, maths: ModuleType = math) -> Converter | None:
    """Return the function from `unit` to `target`, or None if they measure different things.

    A unit that is in no table, such as "kN", converts only to itself. For arrays, give numpy as
    `maths`.
    """
    if unit == target:
        return lambda value: value
    for sizes in (MILLIMETRES, DEGREES, TANGENTS, PASCALS):
        if unit in sizes and target in sizes:
            factor = sizes[unit] / sizes[target]
            return lambda value: value * factor
    if unit in _TEMPERATURES and target in _TEMPERATURES:
        (size, zero), (target_size, target_zero) = _TEMPERATURES[unit], _TEMPERATURES[target]
        return lambda value: (value - zero) * size / target_size + target_zero
    if unit in TANGENTS and target in DEGREES:
        return lambda slope: maths.degrees(maths.atan(slope * TANGENTS[unit])) / DEGREES[target]
    if unit == _SINE and target in DEGREES:
        return lambda sine: maths.degrees(maths.asin(sine)) / DEGREES[target]
    return None


def water_head_mm(pressure_unit: str) -> float:
    """Return the height of water at 1,000 kg/m³ that exerts one `pressure_unit`."""
    return PASCALS[pressure_unit] / PASCALS[MM_OF_WATER]
