"""Warning time and false alarms on simulated daily values: python -m benchmarks.forecast_alarm

A point's outlook is taken each day against a limit of 10 mm. No thermal correction is applied, so
seasons and weather reach the forecast in full. The baseline alarms when a straight line through
the last 14 days reaches the limit within 30.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from settlewatch.domain.assessment import DailySeries, Limit
from settlewatch.domain.times import DAY_MS
from settlewatch.forecast.limits.trend import steady_rise
from settlewatch.forecast.outlook import outlook

LIMIT_MM = 10.0
DAYS = np.arange(400)


@dataclass(frozen=True)
class Ground:
    noise_mm: float
    weather_mm: float  # standard deviation of a wander that lasts about five days
    seasonal_mm: float  # amplitude


GROUNDS = {
    "calm": Ground(0.05, 0.05, 0.3),
    "usual": Ground(0.15, 0.25, 1.5),
    "rough": Ground(0.3, 0.6, 3.0),
}
# Each is the true settlement, by the days since it began.
MOVEMENTS = {
    "steady 0.35 mm a day": lambda age: 0.35 * age,
    "steady 0.1 mm a day": lambda age: 0.1 * age,
    "steady 0.8 mm a day": lambda age: 0.8 * age,
    "speeding up": lambda age: 2.2 * (age / 30) ** 2,
    "quiet": lambda age: 0.0 * age,
    "a step of 4 mm": lambda age: 4.0 * (age > 0),
    "fading toward 5 mm": lambda age: -5 * np.expm1(-age / 20),
}


def disturbance_mm(ground: Ground, random: np.random.Generator) -> np.ndarray:
    weather = lfilter([0.6], [1, -0.8], random.standard_normal(len(DAYS) + 20))[20:]
    season = np.sin(2 * np.pi * (DAYS / 365.25 + random.random()))
    value = ground.weather_mm * weather + ground.seasonal_mm * season
    value += ground.noise_mm * random.standard_t(5, len(DAYS))
    return value - value[0]


def ours(value_mm: np.ndarray) -> bool:
    # Nothing is confident without a trend; skipping the other days only saves time.
    if not steady_rise(DAYS[: len(value_mm)].astype(float), value_mm, LIMIT_MM):
        return False
    ahead = outlook(
        DailySeries(
            point="A3",
            quantity="settlement_mm",
            time_ms=(DAYS[: len(value_mm)] * DAY_MS).tolist(),
            value=value_mm.tolist(),
            limits=(Limit(criterion="settlement", value=LIMIT_MM, grade=2),),
        )
    )
    return bool(ahead and ahead.to_limits[0].confident)


def straight_line(value_mm: np.ndarray) -> bool:
    recent = value_mm[-14:]
    day = np.arange(len(recent)) - (len(recent) - 1) / 2
    return bool(recent.mean() + day @ recent / (day @ day) * (day[-1] + 30) >= LIMIT_MM)


def outcome(alarm, records: list[np.ndarray]) -> str:
    """Days are counted to the first reading at the limit."""
    warnings, false_alarms = [], 0
    for value_mm in records:
        reached = np.flatnonzero(value_mm >= LIMIT_MM)
        end = reached[0] if len(reached) else len(value_mm)
        first = next((day for day in range(6, end) if alarm(value_mm[: day + 1])), end)
        if len(reached):
            warnings.append(end - first)
        else:
            false_alarms += first < end
    parts = [f"warning {min(warnings)} / {np.median(warnings):.0f} d"] if warnings else []
    if quiet := len(records) - len(warnings):
        parts.append(f"false {false_alarms} of {quiet}")
    return ", ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20, help="for each case")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    print(f"{'Warning: least / median':30} {'Settlewatch':36} Straight line")
    for name, movement in MOVEMENTS.items():
        for kind, ground in GROUNDS.items():
            records = [
                disturbance_mm(ground, random) + movement((DAYS - random.integers(60)).clip(0))
                for _ in range(arguments.points)
            ]
            print(
                f"{name:22} {kind:7} {outcome(ours, records):36} {outcome(straight_line, records)}"
            )


if __name__ == "__main__":
    main()
