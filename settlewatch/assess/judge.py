"""From the picture of a structure to the verdict on it."""

from collections.abc import Collection, Iterator, Sequence
from math import hypot

from msgspec import structs

from settlewatch.assess.circuit import Circuit, Symptom
from settlewatch.assess.criteria import UNITS, Rules
from settlewatch.assess.grading import SAFE, TRIGGERS, Grader, Rank, higher, rank_of, severity
from settlewatch.assess.measures import Picture, Surveyor
from settlewatch.assess.sensor import FROZEN, SCALES, Sensor
from settlewatch.assess.state import State, Verdict
from settlewatch.config.structure import Point, Structure
from settlewatch.domain.assessment import Finding, InstrumentFault, PointState
from settlewatch.domain.sweeps import OK
from settlewatch.domain.times import DAY_MS

LATCHED_FROM = 3  # this grade or a worse one stands until a sign-off
_SHAPES = ("slope", "sagging", "hogging")
_REFERENCES_APART_MM = 3.0


class Judge:
    def __init__(self, structure: Structure, state: State, circuits: Sequence[Circuit]) -> None:
        self._structure, self._state, self._circuits = structure, state, circuits
        self.surveyor = Surveyor(structure, state, circuits)
        self._homes = {name: circuit for circuit in circuits for name in circuit.point_ids}
        self._spares = [p for c in circuits for p in c.gauges.values() if p.reference]
        self._reasons = {criterion: self._reason(criterion) for criterion in UNITS}
        # Only for speed: the daily findings while all are within limits, and the last reasons.
        self._calm: tuple[object, Rules | None, dict[str, Finding]] = None, None, {}
        self._unjudged: tuple[object, dict[str, str]] = None, {}

    def verdict(self, time_ms: int, silent: Collection[str], rules: Rules) -> Verdict:
        state = self._state
        picture = self.surveyor.picture(time_ms, silent, rules)
        grader = Grader(rules, self._structure.conventions.release_share, state.reached)
        if picture.daily is not self._calm[0] or rules is not self._calm[1]:
            daily = grader.findings(picture.daily)
            self._calm = None if grader.reached else picture.daily, rules, daily
        found = grader.findings(picture.measures) | self._calm[2]
        state.reached = grader.reached
        measured = state.verdict.rank or any(s.signals[0].window for s in state.sensors.values())
        findings = self._standing(found, picture, grader.points)
        rank = (findings[0].grade, 0) if findings else SAFE
        for finding in findings:
            if finding.trigger != "green":
                rank = higher(rank, rank_of(finding))
        # An old lean alone is no result yet, but a logged inspection is.
        measured = measured or any(f.grade > 1 and f.criterion != "total_tilt" for f in findings)
        moved = {*picture.moving, *grader.points}
        return Verdict(
            rank=rank if measured else None,
            findings=findings,
            not_evaluated=self._not_evaluated(found, rules),
            moved=tuple(name for name in state.sensors if name in moved) if moved else (),
            points=tuple([self._point_state(p, grader.points) for p in self._structure.points]),
            faults=self._faults(time_ms, picture),
            values=picture.values,
            doubtful=any(_awaits_survey(state.sensors[name]) for name in picture.unsure),
        )

    def _standing(
        self, found: dict[str, Finding], picture: Picture, points: dict[str, Rank]
    ) -> tuple[Finding, ...]:
        """Add what missing data may not lower, and what only a sign-off may."""
        state = self._state
        kept = []
        for old in state.verdict.findings if picture.unsure else ():
            new = found.get(old.criterion)
            lower = new is None or rank_of(new) < rank_of(old)
            unseen = old.criterion in _SHAPES and new is None
            if lower and not old.latched and (unseen or not picture.unsure.isdisjoint(old.points)):
                kept.append(old)
                found[old.criterion] = old
        # Without the surveyed lean, a total tilt within its limits proves nothing.
        total = found.get("total_tilt")
        if total and rank_of(total) == SAFE and self._structure.initial_tilt_mm_per_m is None:
            del found["total_tilt"]
        findings = sorted(found.values(), key=severity, reverse=True)
        worst = findings[0] if findings else None
        if worst and worst.grade >= (state.latched.grade if state.latched else LATCHED_FROM):
            state.latched = worst
        elif state.latched:
            kept.append(state.latched)
            findings.insert(0, structs.replace(state.latched, latched=True))
        if appraisal := state.inspections.appraisal():
            findings = sorted([*findings, appraisal], key=severity, reverse=True)
        for finding in kept:
            for name in finding.points if rank_of(finding) != SAFE else ():
                points[name] = higher(points.get(name, SAFE), rank_of(finding))
        return tuple(findings)

    def _not_evaluated(self, found: dict[str, Finding], rules: Rules) -> dict[str, str]:
        key = list(found), rules, bool(self._state.inspections.cracks)
        if key == self._unjudged[0]:
            return self._unjudged[1]
        reasons = {
            criterion: reason
            for criterion, reason in self._reasons.items()
            if criterion not in found and rules.at(criterion)
        }
        if self._state.inspections.cracks:
            reasons.pop("tilt_with_cracks", None)
        if any(circuit.reference is None for circuit in self._circuits):
            reasons["uniform_settlement"] = "no-reference"
        self._unjudged = key, reasons
        return reasons

    def _reason(self, criterion: str) -> str:
        """Why a criterion would have no finding."""
        surveyor, layout = self.surveyor, self.surveyor.layout
        everywhere = dict.fromkeys(layout.positions_m, 0.0)
        if criterion in ("cracks", "tilt_with_cracks", "sliding"):
            return "no-readings" if criterion == "cracks" and surveyor.cracks else "no-inspection"
        if criterion == "total_tilt" and self._structure.initial_tilt_mm_per_m is None:
            return "no-initial-tilt"
        if criterion in ("total_tilt", "tilt_change"):
            return "no-readings" if surveyor.tilts or layout.plane(everywhere) else "no-tilt-sensor"
        if criterion in ("tilt_rate", "tilt_growth"):
            return "short-history" if surveyor.tilts else "no-tilt-sensor"
        if not surveyor.vertical:
            return "no-settlement-points"
        if criterion in _SHAPES and not layout.slopes(everywhere):
            return "no-coordinates"
        if criterion in ("sagging", "hogging") and not layout.long_walls:
            return "no-walls"
        return "short-history" if criterion.endswith("_rate") else "no-readings"

    def _point_state(self, point: Point, ranks: dict[str, Rank]) -> PointState:
        sensor = self._state.sensors[point.id]
        signal = sensor.signals[0]
        time_ms, quality = signal.time_ms, sensor.quality
        values: dict[str, float] = {}
        circuit = self._homes.get(point.id)
        if circuit and point is circuit.reference:
            time_ms = sensor.time_ms
            if time_ms is not None and not point.tied_to:
                values["settlement_mm"] = circuit.state.surveyed_mm
        elif circuit and circuit.unreferenced:
            quality = "no-reference" if quality == OK else quality
        elif time_ms is not None:
            values = self._values(point, sensor)
        if (
            sensor.temperature_c is not None
            and (sensor.heard_ms or 0) - sensor.temperature_ms < DAY_MS
        ):
            values["temperature_c"] = sensor.temperature_c
        if quality == OK and (
            time_ms is None or time_ms != sensor.time_ms or sensor.signals[-1].confirmer.held
        ):
            quality = _why_behind(sensor)
        grade, trigger = ranks.get(point.id, SAFE)
        if time_ms is None:
            return PointState(
                id=point.id,
                time_ms=None,
                values=values,
                quality=quality,
                grade=None,
                trigger="unknown",
            )
        unknown = sensor.ailment or (quality == "no-reference" and circuit and circuit.unreferenced)
        return PointState(
            id=point.id,
            time_ms=time_ms,
            values=values,
            quality=quality,
            grade=grade,
            trigger="unknown" if unknown and not trigger else TRIGGERS[trigger],
        )

    def _values(self, point: Point, sensor: Sensor) -> dict[str, float]:
        signal = sensor.signals[0]
        if point.kind == "tilt":
            x, y = signal.latest, sensor.signals[1].latest
            values = {"tilt_x_mm_per_m": x, "tilt_y_mm_per_m": y, "tilt_mm_per_m": hypot(x, y)}
        elif point.kind == "crack":
            width_mm = self.surveyor.width_mm(point.id, signal.raw)
            values = {"width_mm": width_mm, "width_change_mm": signal.latest}
        else:
            values = {"settlement_mm": signal.latest, "raw_settlement_mm": signal.raw}
            if (rate := signal.days.latest_rate()) is not None:
                values["rate_mm_per_day"] = rate
        temperature_c = sensor.temperature_c
        if temperature_c is not None and (beyond_c := signal.fit.beyond_range_c(temperature_c)):
            values["beyond_thermal_fit_c"] = beyond_c
        return values

    def _faults(self, time_ms: int, picture: Picture) -> tuple[InstrumentFault, ...]:
        symptoms = [*picture.symptoms, *self._symptoms(time_ms)]
        known = self._state.verdict.faults
        if not symptoms and not known:
            return ()
        since_ms = {(fault.cause, fault.subject): fault.since_ms for fault in known}
        faults = [
            InstrumentFault(
                cause=cause,
                subject=subject,
                points=points,
                since_ms=since_ms.get((cause, subject), time_ms),
                values=values,
            )
            for cause, subject, points, values in symptoms
        ]
        # A comparison that cannot be made just now has not come out well.
        if picture.unsure or picture.moving:
            present = {(fault.cause, fault.subject) for fault in faults}
            faults += [
                fault
                for fault in known
                if fault.cause in ("tilt-disagrees", "reference-moved")
                and (fault.cause, fault.subject) not in present
                and (
                    fault.cause != "reference-moved"
                    or self._homes[fault.subject].state.reference_moved
                )
            ]
        return tuple(faults)

    def _symptoms(self, time_ms: int) -> Iterator[Symptom]:
        sensors = self._state.sensors
        frozen, erratic = [], []
        for name, sensor in sensors.items():
            if sensor.ailment == FROZEN:
                frozen.append(name)
            elif sensor.ailment:
                yield sensor.ailment, name, (name,), {}
            elif sensor.signals[0].confirmer.erratic or sensor.signals[-1].confirmer.erratic:
                erratic.append(name)
        # Several at once have one cause, such as the logger or the reference.
        if frozen:
            yield FROZEN, "", tuple(frozen), {}
        if erratic:
            yield "spikes", "", tuple(erratic), {}
        for circuit in self._circuits:
            yield from circuit.symptoms(time_ms)
        for name, gap_mm in self._state.inspections.survey_gaps_mm.items():
            yield "survey-disagrees", name, (name,), {"difference_mm": gap_mm}
        for spare in self._spares:
            gap_mm = sensors[spare.id].signals[0].lasting
            standing = any(f.cause == "references-disagree" for f in self._state.verdict.faults)
            if abs(gap_mm) > _REFERENCES_APART_MM * (0.5 if standing else 1):
                yield "references-disagree", spare.id, (spare.id,), {"difference_mm": gap_mm}


def _awaits_survey(sensor: Sensor) -> bool:
    return (sensor.cadence.sparse or not sensor.cadence.usual_ms) and any(
        abs(signal.confirmer.held[0][1] - (signal.confirmer.value or 0.0))
        > SCALES["tilt" if len(sensor.signals) > 1 else "settlement"].transient
        for signal in sensor.signals
        if signal.confirmer.held
    )


def _why_behind(sensor: Sensor) -> str:
    if sensor.time_ms is None:
        return "no-readings"
    if any(signal.confirmer.held or signal.joining is not None for signal in sensor.signals):
        return "unconfirmed"
    return "no-reference"
