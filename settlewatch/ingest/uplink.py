"""Send the outbox to the broker until receipts come, with the gateway's health."""

import logging
import os
import threading
import time
from collections import deque
from dataclasses import dataclass

import msgspec

from settlewatch.config.site import Site
from settlewatch.domain.files import write_atomically
from settlewatch.domain.health import Health
from settlewatch.i18n.english import with_details
from settlewatch.ingest.faults import Fault
from settlewatch.ingest.mqtt.link import Link
from settlewatch.ingest.mqtt.packets import Acknowledge, Message
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.wire import Receipt, join_message, topic

BATCH_BYTES = 64_000
WINDOW = 4  # batches of the backlog that await a receipt; fresh sweeps have as many places again
RESEND_S = (2.0, 20.0)
HEALTH_S = 30

log = logging.getLogger(__name__)


@dataclass
class Batch:
    seqs: list[int]
    payload: bytes
    fresh: bool
    sent: threading.Event | None = None  # set once the broker has acknowledged it
    wait_s: float = RESEND_S[0]
    due_s: float = 0


class Uplink:
    def __init__(self, site: Site, outbox: Outbox, health: Health) -> None:
        assert site.mqtt
        self._site, self._settings, self._outbox, self._health = site, site.mqtt, outbox, health
        self._sender = site.mqtt.sender_id
        self._sweeps_topic = topic(site.id, "sweeps", self._sender)
        self._incoming: deque[Message] = deque(maxlen=10_000)
        self._batches: dict[str, Batch] = {}
        self._newest_seq = 0
        self.connected = False
        self._reported: tuple[float, object] = (0, None)
        self._broker = Fault(health, "broker-uplink", after_s=site.outbox.alarm_after.seconds)

    def run(self, stop: threading.Event) -> None:
        topics = {
            topic(self._site.id, "receipts", self._sender): 1,
            topic(self._site.id, "urgent"): 1,
        }
        wake, connections = self._outbox.changed, 0
        with Link(self._settings, "uplink", topics, self._receive, on_change=wake.set) as link:
            while not stop.is_set():
                wake.clear()
                self._health.beat("uplink", 120)
                link.check(self._broker)
                self._read_incoming()
                self._outbox.upkeep()
                self.connected = link.up.is_set()
                if self.connected:
                    if connections != link.connections:
                        connections = link.connections
                        self._start_afresh()
                    self._fill_window(link)
                    self._send_due(link)
                    self._report(link)
                wake.wait(0.25)

    def _receive(self, messages: list[Message], acknowledge: Acknowledge) -> None:
        acknowledge()
        self._incoming.extend(messages)
        self._outbox.changed.set()

    def _start_afresh(self) -> None:
        """What was under way joins the backlog, so that fresh sweeps go first."""
        self._batches.clear()
        self._newest_seq = 0
        self._reported = (0, None)

    def _read_incoming(self) -> None:
        done: list[int] = []
        while self._incoming:
            name, payload = self._incoming.popleft()
            try:
                if name == topic(self._site.id, "urgent").encode():
                    urgent = msgspec.json.decode(payload or b"[]", type=list[str])
                    write_atomically(
                        self._site.data_dir / "urgent.json", msgspec.json.encode(urgent)
                    )
                    continue
                for id in msgspec.json.decode(payload, type=Receipt).ids:
                    if batch := self._batches.pop(str(id), None):
                        done += batch.seqs
            except (ValueError, RecursionError, OSError) as error:
                log.warning("Passed over a message on %s: %s", name.decode(), error)
        if done:
            self._outbox.delivered(done)
            self._health.count("sweeps_delivered", len(done))
            for batch in self._batches.values():  # the path works again, so stop backing off
                batch.due_s -= batch.wait_s - RESEND_S[0]
                batch.wait_s = RESEND_S[0]

    def _fill_window(self, link: Link) -> None:
        room_bytes = min(BATCH_BYTES, link.room_bytes(self._sweeps_topic) - 50)
        busy = {seq for batch in self._batches.values() for seq in batch.seqs}
        fresh = sum(batch.fresh for batch in self._batches.values())
        for is_fresh in [True] * (fresh < WINDOW) + [False] * (WINDOW + fresh - len(self._batches)):
            after = self._newest_seq if is_fresh else None
            sweeps = self._outbox.take(room_bytes, busy, newer_than=after)
            if sweeps:
                payload = join_message(sweeps.values(), id := os.urandom(10).hex())
                self._batches[id] = Batch(list(sweeps), payload, is_fresh)
                self._newest_seq = max(self._newest_seq, *sweeps)
                busy.update(sweeps)
            elif not is_fresh:
                break

    def _send_due(self, link: Link) -> None:
        now_s = time.monotonic()
        for batch in self._batches.values():
            if batch.sent and not batch.sent.is_set():
                batch.due_s = now_s + batch.wait_s  # a copy would only clog a slow link
            elif now_s >= batch.due_s:
                if batch.sent:
                    batch.wait_s = min(2 * batch.wait_s, RESEND_S[1])
                    self._health.count("batches_resent")
                elif len(batch.payload) > link.room_bytes(self._sweeps_topic):
                    log.warning("A sweep is larger than the broker allows. Raise max_packet_size.")
                    batch.wait_s = RESEND_S[1]
                batch.sent = link.publish(self._sweeps_topic, batch.payload)
                batch.due_s = now_s + batch.wait_s

    def _report(self, link: Link) -> None:
        report = self._health.report()
        causes = {fault.cause for fault in report.faults}
        due_s, reported = self._reported
        if causes != reported or time.monotonic() >= due_s:
            payload = msgspec.json.encode(with_details(report))
            link.publish(topic(self._site.id, "health", self._sender), payload)
            self._reported = (time.monotonic() + HEALTH_S, causes)
