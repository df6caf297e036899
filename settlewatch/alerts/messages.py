"""Messages for people. Each stands alone, since an earlier one may never have arrived."""

import socket
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote

from settlewatch.alerts.texts import label
from settlewatch.config.site import Site
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.assessment import TRIGGER_RANK, Language
from settlewatch.domain.status import Summary
from settlewatch.domain.times import iso
from settlewatch.i18n.catalogue import name_of, say, sentences
from settlewatch.i18n.events import event_message

type Tone = Literal["info", "success", "warning", "failure"]
type Occasion = Literal["event", "escalated", "reminder", "acknowledged", "shelved", "unshelved"]

PREFIX = "[Settlewatch] "  # also the keyword to give a robot that wants one
MAX_ALIVE_LINES = 10


class Message(NamedTuple):
    title: str
    body: str
    tone: Tone = "info"
    attachment: str | None = None


class Writer:
    def __init__(self, site: Site) -> None:
        self._zone = site.zone
        self._names = {s.id: label(s.id, s.name) for s in site.structures}
        self._names[""] = label(site.id, site.site.name)
        self._page = _page_url(site)

    def open_alarm(self, language: Language, alarm: Alarm, occasion: Occasion) -> Message:
        """Return the message about an alarm's latest event, or a follow-up to it."""
        event = alarm.events[-1]
        lines = [
            event_message(event, language),
            say(language, "message.time", time=self._time(event.time_ms)),
        ]
        if occasion != "event":
            lines.insert(0, self._note(language, alarm, occasion))
        if alarm.kind == "structural":
            advice = say(language, "message.inspect") if alarm.needs_sign_off else ""
            lines.append(sentences(language, [advice, say(language, "grade.screening")]))
        lines.append(self._link(language, event))
        state = event.event if occasion == "event" else occasion
        tone: Tone = "failure" if alarm.severity in ("alarm", "emergency") else "warning"
        if occasion in ("acknowledged", "shelved") or alarm.severity == "advice":
            tone = "info"
        return Message(self._title(language, state, alarm), "\n".join(lines), tone)

    def cleared(
        self, language: Language, event: AlarmEvent, worst: AlarmEvent, *, was_told: bool
    ) -> Message:
        lines = [
            event_message(event, language),
            say(language, "message.time", time=self._time(event.time_ms)),
            say(
                language,
                "message.earlier",
                time=self._time(worst.time_ms),
                text=event_message(worst, language),
            ),
        ]
        if was_told:
            return Message(self._title(language, "cleared", event), "\n".join(lines), "success")
        return Message(self._title(language, "over", worst), "\n".join(lines), "warning")

    def alive(
        self, language: Language, summaries: Sequence[Summary], alarms: Sequence[Alarm], now_ms: int
    ) -> Message:
        """Says that the service runs, and never more of the buildings than the data shows."""
        stale = [s for s in summaries if s.data == "unknown" or (s.fresh_until_ms or 0) < now_ms]
        stale_ids = {summary.id for summary in stale}
        fresh = sorted(
            (summary for summary in summaries if summary.id not in stale_ids),
            key=lambda s: (-(s.grade or 0), -TRIGGER_RANK[s.trigger], s.data == "good"),
        )
        lines = [say(language, "alive.running", time=self._time(now_ms))]
        if summaries:
            lines.append(say(language, "alive.fresh", fresh=len(fresh), count=len(summaries)))
        for group, write in ((stale, self._stale_line), (fresh, self._fresh_line)):
            lines += [write(language, summary) for summary in group[:MAX_ALIVE_LINES]]
            if len(group) > MAX_ALIVE_LINES:
                lines.append(say(language, "alive.more", count=len(group) - MAX_ALIVE_LINES))
        lines.append(
            say(
                language,
                "alive.open" if alarms else "alive.none_open",
                count=len(alarms),
                unanswered=sum(alarm.acknowledged_by is None for alarm in alarms),
                shelved=sum(alarm.is_shelved(now_ms) for alarm in alarms),
            )
        )
        title = say(language, "alive.stale_title" if stale else "alive.title", name=self._names[""])
        body = "\n".join(sentences(language, [line]) for line in lines)
        return Message(PREFIX + title, body, "warning" if stale else "info")

    def test(self, language: Language, channel: str) -> Message:
        title = say(language, "message.test_title", name=self._names[""])
        return Message(
            PREFIX + title, sentences(language, [say(language, "message.test", channel=channel)])
        )

    def _stale_line(self, language: Language, summary: Summary) -> str:
        name = self._name(summary.id)
        if summary.reading_ms is None:
            return say(language, "alive.never", name=name)
        return say(language, "alive.stale", name=name, time=self._time(summary.reading_ms))

    def _fresh_line(self, language: Language, summary: Summary) -> str:
        return say(
            language,
            "alive.state",
            name=self._name(summary.id),
            grade=summary.grade or "-",
            trigger=name_of(language, "trigger", summary.trigger),
            data=name_of(language, "data", summary.data),
        )

    def _note(self, language: Language, alarm: Alarm, occasion: Occasion) -> str:
        author = alarm.shelved_by if occasion == "shelved" else alarm.acknowledged_by
        until = self._time(alarm.shelved_until_ms or 0)
        note = say(language, f"message.{occasion}_note", author=author, until=until)
        answered = occasion in ("acknowledged", "shelved")
        return sentences(language, [note, alarm.comment if answered else ""])

    def _title(self, language: Language, state: str, alarm: Alarm | AlarmEvent) -> str:
        severity = say(language, f"title_severity.{alarm.severity}")
        return PREFIX + say(
            language,
            "message.title",
            state=say(language, f"title_state.{state}", severity=severity),
            name=self._name(alarm.structure),
            kind=say(language, f"title_kind.{alarm.kind}"),
        )

    def _link(self, language: Language, event: AlarmEvent) -> str:
        structure = quote(event.structure or "_site", safe="")
        link = f"{self._page}/#/alarm/{structure}/{event.alarm}"
        return say(language, "message.link", alarm=event.alarm, link=link)

    def _name(self, structure: str) -> str:
        return self._names.get(structure, structure)

    def _time(self, time_ms: int) -> str:
        return iso(time_ms - time_ms % 1000, self._zone)


def digest(language: Language, messages: Sequence[Message]) -> Message:
    """Several messages as one, under the title of the first."""
    first = messages[0]
    if len(messages) == 1:
        return first
    title = say(language, "message.digest", first=first.title, count=len(messages) - 1)
    parts = (f"{message.title.removeprefix(PREFIX)}\n{message.body}" for message in messages)
    return Message(title, "\n\n".join(parts), first.tone)


def _page_url(site: Site) -> str:
    if site.web.url:
        return site.web.url.rstrip("/")
    host, port = site.web.address
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
