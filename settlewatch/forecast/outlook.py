"""A point's outlook: the days ahead, the time to each limit, and where it may end."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from msgspec import structs

from settlewatch.domain.assessment import DailySeries, Limit
from settlewatch.domain.outlook import Outlook, Step, TimeToLimit
from settlewatch.domain.times import DAY_MS
from settlewatch.forecast.daily_building import AHEAD_DAYS, DailyBuilding
from settlewatch.forecast.limits.arrival import LOOK_DAYS, arrival
from settlewatch.forecast.limits.derived import derived_limits
from settlewatch.forecast.series.curves import final_settlements, inverse_velocity_days
from settlewatch.forecast.series.history import History, read_history
from settlewatch.forecast.series.prediction import Forecast, look_ahead
from settlewatch.forecast.series_outlook import STEPS_DAYS
from settlewatch.instruments.settlement import SETTLEMENT

LEAST_VALUES = 3


def outlooks(
    all_series: Sequence[DailySeries], building: DailyBuilding | None
) -> tuple[Outlook, ...]:
    """A building's. A limit on a slope or a rate goes with the point that drives it."""
    found = {(t.point, t.quantity): both for t in all_series if (both := _outlook_and_path(t))}
    paths = {key: path for key, (_, path) in found.items()}
    derived = derived_limits(building, paths) if building else {}
    return tuple(
        structs.replace(own, to_limits=_soonest_first([*own.to_limits, *derived.get(key, ())]))
        for key, (own, _) in found.items()
    )


def outlook(series: DailySeries) -> Outlook | None:
    """Of one point alone. None for a series of fewer than three values."""
    return next(iter(outlooks([series], None)), None)


def _soonest_first(times: list[TimeToLimit]) -> tuple[TimeToLimit, ...]:
    return tuple(sorted(times, key=lambda time: np.inf if time.days is None else time.days))


def _outlook_and_path(series: DailySeries) -> tuple[Outlook, Forecast] | None:
    if np.isfinite(series.value).sum() < LEAST_VALUES:
        return None
    history, origin_ms = _history_of(series)
    path = look_ahead(history, LOOK_DAYS)
    settles = series.quantity == SETTLEMENT.name
    own = Outlook(
        point=series.point,
        quantity=series.quantity,
        origin_ms=origin_ms,
        origin_value=float(history.value[-1]),
        model=path.model,
        steps=tuple(
            Step(
                days=days,
                time_ms=origin_ms + days * DAY_MS,
                median=float(path.median[days]),
                lower=float(path.lower[days]),
                upper=float(path.upper[days]),
            )
            for days in STEPS_DAYS
        ),
        to_limits=tuple(
            TimeToLimit(limit=limit, **asdict(arrival(history, path, limit.value, held_days=held)))
            for limit in series.limits
            if (held := _held_days(limit, origin_ms))
        ),
        final_mm=final_settlements(history.day, history.value) if settles else {},
        inverse_velocity_days=inverse_velocity_days(history.day, history.value),
    )
    return own, path


def _held_days(limit: Limit, origin_ms: int) -> tuple[float, float] | None:
    """From when until when, within the days looked at."""
    start = 0 if limit.from_ms is None else (limit.from_ms - origin_ms) / DAY_MS
    end = AHEAD_DAYS if limit.until_ms is None else (limit.until_ms - origin_ms) / DAY_MS
    return (start, min(end, AHEAD_DAYS)) if start < AHEAD_DAYS else None


def _history_of(series: DailySeries) -> tuple[History, int]:
    history, last = read_history(np.array(series.time_ms, "datetime64[ms]"), series.value)
    return replace(history, confirmed=True), int(last.astype("datetime64[ms]").astype(np.int64))
