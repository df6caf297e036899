"""Sweeps: one structure's raw readings at one time."""

from typing import Literal

from msgspec import Struct

type PointKind = Literal["level", "tilt", "settlement", "crack"]

TEMPERATURE = "temperature_c"
CHANNELS: dict[PointKind, tuple[str, ...]] = {
    "level": ("level_mm",),
    "tilt": ("tilt_x_deg", "tilt_y_deg"),
    "settlement": ("settlement_mm",),
    "crack": ("width_mm",),
}

# A finite value, or in its place a quality code such as "timeout": [a-z0-9_-], at most 40 long.
type Reading = float | str
OK = "ok"


class Sweep(Struct, gc=False):
    structure: str
    time_ms: int
    points: dict[str, dict[str, Reading]]
