"""What a kind of instrument states about itself. docs/extending.md has a worked example."""

from functools import cached_property
from typing import Protocol

from msgspec import Struct

from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.sweeps import TEMPERATURE
lazy from settlewatch.domain.arrays import Floats


class Channel(Struct, frozen=True):
    """One raw reading, as sensors send it and the store keeps it."""

    name: str  # ends in its unit
    unit: str  # one in units.py is converted from its relatives; any other is taken as it stands
    headers: str  # a regular expression for what a file's header may call it
    decimals: int = 2
    hint: str | None = None  # replaces `headers` when `inspect` guesses from any part of a name
    possible: tuple[float, float] = (-1e6, 1e6)  # a polled value outside this is a failed read
    head: bool = False  # a height of liquid, which a sensor may report as a pressure


TEMPERATURE_CHANNEL = Channel(
    TEMPERATURE, "°C", r"t|temp|temperature|温度", possible=(-273.15, 1000.0)
)


class Quantity(Struct, frozen=True):
    """A change since the baseline, corrected for temperature. It is graded, forecast and drawn."""

    name: str  # ends in its unit
    unit: str
    criterion: str  # limits its size at a point
    decimals: int = 2
    components: tuple[str, ...] = ()  # along the building's x and y, if it is a vector's length
    # Names under which further values are reported beside it.
    uncorrected: str | None = None  # before the thermal correction
    absolute: str | None = None  # with the baseline added
    rate: Quantity | None = None  # its change in a day
    total: Quantity | None = None  # of the whole building, with its surveyed start added
    # How it is drawn.
    downward: bool = False  # its axis points down
    brief_decimals: int | None = None  # replaces `decimals` outside a report's results
    plan_decimals: int | None = None  # replaces both on the plan
    plan_unit: bool = True  # False where the plan's caption gives the unit


class Mounting(Protocol):
    """The point's settings that a reduction may use."""

    @property
    def mounting_deg(self) -> float: ...


class SimulatedPoint(Protocol):
    """What the simulator knows of one point, at each time that is read."""

    @property
    def day(self) -> Floats: ...

    def length_mm(self) -> Floats:
        """Its settlement and faults, with a gauge's noise and response to temperature."""

    def slopes_mm_per_m(self) -> Floats:
        """The building's lean along x and along y."""

    def error_deg(self, axis: str) -> Floats:
        """An angle's noise and response to temperature."""

    def constant(self, name: str, low: float, high: float) -> float:
        """A random number that is fixed for this point and name."""


class Instrument:
    """A kind of instrument. Each subclass in this package is a `kind` of the site file."""

    kind: str
    channels: tuple[Channel, ...]  # one for each component of the quantity
    quantity: Quantity
    travel: float  # in the channels' unit: no true reading lies further from the first one

    # In the quantity's unit.
    step: float  # a larger change between two readings waits for a re-read
    transient: float  # a smaller departure from the day's median may be due to sun
    max_rate_uncertainty: float  # a larger change in a day is never put down to weather

    order = 100  # in lists, and among kinds that share a channel's words
    logged = False  # usually read by a logger, so that a lone reading is stale within hours
    hydrostatic = False  # one of a circuit of gauges that share a liquid and a reference
    point_keys: tuple[str, ...] = ()  # of the site file, which only some kinds take
    bus_step_key: str | None = None  # a key of [[bus]] that replaces `step` for the poller

    def __init_subclass__(cls) -> None:
        missing = [name for name in Instrument.__annotations__ if not hasattr(cls, name)]
        if missing or not isinstance(cls.channels, tuple):
            problem = f"give it {', '.join(missing)}" if missing else "make its channels a tuple"
            raise SettlewatchError(f"{cls.__module__}.{cls.__name__} is incomplete: {problem}.")

    @cached_property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    def reduce(self, changes: list[float], point: Mounting) -> list[float]:
        """Return the quantity's components, from each channel's change since the baseline."""
        return changes

    def simulate(self, point: SimulatedPoint) -> list[Floats]:
        """Return each channel's readings: by default a 2 mm gauge's, scaled to `step`."""
        return [point.length_mm() * (self.step / 2) for _ in self.channels]
