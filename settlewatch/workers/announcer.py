"""Pass alarm events on to people, the store and MQTT, each from a durable queue."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from settlewatch.alerts.queue import MessageQueue
from settlewatch.config.site import Site
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.files import write_atomically
from settlewatch.engine.json_output import event_document
from settlewatch.ingest.mqtt.publisher import Publisher
from settlewatch.store.base import Store
from settlewatch.store.results.alarms import write_alarm_events
from settlewatch.store.schema import SITE
from settlewatch.workers.state.file import StateFile


class Announcer:
    def __init__(self, site: Site, state: StateFile, publisher: Publisher | None) -> None:
        self.messages = MessageQueue(site, state.db)
        self._site, self._state, self._publisher = site, state, publisher
        self._urgent_written: bytes | None = None
        self._urgent_published: bytes | None = None

    def announce(
        self, structure: str, events: list[AlarmEvent], open_alarms: Sequence[Alarm], now_ms: int
    ) -> None:
        """Call inside the transaction that saves the alarm machine."""
        if not events:
            return
        self.messages.announce(structure, events, open_alarms, now_ms)
        self._state.add_events("store", events)
        if self._publisher:
            self._state.add_events("mqtt", events)

    def store_events(self, store: Store) -> None:
        if events := self._state.events("store"):
            write_alarm_events(store, events.values(), self._site.site.language)
            self._state.drop_events("store", max(events))

    def publish_events(self) -> None:
        """A siren gets each incident's latest event, and none that began and ended unpublished."""
        if not self._publisher or not (events := self._state.events("mqtt")):
            return
        unpublished = {event.alarm for event in events.values() if event.event == "raised"}
        latest = {event.alarm: event for event in events.values()}
        for event in latest.values():
            if event.event != "cleared" or event.alarm not in unpublished:
                payload = msgspec.json.encode(event_document(self._site, event))
                if not self._publisher.publish(f"alarms/{event.structure or SITE}", payload):
                    return
        self._state.drop_events("mqtt", max(events))

    def publish_urgent(self, open_alarms: Sequence[Alarm]) -> None:
        """Name the buildings in alarm, which gateways then read more often."""
        urgent = sorted({alarm.structure for alarm in open_alarms if alarm.kind == "structural"})
        payload = msgspec.json.encode(urgent)
        if payload != self._urgent_written:
            path = self._site.data_dir / "urgent.json"
            with suppress(OSError):  # a full disk has its own alarm; the next pass tries again
                write_atomically(path, payload)
                self._urgent_written = payload
        if (
            self._publisher
            and payload != self._urgent_published
            and self._publisher.publish("urgent", payload, retain=True)
        ):
            self._urgent_published = payload
