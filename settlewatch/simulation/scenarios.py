"""What happens to a simulated building. Days count from the start of the simulation."""

from dataclasses import dataclass
from math import inf
from typing import Literal

import numpy as np

from settlewatch.domain.arrays import Floats


@dataclass(frozen=True)
class Movement:
    """Real settlement, fading with distance from `centre_m`.

    `size_mm` is the size of a step, the daily rate of a ramp, the final value of a
    consolidation, or the growth in the first `time_days` of an acceleration.
    """

    shape: Literal["step", "ramp", "consolidation", "acceleration"]
    start_day: float
    size_mm: float
    time_days: float = 30.0
    end_day: float = inf
    centre_m: tuple[float, float] = (24.0, 8.0)
    reach_m: float = 16.0
    points: tuple[str, ...] = ()  # if given, these move fully and no others

    def settlement_mm(self, day: Floats) -> Floats:
        elapsed = np.clip(day, self.start_day, self.end_day) - self.start_day
        match self.shape:
            case "step":
                return np.where(day >= self.start_day, self.size_mm, 0.0)
            case "ramp":
                return self.size_mm * elapsed
            case "consolidation":
                return -self.size_mm * np.expm1(-elapsed / self.time_days)
            case "acceleration":
                return self.size_mm * (elapsed / self.time_days) ** 2


@dataclass(frozen=True)
class Fault:
    """Something that the instruments do while the building does not."""

    kind: Literal["dead", "frozen", "refill", "leak", "sun", "spikes", "sinking", "dropouts"]
    start_day: float
    point: str = ""
    size_mm: float = 0.0  # a daily rate for "leak" and "sinking"
    end_day: float = inf
    hours: float = 8.0  # of sun on a sunny day, or of a dropout
    spike_hours: float = 0.0  # how long a spike lasts; 0: one reading
    slosh: float = 0.1  # of a refill, as a share of its size


@dataclass(frozen=True)
class Climate:
    mean_c: float = 16.0
    seasonal_c: float = 12.0
    daily_c: float = 5.0
    weather_c: float = 2.5
    thermal_mm_per_c: float = 0.08  # the largest of the gauges' coefficients
    noise_mm: float = 0.1
    noise_deg: float = 0.001


@dataclass(frozen=True)
class Scenario:
    description: str
    movements: tuple[Movement, ...] = ()
    faults: tuple[Fault, ...] = ()
    climate: Climate = Climate()


SCENARIOS = {
    "quiet": Scenario("Weather and noise, and no movement"),
    "creep": Scenario("A steady 0.35 mm a day from day 30", (Movement("ramp", 30, 0.35),)),
    "fast": Scenario("2.6 mm a day from day 30", (Movement("ramp", 30, 2.6),)),
    "consolidation": Scenario(
        "Settlement that slows toward 18 mm", (Movement("consolidation", 10, 18, 40),)
    ),
    "excavation": Scenario(
        "Settlement that speeds up from day 60", (Movement("acceleration", 60, 2.2),)
    ),
    "drop": Scenario(
        "A5 and A6 drop 60 mm on day 30", (Movement("step", 30, 60, points=("A5", "A6")),)
    ),
    "refill": Scenario("A 25 mm refill on day 30", faults=(Fault("refill", 30, size_mm=25),)),
    "leak": Scenario("A leak from day 30", faults=(Fault("leak", 30, "A6", 20, end_day=36),)),
    "sun": Scenario("Afternoon sun on A4's tube", faults=(Fault("sun", 0, "A4", 4),)),
    "spikes": Scenario("Knocks on gauge A4", faults=(Fault("spikes", 0, "A4", 30),)),
    "frozen-gauge": Scenario("A4 sticks on day 30", faults=(Fault("frozen", 30, "A4"),)),
    "dead-gauge": Scenario("A4 falls silent on day 30", faults=(Fault("dead", 30, "A4"),)),
    "dead-reference": Scenario("A2 falls silent on day 30", faults=(Fault("dead", 30, "A2"),)),
    "sinking-reference": Scenario(
        "A2 sinks 0.3 mm a day from day 30", faults=(Fault("sinking", 30, "A2", 0.3),)
    ),
}
