"""A hydrostatic levelling gauge. Its head of liquid rises as the point sinks."""

from settlewatch.instruments.base import Channel, Instrument, SimulatedPoint
from settlewatch.instruments.settlement import SETTLEMENT
lazy from settlewatch.domain.arrays import Floats

_EVAPORATION_MM_PER_DAY = 0.03


class LevelGauge(Instrument):
    kind = "level"
    channels = (
        Channel(
            "level_mm",
            "mm",
            r"(?:liquid |water )?level|head|液位值?|液位高度",
            hint="level|液位",
            head=True,
        ),
    )
    quantity = SETTLEMENT
    travel = 3000.0
    step, transient, max_rate_uncertainty = 2.0, 9.0, 1.8
    order = 1
    logged = hydrostatic = True
    point_keys = ("reference", "unit", "circuit")
    bus_step_key = "step_mm"

    def simulate(self, point: SimulatedPoint) -> list[Floats]:
        head_mm = point.length_mm() + point.constant("head", 450, 550)
        return [head_mm - _EVAPORATION_MM_PER_DAY * point.day]
