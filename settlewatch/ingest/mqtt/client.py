"""An MQTT 5 client for one connection, which reads and acknowledges messages in bulk.

paho's client costs three system calls and a dozen objects for each message, and 6 MB of a
gateway's memory. This one has only what the data path uses: QoS 0 and 1, and no resending, since
receipts do that from end to end.
"""

import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from settlewatch.ingest.mqtt import packets
from settlewatch.ingest.mqtt.packets import Acknowledge, Message

_READ_BYTES = 1 << 20
_MAX_QUEUED = 20_000  # messages that wait to be published
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

type Receiver = Callable[[list[Message], Acknowledge], None]


class ConnectionLost(Exception):
    """The broker closed the connection, or did not answer a ping."""


class Client:
    """One thread calls `exchange`. Any thread may publish, and acknowledge what was received."""

    def __init__(
        self,
        connection: socket.socket,
        connect: packets.Connect,
        subscriptions: Mapping[str, int],
        receive: Receiver,
        on_denied: Callable[[], None],
    ) -> None:
        """`subscriptions` maps topics to QoS. `on_denied` hears of each message that is refused."""
        self.ready = False  # connected and subscribed
        self.limits = packets.BrokerLimits(connect.keepalive_s)
        self._connection, self._subscriptions = connection, subscriptions
        self._receive, self._on_denied = receive, on_denied
        self._splitter = packets.Splitter()
        self._unsent = bytearray(connect.encode())
        self._acknowledgements: deque[bytes] = deque()
        self._queued: deque[tuple[str, bytes, bool, threading.Event]] = deque()
        self._in_flight: dict[int, threading.Event] = {}  # by packet identifier
        self._packet_id = 0
        self._received_s = self._sent_s = time.monotonic()
        self._asked_s: float | None = self._sent_s  # of a CONNECT or ping that has no answer yet
        self._wake_reader, self._wake_writer = socket.socketpair()
        connection.setblocking(False)
        self._wake_writer.setblocking(False)

    def publish(self, topic: str, payload: bytes, retain: bool) -> threading.Event | None:
        """Queue a message at QoS 1, or return None. The broker's answer sets the event."""
        if len(self._queued) >= _MAX_QUEUED:
            return None
        answered = threading.Event()
        self._queued.append((topic, payload, retain, answered))
        self._wake()
        return answered

    def exchange(self, timeout_s: float) -> None:
        """Write what is queued and read what has come. Raises ConnectionLost or Refused."""
        self._write()
        readers = [self._connection, self._wake_reader]
        writers = [self._connection] if self._unsent else []
        readable = select.select(readers, writers, [], timeout_s)[0]
        if self._wake_reader in readable:
            self._wake_reader.recv(_READ_BYTES)
        if self._connection in readable:
            self._read()
        self._keep_alive()

    def disconnect(self) -> None:
        """Send what the socket takes at once, and then DISCONNECT."""
        with suppress(ConnectionLost):
            self._write()
            self._unsent += packets.DISCONNECT
            self._flush()

    def close(self) -> None:
        self._wake_writer.close()
        self._wake_reader.close()

    def _wake(self) -> None:
        with suppress(OSError):  # it has been woken already, or is closed
            self._wake_writer.send(b"\0")

    def _acknowledge(self, pubacks: bytes) -> None:
        if pubacks:
            self._acknowledgements.append(pubacks)
            self._wake()

    def _write(self) -> None:
        while self._acknowledgements:
            self._unsent += self._acknowledgements.popleft()
        while self._queued and len(self._in_flight) < self.limits.max_in_flight:
            topic, payload, retain, answered = self._queued.popleft()
            packet_id = self._next_packet_id()
            self._in_flight[packet_id] = answered
            self._unsent += packets.encode_publish(packet_id, topic, payload, retain)
        self._flush()

    def _next_packet_id(self) -> int:
        while True:
            self._packet_id = self._packet_id % 0xFFFF + 1
            if self._packet_id not in self._in_flight:
                return self._packet_id

    def _flush(self) -> None:
        try:
            while self._unsent:
                del self._unsent[: self._connection.send(self._unsent)]
                self._sent_s = time.monotonic()
        except _WOULD_BLOCK:
            pass
        except OSError:
            self._unsent.clear()  # reading gets what is left, and then finds the connection closed

    def _read(self) -> None:
        try:
            data = self._connection.recv(_READ_BYTES)
        except _WOULD_BLOCK:
            return
        except OSError:
            data = b""
        if not data:
            raise ConnectionLost
        messages, pubacks, others = self._splitter.feed(data)
        if messages:
            self._receive(messages, partial(self._acknowledge, pubacks))
        # Any data shows that the link is alive: a ping's answer may be behind a backlog.
        self._received_s, self._asked_s = time.monotonic(), None
        for packet in others:
            self._handle(*packet)

    def _handle(self, packet_type: int, body: bytes) -> None:
        if packet_type == packets.CONNACK:
            self.limits = packets.decode_connack(body, self.limits.keepalive_s)
            if self._subscriptions:
                self._unsent += packets.encode_subscribe(
                    self._next_packet_id(), self._subscriptions
                )
            else:
                self.ready = True
        elif packet_type == packets.SUBACK:
            packets.check_suback(body)
            self.ready = True
        elif packet_type == packets.PUBACK:
            packet_id, accepted = packets.decode_puback(body)
            if answered := self._in_flight.pop(packet_id, None):
                if not accepted:
                    self._on_denied()
                answered.set()
        elif packet_type != packets.PINGRESP:
            raise ConnectionLost  # DISCONNECT, or a server that does not speak MQTT

    def _keep_alive(self) -> None:
        now_s, keepalive_s = time.monotonic(), self.limits.keepalive_s
        if self._asked_s is not None:
            if now_s - self._asked_s >= keepalive_s:
                raise ConnectionLost
        elif now_s - min(self._received_s, self._sent_s) >= keepalive_s:
            self._unsent += packets.PINGREQ
            self._asked_s = self._sent_s = now_s
