"""The current state of a site and of one building, from the documents that the workers keep."""

from collections import Counter
from collections.abc import Mapping
from datetime import tzinfo
from math import inf

from msgspec import Struct, structs

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import Alarm
from settlewatch.domain.assessment import (
    TRIGGER_RANK,
    Assessment,
    DataState,
    Finding,
    Language,
    Trigger,
)
from settlewatch.domain.health import HealthReport
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import GradeOutlook, Outlook, TimeToLimit, TrackRecord
from settlewatch.domain.status import Summary
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, to_ms
from settlewatch.i18n.english import with_details
from settlewatch.i18n.phrases import describe_finding
from settlewatch.store.base import Store
from settlewatch.store.documents import (
    read_health_reports,
    read_site_status,
    read_status,
    read_summaries,
)
from settlewatch.views.urgency import LEVELS, Level, as_stale, expired, level_of


class Workers(Struct, kw_only=True):
    """While the workers are not running, nothing is being graded and every state is unknown."""

    running: bool
    time_ms: int | None = None
    alarms: tuple[Alarm, ...] = ()
    off: Mapping[str, str | Text] = {}


class Line(Struct, kw_only=True):
    """One building in the list. With `data` unknown, `grade` is the last known."""

    id: str
    name: str
    level: Level = "unknown"
    grade: int | None = None
    trigger: Trigger = "unknown"
    data: DataState = "unknown"
    reason: str = ""
    governing: Finding | None = None
    reading_ms: int | None = None
    days_to_limit: float | None = None
    open_alarms: int = 0
    unacknowledged: int = 0


class Overview(Struct, kw_only=True):
    """The buildings, most urgent first."""

    time_ms: int
    workers: Workers
    counts: dict[Level, int]
    structures: list[Line]


class Building(Struct, kw_only=True):
    """One building in full. `assessment` is null before the workers' first pass."""

    time_ms: int
    workers: Workers
    summary: Line
    assessment: Assessment | None = None
    alarms: tuple[Alarm, ...] = ()
    outlooks: tuple[Outlook, ...] = ()
    grade_outlooks: tuple[GradeOutlook, ...] = ()
    track_record: tuple[TrackRecord, ...] = ()


class System(Struct, kw_only=True):
    """The workers, and the last health report of each gateway and server process."""

    time_ms: int
    workers: Workers
    senders: list[HealthReport]


def workers_state(store: Store, now_ms: int) -> Workers:
    if (status := read_site_status(store)) is None:
        return Workers(running=False)
    running = not expired(status.fresh_until_ms, now_ms)
    return Workers(running=running, time_ms=status.time_ms, alarms=status.alarms, off=status.off)


def open_alarms(store: Store, structure: str, now_ms: int) -> tuple[Alarm, ...]:
    """Of a building or, for "", of the system."""
    holder = read_status(store, structure) if structure else workers_state(store, now_ms)
    return holder.alarms if holder else ()


def overview(site: Site, store: Store, language: Language, now_ms: int) -> Overview:
    workers = workers_state(store, now_ms)
    summaries = read_summaries(store)
    lines = [_line(s, summaries.get(s.id), workers, language, now_ms) for s in site.structures]
    lines.sort(key=_urgency)
    counts = Counter(line.level for line in lines)
    return Overview(
        time_ms=now_ms,
        workers=workers,
        counts={level: counts[level] for level in LEVELS},
        structures=lines,
    )


def building(structure: Structure, store: Store, language: Language, now_ms: int) -> Building:
    workers = workers_state(store, now_ms)
    summary = read_summaries(store, [structure.id]).get(structure.id)
    line = _line(structure, summary, workers, language, now_ms)
    status = read_status(store, structure.id)
    if status is None:
        return Building(time_ms=now_ms, workers=workers, summary=line)
    return Building(
        time_ms=now_ms,
        workers=workers,
        summary=line,
        assessment=as_stale(status.assessment) if line.data == "unknown" else status.assessment,
        alarms=status.alarms,
        outlooks=status.outlooks,
        grade_outlooks=status.grade_outlooks,
        track_record=status.track_record,
    )


def system(store: Store, own: HealthReport, now_ms: int) -> System:
    reports = read_health_reports(store)
    senders = [with_details(report) for _, report in sorted((reports | {own.sender: own}).items())]
    return System(time_ms=now_ms, workers=workers_state(store, now_ms), senders=senders)


def works_under_way(structure: Structure, entries: list[Entry], zone: tzinfo, time_ms: int) -> bool:
    """By the latest of the site file's stages and the journal's entries."""
    switches = [(to_ms(s.start, zone), s.works) for s in structure.stages if s.works is not None]
    switches += [
        (entry.time_ms, entry.action == "works-started")
        for entry in entries
        if entry.action in ("works-started", "works-ended")
    ]
    past = sorted((s for s in switches if s[0] <= time_ms), key=lambda switch: switch[0])
    return past[-1][1] if past else structure.works


def limits_ahead(state: Building) -> list[tuple[Outlook, TimeToLimit | None]]:
    """Each outlook with its first limit not yet reached, in days from now; soonest first."""
    values = {p.id: p.values for p in state.assessment.points} if state.assessment else {}
    pairs = []
    for outlook in state.outlooks:
        value = values.get(outlook.point, {}).get(outlook.quantity, outlook.origin_value)
        remaining = (
            t for t in outlook.to_limits if t.derived or t.limit.is_ahead(value, state.time_ms)
        )
        ahead = next(remaining, None)
        elapsed_days = (state.time_ms - outlook.origin_ms) / DAY_MS
        pairs.append((outlook, _less(ahead, elapsed_days) if ahead else None))
    return sorted(pairs, key=lambda p: inf if p[1] is None or p[1].days is None else p[1].days)


def _less(ahead: TimeToLimit, elapsed_days: float) -> TimeToLimit:
    known = {key: getattr(ahead, key) for key in ("days", "earliest_days", "latest_days")}
    left = {key: max(days - elapsed_days, 0) for key, days in known.items() if days is not None}
    return structs.replace(ahead, **left)


def _line(
    structure: Structure, summary: Summary | None, workers: Workers, language: Language, now_ms: int
) -> Line:
    name = structure.name or structure.id
    if summary is None:
        return Line(id=structure.id, name=name)
    stale = not workers.running or expired(summary.fresh_until_ms, now_ms)
    trigger: Trigger = "unknown" if stale else summary.trigger
    known = level_of(summary.grade, summary.trigger, summary.governing)
    limit_ms = summary.limit_ms
    return Line(
        id=structure.id,
        name=name,
        level="unknown" if stale and known == "normal" else known,
        grade=summary.grade,
        trigger=trigger,
        data="unknown" if stale else summary.data,
        reason=describe_finding(summary.governing, language) if summary.governing else "",
        governing=summary.governing,
        reading_ms=summary.reading_ms,
        days_to_limit=None if limit_ms is None else round(max(limit_ms - now_ms, 0) / DAY_MS, 1),
        open_alarms=summary.open_alarms,
        unacknowledged=summary.unacknowledged,
    )


def _urgency(line: Line) -> tuple[object, ...]:
    return (
        LEVELS.index(line.level),
        -(line.grade or 0),
        -TRIGGER_RANK[line.trigger],
        not line.unacknowledged,
        inf if line.days_to_limit is None else line.days_to_limit,
        line.data == "good",
        line.name,
    )
