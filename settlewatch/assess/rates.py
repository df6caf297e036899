"""Measures that come from the daily medians, and so change once a day."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from math import hypot, sqrt

from settlewatch.assess.grading import Measure
from settlewatch.assess.robust import agreed, allow_for_few, jitter, median
from settlewatch.assess.sensor import SCALES
from settlewatch.assess.signal import Scale, Signal
from settlewatch.config.limits import Conventions
from settlewatch.domain.times import DAY_MS

type Measures = dict[str, list[Measure]]  # by criterion

_SIGMAS = 4.0
# Where a daily cycle is left uncorrected, weather and seasons are left too. In units of that
# cycle's amplitude, a temperate climate changes by up to about this much in:
_SWINGS_PER_DAY, _SWINGS_PER_TWO_MONTHS, _SWINGS_PER_SEASON = 1.5, 2.5, 4.0


def seasonal_doubt(signal: Signal) -> float:
    return _SWINGS_PER_SEASON * signal.days.swing()


def allowances(signals: Sequence[Signal], tilt: bool) -> dict[str, tuple[float, float]]:
    """By criterion: the margin taken off a change, and the least change that is believed."""
    day = max(_rate_doubt(signal, SCALES["tilt" if tilt else "level"]) for signal in signals)
    months = _months_doubt(signals)
    if tilt:
        return {"tilt_rate": (0.0, day), "tilt_growth": (0.0, months)}
    margin_mm = _margin_mm(signals[0])
    return {
        "daily_rate": (0.0, day),
        "sustained_rate": (0.0, day),
        "slow_rate": (margin_mm, seasonal_doubt(signals[0])),
        "monthly_rate": (margin_mm, months),
    }


def survey_scatter(signals: Iterable[Signal]) -> float:
    """Of all the surveyed points together, since each alone has too few readings to tell."""
    histories = [signal.days.rates() for signal in signals if signal.days.sparse]
    return allow_for_few(jitter(histories), max(map(len, histories), default=0) - 1)


def settlement_rates(
    signals: dict[str, Signal],
    conventions: Conventions,
    works: bool,
    least_doubt: float,
    shared_scatter: float,
) -> Measures:
    """Daily rates of points that share a reference, whose own sinking looks like their heave."""
    histories = {name: rates for name, signal in signals.items() if (rates := signal.days.rates())}
    latest = [rates[-conventions.run_days - 1 :] for rates in histories.values()]
    common = [
        min(sorted(day)[len(day) // 2], 0.0) if len(day) > 1 else 0.0
        for day in zip(*(reversed(rates) for rates in latest), strict=False)
    ]
    measures: Measures = {"daily_rate": [], "sustained_rate": []}
    for name, history in histories.items():
        rates = history[-conventions.run_days - 1 :]
        for back, heave in enumerate(common, 1):
            if rates[-back] < 0:
                rates[-back] = min(rates[-back] - heave, 0.0)
        signal = signals[name]
        doubt = _rate_doubt(signal, SCALES["level"], shared_scatter)
        believed = _stands_out(rates, max(doubt, least_doubt))
        rate, net = _latest_rate(rates, signal.days.sparse)
        measures["daily_rate"].append(
            Measure((name,), rate, abs(net) * believed, 4 if works else 1)
        )
        if run := _run(rates, conventions):
            slowest, converging = run
            top = 1 if converging or not works else 4
            measures["sustained_rate"].append(
                Measure((name,), slowest, abs(slowest) * believed, top)
            )
    return measures


def slow_rates(name: str, signal: Signal, conventions: Conventions, works: bool) -> Measures:
    """Long-term rates count settlement only, as their standards do."""
    days, measures = signal.days, {}
    if len(days) < 2:
        return {}
    margin_mm = _margin_mm(signal)
    span = conventions.slow_days
    if period := days.period(len(days) - 1, span, span, signal.fit):
        sure_mm = period[1] - margin_mm if period[1] > seasonal_doubt(signal) else 0.0
        measures["slow_rate"] = [Measure((name,), max(period[1], 0.0) / span, sure_mm / span)]
    if months := _months([signal], conventions, seek_start=not works):
        slowest_mm, total_mm, converging = months
        believed = total_mm > _months_doubt([signal])
        top = 2 if works else 3 if converging else 4
        sure_mm = (slowest_mm - margin_mm) * believed
        measures["monthly_rate"] = [Measure((name,), max(slowest_mm, 0.0), sure_mm, top)]
    return measures


def tilt_rates(name: str, axes: Sequence[Signal], conventions: Conventions) -> Measures:
    measures = {}
    count = conventions.run_days
    xs, ys = (axis.days.rates()[-count:] for axis in axes)
    if len(xs) == len(ys) == count:
        # Along the run's own direction, so that rocking to and fro is no rate.
        length = hypot(sum(xs), sum(ys)) or 1.0
        rates = [(x * sum(xs) + y * sum(ys)) / length for x, y in zip(xs, ys, strict=True)]
        believed = _stands_out(rates, max(_rate_doubt(axis, SCALES["tilt"]) for axis in axes))
        slowest = max(min(rates), 0.0)
        measures["tilt_rate"] = [Measure((name,), slowest, slowest * believed)]
    if months := _months(axes, conventions):
        slowest, total, converging = months
        believed = total > _months_doubt(axes)
        slowest = max(slowest, 0.0)
        measures["tilt_growth"] = [Measure((name,), slowest, slowest * believed * (not converging))]
    return measures


def value_two_months_ago(signal: Signal, conventions: Conventions) -> float:
    """From the baseline; zero while the record is shorter than that."""
    days, span = signal.days, 2 * conventions.month_days
    period = days.period(len(days) - 1, span, span, signal.fit) if len(days) else None
    if period is None:
        return 0.0
    _, value, temperature_c = days[period[0]]
    return value - signal.fit.effect(temperature_c) - signal.zero


def _margin_mm(signal: Signal) -> float:
    return min(2 * signal.days.scatter(), 0.75)


def _months_doubt(axes: Sequence[Signal]) -> float:
    return _SWINGS_PER_TWO_MONTHS * max(axis.days.swing() for axis in axes)


def _rate_doubt(signal: Signal, scale: Scale, shared: float = 0.0) -> float:
    days = signal.days
    noise = min(_SIGMAS * days.rate_error(), scale.rate_doubt)
    scatter = max(days.scatter(), shared if days.sparse else 0.0)
    doubt = max(noise, _SIGMAS * scatter, _SWINGS_PER_DAY * days.swing())
    return min(doubt, scale.rate_doubt * (2 if days.sparse else 1))


def _stands_out(rates: Sequence[float], doubt: float) -> bool:
    """Whether the last day, or the last few together, moved more than noise and weather do."""
    return any(abs(sum(rates[-n:])) >= doubt * sqrt(n) for n in range(1, len(rates) + 1))


def _latest_rate(rates: Sequence[float], surveyed: bool) -> tuple[float, float]:
    """The rate to judge, and as much of it as does not just undo the day before.

    A survey's rate counts once the next survey has not taken it back.
    """
    earlier, before, last = (0.0, 0.0, *rates)[-3:]
    if not surveyed:
        return last, agreed(last, last + before)
    if len(rates) == 1:
        return last, 0.0
    rate = agreed(before, before + last)
    return rate, agreed(rate, before + earlier)


def _run(rates: Sequence[float], conventions: Conventions) -> tuple[float, bool] | None:
    """The rate that each of the last days reached, and whether they are converging."""
    run = rates[-conventions.run_days :]
    if len(run) < conventions.run_days:
        return None
    slowest = agreed(min(run), max(run))
    return slowest, abs(run[-1]) < conventions.converging_share * abs(run[0]) - 1e-6


def _months(
    axes: Sequence[Signal], conventions: Conventions, seek_start: bool = False
) -> tuple[float, float, bool] | None:
    """Of the last two months: the smaller change, their sum, and whether they are converging."""
    span = conventions.month_days
    periods = []
    for axis in axes:
        days, least = axis.days, conventions.shortest_month_days
        second = days.period(len(days) - 1, span, least, axis.fit) if len(days) else None
        first = second and days.period(second[0], span, least, axis.fit)
        if not first or not second:
            return None
        periods.append((first[1], second[1], second[0]))
    if len(axes) > 1:
        length = hypot(*(first + second for first, second, _ in periods)) or 1.0
        earlier = sum(first * (first + second) for first, second, _ in periods) / length
        later = sum(second * (first + second) for first, second, _ in periods) / length
        fastest = earlier
    else:
        earlier, later, middle = periods[0]
        fastest = earlier
        if seek_start and later >= conventions.converging_share * earlier > 1:
            fastest = max(earlier, _fastest_month(axes[0], middle, span))
    converging = later < conventions.converging_share * fastest - 1e-4
    return min(earlier, later), earlier + later, converging


def _fastest_month(signal: Signal, middle: int, span: int) -> float:
    """A movement seldom starts on a period's first day, so the run's first month is sought."""
    days = signal.days
    times_ms, values = days.corrected(signal.fit, 0.0, max(middle - 2 * span, 0))
    months = []
    for end in range(len(values) - (len(days) - middle), len(values) - 1):
        start = bisect_right(times_ms, times_ms[end] - (span - 0.5) * DAY_MS) - 1
        if start >= 0:
            elapsed = round((times_ms[end] - times_ms[start]) / DAY_MS)
            months.append((values[end] - values[start]) * span / elapsed)
    triples = zip(months, months[1:], months[2:], strict=False)
    return max((median(triple) for triple in triples), default=0.0)
