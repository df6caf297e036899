"""Forecast one building, and score its earlier forecasts against what happened."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from settlewatch.assess.assessor import Assessor
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.assessment import DailySeries
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.progress import Checkpoint, Forecasts
from settlewatch.engine.timeline import outlooks_of
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.store.base import Row, Store
from settlewatch.store.results.forecasts import StoredForecast, outlook_rows, read_forecasts
lazy from settlewatch.engine.grade_ahead import grade_outlooks
lazy from settlewatch.forecast.series.scoring import track_record

_SCORED_MS = 90 * DAY_MS


class ForecastJob(Struct, frozen=True):
    structure: Structure
    head: Checkpoint
    request: int
    weights: bytes | None  # the site's own, for the grade ahead


def forecast(
    site: Site, store: Store, job: ForecastJob, write: Callable[[Sequence[Row]], None] | None
) -> Forecasts:
    time_ms = job.head.time_ms
    assessor = Assessor(job.structure, site.zone, job.head.assessor)
    outlooks = outlooks_of(assessor)
    if not outlooks:
        return Forecasts(job.request, time_ms)
    if write:
        write(list(outlook_rows(job.structure.id, outlooks)))
    earlier = read_forecasts(store, job.structure.id, time_ms - _SCORED_MS, time_ms)
    ahead = grade_outlooks(assessor, outlooks, job.weights)
    record = track_record(_outcomes(earlier, assessor.daily_series()))
    return Forecasts(job.request, time_ms, outlooks, ahead, record)


def _outcomes(
    forecasts: list[StoredForecast], all_series: list[DailySeries]
) -> Iterator[tuple[int, float, float, float, float, float]]:
    """Each settlement forecast with the measured value of its day, where there is one."""
    settlement = {
        series.point: series for series in all_series if series.quantity == SETTLEMENT.name
    }
    for made in forecasts:
        series = settlement.get(made.point)
        if series is None or made.quantity != series.quantity:
            continue
        at = bisect_left(series.time_ms, made.time_ms - DAY_MS // 2)
        if at < len(series.time_ms) and series.time_ms[at] <= made.time_ms + DAY_MS // 2:
            yield (
                made.days,
                made.origin_value,
                made.median,
                made.lower,
                made.upper,
                series.value[at],
            )
