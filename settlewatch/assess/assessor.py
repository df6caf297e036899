"""The assessor: one structure's readings and journal in, its screening result out."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from math import inf
from typing import Any

from msgspec import structs

from settlewatch.assess.circuit import chain_of, circuits_of
from settlewatch.assess.daily_series import assume, daily_series, limits_of
from settlewatch.assess.fluids import WEAKEST_ANTIFREEZE
from settlewatch.assess.judge import Judge
from settlewatch.assess.sensor import new_sensor
from settlewatch.assess.silence import Silence
from settlewatch.assess.state import STATE_VERSION, State, Verdict, dump, load
from settlewatch.config.limits import Stage
from settlewatch.config.structure import Structure
from settlewatch.criteria.geometry import Layout
from settlewatch.criteria.grading import SAFE, TRIGGERS, higher
from settlewatch.criteria.inspections import Inspections
from settlewatch.criteria.limits import Rules
from settlewatch.domain.assessment import (
    Assessment,
    DailySeries,
    DataState,
    Limit,
    PointState,
    SeriesKey,
    Trigger,
)
from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Reading, Sweep
from settlewatch.domain.times import to_ms
from settlewatch.instruments.settlement import SETTLEMENT

__all__ = ["STATE_VERSION", "Assessor"]

_SURVEY_TOLERANCE_MM = 3.0


class Assessor:
    """Incremental and causal, with no clock: live work and replay give the same results.

    `state` must come from `save()` under the same settings.
    """

    def __init__(self, structure: Structure, zone: tzinfo, state: bytes | None = None) -> None:
        self.structure, self.zone = structure, zone
        self._points = {point.id: point for point in structure.points}
        self._state = load(state) if state else State(works=structure.works)
        known = self._state.sensors
        self._state.sensors = {p.id: known.get(p.id) or new_sensor(p) for p in structure.points}
        self._circuits = circuits_of(structure, self._state.sensors, self._state.circuits)
        self._circuit_of = {
            name: circuit for circuit in self._circuits for name in circuit.point_ids
        }
        self._changes = _dated_changes(structure, zone)
        self._rules = self._rules_after(self._state.changes_done)
        self._judge = Judge(structure, self._state, self._circuits)
        self._silence = self._silence_now()
        self._series: list[DailySeries] | None = None  # only for speed
        if not state:
            self._state.verdict = self._judge.verdict(0, (), self._rules)

    def step(self, sweep: Sweep) -> Assessment:
        """Take any subset of the points. A sweep that is not newer than the last is passed over."""
        state, time_ms = self._state, sweep.time_ms
        if state.time_ms is not None and time_ms <= state.time_ms:
            return self.at(state.time_ms)
        state.time_ms = time_ms
        self._make_due_changes(time_ms)
        self._read(time_ms, sweep.points)
        return self._conclude(time_ms)

    def apply(self, entry: Entry) -> None:
        """Take a journal entry, in time order among the sweeps."""
        if entry.structure != self.structure.id:
            return
        state, values, place = self._state, entry.values, entry.point or ""
        self._make_due_changes(entry.time_ms)
        match entry.action:
            case "sign-off":
                state.latched, state.reached, state.verdict.findings = None, {}, ()
            case "refill":
                for circuit in (
                    [self._circuit_of[place]] if place in self._circuit_of else self._circuits
                ):
                    circuit.state.liquid.logged_ms = entry.time_ms
                    circuit.disturb(entry.time_ms)
            case "replacement" if place in self._points:
                self._replace(place, entry.time_ms)
            case "survey":
                self._survey(entry, place)
            case "cracks":
                state.inspections.note_crack(place, values)
            case "appraisal" if "grade" in values:
                state.inspections.appraised_grade = min(max(round(values["grade"]), 1), 4)
            case "works-started" | "works-ended":
                self._set_works(entry.action == "works-started", entry.time_ms)
            case _:
                return
        self._conclude(entry.time_ms)

    def at(self, time_ms: int) -> Assessment:
        """The state at a later time, with no new readings."""
        state, silence = self._state, self._silence
        verdict = state.verdict
        faults, points = verdict.faults, verdict.points
        silent = silence.silent(time_ms)
        if silent:
            faults = (*silence.faults(time_ms), *faults)
            points = tuple(_muted(point) if point.id in silent else point for point in points)
        data: DataState = "degraded" if faults or verdict.awaits_survey else "good"
        trigger: Trigger = TRIGGERS[verdict.rank[1]] if verdict.rank else "unknown"
        fresh_until_ms = silence.fresh_until_ms
        if verdict.rank and higher(verdict.rank, state.rank_when_seen) != state.rank_when_seen:
            # What is left of the instruments shows things getting worse, and must be heard.
            fresh_until_ms = silence.last_until_ms()
        if verdict.rank is None or fresh_until_ms is None or time_ms > fresh_until_ms:
            data = trigger = "unknown"
        worst = verdict.findings[0] if verdict.findings else None
        return Assessment(
            structure=self.structure.id,
            time_ms=time_ms,
            reading_ms=state.reading_ms,
            fresh_until_ms=fresh_until_ms,
            grade=verdict.rank[0] if verdict.rank else None,
            trigger=trigger,
            data=data,
            governing=worst if verdict.rank and verdict.rank != SAFE else None,
            findings=verdict.findings if verdict.rank else (),
            not_evaluated=verdict.not_evaluated,
            moved=verdict.moved,
            points=points,
            faults=faults,
            values=verdict.values,
        )

    def next_change_ms(self, after_ms: int) -> int | None:
        """The next time at which `at` would differ through silence alone."""
        return self._silence.next_change_ms(after_ms)

    def rules_ahead(self) -> list[tuple[int | None, Rules]]:
        """The limits now in force, and then those from each change that the site file dates."""
        done = self._state.changes_done
        later = {
            due_ms: self._rules_after(count)
            for count, (due_ms, change) in enumerate(self._changes[done:], done + 1)
            if isinstance(change, Stage) and change.limits
        }
        return [(None, self._rules), *later.items()]

    def works_ahead(self) -> list[tuple[float, bool]]:
        """Since when the works have been on or off, and then each change that the site file dates.

        Works that never were ended infinitely long ago.
        """
        state = self._state
        ended_ms = None if state.works else state.works_ended_ms
        changes = [(-inf if ended_ms is None else ended_ms, state.works)]
        for due_ms, change in self._changes[state.changes_done :]:
            if isinstance(change, Stage) and change.works not in (None, changes[-1][1]):
                changes.append((due_ms, not changes[-1][1]))
        return changes

    def daily_series(self) -> list[DailySeries]:
        if self._series is None:
            signals = self._judge.signals
            stages = [(from_ms, limits_of(signals, rules)) for from_ms, rules in self.rules_ahead()]
            self._series = daily_series(signals, stages)
        return self._series

    def limits(self) -> dict[SeriesKey, list[Limit]]:
        """The limits now in force, by point and quantity."""
        return limits_of(self._judge.signals, self._rules)

    def latest(self) -> Assessment:
        """The state at the last usable reading."""
        return self.at(self._state.reading_ms or 0)

    @property
    def layout(self) -> Layout:
        return self._judge.signals.layout

    @property
    def inspections(self) -> Inspections:
        return self._state.inspections

    @property
    def references_mm(self) -> dict[str, float]:
        """The surveyed settlement of each working reference that is not suspected of moving."""
        return {
            circuit.reference.id: circuit.state.surveyed_mm
            for circuit in self._circuits
            if circuit.reference and not circuit.state.reference_moved
        }

    @property
    def stepping(self) -> bool:
        """Whether a confirmed step is too recent for the daily medians."""
        return any(signal.stepping for signal in self._judge.signals.settlements.values())

    def verdicts_if(
        self, time_ms: Sequence[int], values: Mapping[SeriesKey, Sequence[float]]
    ) -> list[Verdict]:
        """Return the verdict on each future day with these values. Other points stay put."""
        future = Assessor(self.structure, self.zone, self.save())
        verdicts = []
        for index, day_ms in enumerate(map(int, time_ms)):
            future._make_due_changes(day_ms)
            assume(future._judge.signals, day_ms, {k: float(v[index]) for k, v in values.items()})
            future._state.verdict = future._judge.verdict(day_ms, (), future._rules)
            verdicts.append(future._state.verdict)
        return verdicts

    def save(self) -> bytes:
        return dump(self._state)

    def __reduce__(self) -> tuple[Any, ...]:
        return Assessor, (self.structure, self.zone, self.save())

    def _read(self, time_ms: int, points: Mapping[str, Mapping[str, Reading]]) -> None:
        state = self._state
        cut_off = self._silence.together(time_ms) if self._silence.silent(time_ms) else ()
        read = set()
        for name, readings in points.items():
            if (point := self._points.get(name)) is None:
                continue
            if state.first_ms is None:
                state.first_ms = time_ms
            sensor, circuit = state.sensors[name], self._circuit_of.get(name)
            fluid = circuit.fluid if circuit else WEAKEST_ANTIFREEZE
            if sensor.read(point, time_ms, readings, fluid):
                read.add(name)
                if circuit is None:
                    sensor.reduce(point, sensor.change, self.zone)
        if not read:
            return
        state.reading_ms = time_ms
        for circuit in self._circuits:
            circuit.reduce(time_ms, read, self.zone)
        # When a link returns, its other points get one round to follow before each is a fault.
        for name in cut_off if not read.isdisjoint(cut_off) else ():
            sensor = state.sensors[name]
            sensor.grouped_until_ms = None if name in read else time_ms + sensor.cadence.usual_ms

    def _conclude(self, time_ms: int) -> Assessment:
        state = self._state
        self._silence = silence = self._silence_now()
        self._series = None
        state.verdict = self._judge.verdict(time_ms, silence.silent(time_ms), self._rules)
        if state.verdict.rank and silence.fresh_until_ms is not None:
            if time_ms <= silence.fresh_until_ms:
                state.rank_when_seen = state.verdict.rank
            else:
                state.rank_when_seen = (
                    min(state.rank_when_seen[0], state.verdict.rank[0]),
                    min(state.rank_when_seen[1], state.verdict.rank[1]),
                )
        return self.at(time_ms)

    def _silence_now(self) -> Silence:
        state = self._state
        return Silence(self.structure.points, state.sensors, self._circuits, state.first_ms)

    def _make_due_changes(self, time_ms: int) -> None:
        state = self._state
        for due_ms, change in self._changes[state.changes_done :]:
            if due_ms > time_ms:
                break
            state.changes_done += 1
            self._series = None
            if isinstance(change, str):
                self._replace(change, due_ms)
                continue
            if change.works is not None:
                self._set_works(change.works, due_ms)
            if change.limits:
                self._rules, state.reached = self._rules_after(state.changes_done), {}

    def _rules_after(self, changes: int) -> Rules:
        done = self._changes[:changes]
        return Rules(self.structure, [change for _, change in done if isinstance(change, Stage)])

    def _set_works(self, works: bool, time_ms: int) -> None:
        if self._state.works and not works:
            self._state.works_ended_ms = time_ms
        self._state.works = works

    def _replace(self, name: str, time_ms: int) -> None:
        self._state.sensors[name].replace(time_ms)
        self._state.inspections.survey_gaps_mm.pop(name, None)
        if circuit := self._circuit_of.get(name):
            circuit.replace(name, time_ms)

    def _survey(self, entry: Entry, place: str) -> None:
        inspections = self._state.inspections
        if "sliding_mm" in entry.values:
            inspections.note_sliding(place, entry.values)
        settlement_mm = entry.values.get("settlement_mm")
        if settlement_mm is None or not (point := self._points.get(place)) or not point.settles:
            return
        sensor, circuit = self._state.sensors[place], self._circuit_of.get(place)
        if SETTLEMENT.name in point.instrument.channel_names:
            if entry.time_ms > (sensor.heard_ms or entry.time_ms - 1):
                self._read(entry.time_ms, {place: {SETTLEMENT.name: settlement_mm}})
        elif circuit and point is circuit.reference and circuit.upstream is None:
            change_mm, since_ms = (
                settlement_mm - circuit.state.surveyed_mm,
                circuit.state.surveyed_ms,
            )
            circuit.survey(entry.time_ms, settlement_mm)
            for other in self._circuits:
                if circuit in chain_of(other.upstream):
                    other.shift(change_mm, since_ms, entry.time_ms)
        elif (signal := sensor.signals[0]).time_ms is not None:
            gap_mm = signal.judged - settlement_mm
            inspections.survey_gaps_mm.pop(place, None)
            if abs(gap_mm) > _SURVEY_TOLERANCE_MM:
                inspections.survey_gaps_mm[place] = gap_mm


def _dated_changes(structure: Structure, zone: tzinfo) -> list[tuple[int, Stage | str]]:
    """The site file's stages, and the points whose instruments it says were replaced."""
    changes: list[tuple[int, Stage | str]] = [(to_ms(s.start, zone), s) for s in structure.stages]
    changes += [(to_ms(moment, zone), p.id) for p in structure.points for moment in p.replaced]
    return sorted(changes, key=lambda change: change[0])


def _muted(point: PointState) -> PointState:
    return structs.replace(point, quality="silent", trigger="unknown")
