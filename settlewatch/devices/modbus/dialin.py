"""Modems that dial in: several on one port, each known by its registration packet."""

import logging
import selectors
import socket
import threading
import time
from contextlib import suppress

from settlewatch.config.bus import MAX_REGISTRATION_BYTES
from settlewatch.devices.modbus.links import LinkError, SocketLink
from settlewatch.domain.text import Text
from settlewatch.i18n.english import message_of

log = logging.getLogger(__name__)

_REGISTER_WITHIN_S = 30.0
_MOST_UNREGISTERED = 128
_LOG_STRANGERS_EVERY_S = 10.0
_UNMISTAKABLE_BYTES = 8  # a shorter packet could be part of a reading


class DialInLink(SocketLink):
    grace_s = 120.0  # modems take a while to dial

    def __init__(self, listener: Listener, registration: bytes) -> None:
        self._listener, self._registration = listener, registration
        self._lock = threading.Lock()
        self._offered: socket.socket | None = None
        listener.links[registration] = self

    def offer(self, connection: socket.socket | None) -> None:
        """A new connection replaces the old one, which may be dead without anyone knowing."""
        if old := self._swap(connection):
            old.close()

    def open(self) -> None:
        connection = self._swap(None)
        if connection is None:
            absent = Text.of("detail.modem_absent", port=str(self._listener.address[1]))
            raise LinkError(self._listener.problem or absent)
        self._adopt(connection)

    def receive(self, wait_s: float) -> bytes:
        if self._offered:
            self.close()
            self.open()
        data = super().receive(wait_s)
        # Some modems put the registration before every packet, even inside a split reply.
        # The parser skips whatever else comes between frames, heartbeats included.
        if len(self._registration) >= _UNMISTAKABLE_BYTES:
            return data.replace(self._registration, b"")
        return data

    def _swap(self, connection: socket.socket | None) -> socket.socket | None:
        with self._lock:
            old, self._offered = self._offered, connection
        return old


class Listener:
    """Accepts connections on one port and hands each to the link whose packet it sends."""

    def __init__(self, host: str, port: int) -> None:
        self.address = host, port
        self.links: dict[bytes, DialInLink] = {}
        self.problem: str | Text | None = None
        self._waiting: dict[socket.socket, tuple[float, bytes]] = {}  # oldest first
        self._quiet_until_s = 0.0

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.address[0] else socket.AF_INET
        try:
            return socket.create_server(self.address, family=family, backlog=1024)
        except OSError as error:
            port, cause = str(self.address[1]), error.strerror or str(error)
            raise LinkError(Text.of("detail.cannot_listen", port=port, error=cause)) from None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with self.bind() as server, selectors.DefaultSelector() as selector:
                    self.problem = None
                    self._serve(server, selector, stop)
            except (LinkError, OSError) as error:
                self.problem = message_of(error)
                stop.wait(1)
            finally:
                while self._waiting:
                    self._waiting.popitem()[0].close()
        for link in self.links.values():
            link.offer(None)

    def _serve(
        self, server: socket.socket, selector: selectors.BaseSelector, stop: threading.Event
    ) -> None:
        server.setblocking(False)
        selector.register(server, selectors.EVENT_READ)
        while not stop.is_set():
            for key, _ in selector.select(0.25):
                if key.data:
                    self._identify(key.data, selector)
                    continue
                with suppress(BlockingIOError, ConnectionError):
                    connection, _ = server.accept()
                    connection.setblocking(False)
                    selector.register(connection, selectors.EVENT_READ, connection)
                    self._waiting[connection] = time.monotonic() + _REGISTER_WITHIN_S, b""
            for connection, (due_s, _) in list(self._waiting.items()):
                if len(self._waiting) > _MOST_UNREGISTERED or due_s < time.monotonic():
                    self._release(connection, selector).close()

    def _identify(self, connection: socket.socket, selector: selectors.BaseSelector) -> None:
        due_s, packet = self._waiting[connection]
        try:
            data = connection.recv(MAX_REGISTRATION_BYTES)
        except OSError:
            data = b""
        packet += data
        for length in range(1, len(packet) + 1):
            if link := self.links.get(packet[:length]):
                return link.offer(self._release(connection, selector))
        if data and any(known.startswith(packet) for known in self.links):
            self._waiting[connection] = due_s, packet
            return None
        if packet and time.monotonic() >= self._quiet_until_s:
            self._quiet_until_s = time.monotonic() + _LOG_STRANGERS_EVERY_S
            # Only the start: the rest may be a real modem's packet with one digit wrong.
            log.warning(
                "Port %d refused an unlisted registration of %d bytes that starts with %r",
                *(self.address[1], len(packet), packet[:6]),
            )
        return self._release(connection, selector).close()

    def _release(
        self, connection: socket.socket, selector: selectors.BaseSelector
    ) -> socket.socket:
        selector.unregister(connection)
        del self._waiting[connection]
        return connection
