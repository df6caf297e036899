"""Which reads fetch a profile's registers. No I/O."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from settlewatch.config.profile import MAX_READ, Profile

_MOST_PADDING = 4


class Span(NamedTuple):
    function: int
    register: int
    width: int

    @property
    def end(self) -> int:
        return self.register + self.width


# The values that one read fetches, in register order.
type Block = tuple[Span, ...]
type Fit = Literal["whole values", "inside the map", "past the map"]


def blocks_of(profile: Profile, channels: Iterable[str]) -> list[Block]:
    """Neighbouring values share a read, as far as the profile allows."""
    spans = {Span(check.function, check.register, 1) for check in profile.expect}
    for channel in (profile.channels[name] for name in channels):
        spans.add(Span(channel.function, channel.register, channel.width))
        if channel.decimals_register is not None:
            spans.add(Span(channel.function, channel.decimals_register, 1))
    blocks: list[Block] = []
    for span in sorted(spans):
        if blocks and _joins(blocks[-1], span, profile):
            blocks[-1] += (span,)
        else:
            blocks.append((span,))
    return blocks


def cover(block: Block) -> Span:
    first = block[0]
    return Span(first.function, first.register, max(span.end for span in block) - first.register)


def reads_for(block: Block, done: int) -> Iterator[tuple[Fit, Span]]:
    """The reads that fetch `block[done]`: the plain one, then those of other lengths.

    A reply of another length cannot be taken for the plain read's. No value is split between
    reads, as it could change between them. The least likely to be refused come first.
    """
    wanted, whole = block[done], cover(block)
    for end in range(len(block), done, -1):
        yield "whole values", cover(block[done:end])
    if done:
        yield "whole values", whole
    for width in range(wanted.width + 1, min(wanted.width + _MOST_PADDING + 1, whole.width)):
        register = min(wanted.register, whole.end - width)
        yield "inside the map", Span(whole.function, register, width)
    for width in range(whole.width + 1, min(whole.width + _MOST_PADDING, MAX_READ) + 1):
        if whole.register + width <= 0x10000:
            yield "past the map", whole._replace(width=width)


def _joins(block: Block, span: Span, profile: Profile) -> bool:
    read = cover(block)
    return (
        span.function == read.function
        and span.register - read.end <= profile.max_skip
        and span.end - read.register <= profile.max_read
    )
