"""A child process that reads ahead from the broker, for the ingester.

A broker drops what a subscriber leaves unread for a few hundredths of a second in a burst, and
a thread can wait longer than that for Python's lock. So this process takes the bytes, decrypts
them, and holds them until the ingester asks. It ends when either side closes.

It is run by its path with no site packages, so it imports only the standard library.
"""

import json
import os
import select
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

_PIECE_BYTES = 1 << 20
_MEMORY_BYTES = 4 << 20
_FILE_BYTES = 4 << 30
_HANDSHAKE_S = 20
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

type Tls = tuple[str, str | None, str | None, str | None]  # host, ca_file, cert_file, key_file


@contextmanager
def reading_ahead(broker: socket.socket, tls: Tls | None, folder: str) -> Iterator[socket.socket]:
    """Hand `broker` to the child process, and give the plain socket that stands for it."""
    near, far = socket.socketpair()
    with near:
        with broker, far:
            descriptors = broker.fileno(), far.fileno()
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, json.dumps([descriptors, tls, folder])],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is the ingester's to handle
            )
        with process:
            try:
                assert process.stdout
                if failure := json.loads(process.stdout.readline() or '["os", "no child process"]'):
                    raise (ssl.SSLError if failure[0] == "tls" else OSError)(0, failure[1])
                yield near
                near.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.2)
            finally:
                process.kill()


class Backlog:
    """Bytes, first in and first out. Past a few megabytes they wait in a nameless file."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._head = bytearray()
        self._file: IO[bytes] | None = None
        self._start = self._end = 0
        self._tail: deque[bytes] = deque()  # what the file could not take

    @property
    def full(self) -> bool:
        return bool(self._tail)

    def add(self, data: bytes) -> None:
        if not self._end and not self._tail and len(self._head) < _MEMORY_BYTES:
            self._head += data
        elif self._tail or not self._spill(data):
            self._tail.append(data)

    def _spill(self, data: bytes) -> bool:
        with suppress(OSError):
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            if self._end < _FILE_BYTES and os.pwrite(self._file.fileno(), data, self._end) == len(
                data
            ):
                self._end += len(data)
                return True
        return False

    def first(self) -> bytearray:
        """The oldest bytes. The caller deletes those that it has passed on."""
        if not self._head and self._file and self._end:
            size = min(_MEMORY_BYTES, self._end - self._start)
            self._head += os.pread(self._file.fileno(), size, self._start)
            self._start += len(self._head)
            if self._start == self._end:
                self._start = self._end = self._file.truncate(0)
        elif not self._head and self._tail:
            self._head += self._tail.popleft()
        return self._head


def _receive(source: socket.socket) -> tuple[bytes, bool]:
    """What is there to read, and whether the connection is still open."""
    pieces: list[bytes] = []
    size, wanted = 0, 1 << 16
    try:
        while size < _PIECE_BYTES and (data := source.recv(wanted)):
            pieces.append(data)
            size += len(data)
        is_open = size >= _PIECE_BYTES
    except _WOULD_BLOCK:
        is_open = True
    except OSError:
        is_open = False
    return b"".join(pieces), is_open


def _send(target: socket.socket, data: bytearray) -> None:
    try:
        while data:
            del data[: target.send(data)]
    except _WOULD_BLOCK:
        pass
    except OSError:
        data.clear()  # the next read finds the connection closed


def _relay(broker: socket.socket, ingester: socket.socket, down: Backlog) -> None:
    up, broker_open, ingester_open = bytearray(), True, True
    while ingester_open and (broker_open or down.first()):
        listening = broker_open and not down.full
        writers = [broker] * bool(up) + [ingester] * bool(down.first())
        select.select([ingester] + [broker] * listening, writers, [])
        data = b""
        if listening:
            data, broker_open = _receive(broker)
            if data:
                down.add(data)
        _send(ingester, down.first())
        replies, ingester_open = _receive(ingester)
        up += replies
        _send(broker, up)
        if 0 < len(data) < 1 << 16:
            time.sleep(0.001)  # lets a stream of small messages gather


def _main(descriptors: list[int], tls: Tls | None, folder: str) -> None:
    broker, ingester = (socket.socket(fileno=descriptor) for descriptor in descriptors)
    failure = None
    try:
        if tls:
            host, ca_file, cert_file, key_file = tls
            context = ssl.create_default_context(cafile=ca_file)
            if cert_file:
                context.load_cert_chain(cert_file, key_file, password="")
            broker.settimeout(_HANDSHAKE_S)
            broker = context.wrap_socket(broker, server_hostname=host)
    except ssl.SSLError as error:
        failure = "tls", getattr(error, "verify_message", None) or str(error)
    except OSError as error:
        failure = "os", str(error)
    with suppress(BrokenPipeError):
        os.write(1, json.dumps(failure).encode() + b"\n")
    if not failure:
        broker.setblocking(False)
        ingester.setblocking(False)
        ingester.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _MEMORY_BYTES)
        _relay(broker, ingester, Backlog(folder))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
