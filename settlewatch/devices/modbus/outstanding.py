"""What one slave still owes, and how long it takes. No I/O: times are given.

An RTU reply carries no transaction number, so a late reply looks like the answer to any later
request of the same shape. A shape is therefore not used for anything else while a reply of that
shape may still come.
"""

from collections import deque
from statistics import median_high
from typing import NamedTuple

from settlewatch.devices.modbus.frames import Request, Shape

_FORGET_S = 120.0
_FENCES = 2


class Debt(NamedTuple):
    request: Request
    sweep: int
    sent_s: float


class Ledger:
    def __init__(self, horizon_s: float) -> None:
        self._least_horizon_s = horizon_s
        self._debts: list[Debt] = []
        self._sent_s: dict[Shape, float] = {}
        self._answered_s = float("-inf")  # when the newest request that was answered was sent
        self._delays_s: deque[float] = deque(maxlen=3)

    @property
    def delay_s(self) -> float | None:
        """The slave's usual time to answer; one late reply does not change it."""
        return median_high(self._delays_s) if self._delays_s else None

    def is_clear(self, request: Request, sweep: int, now_s: float) -> bool:
        """Whether any reply of this request's shape would be a right answer to it."""
        if not self._debts:
            return True
        self._write_off(now_s)
        return all(
            (debt.request, debt.sweep) == (request, sweep)
            for debt in self._debts
            if debt.request.shape == request.shape
        )

    def sent(self, request: Request, sweep: int, now_s: float) -> None:
        self._write_off(now_s)
        self._debts.append(Debt(request, sweep, now_s))
        self._sent_s[request.shape] = now_s

    def settle(self, shape: Shape) -> float:
        """Settle the oldest debt of that shape, and return when its request was sent.

        If the reply was to a newer one, keeping the newer debt is still the safer mistake.
        """
        debt = next((debt for debt in self._debts if debt.request.shape == shape), None)
        if debt is None:
            return self._sent_s[shape]
        self._debts.remove(debt)
        self._answered_s = max(self._answered_s, debt.sent_s)
        return debt.sent_s

    def answered(self, shape: Shape, now_s: float, *, awaited: bool) -> None:
        delay_s = now_s - self.settle(shape)
        # The answer to a retry may be to either try, and so says nothing about the delay.
        retried = awaited and any(debt.request.shape == shape for debt in self._debts)
        if not retried and delay_s < _FORGET_S:
            self._delays_s.append(delay_s)

    def refused(self, now_s: float) -> None:
        """An exception has no length, so it settles a debt only if there is no other."""
        if len(self._debts) == 1:
            self.answered(self._debts[0].request.shape, now_s, awaited=False)
        elif self._debts:
            self._answered_s = self._debts[-1].sent_s

    def forgive(self) -> None:
        self._debts.clear()

    def _write_off(self, now_s: float) -> None:
        """Time alone does not clear a debt, as a stalled link may hold replies for long.

        Either a later request has been answered, or two other shapes have been tried since.
        """
        if not self._debts:
            return
        horizon_s = max(self._least_horizon_s, 2 * max(self._delays_s, default=0))
        newest = dict.fromkeys(debt.request.shape for debt in reversed(self._debts))
        fenced = list(newest)[:_FENCES]
        self._debts = [
            debt
            for debt in self._debts
            if now_s - debt.sent_s < horizon_s
            or (
                now_s - debt.sent_s < _FORGET_S
                and debt.sent_s >= self._answered_s
                and debt.request.shape in fenced
            )
        ]
