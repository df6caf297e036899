"""How a process knows, and says, that its own parts are working."""

import threading
import time
from collections.abc import Callable

from msgspec import Struct

from settlewatch.domain.text import Text
from settlewatch.domain.times import now_ms

# A part of the service. It runs in a thread of its own until the event is set.
type Part = Callable[[threading.Event], None]


class SystemFault(Struct, frozen=True):
    """`text` says what happened and what to do, with no secrets, and `detail` is its English."""

    cause: str  # stable, such as "disk-full"; one system alarm stands for each
    detail: str  # empty until the report leaves its process; all that version 0.1 writes and reads
    since_ms: int
    text: Text | None = None

    @property
    def wording(self) -> str | Text:
        return self.text or self.detail


class HealthReport(Struct, frozen=True):
    sender: str
    time_ms: int
    faults: tuple[SystemFault, ...]
    figures: dict[str, float]


class Health:
    """A thread-safe board of one process's faults, figures and signs of life."""

    def __init__(self, sender: str) -> None:
        self.sender = sender
        self._lock = threading.Lock()
        self._faults: dict[str, SystemFault] = {}
        self._figures: dict[str, float] = {}
        self._due_s: dict[str, float] = {}

    def fail(self, cause: str, text: Text) -> None:
        with self._lock:
            known = self._faults.get(cause)
            since_ms = known.since_ms if known else now_ms()
            self._faults[cause] = SystemFault(cause, "", since_ms, text)

    def recover(self, cause: str) -> None:
        with self._lock:
            self._faults.pop(cause, None)

    def count(self, name: str, amount: float = 1) -> None:
        with self._lock:
            self._figures[name] = self._figures.get(name, 0) + amount

    def gauge(self, name: str, value: float) -> None:
        with self._lock:
            self._figures[name] = value

    def beat(self, part: str, within_s: float) -> None:
        """Promise another beat within `within_s`; a broken promise is a stall."""
        with self._lock:
            self._due_s[part] = time.monotonic() + within_s

    def stalled(self) -> dict[str, float]:
        """Parts that are overdue, with the seconds by which they are."""
        now_s = time.monotonic()
        with self._lock:
            return {part: now_s - due_s for part, due_s in self._due_s.items() if due_s < now_s}

    def report(self) -> HealthReport:
        time_ms = now_ms()
        stalls = [
            SystemFault(
                f"stalled:{part}",
                "",
                time_ms - round(late_s * 1000),
                Text.of("detail.stalled", part=part),
            )
            for part, late_s in self.stalled().items()
        ]
        with self._lock:
            faults = (*self._faults.values(), *stalls)
            return HealthReport(self.sender, time_ms, faults, dict(self._figures))
