"""The broker's side of the ingester: from the subscription to the inbox, and receipts back."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Self

import msgspec
from msgspec import structs

from settlewatch.config.site import Site
from settlewatch.domain.health import HealthReport
from settlewatch.domain.times import now_ms
from settlewatch.i18n.catalogue import is_known_detail
from settlewatch.ingest.faults import Fault
from settlewatch.ingest.helper_thread import HelperThread
from settlewatch.ingest.mqtt.link import Link
from settlewatch.ingest.mqtt.packets import Acknowledge, Message
from settlewatch.ingest.spool.inbox import Inbox
from settlewatch.ingest.wire import Receipt, topic

_QUEUED_BYTES = 8_000_000  # between the socket and the disk
_COMMIT_BYTES = 4_000_000
_COMMIT_S = 0.01  # under a steady stream, commits are this far apart
_MAX_HEALTH_BYTES = 256_000
_MAX_SENDERS = 10_000
_IDS_PER_RECEIPT = 200
_REMEMBERED = 200_000


class Subscriber:
    """One thread reads the socket; another commits to the inbox, and only then acknowledges."""

    def __init__(self, site: Site, inbox: Inbox, knows: Callable[[str], bool]) -> None:
        assert site.mqtt
        self._site, self._inbox, self._knows = site.id, inbox, knows
        group = "$share/settlewatch/" if site.mqtt.shared else ""
        topics = {
            group + topic(site.id, "sweeps", "+"): 1,
            group + topic(site.id, "health", "+"): 0,
        }
        # A broker goes on dealing messages to an absent member of a group, if it has a session.
        session = None if site.mqtt.shared else inbox.session()
        self._link = Link(
            site.mqtt,
            "ingester",
            topics,
            self._receive,
            session=session,
            read_ahead_dir=site.data_dir,
            on_change=self._send_receipts,
        )
        self._receipts: deque[tuple[str, bytes]] = deque(maxlen=_MAX_SENDERS)
        self._health_prefix = topic(site.id, "health", "").encode()
        self._queue: SimpleQueue[tuple[list[Message], Acknowledge, int]] = SimpleQueue()
        self._received_bytes = self._spooled_bytes = 0
        self._closing = threading.Event()
        self._spooler = HelperThread("ingester-inbox", self._spool)
        self._waiting: set[int] | None = None
        self.reports: dict[str, bytes] = {}  # the newest health report of each sender, to store

    def __enter__(self) -> Self:
        self._spooler.__enter__()
        self._link.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._link.__exit__()
        # What was read at QoS 0 will not come again.
        deadline_s = time.monotonic() + 1
        while self._spooled_bytes < self._received_bytes and time.monotonic() < deadline_s:
            time.sleep(0.01)
        self._spooler.__exit__()

    def check(self, fault: Fault) -> None:
        self._spooler.check()
        self._link.check(fault)

    def store_is_down(self, down: bool) -> None:
        """While it is, gateways send the same batches again and again; one copy is enough."""
        if not down:
            self._waiting = None
        elif self._waiting is None:
            self._waiting = set()

    def send(self, sender: str, receipt: Receipt) -> None:
        for start in range(0, len(receipt.ids), _IDS_PER_RECEIPT):
            ids = receipt.ids[start : start + _IDS_PER_RECEIPT]
            counts = receipt.set_aside
            part = Receipt(ids, {id: counts[id] for id in map(str, ids) if id in counts})
            self._receipts.append(
                (topic(self._site, "receipts", sender), msgspec.json.encode(part))
            )
        self._send_receipts()

    def _send_receipts(self) -> None:
        """They wait for a connection: an inbox that was left over is stored before there is one."""
        with suppress(IndexError):
            while self._link.up.is_set():
                self._link.publish(*self._receipts.popleft())

    def _receive(self, messages: list[Message], acknowledge: Acknowledge) -> None:
        size = sum([len(payload) + 150 for _, payload in messages])
        self._received_bytes += size
        self._queue.put((messages, acknowledge, size))
        while self._received_bytes - self._spooled_bytes > _QUEUED_BYTES:
            self._link.thread.beat()
            if self._closing.wait(0.01):
                return

    def _spool(self, stop: threading.Event) -> None:
        try:
            batches = [self._queue.get(timeout=0.2)]
        except Empty:
            return
        due_s = time.monotonic() + _COMMIT_S
        size = batches[0][2]
        while size < _COMMIT_BYTES and not self._queue.empty():
            batches.append(self._queue.get())
            size += batches[-1][2]
        messages = self._for_inbox([message for batch in batches for message in batch[0]])
        while messages and not self._inbox.put(messages):
            self._spooler.beat()
            if stop.wait(0.2):
                return
        for _, acknowledge, _ in batches:
            acknowledge()
        self._spooled_bytes += size
        if size < _COMMIT_BYTES:
            stop.wait(max(0, due_s - time.monotonic()))

    def _for_inbox(self, messages: list[Message]) -> list[Message]:
        prefix, waiting = self._health_prefix, self._waiting
        messages = [m for m in messages if not (m[0].startswith(prefix) and self._note_report(*m))]
        if waiting is None:
            return messages
        new = {hash(message): message for message in messages if hash(message) not in waiting}
        if len(waiting) > _REMEMBERED:
            waiting.clear()
        waiting.update(new)
        return list(new.values())

    def _note_report(self, name: bytes, payload: bytes) -> bool:
        """False if it is no report, and so is to be set aside like any other bad message."""
        sender = sender_of(name)
        if not (0 < len(sender) <= 64 and self._knows(sender)) or len(payload) > _MAX_HEALTH_BYTES:
            return False
        try:
            report = msgspec.json.decode(payload, type=HealthReport)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            return False
        # Its age is judged on the server, so the server's clock dates it.
        figures = report.figures | {"clock_ahead_s": round((report.time_ms - now_ms()) / 1000)}
        # A newer gateway may use keys that are unknown here. Its English then stands.
        faults = tuple(
            fault
            if fault.text and is_known_detail(fault.text)
            else structs.replace(fault, text=None)
            for fault in report.faults
        )
        report = HealthReport(sender, now_ms(), faults, figures)
        if len(self.reports) < _MAX_SENDERS:
            self.reports[sender] = msgspec.json.encode(report)
        self._inbox.changed.set()
        return True


def sender_of(name: bytes) -> str:
    return name.rpartition(b"/")[2].decode(errors="replace")
