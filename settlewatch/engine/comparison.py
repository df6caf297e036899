"""Which alarms other limits would have added, removed or moved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

from settlewatch.domain.alarms import AlarmEvent


@dataclass(frozen=True)
class Difference:
    change: Literal["added", "removed", "moved"]
    event: AlarmEvent | None  # under the site's limits
    other: AlarmEvent | None  # under the other limits

    @property
    def shown(self) -> AlarmEvent:
        event = self.other or self.event
        assert event
        return event


type Incident = list[AlarmEvent]


def compare(events: Sequence[AlarmEvent], others: Sequence[AlarmEvent]) -> list[Difference]:
    """Two incidents are the same alarm if they have one cause and overlap in time."""
    ours, theirs = _incidents(events), _incidents(others)
    differences: list[Difference] = []
    for key in ours | theirs:
        unmatched = list(theirs[key])
        for incident in ours[key]:
            twin = next((other for other in unmatched if _overlap(incident, other)), [])
            if twin:
                unmatched.remove(twin)
            differences += _differences(incident, twin)
        for other in unmatched:
            differences += _differences([], other)
    return sorted(differences, key=lambda difference: difference.shown.time_ms)


def _incidents(events: Sequence[AlarmEvent]) -> defaultdict[tuple[str, ...], list[Incident]]:
    by_id: dict[str, Incident] = {}
    for event in events:
        by_id.setdefault(event.alarm, []).append(event)
    incidents = defaultdict[tuple[str, ...], list[Incident]](list)
    for incident in by_id.values():
        first = incident[0]
        subject = first.points if first.kind == "instrument" else ()
        incidents[first.structure, first.kind, first.cause, *subject].append(incident)
    return incidents


def _overlap(one: Incident, other: Incident) -> bool:
    def end_ms(incident: Incident) -> float:
        return incident[-1].time_ms if incident[-1].event == "cleared" else inf

    return one[0].time_ms <= end_ms(other) and other[0].time_ms <= end_ms(one)


def _differences(incident: Incident, twin: Incident) -> Iterator[Difference]:
    def stage(event: AlarmEvent) -> tuple[object, ...]:
        """A worsening matches one to the same level; raising and clearing always match."""
        worsened = event.event == "worsened"
        return (event.grade, event.trigger, event.severity) if worsened else (event.event,)

    remaining = list(twin)
    for event in incident:
        other = next((each for each in remaining if stage(each) == stage(event)), None)
        if other is None:
            yield Difference("removed", event, None)
            continue
        remaining.remove(other)
        if other.time_ms != event.time_ms:
            yield Difference("moved", event, other)
    yield from (Difference("added", None, other) for other in remaining)
