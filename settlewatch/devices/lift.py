"""The lift test: a gauge raised on a block must show that much heave, and no other gauge any."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

type Heads = Mapping[str, float]  # mm of liquid by point, counted so that sinking raises it

_STEADY_MM = 0.3
_MOST_LOOKS = 30


class Verdict(NamedTuple):
    point: str
    passed: bool
    lifted_mm: float  # the settlement shown on the block; it should be minus its thickness
    returned_mm: float  # and after it was put back
    advice: str


def steady_heads(read: Callable[[], Heads]) -> Heads | None:
    """Read until the liquid has stopped swinging; None if it never does."""
    last = read()
    for _ in range(_MOST_LOOKS):
        heads = read()
        if all(abs(heads[point] - last[point]) <= _STEADY_MM for point in heads):
            return heads
        last = heads
    return None


def settlement_mm(point: str, before: Heads, after: Heads) -> float:
    """The gauge's change less the liquid's own, which is what the other gauges agree on."""
    others = sorted((after[name] - before[name] for name in before if name != point), key=abs)
    return after[point] - before[point] - (others[(len(others) - 1) // 2] if others else 0.0)


def judge(point: str, block_mm: float, before: Heads, lifted: Heads, back: Heads) -> Verdict:
    lifted_mm, returned_mm = (
        settlement_mm(point, before, lifted),
        settlement_mm(point, before, back),
    )
    tolerance_mm = 0.2 + 0.02 * block_mm
    own_mm = abs(lifted[point] - before[point])
    movers = [
        name
        for name in before
        if name != point and abs(lifted[name] - before[name]) > block_mm / 2 > own_mm
    ]
    if len(movers) == 1:
        advice = f"{movers[0]} moved instead. Check the addresses of both in the site file."
    elif abs(lifted_mm + block_mm) > tolerance_mm:
        advice = _advice(-lifted_mm / block_mm, tolerance_mm / block_mm)
    elif abs(returned_mm) > tolerance_mm:
        advice = "It did not come back. Check its seat, and the tube for air."
    else:
        advice = ""
    return Verdict(point, not advice, round(lifted_mm, 2), round(returned_mm, 2), advice)


def _advice(gain: float, tolerance: float) -> str:
    """`gain` is the heave shown over the true heave."""
    size = abs(gain)
    if size < 0.05:
        return (
            "It hardly moved. Check its valve and tube, its address, and the profile's "
            "register, order and scale with `settlewatch probe`."
        )
    remedies = []
    if gain < 0:
        remedies.append(
            'The sign is reversed: add invert = ["level_mm"] to the point, or remove it.'
        )
    decade = 10.0 ** round(math.log10(size))
    if 1 + tolerance < size < 1.1:
        remedies.append(
            f"It reads {size:.3f} times too much, as a gauge scaled for water does in antifreeze: "
            'give the point unit = "mm-water" and the circuit its fluid.'
        )
    elif abs(size - 1) > tolerance:
        factor = 1 / decade if abs(size / decade - 1) < 0.1 else 1 / size
        remedies.append(f"The scale is wrong: multiply the profile's scale by {factor:.3g}.")
    return " ".join(remedies)
