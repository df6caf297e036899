"""Encode and decode the MQTT 5 packets that the data path uses. No I/O.

The layouts are those of chapter 3 of the OASIS standard, MQTT Version 5.0.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from settlewatch.domain.text import Text
from settlewatch.i18n.english import TextError

CONNACK, PUBLISH, PUBACK, SUBACK, PINGRESP = 2, 3, 4, 9, 13
PINGREQ, DISCONNECT = b"\xc0\x00", b"\xe0\x00"

MAX_PACKET_BYTES = 33_000_000  # of a longer one only the start is kept
MAX_TOPIC_BYTES = 0xFFFF
CUT_SHORT = b"\n[cut short]"
_KEPT_BYTES = 1 << 18
_MAX_IN_FLIGHT = 20  # our choice, and Mosquitto's default
_FAILURE = 0x80  # the lowest reason code that is one
_UNSUPPORTED_VERSION = 0x84
_REFUSED_LOGIN = (0x86, 0x87)

type Message = tuple[bytes, bytes]  # topic, payload
type Acknowledge = Callable[[], object]  # tells the broker that some messages are safe
type Packet = tuple[int, bytes]  # its type, and what follows the fixed header


class Refused(TextError):
    """The broker refused the connection or a subscription."""

    def __init__(self, text: Text, *, permanent: bool) -> None:
        """A `permanent` refusal does not pass by itself."""
        super().__init__(text)
        self.permanent = permanent


@dataclass(frozen=True)
class Connect:
    client_id: str
    keepalive_s: int
    session_s: int  # how long the broker queues for this client while it is away; 0 for not at all
    login: tuple[str, str] = field(repr=False)  # name and password; no name for none

    def encode(self) -> bytes:
        properties = Properties(PacketTypes.CONNECT)
        properties.ReceiveMaximum = 65_535  # Mosquitto would else allow 20, and queue only 1,000
        properties.SessionExpiryInterval = self.session_s
        login = self.login if self.login[0] else ()
        has_login, clean_start = 0xC0 * bool(login), 0x02 * (not self.session_s)
        return _packet(
            0x10,
            _string("MQTT"),
            bytes([5, has_login | clean_start]),
            self.keepalive_s.to_bytes(2),
            properties.pack(),
            *map(_string, (self.client_id, *login)),
        )


class BrokerLimits(NamedTuple):
    keepalive_s: int
    max_packet_bytes: int = MAX_PACKET_BYTES
    max_in_flight: int = _MAX_IN_FLIGHT  # messages to the broker that it has yet to acknowledge


def decode_connack(body: bytes, keepalive_s: int) -> BrokerLimits:
    """Return the limits of a connection that asked for `keepalive_s`, or raise Refused."""
    code = _UNSUPPORTED_VERSION if body[1] == 1 else body[1]  # 1 is MQTT 3.1.1's code for it
    if code >= _FAILURE:
        text = Text.of("detail.broker_login", reason=_reason(CONNACK, code))
        raise Refused(text, permanent=code in _REFUSED_LOGIN)
    properties = Properties(PacketTypes.CONNACK)
    properties.unpack(body[2:])
    return BrokerLimits(
        min(keepalive_s, getattr(properties, "ServerKeepAlive", 0) or keepalive_s),
        getattr(properties, "MaximumPacketSize", MAX_PACKET_BYTES),
        min(_MAX_IN_FLIGHT, getattr(properties, "ReceiveMaximum", _MAX_IN_FLIGHT)),
    )


def encode_subscribe(packet_id: int, qos_by_topic: Mapping[str, int]) -> bytes:
    filters = (_string(topic) + bytes([qos]) for topic, qos in qos_by_topic.items())
    return _packet(0x82, packet_id.to_bytes(2), b"\0", *filters)


def check_suback(body: bytes) -> None:
    """Raise Refused unless every subscription was granted."""
    properties, at = _number(body, 2)
    for code in body[at + properties :]:
        if code >= _FAILURE:
            text = Text.of("detail.broker_subscription", reason=_reason(SUBACK, code))
            raise Refused(text, permanent=True)


def encode_publish(packet_id: int, topic: str, payload: bytes, retain: bool) -> bytes:
    """Return a PUBLISH at QoS 1, with no properties."""
    return _packet(0x32 | retain, _string(topic), packet_id.to_bytes(2), b"\0", payload)


def decode_puback(body: bytes) -> tuple[int, bool]:
    """Return the packet identifier, and whether the broker accepted the message."""
    return int.from_bytes(body[:2]), len(body) < 3 or body[2] < _FAILURE


class Splitter:
    """Cuts a stream into messages, their acknowledgements, and other packets."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._missing = 0  # bytes until the packet in `_pieces` can be cut out
        self._surplus = 0  # bytes of an overlong packet that are still to be skipped

    def feed(self, data: bytes) -> tuple[list[Message], bytes, list[Packet]]:
        """Return the messages that are now whole, their PUBACKs, and the other packets."""
        if self._surplus:
            self._surplus, data = max(0, self._surplus - len(data)), data[self._surplus :]
        self._pieces.append(data)
        self._missing -= len(data)
        if self._missing > 0:
            return [], b"", []
        data = b"".join(self._pieces)
        messages, acks, others, start, size = [], [], [], 0, len(data)
        while start < size:
            length, body = _number(data, start + 1)
            end = body + length
            needed = body + _KEPT_BYTES if length > MAX_PACKET_BYTES else end
            if needed > size:
                self._missing = needed - size
                break
            if data[start] >> 4 == PUBLISH:
                at = body + 2 + (data[body] << 8 | data[body + 1])
                topic = data[body + 2 : at]
                if data[start] & 0x06:
                    acks.append(b"\x40\x02" + data[at : at + 2])
                    at += 2
                properties, at = _number(data, at)
                payload = data[at + properties : needed]
                messages.append((topic, payload if needed == end else payload + CUT_SHORT))
            else:
                others.append((data[start] >> 4, data[body:needed]))
            start = end
        self._surplus += max(0, start - size)
        self._pieces = [data[start:]]
        return messages, b"".join(acks), others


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


def _packet(first_byte: int, *parts: bytes) -> bytes:
    header, length = bytearray([first_byte]), sum(map(len, parts))
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return b"".join((header, bytes([length]), *parts))


def _string(text: str) -> bytes:
    data = text.encode()
    return len(data).to_bytes(2) + data


def _reason(packet_type: int, code: int) -> str:
    return str(ReasonCode(packet_type, identifier=code)).lower()
