"""Hold a jump back until the next readings show whether it is a step or a spike."""

from msgspec import Struct

type Sample = tuple[int, float, float | None]  # time_ms, value, temperature_c

_JITTERS_PER_JUMP = 5
_MEMORY = 48  # readings
_ERRATIC_ABOVE, _STEADY_BELOW = 6.0, 1.5  # spikes among the remembered readings


class Confirmer(Struct):
    value: float | None = None  # the last one accepted, or a stated baseline
    time_ms: int | None = None
    per_ms: float = 0.0
    jitter: float = 0.0  # the usual change from one reading to the next
    held: list[Sample] = []
    spikes: float = 0.0
    erratic: bool = False

    def offer(
        self, sample: Sample, least_jump: float, most_jump: float, sparse: bool
    ) -> tuple[list[Sample], bool]:
        """Return the samples that are now accepted, and whether they confirm a step."""
        jump = least_jump
        if _JITTERS_PER_JUMP * self.jitter > jump and not sparse:
            jump = max(jump, min(_JITTERS_PER_JUMP * self.jitter, most_jump))
        if self.spikes:
            self.spikes = self.spikes * (1 - 1 / _MEMORY) if self.spikes > 0.01 else 0.0
            self.erratic = self.spikes > (_STEADY_BELOW if self.erratic else _ERRATIC_ABOVE)
        if self.value is None or self._expected(sample, self.value, jump, sparse):
            if self.held:
                self._drop_held(self.value or 0.0, jump, sparse)
            if self.value is not None:
                self.jitter += (abs(sample[1] - self.value) - self.jitter) / 16
            self._accept(sample)
            return [sample], False
        if self.held and (self.held[0][1] > self.value) != (sample[1] > self.value):
            self._drop_held(self.value, jump, sparse)
        self.held.append(sample)
        # A logger's spike can last two readings. A survey is confirmed by one more.
        if len(self.held) < (2 if sparse else 3):
            return [], False
        return self._confirm(self.value, jump, sparse), True

    def shift(self, change: float) -> None:
        if self.value is not None:
            self.value += change
        self.held = [(time_ms, value + change, temp) for time_ms, value, temp in self.held]

    def _expected(self, sample: Sample, last: float, jump: float, sparse: bool) -> bool:
        change = sample[1] - last
        if abs(change) <= jump:
            return True
        if not sparse or self.time_ms is None:
            return False
        # Between surveys, a movement that goes on as before confirms itself.
        trend = self.per_ms * (sample[0] - self.time_ms)
        return change * trend > 0 and abs(change) <= 1.5 * abs(trend) + jump

    def _confirm(self, last: float, jump: float, sparse: bool) -> list[Sample]:
        """Accept as much of the step as every held reading shows, so no spike rides on it."""
        held = self.held
        least = min(range(len(held)), key=lambda index: abs(held[index][1] - last))
        value = held[least][1]
        accepted = [
            (time_ms, own if abs(own - value) <= jump else value, temperature_c)
            for time_ms, own, temperature_c in held[: least + 1]
        ]
        for sample in accepted:
            self._accept(sample)
        self.held = held[least + 1 :]
        while self.held and self._expected(self.held[0], accepted[-1][1], jump, sparse):
            accepted.append(self.held.pop(0))
            self._accept(accepted[-1])
        return accepted

    def _accept(self, sample: Sample) -> None:
        if self.time_ms is not None and self.value is not None:
            self.per_ms = (sample[1] - self.value) / (sample[0] - self.time_ms or 1)
        self.time_ms, self.value = sample[0], sample[1]

    def _drop_held(self, last: float, jump: float, sparse: bool) -> None:
        if not sparse:
            self.spikes += sum(abs(value - last) > 2 * jump for _, value, _ in self.held)
        self.held = []
