"""Read one sensor's channels, by its profile."""

from collections.abc import Iterable

from settlewatch.config.profile import Channel, Profile
from settlewatch.devices.decode import decode
from settlewatch.devices.modbus.frames import Request
from settlewatch.devices.modbus.master import TIMEOUT, UNANSWERED, Master
from settlewatch.devices.modbus.plan import Block, Fit, Span, blocks_of, cover, reads_for
from settlewatch.domain.sweeps import Reading

type Readings = dict[str, Reading]
type Fetched = dict[Span, bytes | str]  # each value's bytes, or why there are none

_NOT_IN_THE_MAP = ("exception-2", "exception-3")


class Sensor:
    def __init__(self, address: int, profile: Profile, channels: Iterable[str]) -> None:
        self.address, self.profile = address, profile
        self.channels = {name: profile.channels[name] for name in channels}
        self._blocks = blocks_of(profile, self.channels)
        self._silent = True  # so it may just have been switched on

    def failed(self, code: str) -> Readings:
        return dict.fromkeys(self.channels, code)

    def read(
        self, master: Master, *, extra_wait_s: float | None = None, gap_s: float = 0.0
    ) -> Readings:
        """One try. Raises LinkError if the link breaks."""
        gap_s = max(gap_s, self.profile.gap.seconds)
        readings = self._measure(master, extra_wait_s, gap_s)
        was_silent, self._silent = self._silent, all(r == TIMEOUT for r in readings.values())
        if self.profile.warm_up and was_silent and not self._silent:
            master.listen(self.profile.warm_up.seconds)
            return self._measure(master, extra_wait_s, gap_s)
        return readings

    def _measure(self, master: Master, extra_wait_s: float | None, gap_s: float) -> Readings:
        if trigger := self.profile.trigger:
            if master.echoes is None:  # a read shows it, and the write depends on it
                self._fetch(master, self._blocks[0], extra_wait_s, gap_s)
            request = Request(self.address, trigger.function, trigger.register, trigger.value)
            outcome = master.ask(request, gap_s=gap_s, extra_wait_s=extra_wait_s)
            if isinstance(outcome, str):  # its registers would hold the last measurement
                return self.failed(outcome)
            master.listen(trigger.wait.seconds)
        fetched: Fetched = {}
        for block in self._blocks:
            silence = next((code for code in fetched.values() if code in UNANSWERED), None)
            fetched |= (
                dict.fromkeys(block, silence)
                if silence
                else self._fetch(master, block, extra_wait_s, gap_s)
            )
        return self.interpret(fetched)

    def interpret(self, fetched: Fetched) -> Readings:
        for check in self.profile.expect:
            status = fetched[Span(check.function, check.register, 1)]
            if isinstance(status, str):
                return self.failed(status)
            if int.from_bytes(status) not in check.values:
                return self.failed("device-error")
        return {name: _reading(name, channel, fetched) for name, channel in self.channels.items()}

    def _fetch(
        self, master: Master, block: Block, extra_wait_s: float | None, gap_s: float
    ) -> Fetched:
        """Read a block with requests that no late reply could be mistaken for."""
        fetched: Fetched = {}
        refused: set[Fit] = set()
        while missing := [span for span in block if span not in fetched]:
            for fit, read in reads_for(block, block.index(missing[0])):
                request = Request(self.address, *read)
                if (fit not in refused or read == cover(block)) and master.is_unambiguous(request):
                    break
            else:
                return dict.fromkeys(missing, TIMEOUT) | fetched
            outcome = master.ask(request, gap_s=gap_s, extra_wait_s=extra_wait_s)
            if isinstance(outcome, bytes):
                fetched |= _cut(outcome, read, block)
            elif outcome in _NOT_IN_THE_MAP and read != cover(block):
                refused.add(fit)  # it may refuse all but the plain read; that is no fault
            else:
                return dict.fromkeys(missing, outcome) | fetched
        return fetched


def _cut(data: bytes, read: Span, block: Block) -> Fetched:
    return {
        span: data[2 * (span.register - read.register) : 2 * (span.end - read.register)]
        for span in block
        if read.register <= span.register and span.end <= read.end
    }


def _reading(name: str, channel: Channel, fetched: Fetched) -> Reading:
    data = fetched[Span(channel.function, channel.register, channel.width)]
    decimals: bytes | str = b""
    if channel.decimals_register is not None:
        decimals = fetched[Span(channel.function, channel.decimals_register, 1)]
    if isinstance(data, str):
        return data
    if isinstance(decimals, str):
        return decimals
    return decode(name, channel, data, int.from_bytes(decimals))
