"""Run recorded readings through the same core as the live workers, with no effects."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Assessment, DataState, SeriesKey, Trigger
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.status import Status
from settlewatch.domain.sweeps import Sweep
from settlewatch.engine.monitor import Monitor
from settlewatch.engine.progress import Progress
from settlewatch.engine.sources import Source
from settlewatch.engine.timeline import ForecastKey, forecast_key, outlooks_of, still_ahead
from settlewatch.instruments import QUANTITIES


@dataclass(frozen=True)
class Change:
    """The state from this time on."""

    time_ms: int
    grade: int | None
    trigger: Trigger
    data: DataState


@dataclass
class Replayed:
    status: Status  # at the last reading
    events: list[AlarmEvent] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    curves: dict[SeriesKey, tuple[list[int], list[float]]] = field(default_factory=dict)
    sweeps: int = 0


def replay(
    site: Site,
    structure: Structure,
    sweeps: Iterable[Sweep],
    entries: Sequence[Entry] = (),
    *,
    forecasts: bool = True,
    curves: bool = False,
) -> Replayed:
    """`curves` also keeps each point's values, for a plot."""
    zone, every_ms = site.zone, site.schedule.forecast.ms
    monitor = Monitor(site, structure, entries, {entry.id for entry in entries}, Progress())
    assessment = monitor.assessor.at(0)
    result = Replayed(Status(assessment=assessment, alarms=()), monitor.events)
    key: ForecastKey | None = None
    state: tuple[int | None, Trigger, DataState] | None = None
    outlooks: tuple[Outlook, ...] = ()
    for cause, assessment in monitor.through(sweeps):
        if state != (state := (assessment.grade, assessment.trigger, assessment.data)):
            result.changes.append(Change(assessment.time_ms, *state))
        if not isinstance(cause, Sweep):
            continue
        result.sweeps += 1
        if curves:
            _keep_curves(result, assessment)
        if forecasts and key != (key := forecast_key(assessment, every_ms, zone, key)):
            outlooks = outlooks_of(monitor.assessor)
            monitor.report_forecast(assessment.time_ms, outlooks)
    outlooks = still_ahead(outlooks, assessment)
    result.status = Status(assessment=assessment, alarms=monitor.open_alarms, outlooks=outlooks)
    return result


def _keep_curves(result: Replayed, assessment: Assessment) -> None:
    for point in assessment.points:
        for quantity in QUANTITIES if point.time_ms == assessment.time_ms else ():
            if quantity in point.values:
                times_ms, values = result.curves.setdefault((point.id, quantity), ([], []))
                times_ms.append(assessment.time_ms)
                values.append(point.values[quantity])


def replay_site(
    site: Site,
    source: Source,
    start_ms: int | None,
    end_ms: int | None,
    *,
    forecasts: bool = True,
    curves: bool = False,
) -> dict[str, Replayed]:
    """Earlier readings still set the baselines and rates; only what is shown starts later."""
    results = {}
    for structure in site.structures:
        sweeps, entries = source.sweeps(structure.id, end_ms), source.entries(structure.id)
        result = replay(site, structure, sweeps, entries, forecasts=forecasts, curves=curves)
        results[structure.id] = result if start_ms is None else _since(result, start_ms)
    return results


def events_of(results: dict[str, Replayed]) -> list[AlarmEvent]:
    events = (event for result in results.values() for event in result.events)
    return sorted(events, key=lambda event: event.time_ms)


def _since(result: Replayed, start_ms: int) -> Replayed:
    earlier = [change for change in result.changes if change.time_ms <= start_ms]
    opening = [replace(change, time_ms=start_ms) for change in earlier[-1:]]
    curves = {}
    for key, (times_ms, values) in result.curves.items():
        first = bisect_left(times_ms, start_ms)
        curves[key] = times_ms[first:], values[first:]
    return replace(
        result,
        events=[event for event in result.events if event.time_ms >= start_ms],
        changes=opening + result.changes[len(earlier) :],
        curves=curves,
    )
