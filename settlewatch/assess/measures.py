"""From the points' present values to each criterion's measures."""

from collections.abc import Collection, Sequence
from math import atan2, degrees, hypot

from settlewatch.assess import rates
from settlewatch.assess.circuit import Circuit, Symptom
from settlewatch.assess.criteria import Rules
from settlewatch.assess.geometry import Bend, Layout, Plane, wall_shape
from settlewatch.assess.grading import Measure, passes
from settlewatch.assess.rates import Measures
from settlewatch.assess.signal import Signal
from settlewatch.assess.state import State
from settlewatch.config.structure import Structure
from settlewatch.domain.times import DAY_MS

_COMMON_HEAVE_MM, _MOST_THERMAL_HEAVE_MM = 3.0, 8.0
_OUTDATED_MM = 1.0  # a point that has probably moved this far since it was read gives no shape
_TILT_MISMATCH_MM_PER_M = 1.0
_LEAK_GRADIENT = 0.15  # the share of a leak's fall that may show as a difference between gauges


class Picture:
    """The structure at one moment."""

    def __init__(self) -> None:
        self.measures: Measures = {}
        self.daily: Measures = {}  # the same object for as long as it does not change
        self.values: dict[str, float] = {}
        self.symptoms: list[Symptom] = []
        self.moving: list[str] = []
        self.unsure: set[str] = set()  # points that say nothing new at this moment


class Surveyor:
    """Draws the picture of one structure."""

    def __init__(self, structure: Structure, state: State, circuits: Sequence[Circuit]) -> None:
        self._structure, self._state, self._circuits = structure, state, circuits
        self.layout = Layout(structure)
        by_kind = {
            kind: {
                point.id: state.sensors[point.id].signals
                for point in structure.points
                if point.kind == kind and not point.reference
            }
            for kind in ("level", "settlement", "tilt", "crack")
        }
        self.vertical = {n: s[0] for n, s in (by_kind["level"] | by_kind["settlement"]).items()}
        self.tilts = by_kind["tilt"]
        self.cracks = {name: signals[0] for name, signals in by_kind["crack"].items()}
        self._signals = [
            (n, s) for group in by_kind.values() for n, ss in group.items() for s in ss
        ]
        self._daily: tuple[object, Measures] = (None, {})

    def picture(self, time_ms: int, silent: Collection[str], rules: Rules) -> Picture:
        picture = Picture()
        picture.unsure.update(silent)
        revision = 0
        for name, signal in self._signals:
            revision += signal.days.revision
            if signal.confirmer.held or self._state.sensors[name].ailment:
                picture.unsure.add(name)
            if signal.moving and name not in picture.moving:
                picture.moving.append(name)
        plane = self._settlements(picture, time_ms)
        self._tilts(picture, plane, silent, rules)
        self._cracks(picture, rules)
        picture.measures["sliding"] = self._state.inspections.sliding_measures()
        picture.daily = self._daily_measures(time_ms, revision)
        return picture

    def _settlements(self, picture: Picture, time_ms: int) -> Plane | None:
        # Once one point steps, all are taken as they are now, or the shape would mix two times.
        stepping = any(name in self.vertical for name in picture.moving)
        values_mm, shape_mm = {}, {}
        for name, signal in self.vertical.items():
            if signal.time_ms is None:
                continue
            values_mm[name] = value_mm = signal.current if stepping else signal.lasting
            if signal.time_ms < time_ms and _outdated(signal, time_ms - signal.time_ms):
                picture.unsure.add(name)
            elif name not in picture.unsure:
                shape_mm[name] = value_mm
        for circuit in self._circuits:
            self._check_reference(picture, circuit, values_mm, shape_mm)
        measures = picture.measures
        measures["settlement"] = [Measure((n,), mm, abs(mm)) for n, mm in values_mm.items()]
        measures["slope"] = [Measure(pair, s, s) for s, pair in self.layout.slopes(shape_mm)]
        shapes = [shape for wall in self.layout.long_walls if (shape := wall_shape(wall, shape_mm))]
        if shapes:
            measures["sagging"] = [_bend(shape.sagging) for shape in shapes]
            measures["hogging"] = [_bend(shape.hogging) for shape in shapes]
            deflections = [shape.deflection_mm_per_m for shape in shapes]
            picture.values["deflection_ratio_mm_per_m"] = max(deflections, key=abs)
        if plane := self.layout.plane(shape_mm):
            picture.values["plane_tilt_x_mm_per_m"] = plane.x_mm_per_m
            picture.values["plane_tilt_y_mm_per_m"] = plane.y_mm_per_m
            picture.values["plane_residual_mm"] = plane.residual_mm
        return plane

    def _check_reference(
        self,
        picture: Picture,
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
            picture.unsure.update(circuit.point_ids)
            return
        heave_mm = sorted([shape_mm[name] for name in names])[len(names) // 2]
        heave_mm = heave_mm - state.known_heave_mm if len(circuit.gauges) > 1 else 0.0
        if state.reference_moved:
            state.reference_moved = -heave_mm > _COMMON_HEAVE_MM / 2
        elif -heave_mm > _COMMON_HEAVE_MM:
            doubt_mm = min(rates.seasonal_doubt(self.vertical[name]) for name in names)
            state.reference_moved = -heave_mm > min(doubt_mm, _MOST_THERMAL_HEAVE_MM)
        if not state.reference_moved:
            heave_mm = 0.0
        else:
            for name in circuit.gauges.keys() & values_mm.keys():
                if name in shape_mm or values_mm[name] < heave_mm / 2:
                    values_mm[name] -= heave_mm
                if name in shape_mm:
                    shape_mm[name] = values_mm[name]
            symptom = "reference-moved", reference.id, (reference.id,), {"heave_mm": -heave_mm}
            picture.symptoms.append(symptom)
        if reference.id in self.layout.positions_m:
            values_mm[reference.id] = state.surveyed_mm - heave_mm
            if len(names) == len(circuit.gauges) or not picture.moving:
                shape_mm[reference.id] = values_mm[reference.id]

    def _tilts(
        self, picture: Picture, plane: Plane | None, silent: Collection[str], rules: Rules
    ) -> None:
        changes: dict[tuple[str, ...], tuple[float, float]] = {}
        for name, (x, y) in self.tilts.items():
            if x.time_ms is not None and y.time_ms is not None:
                stepping = x.moving or y.moving
                change = (x.current, y.current) if stepping else (x.lasting, y.lasting)
                changes[name,] = change
                if plane and not picture.unsure and not picture.moving:
                    self._compare_tilt(picture, name, change, plane)
        if plane and all(
            name in silent or self._state.sensors[name].ailment for (name,) in changes
        ):
            changes[tuple(self.layout.positions_m)] = plane.x_mm_per_m, plane.y_mm_per_m
        picture.measures["tilt_change"] = [
            Measure(points, size := hypot(*change), size) for points, change in changes.items()
        ]
        initial = self._structure.initial_tilt_mm_per_m
        if not changes and initial:
            changes[()] = (0.0, 0.0)
        if changes:
            self._total_tilt(picture, changes, initial or (0.0, 0.0), rules)

    def _total_tilt(
        self,
        picture: Picture,
        changes: dict[tuple[str, ...], tuple[float, float]],
        initial: tuple[float, float],
        rules: Rules,
    ) -> None:
        totals, old = [], hypot(*initial)
        for points, change in changes.items():
            x, y = initial[0] + change[0], initial[1] + change[1]
            size, old_grade = hypot(x, y), 1
            if (rule := rules.at("total_tilt", points)) and old > rule.first.value:
                old_grade = max((g for g, limit in rule.grades if passes(old, limit)), default=1)
            totals.append((Measure(points, size, size, 4, 1, old_grade), x, y))
        picture.measures["total_tilt"] = [measure for measure, _, _ in totals]
        worst, x, y = max(totals, key=lambda total: total[0].value)
        picture.values |= {
            "total_tilt_mm_per_m": worst.value,
            "total_tilt_x_mm_per_m": x,
            "total_tilt_y_mm_per_m": y,
            "total_tilt_direction_deg": degrees(atan2(y, x)) % 360,
        }
        structure = self._structure
        if structure.height_m and worst.points:
            change_mm_per_m = hypot(*changes[worst.points])
            picture.values["top_displacement_mm"] = change_mm_per_m * structure.height_m
        inspections, masonry = self._state.inspections, structure.construction == "masonry"
        if inspections.cracks and inspections.badly_cracked(structure.conventions, masonry):
            picture.measures["tilt_with_cracks"] = [Measure(worst.points, worst.value, worst.sure)]

    def _compare_tilt(
        self, picture: Picture, name: str, change: tuple[float, float], plane: Plane
    ) -> None:
        gap = hypot(change[0] - plane.x_mm_per_m, change[1] - plane.y_mm_per_m)
        if gap < _TILT_MISMATCH_MM_PER_M / 2:
            return
        # A plane that fits badly says little about rigid rotation.
        allowed = _TILT_MISMATCH_MM_PER_M + plane.residual_mm / plane.breadth_m
        standing = any(
            (fault.cause, fault.subject) == ("tilt-disagrees", name)
            for fault in self._state.verdict.faults
        )
        if standing or gap > max(allowed, hypot(*change) / 2):
            values = {
                "sensor_mm_per_m": hypot(*change),
                "plane_mm_per_m": hypot(plane.x_mm_per_m, plane.y_mm_per_m),
            }
            picture.symptoms.append(("tilt-disagrees", name, (name,), values))

    def _cracks(self, picture: Picture, rules: Rules) -> None:
        measures = self._state.inspections.crack_measures()
        for name, signal in self.cracks.items():
            rule = rules.at("cracks", (name,))
            if signal.time_ms is None or rule is None:
                continue
            opening_mm = signal.current if signal.moving else signal.lasting
            growth_mm = opening_mm - rates.value_two_months_ago(signal, self._structure.conventions)
            doubt_mm = rates.seasonal_doubt(signal)
            width_mm = self.width_mm(name, opening_mm)
            if passes(growth_mm - doubt_mm, rule.first):
                measures.append(Measure((name,), width_mm, max(width_mm, growth_mm)))
            else:
                measures.append(Measure((name,), opening_mm, opening_mm - doubt_mm, max_grade=2))
        picture.measures["cracks"] = measures

    def width_mm(self, name: str, opening_mm: float) -> float:
        return self._state.sensors[name].base[0] + self.cracks[name].zero + opening_mm

    def _slow_rates_capped(self, time_ms: int) -> bool:
        """They look back two months, so the works cap them for that long afterwards."""
        ended_ms, month_days = self._state.works_ended_ms, self._structure.conventions.month_days
        recent = ended_ms is not None and time_ms - ended_ms < 2 * month_days * DAY_MS
        return self._state.works or recent

    def _daily_measures(self, time_ms: int, revision: int) -> Measures:
        state, conventions = self._state, self._structure.conventions
        capped = self._slow_rates_capped(time_ms)
        liquids = [circuit.state.liquid for circuit in self._circuits]
        doubts = [_LEAK_GRADIENT * liquid.fastest_fall_mm_per_day for liquid in liquids]
        key = revision, state.works, capped, doubts
        if key == self._daily[0]:
            return self._daily[1]
        groups = [
            ({name: self.vertical[name] for name in circuit.gauges if name in self.vertical}, doubt)
            for circuit, doubt in zip(self._circuits, doubts, strict=True)
        ]
        piped = {name for signals, _ in groups for name in signals}
        groups += [({n: signal}, 0.0) for n, signal in self.vertical.items() if n not in piped]
        scatter = rates.survey_scatter(self.vertical.values())
        parts = [
            rates.settlement_rates(signals, conventions, state.works, doubt, scatter)
            for signals, doubt in groups
        ]
        parts += [rates.slow_rates(n, s, conventions, capped) for n, s in self.vertical.items()]
        parts += [rates.tilt_rates(name, axes, conventions) for name, axes in self.tilts.items()]
        measures: Measures = {}
        for part in parts:
            for criterion, found in part.items():
                measures.setdefault(criterion, []).extend(found)
        self._daily = key, measures
        return measures


def _outdated(signal: Signal, age_ms: int) -> bool:
    return abs(signal.days.latest_rate() or 0.0) * age_ms / DAY_MS > _OUTDATED_MM


def _bend(bend: Bend) -> Measure:
    return Measure(bend.points, bend.distortion_mm_per_m, bend.distortion_mm_per_m)
