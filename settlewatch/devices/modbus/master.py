"""One request at a time on a bus: its timing, and which reply belongs to which request."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from settlewatch.config.bus import Bus
from settlewatch.devices.modbus.frames import (
    EXCEPTION,
    READS,
    Parser,
    Reply,
    Request,
    message_bytes,
    rtu_frame,
    tcp_frame,
)
from settlewatch.devices.modbus.links import Link, LinkError
from settlewatch.devices.modbus.outstanding import OutstandingRequests
from settlewatch.domain.text import Text

TIMEOUT, CORRUPT, BUSY, NO_LINK = "timeout", "corrupt", "busy", "no-link"
UNANSWERED = (TIMEOUT, CORRUPT)
SAFE_GAP_S = 0.00175  # what the serial-line specification recommends above 19200 baud

# 5 and 6 say "later"; 11 is a converter's word that the slave did not answer.
_EXCEPTION_CODES = {5: BUSY, 6: BUSY, 11: TIMEOUT}
_LONGEST_WAIT_S = 6.0
_SLICE_S = 0.5


class Stopped(Exception):
    """The caller asked to stop."""


class Master:
    def __init__(self, bus: Bus, link: Link, least_gap_s: float = SAFE_GAP_S) -> None:
        self.link, self.stop = link, threading.Event()
        self.is_open = False
        self.problem: str | Text | None = None  # why the link last broke, or did not open
        self.echoes: bool | None = None
        self.counts: Counter[str] = Counter()  # requests, late replies, and each kind of failure
        self.trace: Callable[[str, bytes], None] = lambda direction, data: None
        self._tcp = bool(bus.endpoint and bus.endpoint.scheme.startswith("tcp"))
        self._character_s = bus.character_s
        self._gap_s = 0.0 if self._tcp else max(3.5 * bus.character_s, least_gap_s)
        self._parser = Parser(tcp=self._tcp)
        self._outstanding: dict[int, OutstandingRequests] = defaultdict(
            lambda: OutstandingRequests(link.horizon_s)
        )
        self._sweep = 0
        self._transaction = 0
        self._busy_s = 0.0  # when the line last carried a byte

    @property
    def noise_bytes(self) -> int:
        return self._parser.noise_bytes

    def open(self) -> None:
        if not self.is_open:
            with self._closing_on_error():
                self.link.open()
            self.is_open, self.echoes, self._busy_s = True, None, time.monotonic()

    def close(self) -> None:
        self.is_open = False
        with suppress(OSError):
            self.link.close()

    def next_sweep(self) -> None:
        """From here on, no reply to an earlier request is accepted."""
        self._sweep += 1

    def forget_outstanding(self) -> None:
        """Forget the unanswered requests. Only for callers that keep no values."""
        for outstanding in self._outstanding.values():
            outstanding.clear()

    def is_unambiguous(self, request: Request) -> bool:
        outstanding = self._outstanding[request.address]
        return self._tcp or outstanding.is_unambiguous(request, self._sweep, time.monotonic())

    def delay_s(self, address: int) -> float | None:
        return self._outstanding[address].delay_s

    def listen(self, duration_s: float) -> None:
        """Wait while reading the line, so that late replies are counted and timed."""
        until_s = time.monotonic() + duration_s
        with self._closing_on_error():
            while (left_s := until_s - time.monotonic()) > 0:
                self._record_late(self._receive(left_s))

    def ask(
        self, request: Request, *, gap_s: float = 0.0, extra_wait_s: float | None = None
    ) -> bytes | str:
        """The reply's data, or a quality code. `extra_wait_s` comes on top of the usual delay."""
        with self._closing_on_error():
            self._await_silence(max(gap_s, self._gap_s))
            if not self.is_unambiguous(request):
                return TIMEOUT
            wire_s = self._send(request)
            usual_s = 1.5 * (self.delay_s(request.address) or 0)
            extra_wait_s = self.link.least_wait_s if extra_wait_s is None else extra_wait_s
            wait_s = min(usual_s + extra_wait_s, _LONGEST_WAIT_S)
            outcome = self._await_reply(request, time.monotonic() + wire_s + wait_s)
        if request.function in READS and (self._parser.echoed or outcome not in UNANSWERED):
            self.echoes = self._parser.echoed
        self.counts["requests"] += 1
        if isinstance(outcome, str):
            self.counts[outcome] += 1
        return outcome

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except (LinkError, OSError) as error:
            self.close()
            if isinstance(error, LinkError):
                self.problem = error.text
            else:
                self.problem = Text.of("detail.link_broke", error=error.strerror or str(error))
            raise LinkError(self.problem) from None

    def _await_silence(self, gap_s: float) -> None:
        """Keep the gap after the last byte, but do not wait for ever on a babbling line."""
        give_up_s = time.monotonic() + gap_s + 64 * self._character_s + self.link.least_wait_s
        while True:
            time.sleep(max(self._busy_s + gap_s - time.monotonic(), 0))
            heard_s = self._busy_s
            self._record_late(self._receive(0))
            if self._busy_s == heard_s or time.monotonic() > give_up_s:
                return

    def _send(self, request: Request) -> float:
        """Returns the time that the request and its reply take on the wire."""
        self._transaction = self._transaction % 0xFFFF + 1
        message = request.message
        frame = tcp_frame(message, self._transaction) if self._tcp else rtu_frame(message)
        # Function 6 is confirmed by a copy of itself, which only earlier reads tell from an echo.
        echo = not self._tcp and (request.function != 6 or self.echoes is not False)
        self._parser.begin(request, frame, echo=echo)
        self._outstanding[request.address].sent(request, self._sweep, time.monotonic())
        self.trace("sent", frame)
        self.link.send(frame)
        self._busy_s = time.monotonic() + len(frame) * self._character_s
        return (len(frame) + message_bytes(request.shape) + 9) * self._character_s

    def _await_reply(self, request: Request, due_s: float) -> bytes | str:
        outstanding, noise_bytes = self._outstanding[request.address], self.noise_bytes
        refusal = request.address, request.function | EXCEPTION, 0
        while True:
            left_s = due_s - time.monotonic()
            replies = self._receive(max(left_s, 0))
            for reply in replies:
                ours = reply.transaction in (None, self._transaction)
                if ours and reply.shape in (request.shape, refusal):
                    self._record_late([other for other in replies if other is not reply])
                    return self._accept(request, reply)
            self._record_late(replies)
            if left_s <= 0:
                break
        if request.shape in self._parser.damaged:
            outstanding.remove_oldest(request.shape)
            return CORRUPT
        garbled = self.noise_bytes - noise_bytes >= message_bytes(request.shape) - 2
        return CORRUPT if garbled else TIMEOUT

    def _accept(self, request: Request, reply: Reply) -> bytes | str:
        if self._tcp:  # the transaction number tells whose even an exception is
            self._outstanding[request.address].answered(
                request.shape, time.monotonic(), awaited=True
            )
        else:
            self._record_reply(reply, awaited=True)
        if (code := reply.exception) is None:
            return reply.data
        return _EXCEPTION_CODES.get(code, f"exception-{code}")

    def _record_late(self, replies: list[Reply]) -> None:
        for reply in replies:
            self.counts["late"] += 1
            self._record_reply(reply, awaited=False)

    def _record_reply(self, reply: Reply, *, awaited: bool) -> None:
        outstanding = self._outstanding[reply.shape[0]]
        if reply.exception is None:
            outstanding.answered(reply.shape, time.monotonic(), awaited=awaited)
        else:
            outstanding.refused(time.monotonic())

    def _receive(self, wait_s: float) -> list[Reply]:
        if self.stop.is_set():
            raise Stopped
        data = self.link.receive(min(wait_s, _SLICE_S))
        if not data:
            return []
        self._busy_s = time.monotonic()
        self.trace("received", data)
        return self._parser.feed(data)
