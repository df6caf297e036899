"""The order in which the pure core sees things. Live workers and replay both go through here."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import tzinfo

from msgspec import structs

from settlewatch.assess.assessor import Assessor
from settlewatch.domain.assessment import TRIGGER_RANK, Assessment
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook, TimeToLimit
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import to_datetime
lazy from settlewatch.engine.daily_building import daily_building
lazy from settlewatch.forecast.outlook import outlooks

# An assessment, with the sweep or entry that led to it; None where only time passed.
type Moment = tuple[Sweep | Entry | None, Assessment]


class Timeline:
    """Feeds an assessor its sweeps, journal entries and silences in time order."""

    def __init__(self, assessor: Assessor, entries: Iterable[Entry], after_ms: int | None) -> None:
        self.assessor = assessor
        self._entries = deque(sorted(entries, key=lambda entry: (entry.time_ms, entry.recorded_ms)))
        self._time_ms = after_ms

    def through(self, sweeps: Iterable[Sweep]) -> Iterator[Moment]:
        for sweep in sweeps:
            yield from self.until(sweep.time_ms)
            self._time_ms = sweep.time_ms
            yield sweep, self.assessor.step(sweep)

    def until(self, time_ms: int) -> Iterator[Moment]:
        while self._entries and self._entries[0].time_ms <= time_ms:
            entry = self._entries.popleft()
            yield from self._silences(entry.time_ms)
            self.assessor.apply(entry)
            yield entry, self.assessor.at(entry.time_ms)
        yield from self._silences(time_ms)

    def next_ms(self) -> int | None:
        """When something next changes with no new reading."""
        silence_ms = self._next_silence_ms()
        entry_ms = self._entries[0].time_ms if self._entries else None
        return min((t for t in (silence_ms, entry_ms) if t is not None), default=None)

    def _next_silence_ms(self) -> int | None:
        return None if self._time_ms is None else self.assessor.next_change_ms(self._time_ms)

    def _silences(self, before_ms: int) -> Iterator[Moment]:
        while (due_ms := self._next_silence_ms()) is not None and due_ms < before_ms:
            self._time_ms = due_ms
            yield None, self.assessor.at(due_ms)


type ForecastKey = tuple[int, int | None, str]


def forecast_key(
    assessment: Assessment, every_ms: int, zone: tzinfo, last: ForecastKey | None
) -> ForecastKey:
    """Changes whenever a forecast is due: in each local period, and with the grade or trigger."""
    offset = to_datetime(assessment.time_ms, zone).utcoffset()
    period = (
        assessment.time_ms + round(offset.total_seconds() * 1000 if offset else 0)
    ) // every_ms
    trigger = last[2] if last and assessment.trigger == "unknown" else assessment.trigger
    return period, assessment.grade, trigger


def outlooks_of(assessor: Assessor) -> tuple[Outlook, ...]:
    return outlooks(assessor.daily_series(), daily_building(assessor))


def still_ahead(outlooks: Iterable[Outlook], assessment: Assessment) -> tuple[Outlook, ...]:
    """Without the limits that the points have reached since the forecast was made."""
    values = {point.id: point.values for point in assessment.points}
    findings = {finding.criterion: finding for finding in assessment.findings}

    def ahead(outlook: Outlook, time: TimeToLimit) -> bool:
        limit = time.limit
        if time.derived:
            found = findings.get(limit.criterion)
            trigger_rank = TRIGGER_RANK[limit.trigger or "green"]
            return not found or (
                found.grade < (limit.grade or 1) or TRIGGER_RANK[found.trigger] < trigger_rank
            )
        value = values.get(outlook.point, {}).get(outlook.quantity, outlook.origin_value)
        return limit.is_ahead(value, assessment.time_ms)

    def trimmed(outlook: Outlook) -> Outlook:
        times = tuple(time for time in outlook.to_limits if ahead(outlook, time))
        return structs.replace(outlook, to_limits=times)

    return tuple(map(trimmed, outlooks))
