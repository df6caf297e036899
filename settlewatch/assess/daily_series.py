"""Each point's daily values and the limits on them, for forecasts and plots."""

from collections.abc import Mapping, Sequence
from math import hypot, sqrt

from msgspec import structs

from settlewatch.assess.signal import Signal, judged_value
from settlewatch.assess.snapshot import Signals
from settlewatch.criteria.grading import TRIGGERS
from settlewatch.criteria.limits import Rules
from settlewatch.domain.assessment import DailySeries, Limit, SeriesKey
from settlewatch.instruments import QUANTITIES, Instrument
from settlewatch.instruments.crack import OPENING
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.instruments.tilt import TILT

type Limits = dict[SeriesKey, list[Limit]]
type Stages = Sequence[tuple[int | None, Limits]]  # the limits now, and from later times

_PLAINLY_NEGATIVE_STEPS = 2.5  # 5 mm of heave


def limits_of(signals: Signals, rules: Rules) -> Limits:
    """Return the limits as values of each point's quantities, nearest to zero first."""
    limits: Limits = {}
    for quantity in QUANTITIES.values():
        for name, axes in signals.by_quantity[quantity.name].items():
            own = _limits(
                rules, quantity.criterion, name, _side(signals.instruments[name], axes[0])
            )
            if quantity is TILT:
                initial = complex(*signals.layout.structure.initial_tilt_mm_per_m or (0, 0))
                own += _total_tilt_limits(rules, name, initial, _direction(axes))
            # A crack's further limits are on its width, and not on its opening.
            limits[name, quantity.name] = own[:1] if quantity is OPENING else own
            if quantity.rate:
                limits[name, quantity.rate.name] = _limits(rules, quantity.rate.criterion, name)
    return {key: sorted(found, key=lambda limit: abs(limit.value)) for key, found in limits.items()}


def daily_series(signals: Signals, stages: Stages) -> list[DailySeries]:
    found = []
    for quantity, points in signals.by_quantity.items():
        uncertainties = signals.uncertainties(quantity)
        for name, axes in points.items():
            time_ms, values = _daily(axes[0]) if len(axes) == 1 else _daily_length(axes)
            if not values:
                continue
            confirmer = axes[0].confirmer
            held = confirmer.held if quantity == SETTLEMENT.name else []
            series = DailySeries(
                point=name,
                quantity=quantity,
                time_ms=time_ms,
                value=values,
                limits=_not_reached((name, quantity), stages, values[-1]),
                direction=_direction(axes),
                unconfirmed=held[-1][1] - (confirmer.value or 0.0) if held else 0.0,
                surveyed=axes[0].days.sparse,
                uncertainty=uncertainties[name],
            )
            found.append(series)
    return found


def assume(signals: Signals, time_ms: int, values: Mapping[SeriesKey, float]) -> None:
    """Take one day's forecast values. Other points stay put; a vector keeps its direction."""
    for quantity, points in signals.by_quantity.items():
        for name, axes in points.items():
            if (value := judged_value(axes)) is None:
                continue
            if (name, quantity) in values:
                value = values[name, quantity] * _direction(axes)
            for axis, component in zip(axes, (value.real, value.imag), strict=False):
                axis.assume(time_ms, component)


def _not_reached(key: SeriesKey, stages: Stages, value: float) -> tuple[Limit, ...]:
    """Each with the time for which it holds. A level that is reached now is left out later too."""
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


def _daily_length(axes: Sequence[Signal]) -> tuple[list[int], list[float]]:
    times_ms, components = zip(*map(_daily, axes), strict=True)
    # One axis may have held back a reading that the other took, which shifts its day's time.
    count = min(map(len, components))
    days = zip(*(values[len(values) - count :] for values in components), strict=True)
    return min(times_ms, key=len), [hypot(*day) for day in days]


def _daily(signal: Signal) -> tuple[list[int], list[float]]:
    time_ms, values = signal.days.corrected(signal.fit, signal.zero)
    # A step does not wait for the end of its day.
    now_ms = signal.time_ms
    if signal.stepping and now_ms is not None and (not time_ms or now_ms > time_ms[-1]):
        return [*time_ms, now_ms], [*values, signal.median_of_three]
    return time_ms, values


def _direction(axes: Sequence[Signal]) -> complex:
    vector = judged_value(axes) if len(axes) > 1 else None
    return vector / abs(vector) if vector else 1


def _side(instrument: Instrument, signal: Signal) -> int:
    """Limits on a size hold either way, so a point that has plainly gone negative gets them so."""
    if instrument.quantity.components or instrument.quantity is OPENING:
        return 1
    return -1 if signal.median_24h < -_PLAINLY_NEGATIVE_STEPS * instrument.step else 1


def _limits(rules: Rules, criterion: str, name: str, side: int = 1) -> list[Limit]:
    rule = rules.at(criterion, (name,))
    if rule is None:
        return []
    return [
        *(Limit(criterion=criterion, value=side * t.value, grade=g) for g, t in rule.grades),
        *(
            Limit(criterion=criterion, value=side * t.value, trigger=TRIGGERS[rank])
            for rank, t in rule.triggers
        ),
    ]


def _total_tilt_limits(
    rules: Rules, name: str, initial: complex, direction: complex
) -> list[Limit]:
    """The changes, in the present direction, at which the total tilt reaches each limit."""
    along, old = (initial * direction.conjugate()).real, abs(initial)
    return [
        structs.replace(limit, value=sqrt(along**2 + limit.value**2 - old**2) - along)
        for limit in _limits(rules, "total_tilt", name)
        if limit.value > old
    ]
