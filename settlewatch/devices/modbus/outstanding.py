"""The requests that one slave has yet to answer. No I/O: times are given.

An RTU reply carries no transaction number, so a late reply looks like the answer to any later
request of the same shape. A shape is therefore not used for anything else while a reply of that
shape may still come.
"""

from collections import deque
from statistics import median_high
from typing import NamedTuple

from settlewatch.devices.modbus.frames import Request, Shape

_FORGET_S = 120.0
_KEPT_SHAPES = 2


class SentRequest(NamedTuple):
    request: Request
    sweep: int
    sent_s: float


class OutstandingRequests:
    def __init__(self, horizon_s: float) -> None:
        self._least_horizon_s = horizon_s
        self._requests: list[SentRequest] = []
        self._sent_s: dict[Shape, float] = {}
        self._answered_s = float("-inf")  # when the newest request that was answered was sent
        self._delays_s: deque[float] = deque(maxlen=3)

    @property
    def delay_s(self) -> float | None:
        """The slave's usual time to answer; one late reply does not change it."""
        return median_high(self._delays_s) if self._delays_s else None

    def is_unambiguous(self, request: Request, sweep: int, now_s: float) -> bool:
        """Whether any reply of this request's shape would be a right answer to it."""
        if not self._requests:
            return True
        self._expire(now_s)
        return all(
            (sent.request, sent.sweep) == (request, sweep)
            for sent in self._requests
            if sent.request.shape == request.shape
        )

    def sent(self, request: Request, sweep: int, now_s: float) -> None:
        self._expire(now_s)
        self._requests.append(SentRequest(request, sweep, now_s))
        self._sent_s[request.shape] = now_s

    def remove_oldest(self, shape: Shape) -> float:
        """Remove the oldest request of that shape, and return when it was sent.

        If the reply was to a newer one, keeping the newer request is still the safer mistake.
        """
        sent = next((sent for sent in self._requests if sent.request.shape == shape), None)
        if sent is None:
            return self._sent_s[shape]
        self._requests.remove(sent)
        self._answered_s = max(self._answered_s, sent.sent_s)
        return sent.sent_s

    def answered(self, shape: Shape, now_s: float, *, awaited: bool) -> None:
        delay_s = now_s - self.remove_oldest(shape)
        # The answer to a retry may be to either try, and so says nothing about the delay.
        retried = awaited and any(sent.request.shape == shape for sent in self._requests)
        if not retried and delay_s < _FORGET_S:
            self._delays_s.append(delay_s)

    def refused(self, now_s: float) -> None:
        """An exception has no length, so it answers a request only if there is no other."""
        if len(self._requests) == 1:
            self.answered(self._requests[0].request.shape, now_s, awaited=False)
        elif self._requests:
            self._answered_s = self._requests[-1].sent_s

    def clear(self) -> None:
        self._requests.clear()

    def _expire(self, now_s: float) -> None:
        """Drop old requests. Time alone is not enough, as a stalled link may hold replies for long.

        Either a later request has been answered, or two other shapes have been tried since.
        """
        if not self._requests:
            return
        horizon_s = max(self._least_horizon_s, 2 * max(self._delays_s, default=0))
        newest = dict.fromkeys(sent.request.shape for sent in reversed(self._requests))
        recent_shapes = list(newest)[:_KEPT_SHAPES]
        self._requests = [
            sent
            for sent in self._requests
            if now_s - sent.sent_s < horizon_s
            or (
                now_s - sent.sent_s < _FORGET_S
                and sent.sent_s >= self._answered_s
                and sent.request.shape in recent_shapes
            )
        ]
