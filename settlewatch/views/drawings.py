"""The geometry of the plan and the wall profiles, which the page and the reports both draw."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, pairwise
from math import atan2, degrees, dist, floor, hypot, log10

from msgspec import Struct

from settlewatch.config.structure import Structure
from settlewatch.domain.assessment import Assessment, PointState
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.instruments.tilt import TOTAL_TILT
from settlewatch.views.urgency import Level, level_of

# In the units of the drawings' viewBox, where y runs down.
WIDTH = 400
_PLAN_BOX = (300, 190)
_PLAN_MARGIN = 62
_PROFILE_TOP, _PROFILE_HEIGHT = 44, 80
_LEAST_PROFILE_MM = 5.0  # so that noise on a still wall is not drawn as a deep sag

type Xy = tuple[float, float]


class Mark(Struct, kw_only=True):
    id: str
    x: float
    y: float
    level: Level
    value: float | None
    quantity: str
    reference: bool = False
    above: bool = True  # where the label goes


class Plan(Struct, kw_only=True):
    height: float
    marks: list[Mark]
    walls: list[list[Xy]]
    outline: tuple[float, float, float, float]  # x, y, width, height
    scale_m: float
    scale_length: float


class Tilt(Struct, kw_only=True):
    mm_per_m: float
    degrees: float  # the direction of lean, anticlockwise from +x


class Profile(Struct, kw_only=True):
    marks: list[Mark]
    earlier: list[Xy]
    slopes: list[tuple[float, float]]  # x, and the slope between two neighbours in mm/m
    zero_y: float
    length_m: float | None


def point_level(state: PointState | None) -> Level:
    if state is None:
        return "unknown"
    # A reference has no grade of its own; it is in order while it reads well.
    level = level_of(state.grade or 1, state.trigger)
    return "unknown" if level == "normal" and state.quality != "ok" else level


def states_of(assessment: Assessment | None) -> dict[str, PointState]:
    return {state.id: state for state in assessment.points} if assessment else {}


def settlements_mm(assessment: Assessment | None) -> dict[str, float]:
    states, name = states_of(assessment).items(), SETTLEMENT.name
    return {point: state.values[name] for point, state in states if name in state.values}


def tilt_of(assessment: Assessment | None) -> Tilt | None:
    if assessment is None or TOTAL_TILT.name not in assessment.values:
        return None
    x, y = (assessment.values[name] for name in TOTAL_TILT.components)
    return Tilt(mm_per_m=hypot(x, y), degrees=degrees(atan2(y, x)) % 360)


def plan_of(structure: Structure, assessment: Assessment | None) -> Plan | None:
    places = _places(structure)
    if not places:
        return None
    xs, ys = zip(*places.values(), strict=True)
    width_m, depth_m = max(xs) - min(xs), max(ys) - min(ys)
    scale = min(_PLAN_BOX[0] / max(width_m, 1), _PLAN_BOX[1] / max(depth_m, 1))
    depth = max(depth_m * scale, 90)
    left, top = (WIDTH - width_m * scale) / 2, _PLAN_MARGIN + (depth - depth_m * scale) / 2
    at = {
        point: (round(left + (x - min(xs)) * scale, 1), round(top + (max(ys) - y) * scale, 1))
        for point, (x, y) in places.items()
    }
    scale_m = _round_length(80 / scale)
    return Plan(
        height=round(depth + 2 * _PLAN_MARGIN + 16),
        marks=_plan_marks(structure, assessment, at, middle_y=_PLAN_MARGIN + depth / 2),
        walls=[[at[point] for point in wall if point in at] for wall in structure.walls],
        outline=(left, top, width_m * scale, depth_m * scale),
        scale_m=scale_m,
        scale_length=scale_m * scale,
    )


def profiles_of(
    structure: Structure, assessment: Assessment | None, earlier_mm: Mapping[str, float]
) -> list[Profile]:
    """Each wall's settlement now and at an earlier time, all walls to one vertical scale."""
    states = states_of(assessment)
    now_mm = settlements_mm(assessment)
    shown_mm = [0.0, *now_mm.values(), *earlier_mm.values()]
    scale = _PROFILE_HEIGHT / max(max(shown_mm) - min(shown_mm), _LEAST_PROFILE_MM)
    zero_y = _PROFILE_TOP - min(shown_mm) * scale
    places = _places(structure)
    profiles = []
    for wall in structure.walls:
        points = [point for point in wall if point in now_mm]
        if len(points) < 2:
            continue
        placed = all(point in places for point in points)
        spans_m = [dist(places[a], places[b]) if placed else 1.0 for a, b in pairwise(points)]
        along_m = list(accumulate(spans_m, initial=0.0))
        x = {p: 40 + 320 * m / (along_m[-1] or 1) for p, m in zip(points, along_m, strict=True)}
        marks = [
            Mark(
                id=p,
                x=round(x[p], 1),
                y=round(zero_y + now_mm[p] * scale, 1),
                level=point_level(states[p]),
                value=now_mm[p],
                quantity=SETTLEMENT.name,
            )
            for p in points
        ]
        slopes = [
            ((x[a] + x[b]) / 2, abs(now_mm[b] - now_mm[a]) / span_m)
            for (a, b), span_m in zip(pairwise(points), spans_m, strict=True)
            if placed and span_m
        ]
        earlier = [(x[p], zero_y + earlier_mm[p] * scale) for p in points if p in earlier_mm]
        length_m = along_m[-1] if placed else None
        profiles.append(
            Profile(marks=marks, earlier=earlier, slopes=slopes, zero_y=zero_y, length_m=length_m)
        )
    return profiles


def _places(structure: Structure) -> dict[str, Xy]:
    return {point.id: point.position_m for point in structure.points if point.position_m}


def _plan_marks(
    structure: Structure, assessment: Assessment | None, at: dict[str, Xy], middle_y: float
) -> list[Mark]:
    states = states_of(assessment)
    marks_at: Counter[Xy] = Counter()
    marks = []
    for point in (p for p in structure.points if p.id in at):
        x, y = at[point.id]
        # Instruments at one place are drawn side by side, with their labels on alternate sides.
        earlier = marks_at[x, y]
        marks_at[x, y] += 1
        state, quantity = states.get(point.id), point.instrument.quantity.name
        marks.append(
            Mark(
                id=point.id,
                x=x + 22 * earlier * (1 if x < WIDTH / 2 else -1),
                y=y,
                level=point_level(state),
                value=state.values.get(quantity) if state else None,
                quantity=quantity,
                reference=point.reference,
                above=(y <= middle_y) != (earlier % 2 == 1),
            )
        )
    return marks


def _round_length(most_m: float) -> float:
    power = 10.0 ** floor(log10(most_m))
    return next((step * power for step in (5, 2) if step * power <= most_m), power)
