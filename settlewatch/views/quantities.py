"""Which quantities are shown, and with what decimals, as the instruments state them."""

from collections.abc import Iterable

from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.instruments import CHANNELS, QUANTITIES, Quantity


def with_rates(quantities: Iterable[Quantity]) -> dict[str, Quantity]:
    """Return these quantities by name, each followed by its rate, in the instruments' order."""
    names = {quantity.name for quantity in quantities}
    chosen = (quantity for quantity in QUANTITIES.values() if quantity.name in names)
    return {each.name: each for q in chosen for each in (q, q.rate) if each}


# Each has a plot of its own, on the page, in reports and in Grafana.
PLOTTED: frozendict[str, Quantity] = frozendict(with_rates(QUANTITIES.values()))
# All that the page's plots draw.
CURVE_NAMES = (
    *(name for q in PLOTTED.values() for name in (q.name, *q.components, q.uncorrected) if name),
    TEMPERATURE,
)


def unit_of(name: str) -> str:
    """Return a quantity's or a channel's unit, or "" for a name that no instrument states."""
    stated = PLOTTED.get(name) or CHANNELS.get(name)
    return stated.unit if stated else ""


def brief_decimals(name: str) -> int:
    """Return a quantity's decimals on the page, in forecasts and in commands."""
    if (quantity := PLOTTED.get(name)) is None:
        return 2
    return quantity.decimals if quantity.brief_decimals is None else quantity.brief_decimals


def coarse_decimals(name: str) -> int:
    """Return the decimals of a limit or a rough forecast: one fewer."""
    return max(brief_decimals(name) - 1, 0)
