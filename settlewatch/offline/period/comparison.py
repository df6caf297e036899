"""Measured modes against an earlier record or a prediction. A longer period is less stiffness."""

from collections.abc import Sequence

import msgspec
import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from settlewatch.offline.period.modes import Mode, modal_assurance
from settlewatch.offline.tables import plain

# Temperature, moisture and wind move a sound building's period by a few per cent.
WEATHER_PERCENT = 5.0
WATCH_PERCENT = 2.0


class Change(msgspec.Struct, frozen=True):
    """Of one earlier mode. `margin_percent` is the 95 % margin of the change in period."""

    earlier_hz: float
    now_hz: float | None = None
    period_change_percent: float | None = None
    margin_percent: float | None = None
    stiffness_change_percent: float | None = None
    shape_likeness: float | None = None


class Comparison(msgspec.Struct, frozen=True):
    """`finding` is "lengthened", "watch", "unchanged", "shortened" or "unknown"."""

    finding: str
    verdict: str
    changes: list[Change]


def against_earlier(modes: Sequence[Mode], earlier: Sequence[Mode]) -> Comparison:
    """Compare modes paired by shape and frequency. The sensors must stand where they stood."""
    pairs = _pairs(modes, earlier)
    changes = [
        _change(old, *pairs[at]) if at in pairs else Change(old.frequency_hz)
        for at, old in enumerate(earlier)
    ]
    # The lowest modes are the surest, and a change within its margin is no change.
    clear = [
        each.period_change_percent
        for each in changes[:3]
        if each.period_change_percent
        and abs(each.period_change_percent) > (each.margin_percent or 0)
    ]
    longest, shortest = max(clear, default=0), min(clear, default=0)
    if longest > WEATHER_PERCENT:
        verdict = f"A period is {longest:.1f} % longer: too much for weather. Inspect for damage."
        return Comparison("lengthened", verdict, changes)
    if 0 not in pairs:
        verdict = (
            "The lowest mode is not in both records, so damage cannot be ruled out. "
            "Check the sensors' places, and record for longer."
        )
        return Comparison("unknown", verdict, changes)
    if longest > WATCH_PERCENT:
        verdict = f"A period is {longest:.1f} % longer, as weather can make it. Record again."
        return Comparison("watch", verdict, changes)
    if (margin := changes[0].margin_percent or 0) > WEATHER_PERCENT:
        verdict = (
            f"The records are too short to show a change under {margin:.0f} %. Record for longer."
        )
        return Comparison("unknown", verdict, changes)
    if shortest < -WATCH_PERCENT:
        verdict = f"A period is {-shortest:.1f} % shorter; none is clearly longer."
        return Comparison("shortened", verdict, changes)
    return Comparison("unchanged", "No period has clearly changed by more than 2 %.", changes)


def against_prediction(period_s: float, predicted_s: float, upper_s: float | None = None) -> str:
    """Compare a measured period with a prediction. Only a model's interval makes it suspect."""
    ratio = f"The period is {period_s / predicted_s:.2f} times the predicted {predicted_s:.3f} s"
    if upper_s is None:
        return f"{ratio}."
    if period_s > upper_s:
        return f"{ratio}, and above its 90 % interval: unusually soft. Inspect the building."
    return f"{ratio}, and not above its 90 % interval."


def _pairs(modes: Sequence[Mode], earlier: Sequence[Mode]) -> dict[int, tuple[Mode, float | None]]:
    """Return, for each earlier mode that is found again, the new mode and their shapes' MAC."""
    if not modes or not earlier:
        return {}
    shared = sorted({*map(plain, modes[0].shape)} & {*map(plain, earlier[0].shape)})

    def shapes(these: Sequence[Mode]) -> np.ndarray:
        named = [{plain(name): value for name, value in mode.shape.items()} for mode in these]
        return np.array([[shape[name] for name in shared] for shape in named])

    by_shape = len(shared) > 1
    alike = np.ones((len(earlier), len(modes)))
    if by_shape:
        alike = modal_assurance(shapes(earlier), shapes(modes))
    apart = abs(np.log(np.outer([m.frequency_hz for m in earlier], [m.period_s for m in modes])))
    # Squared, so that a shift of all modes is not read as each taking its neighbour's place.
    cost = np.where((alike > 0.7) & (apart < 0.7), apart**2 + 0.3 * (1 - alike), 1)
    return {
        int(old): (modes[new], float(alike[old, new]) if by_shape else None)
        for old, new in zip(*linear_sum_assignment(cost), strict=True)
        if cost[old, new] < 1
    }


def _change(old: Mode, new: Mode, alike: float | None) -> Change:
    ratio = old.frequency_hz / new.frequency_hz
    margin = 196 * np.hypot(old.frequency_sd_hz * old.period_s, new.frequency_sd_hz * new.period_s)
    period_percent, stiffness_percent = 100 * (ratio - 1), 100 * (ratio**-2 - 1)
    return Change(
        old.frequency_hz, new.frequency_hz, period_percent, float(margin), stiffness_percent, alike
    )
