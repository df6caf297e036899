"""Modbus slaves on a pseudo-terminal or a TCP port, for the simulator."""

import os
import select
import socket
import struct
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from settlewatch.config.profile import MAX_READ
from settlewatch.devices.modbus.frames import (
    EXCEPTION,
    READS,
    Request,
    crc_holds,
    rtu_frame,
    tcp_frame,
)
from settlewatch.domain.health import Part

# The registers, from 0, of the slave that a request is for; None if it is silent.
type Registers = Callable[[Request], bytes | None]

_RTU_REQUEST_BYTES = 8
_MOST_CLIENTS = 32
_SLICE_S = 0.1


def answer(message: bytes, registers: Registers) -> bytes | None:
    """The reply to a request, both without CRC or TCP header."""
    request = Request(*struct.unpack(">BBHH", message[:6].ljust(6, b"\0")))
    image = registers(request)
    if image is None:
        return None
    if request.function not in READS:
        code = 1
    elif not 1 <= request.amount <= MAX_READ:
        code = 3
    elif 2 * (request.register + request.amount) > len(image):
        code = 2
    else:
        return bytes(request.shape) + image[2 * request.register :][: 2 * request.amount]
    return bytes([request.address, request.function | EXCEPTION, code])


@contextmanager
def on_pseudo_terminal(registers: Registers) -> Iterator[str]:
    """Serve Modbus RTU, and give the terminal's path."""
    ours, theirs = os.openpty()  # holding their end too lets masters come and go
    with ExitStack() as stack:
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        stack.enter_context(_running(lambda stop: _serve_rtu(ours, registers, stop)))
        yield os.ttyname(theirs)


@contextmanager
def on_tcp(registers: Registers, host: str, port: int) -> Iterator[int]:
    """Serve Modbus TCP, and give the port's number."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with (
        socket.create_server((host, port), family=family) as server,
        _running(lambda stop: _serve_tcp(server, registers, stop)),
    ):
        yield server.getsockname()[1]


@contextmanager
def _running(serve: Part) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=serve, args=(stop,), name="simulator", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _serve_rtu(terminal: int, registers: Registers, stop: threading.Event) -> None:
    buffer = b""
    while not stop.is_set():
        if select.select([terminal], [], [], _SLICE_S)[0]:
            # As on a real line, a request that another has followed is no longer answered.
            buffer = (buffer + os.read(terminal, 4096))[-_RTU_REQUEST_BYTES:]
            if len(buffer) == _RTU_REQUEST_BYTES and crc_holds(buffer):
                reply, buffer = answer(buffer[:-2], registers), b""
                with suppress(BlockingIOError):  # a slave that is answering hears no retry
                    os.read(terminal, 4096 if reply else 0)
                with suppress(BlockingIOError):  # nobody is reading
                    os.write(terminal, rtu_frame(reply) if reply else b"")


def _serve_tcp(server: socket.socket, registers: Registers, stop: threading.Event) -> None:
    buffers: dict[socket.socket, bytes] = {}
    while not stop.is_set():
        for ready in select.select([server, *buffers], [], [], _SLICE_S)[0]:
            if ready is server:
                client, _ = server.accept()
                client.settimeout(1)
                buffers[client] = b""
                continue
            try:
                if data := ready.recv(4096):
                    buffers[ready] = _answer_tcp(ready, buffers[ready] + data, registers)
                    continue
            except OSError:
                pass
            del buffers[ready]
            ready.close()
        for client in list(buffers)[:-_MOST_CLIENTS]:
            del buffers[client]
            client.close()
    for client in buffers:
        client.close()


def _answer_tcp(client: socket.socket, buffer: bytes, registers: Registers) -> bytes:
    """Answer each whole request, and return the rest."""
    while len(buffer) >= (end := 6 + int.from_bytes(buffer[4:6])):
        if reply := answer(buffer[6:end], registers):
            client.sendall(tcp_frame(reply, int.from_bytes(buffer[:2])))
        buffer = buffer[end:]
    return buffer
