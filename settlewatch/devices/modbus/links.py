"""Byte streams to a bus: a serial port, or a TCP connection that we open."""

import errno
import os
import select
import socket
import termios
from abc import ABC, abstractmethod
from pathlib import Path

import serial

from settlewatch.config.bus import Bus, Endpoint
from settlewatch.domain.text import Text
from settlewatch.i18n.english import TextError

_CONNECT_S = 3.0
_SEND_S = 2.0
_UNACKNOWLEDGED_MS = 20_000
_READ_BYTES = 4096
_SOCKETS_BY_PATH = Path("/dev/serial/by-path")


class LinkError(TextError):
    """The bus cannot be reached. The message gives the cause and the remedy."""


class InUse(LinkError):
    """The port is locked as the service locks it."""


class Link(ABC):
    """`send` and `receive` raise OSError or LinkError when the link breaks."""

    least_wait_s = 1.0  # allowed on top of a slave's usual delay
    horizon_s = 30.0  # how late a reply may be; above the limit on unacknowledged data
    grace_s = 3.0  # how long it may be down before that is a fault

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, wait_s: float) -> bytes:
        """Whatever has arrived, as soon as anything has; empty after `wait_s`."""


class SerialLink(Link):
    least_wait_s = 0.1
    horizon_s = 8.0

    def __init__(self, bus: Bus, by_path: Path = _SOCKETS_BY_PATH) -> None:
        self._path, self._by_path = bus.port, by_path
        self._port = serial.Serial(
            baudrate=bus.baud,
            parity=bus.parity[0].upper(),
            stopbits=bus.stop_bits,
            exclusive=True,
        )
        self._poll = select.poll()

    def open(self) -> None:
        self._port.port = self._path
        try:
            self._port.open()
        except (OSError, ValueError, termios.error) as error:
            kind = InUse if getattr(error, "errno", None) == errno.EAGAIN else LinkError
            raise kind(_why_not_open(self._path, error)) from None
        self._poll = select.poll()
        self._poll.register(self._port, select.POLLIN)
        self._remember_usb_socket()

    def close(self) -> None:
        self._port.close()

    def send(self, data: bytes) -> None:
        if os.write(self._port.fileno(), data) < len(data):
            raise LinkError(Text.of("detail.port_full", path=self._path))

    def receive(self, wait_s: float) -> bytes:
        if not self._poll.poll(1000 * wait_s):
            return b""
        if data := os.read(self._port.fileno(), _READ_BYTES):
            return data
        raise LinkError(Text.of("detail.port_gone", path=self._path))

    def _remember_usb_socket(self) -> None:
        """An adapter that is plugged in again may get another number, or another bus's.

        Its socket names it for certain; `by-id` does not, as cheap adapters share one id.
        """
        if not os.path.islink(self._path):
            for alias in self._by_path.glob("*"):
                if os.path.realpath(alias) == os.path.realpath(self._path):
                    self._path = str(alias)


class SocketLink(Link):
    _socket: socket.socket | None = None

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def send(self, data: bytes) -> None:
        self._connection(_SEND_S).sendall(data)

    def receive(self, wait_s: float) -> bytes:
        try:
            data = self._connection(wait_s).recv(_READ_BYTES)
        except (TimeoutError, BlockingIOError) as error:
            if error.errno == errno.ETIMEDOUT:  # the connection's time-out, not this wait's
                raise
            return b""
        if not data:
            raise LinkError(Text("detail.link_closed"))
        return data

    def _connection(self, wait_s: float) -> socket.socket:
        if self._socket is None:
            raise LinkError(Text("detail.link_none"))
        self._socket.settimeout(wait_s)
        return self._socket

    def _adopt(self, connection: socket.socket) -> None:
        self._socket = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            # A stalled connection must end rather than deliver old requests minutes later, and
            # a dead one must be found between sweeps rather than by one.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 240)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5)


class TcpLink(SocketLink):
    def __init__(self, endpoint: Endpoint) -> None:
        self._address = endpoint.host, endpoint.port

    def open(self) -> None:
        try:
            self._adopt(socket.create_connection(self._address, _CONNECT_S))
        except OSError as error:
            host, port = map(str, self._address)
            cause = error.strerror or str(error)
            text = Text.of("detail.link_unreachable", host=host, port=port, error=cause)
            raise LinkError(text) from None


def _why_not_open(path: str, error: Exception) -> Text:
    match getattr(error, "errno", None):
        case errno.ENOENT | errno.ENODEV | errno.ENXIO:
            return Text.of("detail.port_missing", path=path)
        case errno.EACCES:
            return Text.of("detail.port_denied", path=path)
        case errno.EAGAIN | errno.EBUSY:
            return Text.of("detail.port_in_use", path=path)
    return Text.of("detail.port_unusable", path=path, error=str(error))
