"""A connection to the broker that keeps itself up, on a thread of its own."""

import logging
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Self

from settlewatch.config.links import Mqtt
from settlewatch.domain.text import Text
from settlewatch.ingest.faults import Fault
from settlewatch.ingest.helper_thread import HelperThread
from settlewatch.ingest.mqtt.client import Client, ConnectionLost, Receiver
from settlewatch.ingest.mqtt.packets import MAX_PACKET_BYTES, MAX_TOPIC_BYTES, Connect, Refused
from settlewatch.store.tls import tls_context
lazy from settlewatch.ingest.mqtt.read_ahead import reading_ahead

_RETRY_S = (0.25, 5.0)
_CONNECT_S = 10
_SESSION_S = 7 * 86_400

log = logging.getLogger(__name__)


class Link:
    """Each connection has a new client, so nothing queued for one leaks into the next."""

    def __init__(
        self,
        settings: Mqtt,
        name: str,
        subscriptions: Mapping[str, int] | None = None,
        receive: Receiver = lambda messages, acknowledge: None,
        *,
        session: str | None = None,
        read_ahead_dir: Path | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        """`subscriptions` maps topics to QoS. The broker queues for a `session` that is away.

        With `read_ahead_dir`, a child process takes bursts, and keeps what is unread there.
        """
        self._read_ahead_dir = read_ahead_dir
        self._settings, self._subscriptions = settings, subscriptions or {}
        self._receive, self._on_change = receive, on_change
        self._connect = Connect(
            client_id=f"settlewatch-{name}-{session or os.urandom(6).hex()}",
            keepalive_s=round(settings.keepalive.seconds),
            session_s=_SESSION_S if session else 0,
            login=settings.login,
        )
        self._tls = tls_context(settings) if settings.tls else None
        self._address = (
            settings.parts.hostname or "",
            settings.parts.port or (8883 if self._tls else 1883),
        )
        self._client: Client | None = None
        self._delay_s = _RETRY_S[0]
        self.thread = HelperThread(f"{name}-mqtt", self._connect_once)
        self.up = threading.Event()  # connected and subscribed
        self.connections = 0
        self._attempted = False
        self.max_packet_bytes = MAX_PACKET_BYTES
        self.problem = Text.of("detail.broker_silent", address=settings.address)
        self.refused = False  # the problem is one of set-up, and will not pass by itself
        self.denied_s: float | None = None  # when the broker's ACL last refused a message

    def __enter__(self) -> Self:
        self.thread.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.thread.__exit__()

    def publish(
        self, topic: str, payload: bytes, *, retain: bool = False
    ) -> threading.Event | None:
        """Return an event that the broker's answer sets, or None if the message was not sent."""
        client = self._client
        fits = len(payload) <= self.room_bytes(topic) and len(topic.encode()) <= MAX_TOPIC_BYTES
        if not client or not self.up.is_set() or not fits:
            return None
        return client.publish(topic, payload, retain)

    def room_bytes(self, topic: str) -> int:
        """The broker answers a longer payload by closing the connection."""
        return self.max_packet_bytes - len(topic.encode()) - 16

    def check(self, fault: Fault) -> None:
        """Raise or clear the owner's fault. A hung thread is an error, to restart the owner."""
        self.thread.check()
        if not self.up.is_set():
            if self._attempted:
                fault.fail(self.problem, at_once=self.refused)
        elif self.denied_s is not None and time.monotonic() - self.denied_s < 90:
            fault.fail(
                Text.of("detail.broker_denies", address=self._settings.address), at_once=True
            )
        else:
            fault.clear()

    def _connect_once(self, stop: threading.Event) -> None:
        started_s = time.monotonic()
        try:
            with self._open() as connection:
                self._serve(connection, stop)
        except ConnectionLost:
            self._fail(Text("detail.broker_lost"))
        except Refused as error:
            self._fail(error.text, refused=error.permanent)
        except ssl.SSLError as error:
            cause = getattr(error, "verify_message", None) or error.strerror
            self._fail(Text.of("detail.broker_tls", error=str(cause)), refused=True)
        except OSError as error:
            self._fail(Text.of("detail.broker_unreachable", error=error.strerror or str(error)))
        except Exception:
            log.exception("The connection to the broker failed; making a new one")
        self._attempted = True
        self.up.clear()
        self._on_change()
        lasted = time.monotonic() - started_s > 2 * _RETRY_S[1]
        self._delay_s = _RETRY_S[0] if lasted else min(self._delay_s * 1.5, _RETRY_S[1])
        stop.wait(self._delay_s)

    def _fail(self, problem: str | Text, *, refused: bool = False) -> None:
        self.problem = Text.of("detail.broker", address=self._settings.address, problem=problem)
        self.refused = refused

    def _open(self) -> AbstractContextManager[socket.socket]:
        host, settings = self._address[0], self._settings
        broker = socket.create_connection(self._address, _CONNECT_S)
        broker.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._read_ahead_dir:
            files = settings.ca_file, settings.cert_file, settings.key_file
            return reading_ahead(
                broker, (host, *files) if self._tls else None, str(self._read_ahead_dir)
            )
        return self._tls.wrap_socket(broker, server_hostname=host) if self._tls else broker

    def _serve(self, connection: socket.socket, stop: threading.Event) -> None:
        client = Client(connection, self._connect, self._subscriptions, self._receive, self._denied)
        with closing(client):
            while not stop.is_set():
                client.exchange(0.25)
                if client.ready and not self.up.is_set():
                    self._ready(client)
                self.thread.beat()
            client.disconnect()

    def _ready(self, client: Client) -> None:
        self._client, self.max_packet_bytes = client, client.limits.max_packet_bytes
        self.connections += 1
        self.up.set()
        self._on_change()

    def _denied(self) -> None:
        self.denied_s = time.monotonic()
