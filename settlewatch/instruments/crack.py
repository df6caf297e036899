"""A gauge across a crack. Positive is opening."""

from settlewatch.instruments.base import Channel, Instrument, Quantity, SimulatedPoint
lazy from settlewatch.domain.arrays import Floats

OPENING = Quantity(
    "width_change_mm", "mm", criterion="cracks", absolute="width_mm", plan_unit=False
)


class CrackGauge(Instrument):
    kind = "crack"
    channels = (
        Channel(
            "width_mm",
            "mm",
            r"(?:crack )?(?:width|opening)|crack|(?:裂缝)?宽度|缝宽|裂缝",
            hint="crack|width|joint|缝",
        ),
    )
    quantity = OPENING
    travel = 1000.0
    step, transient, max_rate_uncertainty = 0.1, 0.5, 0.5
    order = 4
    bus_step_key = "step_crack_mm"

    def simulate(self, point: SimulatedPoint) -> list[Floats]:
        return [point.length_mm()]
