"""Modbus requests, and finding their replies among echoes, noise and heartbeats. No I/O."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

READS = (3, 4)
EXCEPTION = 0x80
_MBAP_BYTES = 6

# Address, function and byte count: all that an RTU reply says about its request.
# Writes and exceptions have no count.
type Shape = tuple[int, int, int]


class Request(NamedTuple):
    address: int
    function: int
    register: int
    amount: int  # the number of registers to read, or the value to write

    @property
    def shape(self) -> Shape:
        return self.address, self.function, 2 * self.amount if self.function in READS else 0

    @property
    def message(self) -> bytes:
        if self.function == 16:
            return struct.pack(">BBHHBH", self.address, 16, self.register, 1, 2, self.amount)
        return struct.pack(">BBHH", *self)


class Reply(NamedTuple):
    shape: Shape
    data: bytes  # the registers, the confirmation of a write, or an exception's code
    transaction: int | None = None  # Modbus TCP only

    @property
    def exception(self) -> int | None:
        return self.data[0] if self.shape[1] & EXCEPTION else None


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ 0xA001 * (crc & 1)
    return crc


_CRC_TABLE = tuple(map(_crc_of_byte, range(256)))


def crc16(data: bytes) -> int:
    """Return the CRC-16/MODBUS of `data`: polynomial 0x8005, reflected, starting from 0xFFFF."""
    crc = 0xFFFF
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return crc


def rtu_frame(message: bytes) -> bytes:
    return message + crc16(message).to_bytes(2, "little")


def tcp_frame(message: bytes, transaction: int) -> bytes:
    return struct.pack(">HHH", transaction, 0, len(message)) + message


def crc_holds(frame: bytes) -> bool:
    return crc16(frame[:-2]) == int.from_bytes(frame[-2:], "little")


def message_bytes(shape: Shape) -> int:
    """The length of a reply, without its CRC or TCP header."""
    _, function, count = shape
    return 3 if function & EXCEPTION else 3 + count if function in READS else 6


class Parser:
    """Frames by expected length and checksum, never by timing, which USB and 4G destroy."""

    def __init__(self, *, tcp: bool) -> None:
        self.tcp = tcp
        self.echoed = False  # the request came back
        self.damaged: list[Shape] = []  # replies of the right length with a wrong CRC
        self.noise_bytes = 0
        self._shapes: set[Shape] = set()
        self._buffer = b""
        self._echo = b""

    def begin(self, request: Request, frame: bytes, *, echo: bool) -> None:
        """Start an exchange. With `echo`, the first copy of `frame` is not a reply."""
        self._shapes |= {request.shape, (request.address, request.function | EXCEPTION, 0)}
        self.noise_bytes += len(self._buffer)
        self._buffer, self._echo = b"", frame if echo else b""
        self.echoed, self.damaged = False, []

    def feed(self, data: bytes) -> list[Reply]:
        self._buffer += data
        return list(self._replies())

    def _replies(self) -> Iterator[Reply]:
        header, trailer = (_MBAP_BYTES, 0) if self.tcp else (0, 2)
        while len(buffer := self._buffer) >= header + 3:
            # An echo and a stray zero can pass for a reply, CRC and all, so the echo goes first.
            if self._echo and self._echo.startswith(buffer[: len(self._echo)]):
                if len(buffer) < len(self._echo):
                    return
                self._buffer, self._echo, self.echoed = buffer[len(self._echo) :], b"", True
                continue
            address, function, count = buffer[header : header + 3]
            shape = address, function, count if function in READS else 0
            size = message_bytes(shape)
            if shape in self._shapes and (not self.tcp or buffer[2:6] == size.to_bytes(4, "big")):
                end = header + size + trailer
                if len(buffer) < end:
                    return
                if self.tcp or crc_holds(buffer[:end]):
                    self._buffer = buffer[end:]
                    data = buffer[header + (3 if function in READS else 2) : header + size]
                    yield Reply(shape, data, int.from_bytes(buffer[:2]) if self.tcp else None)
                    continue
                # A damaged echo would look the same, if it starts as the reply does.
                if not self._echo.startswith(buffer[:3]):
                    self.damaged = [*self.damaged[-7:], shape]
            self._buffer = buffer[1:]
            self.noise_bytes += 1
