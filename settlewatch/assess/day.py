"""One day of a quantity, and its change since the day before."""

from collections.abc import Sequence

from msgspec import Struct

from settlewatch.assess.confirm import Sample
from settlewatch.assess.robust import jitter, mean, median
from settlewatch.assess.thermal import ThermalFit
from settlewatch.criteria.elementwise import agreed
from settlewatch.domain.times import DAY_MS, HOUR_MS

_DAWN_HOUR, _DUSK_HOUR = 7, 20  # no sun on a tube outside these
_LEAST_LOGGED_HOURS, _MIN_COMMON_HOURS, _WHOLE_DAY_HOURS = 4, 6, 18


class Day(Struct, array_like=True):
    """Values are before thermal correction, so that a better fit applies to the past too."""

    start_ms: int
    time_ms: int
    value: float
    temperature_c: float | None
    hours: dict[int, tuple[float, float | None]]
    sparse: bool
    rate: float | None = None  # a day, corrected, since the previous day that counted
    swing: float = 0.0  # the amplitude of the daily cycle that the correction leaves
    weight: int = 0  # of the rate: the hours compared, times the square of the days between
    noise: float | None = None  # the standard deviation of one hour's change since the previous day
    whole: bool = False  # logged, and with all its usual hours


class Change(Struct):
    size: float
    hours: int  # that were compared
    noise: float | None


def day_of(start_ms: int, samples: Sequence[Sample], fit: ThermalFit, sparse: bool) -> Day:
    by_hour: dict[int, list[Sample]] = {}
    for sample in samples:
        by_hour.setdefault((sample[0] - start_ms) // HOUR_MS, []).append(sample)
    hours = {
        hour: (mean([sample[1] for sample in group]), _mean_c(group))
        for hour, group in by_hour.items()
    }
    temperature_c = _mean_c(samples)
    value = median(value - fit.effect(temp) for _, value, temp in samples)
    time_ms = (samples[0][0] + samples[-1][0]) // 2
    return Day(start_ms, time_ms, value + fit.effect(temperature_c), temperature_c, hours, sparse)


def _mean_c(samples: Sequence[Sample]) -> float | None:
    known_c = [temperature_c for _, _, temperature_c in samples if temperature_c is not None]
    return mean(known_c) if known_c else None


def _corrected_hours(day: Day, fit: ThermalFit) -> dict[int, float]:
    return {hour: value - fit.effect(temp) for hour, (value, temp) in day.hours.items()}


def days_between(before: Day, after: Day) -> int:
    return max(round((after.start_ms - before.start_ms) / DAY_MS), 1)


def compare(before: Day, after: Day, fit: ThermalFit, usual_hours: float) -> Change | None:
    """Like with like: the same hours of both days, so that a gap makes no rate."""
    successive = days_between(before, after) == 1
    old, new = _corrected_hours(before, fit), _corrected_hours(after, fit)
    common = [hour for hour in new if hour in old]
    few = len(common) < _MIN_COMMON_HOURS
    if few and len(common) < usual_hours / 2 and successive and not after.sparse:
        return None
    change = median(new.values()) - median(old.values())
    if len(common) >= min(len(old), len(new), 2):
        like = median(new[hour] for hour in common) - median(old[hour] for hour in common)
        change = agreed(like, change) if few else like
    dense = usual_hours >= _WHOLE_DAY_HOURS and not after.sparse
    support = [agreed(change, night) for night in _night_changes(old, new, common, dense)]
    read_at_night = usual_hours >= _LEAST_LOGGED_HOURS and sum(map(is_dark, old | new)) >= 2
    if (dense or read_at_night) and not support and (successive or not few):
        return None
    noise = jitter([[new[hour] - old[hour] for hour in common]]) if len(common) > 2 else None
    return Change(max(support, key=abs, default=change), len(common), noise)


def _night_changes(
    old: dict[int, float], new: dict[int, float], common: list[int], dense: bool
) -> list[float]:
    """Sun moves a median too, but real movement also shows before dawn or after dusk."""
    mornings = [new[hour] - old[hour] for hour in common if hour < _DAWN_HOUR]
    evenings = [new[hour] - old[hour] for hour in common if hour >= _DUSK_HOUR]
    # Apart, since a step by day shows in that evening and in the next morning only.
    apart = [median(each) for each in (mornings, evenings) if len(each) >= (3 if dense else 1)]
    if apart or len(common) >= _WHOLE_DAY_HOURS:
        return apart
    if len(mornings + evenings) >= 3:
        return [median(mornings + evenings)]
    before, after = ([value for hour, value in day.items() if is_dark(hour)] for day in (old, new))
    enough = min(len(before), len(after)) >= (2 if dense else 1)
    return [median(after) - median(before)] if enough else []


def is_dark(hour: int) -> bool:
    return not _DAWN_HOUR <= hour < _DUSK_HOUR


def swing_of(day: Day, fit: ThermalFit) -> float:
    if len(day.hours) < _MIN_COMMON_HOURS:
        return 0.0
    per_hour = (day.rate or 0.0) / 24
    values = sorted(value - per_hour * hour for hour, value in _corrected_hours(day, fit).items())
    middle, tail = median(values), len(values) // 10
    # The smaller side, since sun pushes one way only.
    return min(middle - values[tail], values[-1 - tail] - middle)
