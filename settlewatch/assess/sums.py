"""Each criterion's quantity as a weighted sum of tracks, for the shape the building has now."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import dist

import numpy as np
from numpy.typing import NDArray

from settlewatch.assess.geometry import Layout
from settlewatch.assess.tracks import SETTLEMENT, TILT
from settlewatch.config.structure import Structure
from settlewatch.domain.assessment import Assessment, Track

type Floats = NDArray[np.float64]
type Sum = tuple[str, tuple[str, ...], Floats, float]  # criterion, points, weights, offset

_OF_A_GAUGE = "settlement", "daily_rate", "sustained_rate", "slow_rate", "monthly_rate"
_LOST = "silent", "frozen", "out-of-range"


def lost_points(now: Assessment) -> set[str]:
    return {point.id for point in now.points if point.quality in _LOST}


def sums_of(
    structure: Structure, now: Assessment, tracks: Sequence[Track], values: Floats
) -> list[Sum]:
    """`values` are the tracks' latest."""
    layout, states = Layout(structure), {point.id: point for point in now.points}
    units = list(zip(tracks, np.eye(len(tracks)), strict=True))
    gauges = {track.point: unit for track, unit in units if track.quantity == SETTLEMENT}
    tilts = {track.point: unit for track, unit in units if track.quantity == TILT}
    # A reference has no track, so it counts only while it is known to have stayed put.
    suspect = {fault.subject for fault in now.faults if fault.cause == "reference-moved"}
    fixed = {
        point.id: np.zeros(len(tracks))
        for point in structure.points
        if point.reference
        and point.id not in suspect
        and states[point.id].values.get("settlement_mm") == 0
    }
    # Beside a lost gauge, a building that settles evenly would seem to bend.
    working = states.keys() - lost_points(now)
    placed = working.intersection(layout.positions_m)
    shape = {name: unit for name, unit in (fixed | gauges).items() if name in placed}
    at_m, level = layout.positions_m, dict.fromkeys(shape, 0.0)

    sums: list[Sum] = [(c, (n,), unit, 0.0) for n, unit in gauges.items() for c in _OF_A_GAUGE]
    for _, (a, b) in layout.slopes(level):
        sums.append(("slope", (a, b), (shape[b] - shape[a]) / dist(at_m[a], at_m[b]), 0.0))
    sums += _distortions(layout, shape, values)
    for name, unit in tilts.items():
        sums += [(criterion, (name,), unit, 0.0) for criterion in ("tilt_rate", "tilt_growth")]
        toward = [states[name].values.get(f"tilt_{axis}_mm_per_m", 0.0) for axis in "xy"]
        sums += _leans(structure, (name,), np.outer(_direction(np.array(toward)), unit), values)
    if working.isdisjoint(tilts) and layout.plane(level):
        plan_m = np.array([at_m[name] for name in shape])
        plane = np.linalg.pinv(plan_m - plan_m.mean(axis=0)) @ np.array(list(shape.values()))
        sums += _leans(structure, tuple(shape), plane, values)
    return sums


def _distortions(layout: Layout, shape: Mapping[str, Floats], values: Floats) -> Iterator[Sum]:
    for wall in layout.long_walls:
        known = [(name, at_m, shape[name]) for name, at_m in wall if name in shape]
        if len(known) < 3:
            continue
        (_, start_m, start), (_, end_m, end) = known[0], known[-1]
        chord = (end - start) / (end_m - start_m)
        sags = [(name, m, unit - start - chord * (m - start_m)) for name, m, unit in known]
        for (a, a_m, a_sag), (b, b_m, b_sag) in pairwise(sags):
            criterion = "sagging" if (a_sag + b_sag) @ values > 0 else "hogging"
            yield criterion, (a, b), (b_sag - a_sag) / (b_m - a_m), 0.0


def _leans(
    structure: Structure, points: tuple[str, ...], change: Floats, values: Floats
) -> Iterator[Sum]:
    """`change` gives the tilt along x and y. Each size is taken along its present direction."""
    present = change @ values
    yield "tilt_change", points, _direction(present) @ change, 0.0
    initial = np.array(structure.initial_tilt_mm_per_m or (0.0, 0.0))
    along = _direction(initial + present)
    yield "total_tilt", points, along @ change, float(along @ initial)


def _direction(vector: Floats) -> Floats:
    size = np.hypot(*vector)
    return vector / size if size else np.array([1.0, 0.0])
