"""A tilt sensor with one axis or two."""

from math import cos, radians, sin, tan

lazy import numpy as np

from settlewatch.instruments.base import Channel, Instrument, Mounting, Quantity, SimulatedPoint
lazy from settlewatch.domain.arrays import Floats

TOTAL_TILT = Quantity(
    "total_tilt_mm_per_m",
    "mm/m",
    criterion="total_tilt",
    components=("total_tilt_x_mm_per_m", "total_tilt_y_mm_per_m"),
)
TILT = Quantity(
    "tilt_mm_per_m",
    "mm/m",
    criterion="tilt_change",
    decimals=3,
    components=("tilt_x_mm_per_m", "tilt_y_mm_per_m"),
    total=TOTAL_TILT,
    brief_decimals=2,
    plan_unit=False,
)


class TiltSensor(Instrument):
    kind = "tilt"
    channels = tuple(
        Channel(
            f"tilt_{axis}_deg",
            "deg",
            rf"(?:tilt |angle |value |倾角 ?)?{axis}(?: axis| tilt| angle|[轴向]?(?:倾角|角度)?)",
            decimals=4,
            hint=hint,
            possible=(-360.0, 360.0),
        )
        for axis, hint in (("x", r"tilt|pitch|倾|\bx$"), ("y", r"(?<![a-z])(?:y|roll)(?![a-z])"))
    )
    quantity = TILT
    travel = 30.0
    step, transient, max_rate_uncertainty = 0.15, 0.5, 0.15
    order = 2
    logged = True
    point_keys = ("mounting_deg",)
    bus_step_key = "step_deg"

    def reduce(self, changes: list[float], point: Mounting) -> list[float]:
        """Return the tilt in mm/m along the building's axes, from angles on the sensor's."""
        x, y = 1000 * tan(radians(changes[0])), 1000 * tan(radians(changes[1]))
        turn = radians(point.mounting_deg)
        return [x * cos(turn) - y * sin(turn), x * sin(turn) + y * cos(turn)]

    def simulate(self, point: SimulatedPoint) -> list[Floats]:
        return [
            point.constant(f"{axis}/bracket", -0.5, 0.5)
            + np.degrees(np.arctan(slope / 1000))
            + point.error_deg(axis)
            for axis, slope in zip("xy", point.slopes_mm_per_m(), strict=True)
        ]
