"""Sweeps: one structure's raw readings at one time."""

from msgspec import Struct

TEMPERATURE = "temperature_c"

# A finite value, or in its place a quality code such as "timeout": [a-z0-9_-], at most 40 long.
type Reading = float | str
OK = "ok"


class Sweep(Struct, gc=False):
    structure: str
    time_ms: int
    points: dict[str, dict[str, Reading]]
