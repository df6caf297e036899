"""From the points' signals to the quantities that the criteria read, and to their measures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from math import inf

from settlewatch.assess.circuit import Circuit, Symptom
from settlewatch.assess.history import (
    MeasuredHistory,
    latest_rates,
    remove_common_heave,
    seasonal_uncertainty,
    survey_scatter,
    uncertainty_of,
    value_two_months_ago,
)
from settlewatch.assess.signal import Signal, judged_value
from settlewatch.assess.state import State
from settlewatch.config.structure import Structure
from settlewatch.criteria import RATE_CRITERIA
from settlewatch.criteria.building import Building, GaugedCrack
from settlewatch.criteria.criterion import Measure
from settlewatch.criteria.elementwise import Values
from settlewatch.criteria.geometry import Layout
from settlewatch.criteria.limits import Rules
from settlewatch.domain.assessment import Uncertainty
from settlewatch.domain.times import DAY_MS
from settlewatch.instruments.crack import OPENING
from settlewatch.instruments.settlement import SETTLEMENT

# These figures are our own choice.
_COMMON_HEAVE_MM, _MOST_THERMAL_HEAVE_MM = 3.0, 8.0
_OUTDATED_MM = 1.0  # a point that has probably moved this far since it was read gives no shape
_LEAK_GRADIENT = 0.15  # the share of a leak's fall that may show as a difference between gauges

type Measures = dict[str, list[Measure]]  # by criterion


@dataclass(slots=True)
class Snapshot:
    """The structure at one moment."""

    building: Building = field(init=False)
    rate_measures: Measures = field(init=False)  # the same object for as long as it holds
    symptoms: list[Symptom] = field(default_factory=list)
    stepping: list[str] = field(default_factory=list)  # points in a confirmed step
    not_current: set[str] = field(default_factory=set)  # silent, faulty or awaiting a re-read


class Signals:
    """One structure's signals, by quantity and point."""

    def __init__(self, structure: Structure, state: State, circuits: Sequence[Circuit]) -> None:
        self._state, self._circuits, self._conventions = state, circuits, structure.conventions
        self.instruments = {point.id: point.instrument for point in structure.points}
        self.layout = Layout(structure)
        self.by_quantity = {
            quantity: {name: state.sensors[name].signals for name in names}
            for quantity, names in self.layout.points.items()
        }
        self.settlements = {
            n: signals[0] for n, signals in self.by_quantity[SETTLEMENT.name].items()
        }
        self._sensors = [(n, state.sensors[n]) for ns in self.layout.points.values() for n in ns]
        self._rate_measures: tuple[object, Measures] = (None, {})

    def snapshot(self, time_ms: int, silent: Collection[str], rules: Rules) -> Snapshot:
        snapshot, failed, revision = Snapshot(), set(silent), 0
        for name, sensor in self._sensors:
            if sensor.fault:
                failed.add(name)
            for signal in sensor.signals:
                revision += signal.days.revision
                if signal.confirmer.held:
                    snapshot.not_current.add(name)
                if signal.stepping and name not in snapshot.stepping:
                    snapshot.stepping.append(name)
        snapshot.not_current |= failed
        settlement_mm, shape_mm = self._settlements(snapshot, time_ms)
        values = {
            quantity: settlement_mm
            if quantity == SETTLEMENT.name
            else {n: x for n, signals in points.items() if (x := judged_value(signals)) is not None}
            for quantity, points in self.by_quantity.items()
        }
        cracks = {name: self._crack(name, mm) for name, mm in values[OPENING.name].items()}
        snapshot.building = Building(
            self.layout, rules, self._state.inspections, values, shape_mm, failed, cracks
        )
        snapshot.rate_measures = self._measure_rates(time_ms, revision)
        return snapshot

    def uncertainties(self, quantity: str) -> dict[str, Uncertainty]:
        scatter = survey_scatter(self.settlements.values()) if quantity == SETTLEMENT.name else 0.0
        leaks = {n: self._leak_mm_per_day(c) for c in self._circuits for n in c.gauges}
        return {
            name: uncertainty_of(signals, self.instruments[name], scatter, leaks.get(name, 0.0))
            for name, signals in self.by_quantity[quantity].items()
        }

    def _settlements(
        self, snapshot: Snapshot, time_ms: int
    ) -> tuple[dict[str, Values], dict[str, Values]]:
        """Return every settlement, and those that are current enough to give a shape."""
        # Once one point steps, all are taken as they are now, or the shape would mix two times.
        stepping = any(name in self.settlements for name in snapshot.stepping)
        values_mm, shape_mm = {}, {}
        for name, signal in self.settlements.items():
            if signal.time_ms is None:
                continue
            values_mm[name] = value_mm = signal.median_of_three if stepping else signal.median_24h
            if signal.time_ms < time_ms and _outdated(signal, time_ms - signal.time_ms):
                snapshot.not_current.add(name)
            elif name not in snapshot.not_current:
                shape_mm[name] = value_mm
        for circuit in self._circuits:
            self._check_reference(snapshot, circuit, values_mm, shape_mm)
        return values_mm, shape_mm

    def _check_reference(
        self,
        snapshot: Snapshot,
        circuit: Circuit,
        values_mm: dict[str, float],
        shape_mm: dict[str, float],
    ) -> None:
        """When most gauges rise together the reference has sunk, so they are judged without it."""
        reference, state = circuit.reference, circuit.state
        names = [name for name in circuit.gauges if name in shape_mm]
        if reference is None or not names:
            return
        if circuit.unreferenced:
            snapshot.not_current.update(circuit.point_ids)
            return
        heave_mm = sorted([shape_mm[name] for name in names])[len(names) // 2]
        heave_mm = heave_mm - state.known_heave_mm if len(circuit.gauges) > 1 else 0.0
        if state.reference_moved:
            state.reference_moved = -heave_mm > _COMMON_HEAVE_MM / 2
        elif -heave_mm > _COMMON_HEAVE_MM:
            thermal_mm = min(seasonal_uncertainty(self.settlements[name]) for name in names)
            state.reference_moved = -heave_mm > min(thermal_mm, _MOST_THERMAL_HEAVE_MM)
        if not state.reference_moved:
            heave_mm = 0.0
        else:
            for name in circuit.gauges.keys() & values_mm.keys():
                if name in shape_mm or values_mm[name] < heave_mm / 2:
                    values_mm[name] -= heave_mm
                if name in shape_mm:
                    shape_mm[name] = values_mm[name]
            symptom = "reference-moved", reference.id, (reference.id,), {"heave_mm": -heave_mm}
            snapshot.symptoms.append(symptom)
        if reference.id in self.layout.positions_m:
            values_mm[reference.id] = state.surveyed_mm - heave_mm
            if len(names) == len(circuit.gauges) or not snapshot.stepping:
                shape_mm[reference.id] = values_mm[reference.id]

    def _crack(self, name: str, opening_mm: float) -> GaugedCrack:
        sensor = self._state.sensors[name]
        (signal,) = sensor.signals
        growth_mm = opening_mm - value_two_months_ago(signal, self._conventions)
        return GaugedCrack(sensor.baseline + opening_mm, growth_mm, seasonal_uncertainty(signal))

    def _measure_rates(self, time_ms: int, revision: int) -> Measures:
        state, ended_ms = self._state, self._state.works_ended_ms
        days = 0 if state.works else inf if ended_ms is None else (time_ms - ended_ms) // DAY_MS
        key = revision, state.works, days, [self._leak_mm_per_day(c) for c in self._circuits]
        if key == self._rate_measures[0]:
            return self._rate_measures[1]
        histories = {
            quantity: self._histories(quantity, days)
            for quantity in {criterion.quantity.name for criterion in RATE_CRITERIA.values()}
        }
        measures: Measures = {name: [] for name in RATE_CRITERIA}
        for name, criterion in RATE_CRITERIA.items():
            for point, history in histories[criterion.quantity.name].items():
                if measure := criterion.measure(history, self._conventions):
                    measure.points = (point,)
                    measures[name].append(measure)
        self._rate_measures = key, measures
        return measures

    def _histories(self, quantity: str, days_since_works: float) -> dict[str, MeasuredHistory]:
        points, conventions = self.by_quantity[quantity], self._conventions
        rates = {
            n: latest_rates(signals, conventions.run_days + 1) for n, signals in points.items()
        }
        for circuit in self._circuits:
            remove_common_heave({name: rates[name] for name in circuit.gauges if name in rates})
        works = self._state.works
        return {
            name: MeasuredHistory(
                points[name], conventions, rates[name], uncertainty, works, days_since_works
            )
            for name, uncertainty in self.uncertainties(quantity).items()
        }

    @staticmethod
    def _leak_mm_per_day(circuit: Circuit) -> float:
        return _LEAK_GRADIENT * circuit.state.liquid.fastest_fall_mm_per_day


def _outdated(signal: Signal, age_ms: int) -> bool:
    return abs(signal.days.latest_rate() or 0.0) * age_ms / DAY_MS > _OUTDATED_MM
