"""What the page's script must know of the instruments to draw each plot."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from settlewatch.config.structure import Structure
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.instruments import CHANNELS, INSTRUMENTS, QUANTITIES, Quantity
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.views.quantities import PLOTTED, brief_decimals, unit_of, with_rates
from settlewatch.views.wording import Wording

RAW_READINGS = "readings"


class CurveStyle(Struct, kw_only=True):
    decimals: int
    main: bool = True  # a solid line with markers
    component: str | None = None  # its label among the components of a vector, such as "x"
    dash: str = "dot"  # if it is not the main one
    axis: int = 0  # an index into the plot's units


class Plot(Struct, kw_only=True):
    units: list[str]  # of the left axis, and then of those on the right
    curves: dict[str, CurveStyle]  # by quantity or channel
    downward: bool = False
    uncorrected: str | None = None  # the curve that is drawn only on request


class PlotSettings(Struct, kw_only=True):
    plots: dict[str, Plot]
    not_of_references: list[str]  # a reference is no part of the building, so these are left out
    first_coloured: list[str]  # points with one of these curves take the first colours


def plot_names(structure: Structure) -> list[str]:
    """Return the plots of a building, in the order of their tabs."""
    measured = with_rates(point.instrument.quantity for point in structure.points)
    return [*measured, TEMPERATURE, RAW_READINGS]


def plot_settings(w: Wording) -> PlotSettings:
    plots = {name: _of_quantity(quantity, w) for name, quantity in PLOTTED.items()}
    plots[TEMPERATURE] = Plot(
        units=[w.symbol(unit_of(TEMPERATURE))],
        curves={TEMPERATURE: CurveStyle(decimals=CHANNELS[TEMPERATURE].decimals)},
    )
    settling = (each for each in INSTRUMENTS.values() if each.quantity is SETTLEMENT)
    return PlotSettings(
        plots=plots | {RAW_READINGS: _of_raw_readings(w)},
        not_of_references=[n for q in QUANTITIES.values() for n in (q.name, q.uncorrected) if n],
        first_coloured=[SETTLEMENT.name, *(n for each in settling for n in each.channel_names)],
    )


def _of_quantity(quantity: Quantity, w: Wording) -> Plot:
    decimals = brief_decimals(quantity.name)
    curves = {quantity.name: CurveStyle(decimals=decimals)}
    for name, label, dash in _components(quantity.components):
        curves[name] = CurveStyle(decimals=decimals, main=False, component=label, dash=dash)
    if quantity.uncorrected:
        curves[quantity.uncorrected] = CurveStyle(decimals=decimals, main=False)
    return Plot(
        units=[w.symbol(quantity.unit)],
        curves=curves,
        downward=quantity.downward,
        uncorrected=quantity.uncorrected,
    )


def _of_raw_readings(w: Wording) -> Plot:
    """Each unit has an axis of its own."""
    units = list(dict.fromkeys(c.unit for each in INSTRUMENTS.values() for c in each.channels))
    curves = {
        name: CurveStyle(
            decimals=CHANNELS[name].decimals,
            main=name == instrument.channel_names[0],
            component=label,
            dash=dash,
            axis=units.index(CHANNELS[name].unit),
        )
        for instrument in INSTRUMENTS.values()
        for name, label, dash in _components(instrument.channel_names)
    }
    return Plot(units=[w.symbol(unit) for unit in units], curves=curves)


def _components(names: Sequence[str]) -> Iterable[tuple[str, str | None, str]]:
    """Yield each name with a label and a dash. The label is the words that the others lack."""
    words = [name.split("_") for name in names]
    for index, (name, own) in enumerate(zip(names, words, strict=True)):
        label = " ".join(word for word in own if not all(word in other for other in words))
        yield name, label or None, "dash" if index % 2 else "dot"
