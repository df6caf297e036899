"""A wide population of simulated buildings, for training and scoring the grade model.

The ranges are our own judgement. Far more of these buildings move than real ones do, since a
model learns of rising grades only from buildings whose grade rises.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
from msgspec import structs
from numpy.random import Generator

from settlewatch.config.limits import Levels, Limits, Stage
from settlewatch.config.structure import Construction, Point, Structure
from settlewatch.domain.arrays import Integers
from settlewatch.domain.times import DAY_MS, HOUR_MS, to_datetime
from settlewatch.simulation.scenarios import Climate, Fault, Movement, Scenario
from settlewatch.simulation.world import World

_FIRST_DAY = 20_000  # since 1970
_CONSTRUCTIONS: dict[Construction, float] = {"masonry": 6, "frame": 2, "infill": 1, "flexible": 1}
# Hours between readings. Four is the coarsest that the assessor takes for a logger.
_LOGGED_HOURS = {4: 2.0, 24: 3.0}
_SURVEYED_HOURS = {24: 2.0, 72: 1.0, 168: 1.0}
_STORIES = {
    "quiet": 2.0,
    "creep": 2.0,
    "consolidation": 2.0,
    "passing works": 3.0,
    "staged works": 2.0,
    "speeding up": 3.0,
    "drop": 1.0,
    "heave": 0.5,
}


@dataclass(frozen=True)
class Member:
    world: World
    times_ms: Integers  # of its readings


def draw_member(seed: int) -> Member:
    """The same seed always gives the same building, in UTC."""
    rng = np.random.default_rng(seed)
    start_ms = (_FIRST_DAY + int(rng.integers(365))) * DAY_MS
    days = int(rng.integers(80, 190))
    kind: str = "level" if rng.random() < 0.75 else "settlement"
    structure = _structure(rng, kind)
    structure = structs.replace(structure, stages=_stages(rng, structure, start_ms, days))
    story = _pick(rng, _STORIES)
    movements = _movements(rng, story, days, structure)
    if story != "quiet" and rng.random() < 0.25:
        movements += _movements(rng, _pick(rng, _STORIES), days, structure)
    scenario = Scenario(story, movements, _faults(rng, days, structure), _climate(rng))
    step_ms = _pick(rng, _LOGGED_HOURS if kind == "level" else _SURVEYED_HOURS) * HOUR_MS
    first_ms = start_ms + int(rng.integers(4)) * HOUR_MS
    times_ms = np.arange(first_ms, start_ms + days * DAY_MS, step_ms, dtype=np.int64)
    return Member(World(structure, scenario, start_ms=start_ms, seed=seed), times_ms)


def _pick[T](rng: Generator, weights: dict[T, float]) -> T:
    shares = np.array(list(weights.values()))
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def _between(rng: Generator, low: float, high: float) -> float:
    """Even on a log scale."""
    return float(low * (high / low) ** rng.random())


def _structure(rng: Generator, kind: str) -> Structure:
    storeys = _pick(rng, {1: 1.0, 2: 2.0, 3: 3.0, 6: 2.0, 12: 1.0, 25: 0.5})
    spacing_m, depth_m = _between(rng, 4, 15), _between(rng, 6, 20)
    front = [
        Point(id=f"F{index}", kind=kind, x_m=index * spacing_m, y_m=0.0)
        for index in range(_pick(rng, {2: 2.0, 3: 5.0, 4: 2.0, 5: 1.0}))
    ]
    back = [
        Point(id=f"B{index}", kind=kind, x_m=point.x_m, y_m=depth_m)
        for index, point in enumerate((front[-1], front[0])[: rng.integers(3)])
    ]
    others = [Point(id="R", kind="level", reference=True)] if kind == "level" else []
    if rng.random() < 0.5:
        others.append(Point(id="T", kind="tilt"))
    lean, toward = _between(rng, 0.3, 12 if storeys <= 6 else 4), rng.uniform(0, 2 * np.pi)
    initial = float(lean * np.cos(toward)), float(lean * np.sin(toward))
    return Structure(
        id="simulated",
        storeys=storeys,
        height_m=3.0 * storeys,
        construction=_pick(rng, _CONSTRUCTIONS),
        compressibility="high" if rng.random() < 0.25 else "medium",
        works=bool(rng.random() < 0.6),
        initial_tilt_mm_per_m=initial if rng.random() < 0.8 else None,
        walls=(tuple(point.id for point in (*front, *back)),) if rng.random() < 0.85 else (),
        criteria="strict" if rng.random() < 0.15 else "standard",
        limits=_own_limits(rng) if rng.random() < 0.25 else None,
        points=(*front, *back, *others),
    )


def _stages(rng: Generator, structure: Structure, start_ms: int, days: int) -> tuple[Stage, ...]:
    def start() -> datetime:
        return to_datetime(start_ms + int(rng.integers(20, days)) * DAY_MS, UTC)

    chances = (
        (0.12, Stage(start=start(), works=not structure.works)),
        (0.08, Stage(start=start(), limits=_own_limits(rng))),
        (0.08, Stage(start=start(), limits=_own_limits(rng))),
    )
    return tuple(stage for chance, stage in chances if rng.random() < chance)


def _own_limits(rng: Generator) -> Limits:
    mm, mm_per_day = _between(rng, 4, 25), _between(rng, 0.6, 2)
    return Limits(
        settlement=Levels(grade2=mm, grade3=mm * rng.uniform(1.5, 3), grade4=mm * 5),
        daily_rate=Levels(grade2=mm_per_day, grade3=2 * mm_per_day),
    )


def _movements(rng: Generator, story: str, days: int, structure: Structure) -> tuple[Movement, ...]:
    """One cause, which acts most at one place and fades with distance from it."""
    plan_m = [point.position_m for point in structure.points if point.position_m]
    x_m, y_m = plan_m[rng.integers(len(plan_m))] + rng.normal(0, 3, 2)
    reach_m = _between(rng, 4, 30)
    return tuple(
        replace(part, centre_m=(x_m, y_m), reach_m=reach_m)
        for part in _course(rng, story, rng.uniform(0, 0.7 * days), days)
    )


def _course(rng: Generator, story: str, start: float, days: int) -> list[Movement]:
    match story:
        case "creep":
            end = start + _between(rng, 30, 400)
            return [Movement("ramp", start, _between(rng, 0.02, 1.2), end_day=end)]
        case "consolidation":
            return [Movement("consolidation", start, _between(rng, 4, 80), _between(rng, 15, 150))]
        case "passing works":
            return _s_curve(rng, start, _between(rng, 5, 90))
        case "heave":
            return _s_curve(rng, start, -_between(rng, 3, 25))
        case "staged works":
            starts = start + np.cumsum([0, *rng.uniform(8, 30, rng.integers(1, 5))])
            size_mm, time_days = _between(rng, 1.5, 15), _between(rng, 4, 25)
            return [
                Movement("consolidation", day, size_mm * rng.uniform(0.5, 1.5), time_days)
                for day in starts
            ]
        case "speeding up":
            return _speeding_up(rng, start, days)
        case "drop":
            return [Movement("step", start, _between(rng, 3, 70))]
    return []


def _s_curve(rng: Generator, start: float, size_mm: float) -> list[Movement]:
    """As a tunnel passes: faster and faster, and then dying away from the same rate."""
    rise_days, fade_days = _between(rng, 10, 60), _between(rng, 6, 50)
    peak, turn = size_mm / (rise_days / 2 + fade_days), start + rise_days
    return [
        Movement("acceleration", start, peak * rise_days / 2, rise_days, end_day=turn),
        Movement("consolidation", turn, peak * fade_days, fade_days),
    ]


def _speeding_up(rng: Generator, start: float, days: int) -> list[Movement]:
    """A rate that grows evenly or, as before a failure, ever faster."""
    span = days - start
    last_mm_per_day, parts = _between(rng, 0.2, 5), int(rng.integers(1, 5))
    weights = 2.0 ** np.arange(parts)
    spans = span * (1 - np.arange(parts) / parts)
    return [
        Movement("acceleration", days - left, last_mm_per_day * share * left / 2, left)
        for left, share in zip(spans, weights / weights.sum(), strict=True)
    ]


def _faults(rng: Generator, days: int, structure: Structure) -> tuple[Fault, ...]:
    gauges = [p.id for p in structure.points if p.settles and not p.reference]

    def gauge() -> str:
        return gauges[rng.integers(len(gauges))]

    def day() -> float:
        return rng.uniform(5, days)

    begin = day()
    chances = (
        (0.08, Fault("dead", begin, gauge(), end_day=begin + _between(rng, 2, 100))),
        (0.04, Fault("frozen", day(), gauge())),
        (0.15, Fault("refill", day(), size_mm=rng.uniform(5, 40))),
        (0.04, Fault("leak", begin, gauge(), _between(rng, 1, 15), end_day=begin + 5)),
        (0.12, Fault("sun", 0, gauge(), rng.uniform(1, 4))),
        (0.15, Fault("spikes", 0, gauge(), rng.uniform(5, 40))),
        (0.05, Fault("sinking", day(), "R", _between(rng, 0.03, 0.3))),
        (0.2, Fault("dropouts", 0, hours=_between(rng, 8, 72))),
    )
    return tuple(fault for chance, fault in chances if rng.random() < chance)


def _climate(rng: Generator) -> Climate:
    return Climate(
        mean_c=rng.uniform(12, 24),
        seasonal_c=rng.uniform(3, 14),
        daily_c=rng.uniform(1, 7),
        weather_c=rng.uniform(1, 4),
        thermal_mm_per_c=_between(rng, 0.01, 0.15),
        noise_mm=_between(rng, 0.02, 0.3),
        noise_deg=_between(rng, 0.0003, 0.003),
    )
