"""From the criteria's findings to the verdict on a structure."""

from collections.abc import Collection, Sequence

from msgspec import structs

from settlewatch.assess.circuit import Circuit
from settlewatch.assess.faults import faults_at
from settlewatch.assess.reported import building_values, point_state
from settlewatch.assess.sensor import Sensor
from settlewatch.assess.snapshot import Measures, Signals, Snapshot
from settlewatch.assess.state import State, Verdict
from settlewatch.config.structure import Point, Structure
from settlewatch.criteria import CRITERIA, SIZE_CRITERIA
from settlewatch.criteria.grading import SAFE, Grader, higher, severity
from settlewatch.criteria.limits import Rules
from settlewatch.domain.assessment import LATCHED_FROM, Finding, Rank, rank_of

_SHAPES = ("slope", "sagging", "hogging")


class Judge:
    def __init__(self, structure: Structure, state: State, circuits: Sequence[Circuit]) -> None:
        self._structure, self._state, self._circuits = structure, state, circuits
        self.signals = Signals(structure, state, circuits)
        circuit_of = {name: circuit for circuit in circuits for name in circuit.point_ids}
        self._points = [(p, state.sensors[p.id], circuit_of.get(p.id)) for p in structure.points]
        # Only for speed: the last grading of the rates, and the last reasons.
        self._rates: tuple[Measures, Grader, dict[str, Finding]] | None = None
        self._reasons: tuple[object, dict[str, str]] = None, {}

    def verdict(self, time_ms: int, silent: Collection[str], rules: Rules) -> Verdict:
        state = self._state
        snapshot = self.signals.snapshot(time_ms, silent, rules)
        of_rates, found_in_rates = self._grade_rates(snapshot.rate_measures, rules)
        grader = of_rates.continued(state.reached)
        sizes = {name: each.measures(snapshot.building) for name, each in SIZE_CRITERIA.items()}
        found = grader.findings(sizes) | found_in_rates
        state.reached = grader.reached
        measured = state.verdict.rank or any(s.signals[0].window for s in state.sensors.values())
        findings = self._standing(found, snapshot, grader.points)
        rank = (findings[0].grade, 0) if findings else SAFE
        for finding in findings:
            if finding.trigger != "green":
                rank = higher(rank, rank_of(finding))
        # An old lean alone is no result yet, but a logged inspection is.
        measured = measured or any(f.grade > 1 and f.criterion != "total_tilt" for f in findings)
        moved = {*snapshot.stepping, *grader.points}
        points = [
            point_state(point, sensor, circuit, grader.points.get(point.id, SAFE))
            for point, sensor, circuit in self._points
        ]
        return Verdict(
            rank=rank if measured else None,
            findings=findings,
            not_evaluated=self._not_evaluated(found, rules),
            moved=tuple(name for name in state.sensors if name in moved) if moved else (),
            points=tuple(points),
            faults=faults_at(time_ms, state, self._circuits, snapshot),
            values=building_values(snapshot.building),
            awaits_survey=bool(snapshot.not_current)
            and any(
                _awaits_survey(p, s) for p, s, _ in self._points if p.id in snapshot.not_current
            ),
        )

    def _grade_rates(self, measures: Measures, rules: Rules) -> tuple[Grader, dict[str, Finding]]:
        """Rates change once a day. Their findings stand until then, or until a sign-off."""
        before = self._state.reached
        if self._rates:
            graded, grader, findings = self._rates
            if (
                graded is measures
                and grader.rules is rules
                and grader.reached.items() <= before.items()
            ):
                return grader, findings
        grader = Grader(rules, self._structure.conventions.release_share, before)
        self._rates = measures, grader, grader.findings(measures)
        return self._rates[1:]

    def _standing(
        self, found: dict[str, Finding], snapshot: Snapshot, points: dict[str, Rank]
    ) -> tuple[Finding, ...]:
        """Add what missing data may not lower, and what only a sign-off may."""
        state, not_current = self._state, snapshot.not_current
        kept = []
        for old in state.verdict.findings if not_current else ():
            new = found.get(old.criterion)
            lower = new is None or rank_of(new) < rank_of(old)
            unseen = old.criterion in _SHAPES and new is None
            if lower and not old.latched and (unseen or not not_current.isdisjoint(old.points)):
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
        if key == self._reasons[0]:
            return self._reasons[1]
        reasons = {
            name: criterion.unmet_requirement(self.signals.layout) or criterion.otherwise
            for name, criterion in CRITERIA.items()
            if name not in found and rules.at(name)
        }
        if self._state.inspections.cracks:
            reasons.pop("tilt_with_cracks", None)
        if any(circuit.reference is None for circuit in self._circuits):
            reasons["uniform_settlement"] = "no-reference"
        self._reasons = key, reasons
        return reasons


def _awaits_survey(point: Point, sensor: Sensor) -> bool:
    return (sensor.cadence.sparse or not sensor.cadence.usual_ms) and any(
        abs(signal.confirmer.held[0][1] - (signal.confirmer.value or 0.0))
        > point.instrument.transient
        for signal in sensor.signals
        if signal.confirmer.held
    )
