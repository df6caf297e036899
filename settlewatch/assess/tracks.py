"""Daily values and the limits on them, for forecasts and plots."""

from collections.abc import Mapping, Sequence
from math import hypot, sqrt

from msgspec import structs

from settlewatch.assess.criteria import Rules
from settlewatch.assess.grading import TRIGGERS
from settlewatch.assess.measures import Surveyor
from settlewatch.assess.rates import allowances
from settlewatch.assess.signal import Signal
from settlewatch.config.structure import Structure
from settlewatch.domain.assessment import Limit, Track

SETTLEMENT, TILT, OPENING = "settlement_mm", "tilt_mm_per_m", "width_change_mm"
type Key = tuple[str, str]  # point, quantity
type Stages = Sequence[
    tuple[int | None, dict[Key, list[Limit]]]
]  # the limits now, and from later times


def limits_of(structure: Structure, surveyor: Surveyor, rules: Rules) -> dict[Key, list[Limit]]:
    limits = {}
    for name, signal in surveyor.vertical.items():
        sign = -1 if signal.lasting < -5 else 1  # the limits hold for heave as well
        limits[name, SETTLEMENT] = _limits(rules, "settlement", name, sign)
        limits[name, "rate_mm_per_day"] = _limits(rules, "daily_rate", name)
    for name, axes in surveyor.tilts.items():
        limits[name, TILT] = _limits(rules, "tilt_change", name)
        limits[name, TILT] += _total_tilt_limits(structure, rules, name, axes)
    for name in surveyor.cracks:
        limits[name, OPENING] = _limits(rules, "cracks", name)[:1]
    return {key: sorted(found, key=lambda limit: abs(limit.value)) for key, found in limits.items()}


def tracks_of(surveyor: Surveyor, stages: Stages) -> list[Track]:
    signals = {(name, SETTLEMENT): [signal] for name, signal in surveyor.vertical.items()}
    signals |= {(name, TILT): axes for name, axes in surveyor.tilts.items()}
    signals |= {(name, OPENING): [signal] for name, signal in surveyor.cracks.items()}
    return [track for key, axes in signals.items() if (track := _track(key, axes, stages))]


def _track(key: Key, axes: Sequence[Signal], stages: Stages) -> Track | None:
    point, quantity = key
    time_ms, values = _daily_tilt(*axes) if quantity == TILT else _daily(axes[0])
    if not values:
        return None
    confirmer = axes[0].confirmer
    held = confirmer.held if quantity == SETTLEMENT else []
    return Track(
        point=point,
        quantity=quantity,
        time_ms=time_ms,
        value=values,
        limits=_not_reached(key, stages, values[-1]),
        unconfirmed=held[-1][1] - (confirmer.value or 0.0) if held else 0.0,
        surveyed=axes[0].days.sparse,
        allowances={} if quantity == OPENING else allowances(axes, quantity == TILT),
    )


def _not_reached(key: Key, stages: Stages, value: float) -> tuple[Limit, ...]:
    """Each with the time for which it holds. A level that is reached now is no news later."""
    since_ms: dict[Limit, int | None] = {}
    dated = []
    for start_ms, limits in stages:
        for limit in [old for old in since_ms if old not in limits[key]]:
            dated.append(structs.replace(limit, from_ms=since_ms.pop(limit), until_ms=start_ms))
        since_ms = dict.fromkeys(limits[key], start_ms) | since_ms
    dated += [structs.replace(limit, from_ms=from_ms) for limit, from_ms in since_ms.items()]
    reached = [x for x in stages[0][1][key] if value / x.value >= 1]
    levels = {(x.criterion, x.grade, x.trigger) for x in reached}
    ahead = (x for x in dated if (x.criterion, x.grade, x.trigger) not in levels)
    return tuple(sorted(ahead, key=lambda limit: abs(limit.value)))


def _daily_tilt(x: Signal, y: Signal) -> tuple[list[int], list[float]]:
    (x_ms, xs), (y_ms, ys) = _daily(x), _daily(y)
    # One axis may have held back a reading that the other took, which shifts its day's time.
    count = min(len(xs), len(ys))
    pairs = zip(xs[len(xs) - count :], ys[len(ys) - count :], strict=True)
    return min(x_ms, y_ms, key=len), [hypot(*pair) for pair in pairs]


def assume(
    surveyor: Surveyor, time_ms: int, index: int, values: Mapping[Key, Sequence[float]]
) -> None:
    """Give each point its forecast value of one day. A tilt keeps its direction."""
    for quantity, signals in (SETTLEMENT, surveyor.vertical), (OPENING, surveyor.cracks):
        for name, signal in signals.items():
            if signal.time_ms is not None:
                path = values.get((name, quantity))
                signal.assume(time_ms, _now(signal) if path is None else float(path[index]))
    for name, axes in surveyor.tilts.items():
        if all(axis.time_ms is not None for axis in axes):
            path = values.get((name, TILT))
            size = hypot(*map(_now, axes)) if path is None else float(path[index])
            for axis, share in zip(axes, _direction(axes), strict=True):
                axis.assume(time_ms, size * share)


def _now(signal: Signal) -> float:
    return signal.current if signal.moving else signal.lasting


def _direction(axes: Sequence[Signal]) -> tuple[float, float]:
    x, y = map(_now, axes)
    size = hypot(x, y)
    return (x / size, y / size) if size else (1.0, 0.0)


def _daily(signal: Signal) -> tuple[list[int], list[float]]:
    time_ms, values = signal.days.corrected(signal.fit, signal.zero)
    # A step does not wait for the end of its day.
    if (
        signal.moving
        and signal.time_ms is not None
        and (not time_ms or signal.time_ms > time_ms[-1])
    ):
        return [*time_ms, signal.time_ms], [*values, signal.current]
    return time_ms, values


def _limits(rules: Rules, criterion: str, name: str, sign: int = 1) -> list[Limit]:
    rule = rules.at(criterion, (name,))
    if rule is None:
        return []
    return [
        *(Limit(criterion=criterion, value=sign * t.value, grade=g) for g, t in rule.grades),
        *(
            Limit(criterion=criterion, value=sign * t.value, trigger=TRIGGERS[rank])
            for rank, t in rule.triggers
        ),
    ]


def _total_tilt_limits(
    structure: Structure, rules: Rules, name: str, axes: Sequence[Signal]
) -> list[Limit]:
    """The changes, in the present direction, at which the total tilt reaches each limit."""
    initial = structure.initial_tilt_mm_per_m or (0.0, 0.0)
    x, y = _direction(axes)
    along, old = initial[0] * x + initial[1] * y, hypot(*initial)
    return [
        Limit(
            criterion=limit.criterion,
            value=sqrt(along**2 + limit.value**2 - old**2) - along,
            grade=limit.grade,
            trigger=limit.trigger,
        )
        for limit in _limits(rules, "total_tilt", name)
        if limit.value > old
    ]
