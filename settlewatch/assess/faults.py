"""The instrument faults that stand at one moment. Those of silence are in `silence`."""

from collections.abc import Iterator, Sequence

from settlewatch.assess.circuit import Circuit, Symptom
from settlewatch.assess.sensor import FROZEN
from settlewatch.assess.snapshot import Snapshot
from settlewatch.assess.state import State
from settlewatch.criteria.building import Building
from settlewatch.domain.assessment import InstrumentFault
from settlewatch.instruments.tilt import TILT

# These figures are our own choice. A fault ends at half of each.
_REFERENCES_APART_MM = 3.0
_TILT_MISMATCH_MM_PER_M = 1.0


def faults_at(
    time_ms: int, state: State, circuits: Sequence[Circuit], snapshot: Snapshot
) -> tuple[InstrumentFault, ...]:
    known = {(fault.cause, fault.subject): fault for fault in state.verdict.faults}
    comparable = not snapshot.not_current and not snapshot.stepping
    symptoms = [
        *snapshot.symptoms,
        *(_tilt_symptoms(snapshot.building, known) if comparable else ()),
        *_sensor_symptoms(state),
        *[*circuit.symptoms(time_ms) for circuit in circuits],
        *_survey_symptoms(state, circuits),
    ]
    if not symptoms and not known:
        return ()
    faults = {
        (cause, subject): InstrumentFault(
            cause=cause,
            subject=subject,
            points=points,
            since_ms=known[cause, subject].since_ms if (cause, subject) in known else time_ms,
            values=values,
        )
        for cause, subject, points, values in symptoms
    }
    # A comparison that cannot be made just now has not come out well.
    sunk = {c.reference.id for c in circuits if c.reference and c.state.reference_moved}
    for (cause, subject), fault in () if comparable else known.items():
        if cause == "tilt-disagrees" or (cause == "reference-moved" and subject in sunk):
            faults.setdefault((cause, subject), fault)
    return tuple(faults.values())


def _tilt_symptoms(
    building: Building, known: dict[tuple[str, str], InstrumentFault]
) -> Iterator[Symptom]:
    if not (plane := building.plane):
        return
    for name, change in building.values[TILT.name].items():
        gap = abs(change - plane.tilt_mm_per_m)
        if gap < _TILT_MISMATCH_MM_PER_M / 2:
            continue
        # A plane that fits badly says little about rigid rotation.
        allowed = _TILT_MISMATCH_MM_PER_M + plane.residual_mm() / plane.breadth_m
        if ("tilt-disagrees", name) in known or gap > max(allowed, abs(change) / 2):
            values = {"sensor_mm_per_m": abs(change), "plane_mm_per_m": abs(plane.tilt_mm_per_m)}
            yield "tilt-disagrees", name, (name,), values


def _sensor_symptoms(state: State) -> Iterator[Symptom]:
    frozen, erratic = [], []
    for name, sensor in state.sensors.items():
        if sensor.fault == FROZEN:
            frozen.append(name)
        elif sensor.fault:
            yield sensor.fault, name, (name,), {}
        elif sensor.signals[0].confirmer.erratic or sensor.signals[-1].confirmer.erratic:
            erratic.append(name)
    # Several at once have one cause, such as the logger or the reference.
    if frozen:
        yield FROZEN, "", tuple(frozen), {}
    if erratic:
        yield "spikes", "", tuple(erratic), {}


def _survey_symptoms(state: State, circuits: Sequence[Circuit]) -> Iterator[Symptom]:
    """Gauges against their surveys, and second references against the working one."""
    for name, gap_mm in state.inspections.survey_gaps_mm.items():
        yield "survey-disagrees", name, (name,), {"difference_mm": gap_mm}
    for circuit in circuits:
        for name in circuit.spare_references:
            gap_mm = state.sensors[name].signals[0].median_24h
            standing = any(fault.cause == "references-disagree" for fault in state.verdict.faults)
            if abs(gap_mm) > _REFERENCES_APART_MM * (0.5 if standing else 1):
                yield "references-disagree", name, (name,), {"difference_mm": gap_mm}
