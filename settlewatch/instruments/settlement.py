"""A point whose settlement is read directly, as by a levelling survey. Positive is downward."""

from settlewatch.instruments.base import Channel, Instrument, Quantity

SETTLEMENT = Quantity(
    "settlement_mm",
    "mm",
    criterion="settlement",
    uncorrected="raw_settlement_mm",
    rate=Quantity("rate_mm_per_day", "mm/day", criterion="daily_rate"),
    downward=True,
    plan_decimals=1,
    plan_unit=False,
)


class SettlementPoint(Instrument):
    kind = "settlement"
    channels = (
        Channel(
            "settlement_mm", "mm", r"(?:total |cumulative )?settlement|(?:累计|累积|总)?沉降[量值]?"
        ),
    )
    quantity = SETTLEMENT
    travel = 1e5
    step, transient, max_rate_uncertainty = 2.0, 9.0, 1.8
    order = 3
    bus_step_key = "step_mm"
