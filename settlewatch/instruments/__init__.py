"""One module for each kind of instrument. A module in this folder is found by itself."""

import pkgutil
from importlib import import_module

from settlewatch.instruments.base import TEMPERATURE_CHANNEL, Channel, Instrument, Quantity

__all__ = ["CHANNELS", "INSTRUMENTS", "QUANTITIES", "Channel", "Instrument", "Quantity"]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

INSTRUMENTS: frozendict[str, Instrument] = frozendict(
    (kind.kind, kind())
    for kind in sorted(Instrument.__subclasses__(), key=lambda kind: (kind.order, kind.kind))
)
QUANTITIES: frozendict[str, Quantity] = frozendict(
    (each.quantity.name, each.quantity) for each in INSTRUMENTS.values()
)
CHANNELS: frozendict[str, Channel] = frozendict(
    {channel.name: channel for each in INSTRUMENTS.values() for channel in each.channels}
    | {TEMPERATURE_CHANNEL.name: TEMPERATURE_CHANNEL}
)
