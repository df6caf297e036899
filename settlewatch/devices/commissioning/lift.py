"""The lift test: a gauge raised on a block must show that much heave, and no other gauge any."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from settlewatch.assess.fluids import FLUIDS, head_mm
from settlewatch.config.bus import Bus
from settlewatch.config.site import Site
from settlewatch.config.structure import Point, Structure
from settlewatch.devices.commissioning.targets import point_name
from settlewatch.devices.modbus.master import Master
from settlewatch.devices.poller import stations_of
from settlewatch.devices.sweeper import Sweeper
from settlewatch.domain.errors import InputError, SettlewatchError

type Heads = Mapping[str, float]  # mm of liquid by point, counted so that sinking raises it

_STEADY_MM = 0.3
_MAX_READS = 30
_BURST = 5
_PAUSE_S = 0.5


class Gauge(NamedTuple):
    name: str
    structure: Structure
    bus: Bus
    point: Point


class Verdict(NamedTuple):
    point: str
    passed: bool
    lifted_mm: float  # the settlement shown on the block; it should be minus its thickness
    returned_mm: float  # and after it was put back
    advice: str


def gauges_of(site: Site, wanted: Sequence[str]) -> list[Gauge]:
    """Return the polled hydrostatic gauges of these names; with no name, all of them."""
    buses = {bus.id: bus for bus in site.buses}
    gauges = [
        Gauge(point_name(site, structure, point), structure, buses[point.device.bus], point)
        for structure in site.structures
        for point in structure.points
        if point.instrument.hydrostatic and point.device
    ]
    names = [gauge.name for gauge in gauges]
    if not gauges:
        raise InputError("The site has no level point with a device. Add one to the site file.")
    for name in wanted:
        if name not in names:
            raise InputError(f"There is no gauge {name!r}. Use one of {', '.join(names[:20])}.")
    return [gauge for gauge in gauges if not wanted or gauge.name in wanted]


def circuit_reader(master: Master, site: Site, gauge: Gauge) -> Callable[[], Heads]:
    """Return a function that reads the gauge's circuit, with the signs and units of grading."""
    structure, circuit = gauge.structure, gauge.point.circuit
    points = {
        p.id: p for p in structure.points if p.instrument.hydrostatic and p.circuit == circuit
    }
    stations = [s for s in stations_of(structure, gauge.bus, site.profiles) if s.point in points]
    fluid, sweeper = FLUIDS[structure.circuit(circuit).fluid or "water"], Sweeper(master)

    def read() -> Heads:
        master.listen(_PAUSE_S)
        heads = {}
        for name, readings in sweeper.sweep(stations, spare_time=True, burst=_BURST).items():
            point = points[name]
            if isinstance(level := readings[point.instrument.channel_names[0]], str):
                raise SettlewatchError(
                    f"{name} cannot be read ({level}). Check it with `settlewatch probe`."
                )
            heads[name] = (-1 if point.invert else 1) * head_mm(level, point.unit, fluid)
        return heads

    return read


def steady_heads(read: Callable[[], Heads]) -> Heads | None:
    """Read until the liquid has stopped swinging; None if it never does."""
    last = read()
    for _ in range(_MAX_READS):
        heads = read()
        if all(abs(heads[point] - last[point]) <= _STEADY_MM for point in heads):
            return heads
        last = heads
    return None


def settlement_mm(point: str, before: Heads, after: Heads) -> float:
    """The gauge's change less the liquid's own, which is what the other gauges agree on."""
    others = sorted((after[name] - before[name] for name in before if name != point), key=abs)
    return after[point] - before[point] - (others[(len(others) - 1) // 2] if others else 0.0)


def judge(gauge: Point, block_mm: float, before: Heads, lifted: Heads, back: Heads) -> Verdict:
    point, channel = gauge.id, gauge.instrument.channel_names[0]
    lifted_mm, returned_mm = (
        settlement_mm(point, before, lifted),
        settlement_mm(point, before, back),
    )
    tolerance_mm = 0.2 + 0.02 * block_mm
    own_mm = abs(lifted[point] - before[point])
    movers = [
        name
        for name in before
        if name != point and abs(lifted[name] - before[name]) > block_mm / 2 > own_mm
    ]
    if len(movers) == 1:
        advice = f"{movers[0]} moved instead. Check the addresses of both in the site file."
    elif abs(lifted_mm + block_mm) > tolerance_mm:
        advice = _advice(-lifted_mm / block_mm, tolerance_mm / block_mm, channel)
    elif abs(returned_mm) > tolerance_mm:
        advice = "It did not come back. Check its seat, and the tube for air."
    else:
        advice = ""
    return Verdict(point, not advice, round(lifted_mm, 2), round(returned_mm, 2), advice)


def _advice(gain: float, tolerance: float, channel: str) -> str:
    """`gain` is the heave shown over the true heave."""
    size = abs(gain)
    if size < 0.05:
        return (
            "It hardly moved. Check its valve and tube, its address, and the profile's "
            "register, order and scale with `settlewatch probe`."
        )
    remedies = []
    if gain < 0:
        remedies.append(
            f'The sign is reversed: add invert = ["{channel}"] to the point, or remove it.'
        )
    decade = 10.0 ** round(math.log10(size))
    if 1 + tolerance < size < 1.1:
        remedies.append(
            f"It reads {size:.3f} times too much, as a gauge scaled for water does in antifreeze: "
            'give the point unit = "mm-water" and the circuit its fluid.'
        )
    elif abs(size - 1) > tolerance:
        factor = 1 / decade if abs(size / decade - 1) < 0.1 else 1 / size
        remedies.append(f"The scale is wrong: multiply the profile's scale by {factor:.3g}.")
    return " ".join(remedies)
