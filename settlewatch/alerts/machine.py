"""The alarm state machine. It takes results and times, and has no clock, socket or database."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct, field

from settlewatch.alerts import texts
from settlewatch.alerts.incident import NORMAL, Incident, Level, Peak
from settlewatch.alerts.register import AlarmRegister
from settlewatch.config.notify import AlarmSettings
from settlewatch.domain.alarms import KINDS, Alarm, AlarmEvent, Severity
from settlewatch.domain.assessment import LATCHED_FROM, Assessment, Limit
from settlewatch.domain.errors import InputError
from settlewatch.domain.health import SystemFault
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Outlook
from settlewatch.domain.sweeps import OK
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS
from settlewatch.instruments.settlement import SETTLEMENT

STATE_FORMAT = 2  # 1 held events with finished wording, and is still read

STEP_MM = 10.0  # a further step of this size worsens an open alarm, whatever the grade
STEP_WITHIN_MS = 6 * HOUR_MS
FORECAST_DAYS = 30
FORECAST_CLEAR_DAYS = 60  # the dead band of a forecast alarm
FORECAST_HOLD_MS = 7 * DAY_MS
SYSTEM_HOLD_MS = MINUTE_MS

_ONLY = ""  # the key of a kind that has one incident for each building
_ANSWERS = ("ack", "shelve", "unshelve", "sign-off")
_WORKING = (OK, "unconfirmed")
_DEFAULTS = AlarmSettings()


class _Format(Struct):
    format: int


class _State(_Format):
    register: AlarmRegister = field(name="ledger")  # its name in saved states
    reading_ms: int | None = None  # the newest reading, the newest forecast origin, the last look
    origin_ms: int | None = None
    system_ms: int | None = None
    fresh_until_ms: int | None = None
    pending_ms: dict[str, int] = {}  # system faults in their grace period, by when first seen


class AlarmMachine:
    """The alarms of one structure or, with the id "", the site's system alarms."""

    def __init__(
        self,
        structure_id: str,
        name: str | None,
        state: bytes | None = None,
        settings: AlarmSettings = _DEFAULTS,
    ) -> None:
        self._name = texts.label(structure_id, name)
        self._settings = settings
        self._state = _load(state) if state else _new_state(structure_id)
        self._register = self._state.register

    @property
    def open(self) -> tuple[Alarm, ...]:
        """Copies, which later events leave as they are."""
        return tuple(
            msgspec.structs.replace(incident.alarm, events=list(incident.alarm.events))
            for incident in self._incidents()
        )

    def save(self) -> bytes:
        return msgspec.msgpack.encode(self._state)

    def act(self, entry: Entry) -> list[AlarmEvent]:
        """Apply a person's answer. What a sign-off changes shows at the next assessment."""
        if entry.action in _ANSWERS and entry.structure == self._register.structure:
            for incident in self._incidents():
                alarm = incident.alarm
                if entry.action == "sign-off":
                    if alarm.kind == "structural" and entry.alarm in (None, alarm.id):
                        incident.act(entry)
                elif entry.alarm == alarm.id:
                    incident.act(entry)
        return []

    def assessed(self, assessment: Assessment) -> list[AlarmEvent]:
        """Structural and instrument alarms."""
        register = self._register
        register.grade, register.trigger = assessment.grade, assessment.trigger
        observed_ms = self._observed_ms(assessment)
        normal = assessment.grade == 1 and assessment.trigger == "green" and not assessment.faults
        if normal and not any(register.incidents.values()):
            return []
        events = self._structural(assessment, observed_ms)
        if assessment.faults or register.incidents["instrument"]:
            events += self._instruments(assessment, observed_ms)
        self._end_shelving(assessment.time_ms)
        return events

    def forecast(self, time_ms: int, outlooks: Sequence[Outlook | None]) -> list[AlarmEvent]:
        """The building's one forecast alarm, for limits above the level it has reached."""
        register, state = self._register, self._state
        known = [outlook for outlook in outlooks if outlook]
        origin_ms = max((outlook.origin_ms for outlook in known), default=None)
        observed_ms = _advance_ms(state.origin_ms, origin_ms)
        if observed_ms is not None:
            state.origin_ms = origin_ms
        reached = self._reached()
        # A sinking reference shows as heave, and its own alarm already asks for a survey.
        faults = register.incidents["instrument"].values()
        reference_moved = any(fault.alarm.cause == "reference-moved" for fault in faults)
        ahead = [
            (outlook, to_limit)
            for outlook in known
            for to_limit in outlook.to_limits
            if _level(to_limit.limit).passes(reached)
            and not (reference_moved and to_limit.limit.value < 0)
        ]
        confident = [
            (outlook, to_limit)
            for outlook, to_limit in ahead
            if to_limit.confident and time_ms - outlook.origin_ms <= FORECAST_DAYS * DAY_MS
        ]
        incident = register.incidents["forecast"].get(_ONLY)
        level = so_far = incident.level if incident else NORMAL
        for _, to_limit in confident:
            level = level.worst(_level(to_limit.limit))
        if level.passes(so_far):
            incident = incident or register.open(
                "forecast", _ONLY, "limit", time_ms, FORECAST_HOLD_MS
            )
            incident.level = level
            incident.restart_clear_delay()
            points = tuple(dict.fromkeys(outlook.point for outlook, _ in confident))
            text = texts.expected(self._name, confident)
            return [register.raise_or_worsen(incident, time_ms, "advice", points, text)]
        if not incident:
            return []
        if any(
            to_limit.days is not None and to_limit.days <= FORECAST_CLEAR_DAYS
            for _, to_limit in ahead
        ):
            incident.restart_clear_delay()
        elif observed_ms is not None and incident.count_normal_reading(observed_ms):
            text = texts.forecast_over(self._name, came_true=not incident.level.passes(reached))
            return [register.clear("forecast", _ONLY, time_ms, text)]
        return []

    def system(self, time_ms: int, faults: Mapping[str, Sequence[SystemFault]]) -> list[AlarmEvent]:
        """One alarm for each cause, however many senders report it."""
        register, state = self._register, self._state
        # Time with the service stopped, or a step of the clock, is no proof of recovery.
        observed_ms = min(_advance_ms(state.system_ms, time_ms) or 0, SYSTEM_HOLD_MS)
        state.system_ms = time_ms
        events = []
        for cause, details in self._persistent_faults(time_ms, faults).items():
            incident = register.incidents["system"].get(cause)
            incident = incident or register.open("system", cause, cause, time_ms, SYSTEM_HOLD_MS)
            if not details.keys() <= set(incident.points):
                text = texts.system_fault(self._name, cause, details)
                events.append(
                    register.raise_or_worsen(incident, time_ms, "warning", tuple(details), text)
                )
        present = {fault.cause for own in faults.values() for fault in own}
        for cause, incident in list(register.incidents["system"].items()):
            if cause in present:
                incident.restart_clear_delay()
            elif incident.count_normal_reading(observed_ms):
                text = texts.system_over(self._name, cause)
                events.append(register.clear("system", cause, time_ms, text))
        self._end_shelving(time_ms)
        return events

    def _incidents(self) -> Iterator[Incident]:
        for incidents in self._register.incidents.values():
            yield from incidents.values()

    def _end_shelving(self, time_ms: int) -> None:
        for incident in self._incidents():
            if incident.alarm.shelved_until_ms and not incident.alarm.is_shelved(time_ms):
                incident.unshelve()

    def _observed_ms(self, assessment: Assessment) -> int | None:
        """Return the time since the last reading: 0 across a gap, None with no new reading."""
        state, reading_ms = self._state, assessment.reading_ms
        observed_ms = _advance_ms(state.reading_ms, reading_ms)
        if observed_ms is None or reading_ms is None:
            return None
        after_gap = state.fresh_until_ms is not None and reading_ms > state.fresh_until_ms
        state.reading_ms, state.fresh_until_ms = reading_ms, assessment.fresh_until_ms
        return 0 if after_gap else observed_ms

    def _reached(self) -> Level:
        register = self._register
        level = NORMAL.worst(Level(register.grade or 1, register.trigger or "green"))
        incident = register.incidents["structural"].get(_ONLY)
        return level.worst(incident.level) if incident else level

    def _structural(self, assessment: Assessment, observed_ms: int | None) -> list[AlarmEvent]:
        register, time_ms = self._register, assessment.time_ms
        level = Level(assessment.grade or 1, assessment.trigger)
        abnormal = level.passes(NORMAL)
        incident = register.incidents["structural"].get(_ONLY)
        if not incident:
            if not abnormal:
                return []
            hold_ms = self._settings.clear_after.ms
            incident = register.open("structural", _ONLY, "movement", time_ms, hold_ms)
        if abnormal:
            return self._moving(incident, assessment, level)
        if assessment.data == "unknown" or assessment.grade is None:
            return []
        if incident.signed_off:
            text = texts.signed_off(self._name, incident.alarm)
            return [register.clear("structural", _ONLY, time_ms, text)]
        if observed_ms is None or not _are_measured(assessment, incident.points):
            return []
        if incident.count_normal_reading(observed_ms) and not incident.alarm.needs_sign_off:
            return [register.clear("structural", _ONLY, time_ms, texts.returned(self._name))]
        return []

    def _moving(self, incident: Incident, assessment: Assessment, level: Level) -> list[AlarmEvent]:
        incident.restart_clear_delay()
        stepped = _further_steps(incident, assessment)
        rose = level.passes(incident.level)
        incident.level = incident.level.worst(level)
        if incident.signed_off and assessment.data != "unknown":
            incident.level, incident.signed_off = level, False  # announce the next rise
        alarm = incident.alarm
        alarm.severity = _severity(incident.level)
        if not incident.signed_off or rose:
            alarm.needs_sign_off = incident.level.grade >= LATCHED_FROM
        if not rose and not stepped:
            return []
        points = _points_concerned(assessment)
        for point in points:
            if (peak := incident.peaks.get(point)) and peak.size_mm >= STEP_MM:
                peak.named_ms = assessment.time_ms
        text = texts.movement(self._name, assessment, () if rose else stepped)
        return [
            self._register.raise_or_worsen(
                incident, assessment.time_ms, alarm.severity, points, text
            )
        ]

    def _instruments(self, assessment: Assessment, observed_ms: int | None) -> list[AlarmEvent]:
        register, time_ms = self._register, assessment.time_ms
        incidents = register.incidents["instrument"]
        present = {f"{fault.cause}/{fault.subject}": fault for fault in assessment.faults}
        events = []
        lost = {point.id for point in assessment.points if point.quality not in _WORKING}
        for key, fault in present.items():
            known = incidents.get(key)
            # An answer to two dead gauges must not cover the death of the whole link.
            if not known or lost.intersection(fault.points).difference(known.points):
                incident = known or register.open("instrument", key, fault.cause, time_ms, 0)
                text = texts.instrument_fault(self._name, fault)
                events.append(
                    register.raise_or_worsen(incident, time_ms, "warning", fault.points, text)
                )
        for key, incident in list(incidents.items()):
            if key in present:
                incident.restart_clear_delay()
            elif incident.points and lost.issuperset(incident.points):
                continue  # one fault replaced another, and nothing is mended
            elif observed_ms is not None and incident.count_normal_reading(observed_ms):
                text = texts.instrument_over(self._name, incident.alarm.cause, incident.points)
                events.append(register.clear("instrument", key, time_ms, text))
        return events

    def _persistent_faults(
        self, time_ms: int, faults: Mapping[str, Sequence[SystemFault]]
    ) -> dict[str, dict[str, str | Text]]:
        """The faults that outlived the grace period: cause -> sender -> detail."""
        pending_ms: dict[str, int] = {}
        persistent: dict[str, dict[str, str | Text]] = {}
        for sender, own in sorted(faults.items()):
            for fault in own:
                key = f"{fault.cause}\n{sender}"
                pending_ms[key] = min(self._state.pending_ms.get(key, time_ms), time_ms)
                if time_ms - pending_ms[key] >= self._settings.system_after.ms:
                    persistent.setdefault(fault.cause, {})[sender] = fault.wording
        self._state.pending_ms = pending_ms
        return persistent


def _new_state(structure_id: str) -> _State:
    register = AlarmRegister(
        structure_id, {kind: {} for kind in KINDS}, {kind: {} for kind in KINDS}
    )
    return _State(STATE_FORMAT, register)


def _load(state: bytes) -> _State:
    if msgspec.msgpack.decode(state, type=_Format).format > STATE_FORMAT:
        raise InputError("The alarm state was saved by a newer Settlewatch. Upgrade this one.")
    return msgspec.structs.replace(msgspec.msgpack.decode(state, type=_State), format=STATE_FORMAT)


def _advance_ms(last_ms: int | None, time_ms: int | None) -> int | None:
    """How far `time_ms` is past the last one; None unless it is new."""
    if time_ms is None or (last_ms is not None and time_ms <= last_ms):
        return None
    return 0 if last_ms is None else time_ms - last_ms


def _level(limit: Limit) -> Level:
    return Level(limit.grade or 1, limit.trigger or "green")


def _severity(level: Level) -> Severity:
    if level.grade >= 4:
        return "emergency"
    return "alarm" if level.grade == 3 or level.trigger == "red" else "warning"


def _points_concerned(assessment: Assessment) -> tuple[str, ...]:
    found = (point for finding in texts.exceeded(assessment) for point in finding.points)
    return tuple(dict.fromkeys((*texts.moved_mm(assessment), *found)))


def _are_measured(assessment: Assessment, points: tuple[str, ...]) -> bool:
    """Whether these points still give readings: healthy neighbours say nothing of them."""
    return all(point.quality == OK for point in assessment.points if point.id in points)


def _further_steps(incident: Incident, assessment: Assessment) -> tuple[str, ...]:
    """The points that have just jumped past their worst, and were not named a moment ago."""
    stepped = []
    for point in assessment.points:
        settlement_mm = point.values.get(SETTLEMENT.name)
        if settlement_mm is None or point.time_ms is None or point.quality != OK:
            continue
        size_mm = abs(settlement_mm)
        peak = incident.peaks.get(point.id)
        if peak is None:
            incident.peaks[point.id] = Peak(size_mm, point.time_ms)
        elif point.time_ms > peak.seen_ms:
            if size_mm - peak.size_mm >= STEP_MM:
                if point.id not in assessment.moved:
                    continue  # not confirmed yet
                sudden = point.time_ms - peak.seen_ms <= STEP_WITHIN_MS
                known = peak.named_ms is not None and point.time_ms - peak.named_ms < HOUR_MS
                if sudden and not known:
                    stepped.append(point.id)
            peak.size_mm, peak.seen_ms = max(peak.size_mm, size_mm), point.time_ms
    return tuple(stepped)
