"""Read MQTT 5 messages in bulk.

paho makes three system calls for each message, and a dozen objects. So the socket is read in
large pieces here, and paho gets every packet but PUBLISH.
"""

import socket
from collections.abc import Callable
from typing import Any, cast

from paho.mqtt.client import PUBACK, PUBLISH, Client
from paho.mqtt.enums import MQTTErrorCode

MAX_PACKET_BYTES = 33_000_000  # of a longer one only the start is kept
CUT_SHORT = b"\n[cut short]"
_KEPT_BYTES = 1 << 18
_READ_BYTES = 1 << 20

type Message = tuple[bytes, bytes]  # topic, payload


class Splitter:
    """Cuts a stream into messages, their acknowledgements, and other packets."""

    def __init__(self) -> None:
        self.others = bytearray()
        self._pieces: list[bytes] = []
        self._missing = 0  # bytes until the packet in `_pieces` can be cut out
        self._surplus = 0  # bytes of an overlong packet that are still to be skipped

    def feed(self, data: bytes) -> tuple[list[Message], bytes]:
        if self._surplus:
            self._surplus, data = max(0, self._surplus - len(data)), data[self._surplus :]
        self._pieces.append(data)
        self._missing -= len(data)
        if self._missing > 0:
            return [], b""
        data = b"".join(self._pieces)
        messages, acks, start, size = [], [], 0, len(data)
        while start < size:
            length, body = _number(data, start + 1)
            end = body + length
            needed = body + _KEPT_BYTES if length > MAX_PACKET_BYTES else end
            if needed > size:
                self._missing = needed - size
                break
            if data[start] & 0xF0 == PUBLISH:
                at = body + 2 + (data[body] << 8 | data[body + 1])
                topic = data[body + 2 : at]
                if data[start] & 0x06:
                    acks.append(b"\x40\x02" + data[at : at + 2])
                    at += 2
                properties, at = _number(data, at)
                payload = data[at + properties : needed]
                messages.append((topic, payload if needed == end else payload + CUT_SHORT))
                if end > size:
                    self._surplus = end - size
            else:
                self.others += data[start:end]
            start = end
        self._pieces = [data[start:]]
        return messages, b"".join(acks)


def _number(data: bytes, at: int) -> tuple[int, int]:
    """A variable-length integer and where it ends, which is past `data` if it is incomplete."""
    value = shift = 0
    while at < len(data):
        byte = data[at]
        value |= (byte & 0x7F) << shift
        at += 1
        if byte < 0x80:
            return value, at
        shift += 7
    return 0, at + 1


type Acknowledge = Callable[[], object]
type Receiver = Callable[[list[Message], Acknowledge], None]


class BulkClient(Client):
    """For one connection, at QoS 0 or 1. The receiver acknowledges each batch when it is safe."""

    def __init__(self, receive: Receiver, connection: socket.socket | None, **options: Any) -> None:
        """With no `connection`, paho makes one."""
        super().__init__(**options)
        self._receive, self._connection = receive, connection
        self._splitter = Splitter()
        self._ended = False

    def _create_socket(self) -> Any:
        if self._connection:
            return self._connection
        connection = cast(socket.socket, super()._create_socket())
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def loop_read(self, max_packets: int = 1) -> MQTTErrorCode:
        messages, acks = self._splitter.feed(self._read())
        if messages:
            self._receive(messages, lambda: acks and self._packet_queue(PUBACK, acks, 0, 1))
        result = MQTTErrorCode.MQTT_ERR_SUCCESS
        while (self._splitter.others or self._ended) and not result:
            result = super().loop_read()
        return result

    def _read(self) -> bytes:
        try:
            data = super()._sock_recv(_READ_BYTES)
        except BlockingIOError:
            return b""
        self._ended = not data
        if data:
            self._ping_t = 0  # the link is alive, and the ping's answer may be behind a backlog
        return data

    def _sock_recv(self, bufsize: int) -> bytes:
        others = self._splitter.others
        if not others and not self._ended:
            raise BlockingIOError
        data = bytes(others[:bufsize])
        del others[:bufsize]
        return data
