"""How forecasts did against what happened."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from settlewatch.domain.outlook import TrackRecord


def track_record(
    forecasts: Iterable[tuple[int, float, float, float, float, float]],
) -> tuple[TrackRecord, ...]:
    """Score rows of (days, origin_value, median, lower, upper, actual), by days ahead.

    A row with a missing number is left out.
    """
    by_days = defaultdict(list)
    for days, *numbers in forecasts:
        by_days[int(days)].append(numbers)
    records = []
    for days, rows in sorted(by_days.items()):
        table = np.array(rows, dtype=float)
        origin, median, lower, upper, actual = table[np.isfinite(table).all(1)].T
        if len(actual):
            records.append(
                TrackRecord(
                    days=days,
                    count=len(actual),
                    error_mm=float(np.abs(median - actual).mean()),
                    naive_error_mm=float(np.abs(origin - actual).mean()),
                    inside_share=float(((lower <= actual) & (actual <= upper)).mean()),
                )
            )
    return tuple(records)
