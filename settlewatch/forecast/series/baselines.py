"""Simple forecasts: yardsticks for the learned models, and their fallback."""

from dataclasses import dataclass

import numpy as np

from settlewatch.domain.arrays import Floats, Indices


@dataclass(frozen=True)
class Line:
    """From the last value, at the least-squares slope of the last `window` steps."""

    window: int
    persistence: float = 1.0  # the share of the slope that is left after each step

    def changes(self, value: Floats, origins: Indices, steps_ahead: Floats | Indices) -> Floats:
        """Return the forecast changes, as (origins, steps_ahead)."""
        back = np.arange(self.window + 1)
        used = np.minimum(origins, self.window)[:, None]
        weights = (used / 2 - back) * (back <= used)
        past = value[np.maximum(origins[:, None] - back, 0)] - value[origins, None]
        slope = (weights * past).sum(1) / np.maximum((weights**2).sum(1), 1e-9)
        keep = self.persistence
        steps = steps_ahead if keep == 1 else keep * (1 - keep**steps_ahead) / (1 - keep)
        return np.outer(slope, steps)


BASELINES = {
    "last-value": Line(0),
    "straight-line": Line(14),
    "damped-trend": Line(4, 0.92),
}
