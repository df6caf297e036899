"""Hydrostatic levelling: from heads of liquid to settlement, s = Δh - Δh_ref + s_ref."""

from collections.abc import Collection, Iterator
from datetime import tzinfo
from functools import cached_property
from operator import sub

from msgspec import Struct, field

from settlewatch.assess.fluids import FLUIDS, WEAKEST_ANTIFREEZE
from settlewatch.assess.liquid import SETTLING_MS, Liquid
from settlewatch.assess.robust import mean, median
from settlewatch.assess.sensor import FROZEN, Sensor
from settlewatch.config.structure import Point, Structure
from settlewatch.criteria.elementwise import agreed
from settlewatch.domain.times import HOUR_MS, MINUTE_MS

type Symptom = tuple[str, str, tuple[str, ...], dict[str, float]]  # cause, subject, points, values
type Heads = tuple[float, float, float, float]  # the reference; the gauges' median, least and most

_FOLLOWS_MM = 3.0  # a gauge that ignores this much of the liquid's movement is stuck
_FROST_MARGIN_C = 3.0
_LONG_OUTAGE_MS = 12 * HOUR_MS


class CircuitState(Struct):
    liquid: Liquid = field(default_factory=Liquid)
    surveyed_mm: float = 0.0  # the reference's own settlement
    surveyed_ms: int | None = None
    known_heave_mm: float = 0.0  # common heave that a survey showed to be real
    reference_moved: bool = False
    waiting: list[str] = []  # gauges whose reading has no reference yet
    reduced: dict[str, tuple[int, float]] = {}  # of transfer gauges
    anchors_mm: dict[str, float] = {}
    unreferenced_ms: int | None = None  # since when the gauges are only compared with each other
    repeats_from: dict[str, Heads] = {}  # the liquid when a gauge began to repeat
    last_mm: Heads | None = None
    cold: bool = False


class Circuit:
    def __init__(
        self, structure: Structure, circuit_id: str, sensors: dict[str, Sensor], state: CircuitState
    ) -> None:
        self.id, self.state, self._sensors = circuit_id, state, sensors
        self._settings = structure.circuit(circuit_id)
        self.fluid = FLUIDS[self._settings.fluid] if self._settings.fluid else WEAKEST_ANTIFREEZE
        points = [
            p for p in structure.points if p.instrument.hydrostatic and p.circuit == circuit_id
        ]
        self.point_ids = tuple(point.id for point in points)
        # The first reference is the working one. Any other is reduced like a gauge, as a check.
        self.reference = next((point for point in points if point.reference), None)
        self.gauges = {point.id: point for point in points if point is not self.reference}
        self.spare_references = [name for name, point in self.gauges.items() if point.reference]
        self.upstream: Circuit | None = None
        self._transfers = {point.tied_to for point in structure.points}

    @cached_property
    def links(self) -> list[str]:
        """The references and transfer gauges that this circuit's settlements rest on."""
        references = [circuit.reference for circuit in chain_of(self) if circuit.reference]
        return [name for point in references for name in (point.id, point.tied_to) if name]

    def reduce(self, time_ms: int, read: Collection[str], zone: tzinfo) -> None:
        """Reduce each new reading once the reference of the same scan is in."""
        state, sensors = self.state, self._sensors
        new = [name for name in self.gauges if name in read]
        if self.reference and self.reference.id in read:
            self._watch_liquid(time_ms, self.reference, new)
        waiting = new + [name for name in state.waiting if name not in read]
        state.waiting, unpaired = [], []
        datum = self._datum()
        for name in waiting:
            sensor = sensors[name]
            if sensor.time_ms is None or sensor.fault:
                continue
            if datum and (datum[0] == sensor.time_ms or _same_scan(datum[0], sensor)):
                self._regain_reference(time_ms)
                self._feed(name, datum[1], zone)
            elif name in read and self._overdue(time_ms, datum, sensor):
                unpaired.append(name)
            else:
                state.waiting.append(name)
        if unpaired:
            self._reduce_unreferenced(time_ms, unpaired, zone)

    def survey(self, time_ms: int, settlement_mm: float) -> None:
        """Take the surveyed settlement of the reference."""
        state = self.state
        change_mm = settlement_mm - state.surveyed_mm
        self.shift(change_mm, state.surveyed_ms, time_ms)
        state.surveyed_mm, state.surveyed_ms = settlement_mm, time_ms
        signals = [self._sensors[name].signals[0] for name in self.gauges]
        known_mm = [signal.median_of_three for signal in signals if signal.time_ms is not None]
        state.known_heave_mm = min(median(known_mm), 0.0) if known_mm else 0.0
        state.reference_moved = False

    def shift(self, change_mm: float, since_ms: int | None, until_ms: int) -> None:
        for name in self.gauges:
            signal = self._sensors[name].signals[0]
            signal.shift(change_mm, since_ms or signal.first_ms or until_ms, until_ms)
        self.state.anchors_mm = {}

    def replace(self, name: str, time_ms: int) -> None:
        self.state.anchors_mm.pop(name, None)
        self.state.waiting, self.state.repeats_from, self.state.last_mm = [], {}, None
        if self.reference and name == self.reference.id:
            self.state.liquid = Liquid()
            for gauge in self.gauges:
                self._sensors[gauge].signals[0].replace_instrument(time_ms)

    def disturb(self, time_ms: int) -> None:
        for name in self.gauges:
            self._sensors[name].signals[0].disturbed_until_ms = time_ms + SETTLING_MS

    def symptoms(self, time_ms: int) -> Iterator[Symptom]:
        liquid = self.state.liquid
        if liquid.unlogged_refill(time_ms):
            yield "refill", self.id, self.point_ids, {"rise_mm": liquid.refill_mm}
        if liquid.leaking:
            yield "leak", self.id, self.point_ids, {"fall_mm_per_day": liquid.fall_mm_per_day}
        elif liquid.loss_mm > self._settings.max_loss_mm:
            yield "low-liquid", self.id, self.point_ids, {"loss_mm": liquid.loss_mm}
        known_c = [c for n in self.point_ids if (c := self._sensors[n].temperature_c) is not None]
        if known_c:
            # A wide dead band, or each cold night would be a new alarm.
            margin_c = _FROST_MARGIN_C * (4 if self.state.cold else 1)
            self.state.cold = min(known_c) <= self.fluid.freezes_c + margin_c
            if self.state.cold:
                values = {"temperature_c": min(known_c), "freezes_c": self.fluid.freezes_c}
                yield "near-freezing", self.id, self.point_ids, values

    def _datum(self) -> tuple[int, float] | None:
        """When the reference was last read, and how far the liquid had then risen."""
        if self.reference is None:
            return None
        sensor = self._sensors[self.reference.id]
        if sensor.time_ms is None or sensor.fault or not sensor.count:
            return None
        if self.upstream is None:
            return sensor.time_ms, sensor.change[0] - self.state.surveyed_mm
        transfer = self.upstream.state.reduced.get(self.reference.tied_to or "")
        if transfer is None:
            return None
        if _same_scan(transfer[0], sensor):
            return sensor.time_ms, sensor.change[0] - transfer[1]
        return None

    def _overdue(self, time_ms: int, datum: tuple[int, float] | None, gauge: Sensor) -> bool:
        if self.reference is None:
            return True
        if datum is None:
            last_ms = gauge.signals[0].time_ms
            late = last_ms is None or time_ms - last_ms > 1.5 * gauge.cadence.usual_ms
            return gauge.count >= 3 and (late or self.state.unreferenced_ms is not None)
        usual_ms = max(self._sensors[self.reference.id].cadence.usual_ms, gauge.cadence.usual_ms)
        return 0 < 1.5 * usual_ms < time_ms - datum[0]

    def _feed(self, name: str, datum_mm: float, zone: tzinfo) -> None:
        sensor = self._sensors[name]
        settlement_mm = sensor.change[0] - datum_mm
        nearby_c = self._sensors[self.reference.id].temperature_c if self.reference else None
        sensor.reduce(self.gauges[name], [settlement_mm], zone, nearby_c)
        if name in self._transfers and not self.unreferenced:
            signal = sensor.signals[0]
            if signal.joining is None:
                self.state.reduced[name] = (sensor.time_ms or 0, settlement_mm + signal.offset)

    @property
    def unreferenced(self) -> bool:
        return self.state.unreferenced_ms is not None

    def _regain_reference(self, time_ms: int) -> None:
        state = self.state
        if state.unreferenced_ms is None:
            return
        if time_ms - state.unreferenced_ms > _LONG_OUTAGE_MS:
            for name in self.gauges:
                self._sensors[name].signals[0].skip_rates(time_ms)
        state.unreferenced_ms, state.anchors_mm = None, {}

    def _reduce_unreferenced(self, time_ms: int, names: list[str], zone: tzinfo) -> None:
        """Measure from the gauge that has sunk least, so that differences still show."""
        state = self.state
        if self.reference and state.unreferenced_ms is None:
            state.unreferenced_ms = time_ms
        live = {
            name: sensor
            for name in self.gauges
            if (sensor := self._sensors[name]).time_ms is not None
            and time_ms - sensor.time_ms <= (0.9 * sensor.cadence.usual_ms or HOUR_MS)
            and sensor.signals[0].joining is None
            and not sensor.fault
        }
        starting = not state.anchors_mm
        for name, sensor in live.items():
            signal = sensor.signals[0]
            if name not in state.anchors_mm and (starting or signal.time_ms is not None):
                state.anchors_mm[name] = signal.uncorrected(None)
        anchored = [name for name in live if name in state.anchors_mm]
        spares = [name for name in anchored if name in self.spare_references]
        rises_mm = [
            live[name].change[0]
            - state.anchors_mm[name]
            - live[name].signals[0].fit.effect(live[name].temperature_c)
            for name in spares or anchored
        ]
        if len(self.point_ids) == 1:
            datum_mm = 0.0
        elif spares or len(rises_mm) >= 2:
            # The least of several noisy values is too low by about their noise.
            noise_mm = mean([live[name].signals[0].confirmer.jitter for name in anchored])
            datum_mm = min(median(rises_mm), min(rises_mm) + noise_mm)
        elif self.reference is None and len(names) == len(live) == 1 and live[names[0]].count == 1:
            datum_mm = 0.0
        else:
            return
        for name in names:
            self._feed(name, datum_mm, zone)

    def _watch_liquid(self, time_ms: int, reference: Point, new: list[str]) -> None:
        sensors, state = self._sensors, self.state
        reference_sensor = sensors[reference.id]
        names = new or [name for name in self.gauges if _same_scan(time_ms, sensors[name])]
        if not names:
            return
        heads_mm = [sensors[name].change[0] for name in names]
        now_mm = reference_sensor.change[0], median(heads_mm), min(heads_mm), max(heads_mm)
        for name in (reference.id, *names):
            sensor = sensors[name]
            if sensor.repeats.count:
                self._check_following(name, sensor, now_mm, reference)
            elif state.repeats_from:
                state.repeats_from.pop(name, None)
        state.last_mm = now_mm
        if state.liquid.note(time_ms, now_mm[0], now_mm[1]):
            self.disturb(time_ms)

    def _check_following(self, name: str, sensor: Sensor, now_mm: Heads, reference: Point) -> None:
        """A gauge that repeats itself while the liquid moves would show false movement."""
        before_mm = self.state.repeats_from.setdefault(name, self.state.last_mm or now_mm)
        reference_mm, gauges_mm, least_mm, most_mm = map(sub, now_mm, before_mm, strict=True)
        if name == reference.id:
            # This looks just like the whole building dropping, so the evidence must be strong.
            alone = not all(self._sensors[gauge].repeats.count for gauge in self.gauges)
            stuck = alone and sensor.repeats.flickers and sensor.repeats.rare
            stuck &= len(self.gauges) > 1 or sensor.repeats.count > 3
            moved_mm = agreed(least_mm, most_mm) if stuck else 0.0
        elif sensor.repeats.flickers or reference.position_m is None:
            moved_mm = agreed(reference_mm, gauges_mm)
        else:
            moved_mm = 0.0
        if abs(moved_mm) > _FOLLOWS_MM and sensor.repeats.count >= 2:
            sensor.quality = sensor.fault = FROZEN


def circuits_of(
    structure: Structure, sensors: dict[str, Sensor], states: dict[str, CircuitState]
) -> list[Circuit]:
    """The structure's circuits, each after the one that it is tied to."""
    circuit_of = {
        point.id: point.circuit for point in structure.points if point.instrument.hydrostatic
    }
    circuits = {
        name: Circuit(structure, name, sensors, states.setdefault(name, CircuitState()))
        for name in dict.fromkeys(circuit_of.values())
    }
    for circuit in circuits.values():
        if circuit.reference and circuit.reference.tied_to:
            circuit.upstream = circuits[circuit_of[circuit.reference.tied_to]]
    return sorted(circuits.values(), key=lambda circuit: len(list(chain_of(circuit))))


def chain_of(circuit: Circuit | None) -> Iterator[Circuit]:
    while circuit:
        yield circuit
        circuit = circuit.upstream


def _same_scan(time_ms: int, sensor: Sensor) -> bool:
    if sensor.time_ms is None or not sensor.count:
        return False
    usual_ms = sensor.cadence.usual_ms
    within_ms = min(usual_ms // 2, 3 * HOUR_MS) if usual_ms else 15 * MINUTE_MS
    return abs(time_ms - sensor.time_ms) <= within_ms
