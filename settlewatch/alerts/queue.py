"""Decide who hears what and when, and put the messages in the durable queue.

Nothing here commits: the caller's transaction makes a change of state and its messages one.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from settlewatch.alerts.messages import PREFIX, Message, Occasion, Writer
from settlewatch.alerts.routes import Route, routes_of
from settlewatch.alerts.tables import create_tables
from settlewatch.config.site import Site
from settlewatch.domain.alarms import SEVERITY_RANK, Alarm, AlarmEvent
from settlewatch.domain.status import Summary
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, to_datetime, to_ms

RECENT_MS = 7 * DAY_MS  # an excursion that ended longer ago is history
GATHER_MS = MINUTE_MS  # the same fault in further buildings waits this long, to go as one message
URGENT_RANK = 10  # and above: a structural alarm's new event


class _Told(Struct, array_like=True):
    """What one audience knows of one alarm."""

    events: int = 0
    time_ms: int = 0  # of the last message
    waiting_ms: int | None = None  # since when the alarm has waited for an answer
    acknowledged: bool = False
    shelved: bool = False


_read_told = msgspec.msgpack.Decoder(_Told).decode


class MessageQueue:
    def __init__(self, site: Site, db: sqlite3.Connection) -> None:
        self._db = db
        self._site = site
        self._routes = routes_of(site)
        self._writer = Writer(site)
        self._remind_ms = {
            "warning": site.alarms.remind_warning.ms,
            "alarm": site.alarms.remind_alarm.ms,
            "emergency": site.alarms.remind_emergency.ms,
        }
        self._starting = True
        create_tables(db)

    def announce(
        self,
        structure_id: str,
        events: Sequence[AlarmEvent],
        open_alarms: Iterable[Alarm],
        now_ms: int,
    ) -> None:
        """Tell the net effect of one pass, which may span months: once for each incident."""
        worst = {event.alarm: event for event in events if event.event != "cleared"}
        for event in events:
            if event.event == "cleared":
                self._close(event, worst.get(event.alarm), now_ms)
        for alarm in open_alarms:
            if alarm.id in worst and alarm.structure == structure_id:
                self._follow(alarm, now_ms)

    def follow_up(
        self, open_alarms: Iterable[Alarm], now_ms: int, summaries: Iterable[Summary] = ()
    ) -> None:
        """Reminders, escalation, answers and the daily message, which alone reads `summaries`."""
        if not self._routes:
            return
        alarms = list(open_alarms)
        for alarm in alarms:
            self._follow(alarm, now_ms)
        if self._alive_is_due(now_ms):
            self._send_alive(list(summaries), alarms, now_ms)

    def send_file(
        self, title: str, body: str, path: Path | str, now_ms: int, channels: Sequence[str] = ()
    ) -> None:
        """Queue a report for the [[notify]] tables with these ids."""
        message = Message(PREFIX + title, body, attachment=str(path))
        for route in self._routes:
            if route.table.id in channels:
                self._put(route, message, now_ms)

    def _follow(self, alarm: Alarm, now_ms: int) -> None:
        rows = self._db.execute("SELECT audience, state FROM told WHERE alarm = ?", (alarm.id,))
        stored = dict(rows.fetchall())
        for route in self._routes:
            before = stored.get(route.audience)
            if before is None and not route.takes(alarm):
                continue
            told = _read_told(before) if before else _Told()
            if occasion := self._occasion(route, alarm, told, now_ms):
                self._tell(route, alarm, occasion, now_ms)
                told.events, told.time_ms = len(alarm.events), now_ms
            if told.events:
                told.acknowledged = alarm.acknowledged_by is not None
                told.shelved = alarm.is_shelved(now_ms)
            if (after := msgspec.msgpack.encode(told)) != before:
                stored[route.audience] = after
                row = (alarm.id, route.audience, after, msgspec.msgpack.encode(alarm.events[-1]))
                self._db.execute("REPLACE INTO told VALUES (?, ?, ?, ?)", row)

    def _occasion(self, route: Route, alarm: Alarm, told: _Told, now_ms: int) -> Occasion | None:
        shelved, acknowledged = alarm.is_shelved(now_ms), alarm.acknowledged_by is not None
        # Movement that has stopped is still announced; a fault that is over is not.
        over = alarm.recovering and not alarm.needs_sign_off
        if not told.events:
            if shelved or acknowledged or (over and alarm.kind != "structural"):
                told.waiting_ms = None
                return None
            return self._first_occasion(route, alarm, told, now_ms)
        if told.events < len(alarm.events):
            return "event"
        if shelved:
            return None if told.shelved else "shelved"
        if acknowledged and not told.acknowledged:
            return "acknowledged"
        if told.shelved:
            return None if over else "unshelved"
        remind_ms = self._remind_ms.get(alarm.severity)
        # A clock that was set back must not put a reminder off.
        due = remind_ms is not None and abs(now_ms - told.time_ms) >= remind_ms
        return "reminder" if due and not acknowledged and not over else None

    def _first_occasion(
        self, route: Route, alarm: Alarm, told: _Told, now_ms: int
    ) -> Occasion | None:
        if not route.takes(alarm):
            return None
        if not route.table.after.ms or alarm.severity == "emergency":
            return "event"
        told.waiting_ms = min(now_ms if told.waiting_ms is None else told.waiting_ms, now_ms)
        return "escalated" if now_ms - told.waiting_ms >= route.table.after.ms else None

    def _tell(self, route: Route, alarm: Alarm, occasion: Occasion, now_ms: int) -> None:
        if occasion == "reminder" and self._is_waiting(route, alarm.id):
            return
        rank = SEVERITY_RANK[alarm.severity]
        urgent = alarm.kind == "structural" and occasion in ("event", "escalated")
        self._put(
            route,
            self._writer.open_alarm(route.language, alarm, occasion),
            now_ms,
            about=alarm.events[-1],
            topic="" if alarm.kind == "structural" else f"{occasion}/{alarm.kind}/{alarm.cause}",
            rank=rank + URGENT_RANK if urgent else rank,
        )

    def _close(self, event: AlarmEvent, unheard: AlarmEvent | None, now_ms: int) -> None:
        """`unheard` is the incident's last rise, if that came in the same pass as its end."""
        rows = self._db.execute(
            "SELECT audience, state, worst FROM told WHERE alarm = ?", (event.alarm,)
        )
        heard = {audience: worst for audience, state, worst in rows if _read_told(state).events}
        self._db.execute("DELETE FROM told WHERE alarm = ?", (event.alarm,))
        is_recent_movement = event.kind == "structural" and now_ms - event.time_ms <= RECENT_MS
        done = set()
        for route in self._routes:
            if route.audience in done:
                continue
            if route.audience in heard:
                worst = unheard or msgspec.msgpack.decode(heard[route.audience], type=AlarmEvent)
            elif (
                unheard and is_recent_movement and route.takes(unheard) and not route.table.after.ms
            ):
                worst = unheard
            else:
                continue
            done.add(route.audience)
            was_told = route.audience in heard
            message = self._writer.cleared(route.language, event, worst, was_told=was_told)
            topic = "" if event.kind == "structural" else f"cleared/{event.kind}/{event.cause}"
            self._put(route, message, now_ms, about=event, topic=topic)

    def _is_waiting(self, route: Route, alarm_id: str) -> bool:
        return bool(
            self._db.execute(
                "SELECT 1 FROM message WHERE channel = ? AND alarm = ? AND sent_ms IS NULL",
                (route.channel, alarm_id),
            ).fetchone()
        )

    def _put(
        self,
        route: Route,
        message: Message,
        now_ms: int,
        *,
        about: AlarmEvent | None = None,
        topic: str = "",
        rank: int = 0,
    ) -> None:
        structure, alarm = (about.structure, about.alarm) if about else ("", "")
        due_ms = self._gathered_ms(route, topic, structure, now_ms) if topic else now_ms
        if alarm:  # one incident's messages keep their order
            self._db.execute(
                "UPDATE message SET rank = max(rank, ?), due_ms = min(due_ms, ?) "
                "WHERE channel = ? AND alarm = ? AND sent_ms IS NULL",
                (rank, due_ms, route.channel, alarm),
            )
        self._db.execute(
            "INSERT INTO message (channel, language, structure, alarm, topic, rank, title, body,"
            " tone, attachment, created_ms, due_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                route.channel,
                route.language,
                structure,
                alarm,
                topic,
                rank,
                *message,
                now_ms,
                due_ms,
            ),
        )

    def _gathered_ms(self, route: Route, topic: str, structure: str, now_ms: int) -> int:
        """A dead link silences its buildings one by one; only the first is told alone."""
        row = self._db.execute(
            "SELECT due_ms, created_ms FROM message WHERE channel = ? AND topic = ?"
            " AND created_ms BETWEEN ? AND ? AND structure != ? ORDER BY created_ms DESC LIMIT 1",
            (route.channel, topic, now_ms - GATHER_MS, now_ms, structure),
        ).fetchone()
        if not row:
            return now_ms
        return row[0] if row[0] >= now_ms else now_ms + GATHER_MS

    def _alive_is_due(self, now_ms: int) -> bool:
        row = self._db.execute("SELECT due_ms FROM alive").fetchone()
        starting, self._starting = self._starting, False
        missed = row and starting and row[0] < now_ms - HOUR_MS
        if not row or missed or row[0] > now_ms + 3 * DAY_MS:
            self._plan_alive(now_ms + DAY_MS)
        elif row[0] <= now_ms:
            self._plan_alive(now_ms + 1)
            return True
        return False

    def _plan_alive(self, earliest_ms: int) -> None:
        zone = self._site.zone
        at = datetime.combine(to_datetime(earliest_ms, zone).date(), self._site.alarms.alive_time)
        if to_ms(at, zone) < earliest_ms:
            at += timedelta(days=1)
        self._db.execute("REPLACE INTO alive VALUES (1, ?)", (to_ms(at, zone),))

    def _send_alive(self, summaries: list[Summary], alarms: list[Alarm], now_ms: int) -> None:
        # Yesterday's, if it is still waiting, would now be untrue.
        self._db.execute("DELETE FROM message WHERE topic = 'alive' AND sent_ms IS NULL")
        for route in {r.audience: r for r in self._routes if r.wants_alive}.values():
            message = self._writer.alive(
                route.language,
                [summary for summary in summaries if route.covers(summary.id)],
                [alarm for alarm in alarms if route.covers(alarm.structure)],
                now_ms,
            )
            self._put(route, message, now_ms, topic="alive")
