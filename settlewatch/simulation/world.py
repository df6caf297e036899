"""The readings that a structure's instruments would give under a scenario."""

import numpy as np
from numpy.typing import NDArray

from settlewatch.config.structure import Point, Structure
from settlewatch.domain.arrays import Floats, Integers
from settlewatch.domain.record import Record, Series, sweeps_of
from settlewatch.domain.sweeps import TEMPERATURE, Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.simulation.noise import Noise
from settlewatch.simulation.scenarios import Fault, Movement, Scenario

_WARMEST_DAY_OF_YEAR = 200
_WARMEST_UTC_HOUR = 7  # mid-afternoon in eastern China
_SPIKE_SHARE = 0.004
_DROPOUT_SHARE = 0.03


class World:
    """A pure function of time: any instant may be read, in any order."""

    def __init__(
        self, structure: Structure, scenario: Scenario, *, start_ms: int, seed: int = 0
    ) -> None:
        self.structure, self.scenario, self.start_ms = structure, scenario, start_ms
        self.noise = Noise(seed)
        self._settling = [
            point for point in structure.points if point.settles and not point.reference
        ]

    def settlement_mm(self, times_ms: Integers) -> dict[str, Floats]:
        """The truth, free of temperature, noise and faults."""
        day = self.day(times_ms)
        truth = {point.id: np.zeros(len(day)) for point in self._settling}
        for movement in self.scenario.movements:
            for name, share in self._shares(movement).items():
                truth[name] += share * movement.settlement_mm(day)
        return truth

    def record(self, times_ms: Integers) -> Record:
        record: Record = {}
        day = self.day(times_ms)
        for point in self.structure.points:
            read_ms, alive = times_ms, np.ones(len(day), bool)
            for fault in self.scenario.faults:
                if fault.point == point.id and fault.kind == "dead":
                    alive &= ~_during(fault, day)
                elif fault.kind == "dropouts" and fault.point in ("", point.id):
                    block = times_ms // round(fault.hours * HOUR_MS)
                    lost = self.noise.uniform(f"dropouts/{fault.point}", block) < _DROPOUT_SHARE
                    alive &= ~(lost & _during(fault, day))
                elif fault.point == point.id and fault.kind == "frozen":
                    stuck_ms = self.start_ms + round(fault.start_day * DAY_MS)
                    read_ms = np.where(_during(fault, day), stuck_ms, read_ms)
            if alive.any():
                for channel, values in self._channels(point, read_ms).items():
                    record[point.id, channel] = Series(times_ms[alive], values[alive])
        return record

    def sweep(self, time_ms: int) -> Sweep:
        sweeps = sweeps_of(self.structure.id, self.record(np.array([time_ms])))
        return next(sweeps, Sweep(self.structure.id, time_ms, {}))

    def day(self, times_ms: Integers) -> Floats:
        return (times_ms - self.start_ms) / DAY_MS

    def _shares(self, movement: Movement) -> dict[str, float]:
        """A Gaussian trough, scaled so that the worst point moves by the full size."""
        if movement.points:
            return dict.fromkeys(movement.points, 1.0)
        offset_m = self._plan_m() - movement.centre_m
        shares = np.exp(-(offset_m**2).sum(axis=1) / (2 * movement.reach_m**2))
        return {p.id: share / shares.max() for p, share in zip(self._settling, shares, strict=True)}

    def _plan_m(self) -> Floats:
        return np.array([(p.x_m or 0.0, p.y_m or 0.0) for p in self._settling]).reshape(-1, 2)

    def air_c(self, times_ms: Integers) -> Floats:
        climate, day = self.scenario.climate, times_ms / DAY_MS
        swing_c = climate.daily_c * (1 + 0.25 * self.noise.wander("cloud", day))
        return (
            climate.mean_c
            + climate.seasonal_c * np.cos(2 * np.pi * (day - _WARMEST_DAY_OF_YEAR) / 365.25)
            + swing_c * _daily_cycle(times_ms)
            + climate.weather_c * self.noise.wander("weather", day / 3)
        )

    def _channels(self, point: Point, times_ms: Integers) -> dict[str, Floats]:
        simulated, instrument = _SimulatedPoint(self, point, times_ms), point.instrument
        readings = zip(instrument.channels, instrument.simulate(simulated), strict=True)
        return {TEMPERATURE: simulated.temperature_c()} | {
            channel.name: np.round(values, channel.decimals) for channel, values in readings
        }

    def slopes_mm_per_m(self, times_ms: Integers) -> Floats:
        """The building leans with the plane through its settlements."""
        if len(self._settling) < 3:
            return np.zeros((2, len(times_ms)))
        plan_m = self._plan_m()
        settlement_mm = np.array(list(self.settlement_mm(times_ms).values()))
        return np.linalg.pinv(plan_m - plan_m.mean(axis=0)) @ settlement_mm

    def fault_mm(self, fault: Fault, point: Point, times_ms: Integers) -> Floats | float:
        day = self.day(times_ms)
        elapsed_days = np.clip(day, fault.start_day, fault.end_day) - fault.start_day
        own, active = fault.point == point.id, _during(fault, day)
        if fault.kind == "refill" and point.instrument.hydrostatic:
            slosh = fault.slosh * np.exp(-48 * elapsed_days)
            slosh *= self.noise.normal(point.id, times_ms)
            return fault.size_mm * (day >= fault.start_day) * (1 + slosh)
        if fault.kind == "leak" and point.instrument.hydrostatic:
            return -fault.size_mm * (elapsed_days + 0.05 * own * active)
        if fault.kind == "sinking" and own:
            return fault.size_mm * elapsed_days
        if fault.kind == "sun" and own:
            sunny = self.noise.uniform("sunny", times_ms // DAY_MS) < 0.6
            edge = np.cos(np.pi * fault.hours / 24)
            height = np.clip((_daily_cycle(times_ms) - edge) / (1 - edge), 0, 1)
            return fault.size_mm * active * sunny * height
        if fault.kind == "spikes" and own:
            slot = times_ms // max(round(fault.spike_hours * HOUR_MS), 1)
            knocked = self.noise.uniform("knock", slot) < _SPIKE_SHARE
            # Two in a row would outlast the re-reads, and so be a step by definition.
            knocked &= self.noise.uniform("knock", slot - 1) >= _SPIKE_SHARE
            return fault.size_mm * active * knocked * self.noise.normal("knock/size", slot)
        return 0.0


class _SimulatedPoint:
    """`instruments.base.SimulatedPoint`: one point of a world, at the times that are read."""

    def __init__(self, world: World, point: Point, times_ms: Integers) -> None:
        self._world, self._point, self._times_ms = world, point, times_ms
        self._climate, self._air_c = world.scenario.climate, world.air_c(times_ms)
        self.day = world.day(times_ms)

    def temperature_c(self) -> Floats:
        return np.round(self._air_c + self._error(TEMPERATURE, 0, 0.05), 2)

    def length_mm(self) -> Floats:
        value_mm = self._error("mm", self._climate.thermal_mm_per_c, self._climate.noise_mm)
        value_mm += self._world.settlement_mm(self._times_ms).get(self._point.id, 0.0)
        for fault in self._world.scenario.faults:
            value_mm += self._world.fault_mm(fault, self._point, self._times_ms)
        return value_mm

    def slopes_mm_per_m(self) -> Floats:
        return self._world.slopes_mm_per_m(self._times_ms)

    def error_deg(self, axis: str) -> Floats:
        return self._error(axis, 0.0005, self._climate.noise_deg)

    def constant(self, name: str, low: float, high: float) -> float:
        return self._world.noise.constant(f"{self._point.id}/{name}", low, high)

    def _error(self, name: str, per_c: float, sigma: float) -> Floats:
        warming_c = self._air_c - self._climate.mean_c
        noise = self._world.noise.normal(f"{self._point.id}/{name}", self._times_ms)
        return self.constant(f"{name}/thermal", -per_c, per_c) * warming_c + sigma * noise


def _during(fault: Fault, day: Floats) -> NDArray[np.bool_]:
    return (fault.start_day <= day) & (day < fault.end_day)


def _daily_cycle(times_ms: Integers) -> Floats:
    return np.cos(2 * np.pi * (times_ms / DAY_MS - _WARMEST_UTC_HOUR / 24))
