"""The readings that a structure's instruments would give under a scenario."""

import numpy as np
from numpy.typing import NDArray

from settlewatch.config.structure import Point, Structure
from settlewatch.domain.record import Record, Series, sweeps_of
from settlewatch.domain.sweeps import TEMPERATURE, Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.simulation.noise import Floats, Noise
from settlewatch.simulation.scenarios import Fault, Movement, Scenario

type Times = NDArray[np.int64]

_WARMEST_DAY_OF_YEAR = 200
_WARMEST_UTC_HOUR = 7  # mid-afternoon in eastern China
_EVAPORATION_MM_PER_DAY = 0.03
_SPIKE_SHARE = 0.004
_DROPOUT_SHARE = 0.03


class World:
    """A pure function of time: any instant may be read, in any order."""

    def __init__(
        self, structure: Structure, scenario: Scenario, *, start_ms: int, seed: int = 0
    ) -> None:
        self.structure, self.scenario, self.start_ms = structure, scenario, start_ms
        self._noise = Noise(seed)
        self._settling = [
            point
            for point in structure.points
            if point.kind in ("level", "settlement") and not point.reference
        ]

    def settlement_mm(self, times_ms: Times) -> dict[str, Floats]:
        """The truth, free of temperature, noise and faults."""
        day = self._day(times_ms)
        truth = {point.id: np.zeros(len(day)) for point in self._settling}
        for movement in self.scenario.movements:
            for name, share in self._shares(movement).items():
                truth[name] += share * movement.settlement_mm(day)
        return truth

    def record(self, times_ms: Times) -> Record:
        record: Record = {}
        day = self._day(times_ms)
        for point in self.structure.points:
            read_ms, alive = times_ms, np.ones(len(day), bool)
            for fault in self.scenario.faults:
                if fault.point == point.id and fault.kind == "dead":
                    alive &= ~_during(fault, day)
                elif fault.kind == "dropouts" and fault.point in ("", point.id):
                    block = times_ms // round(fault.hours * HOUR_MS)
                    lost = self._noise.uniform(f"dropouts/{fault.point}", block) < _DROPOUT_SHARE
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

    def _day(self, times_ms: Times) -> Floats:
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

    def _air_c(self, times_ms: Times) -> Floats:
        climate, day = self.scenario.climate, times_ms / DAY_MS
        swing_c = climate.daily_c * (1 + 0.25 * self._noise.wander("cloud", day))
        return (
            climate.mean_c
            + climate.seasonal_c * np.cos(2 * np.pi * (day - _WARMEST_DAY_OF_YEAR) / 365.25)
            + swing_c * _daily_cycle(times_ms)
            + climate.weather_c * self._noise.wander("weather", day / 3)
        )

    def _channels(self, point: Point, times_ms: Times) -> dict[str, Floats]:
        climate, noise = self.scenario.climate, self._noise
        air_c = self._air_c(times_ms)

        def error(channel: str, per_c: float, sigma: float) -> Floats:
            stream = f"{point.id}/{channel}"
            thermal = noise.constant(f"{stream}/thermal", -per_c, per_c) * (air_c - climate.mean_c)
            return thermal + sigma * noise.normal(stream, times_ms)

        channels = {TEMPERATURE: np.round(air_c + error(TEMPERATURE, 0, 0.05), 2)}
        if point.kind == "tilt":
            for axis, slope in zip("xy", self._slopes_mm_per_m(times_ms), strict=True):
                bracket_deg = noise.constant(f"{point.id}/{axis}/bracket", -0.5, 0.5)
                angle_deg = bracket_deg + np.degrees(np.arctan(slope / 1000))
                angle_deg += error(axis, 0.0005, climate.noise_deg)
                channels[f"tilt_{axis}_deg"] = np.round(angle_deg, 4)
            return channels
        value_mm = error("mm", climate.thermal_mm_per_c, climate.noise_mm)
        value_mm += self.settlement_mm(times_ms).get(point.id, 0.0)
        for fault in self.scenario.faults:
            value_mm += self._fault_mm(fault, point, times_ms)
        if point.kind == "level":
            value_mm += noise.constant(f"{point.id}/head", 450, 550)
            value_mm -= _EVAPORATION_MM_PER_DAY * self._day(times_ms)
        name = {"level": "level_mm", "settlement": "settlement_mm", "crack": "width_mm"}[point.kind]
        return channels | {name: np.round(value_mm, 2)}

    def _slopes_mm_per_m(self, times_ms: Times) -> Floats:
        """The building leans with the plane through its settlements."""
        if len(self._settling) < 3:
            return np.zeros((2, len(times_ms)))
        plan_m = self._plan_m()
        settlement_mm = np.array(list(self.settlement_mm(times_ms).values()))
        return np.linalg.pinv(plan_m - plan_m.mean(axis=0)) @ settlement_mm

    def _fault_mm(self, fault: Fault, point: Point, times_ms: Times) -> Floats | float:
        day = self._day(times_ms)
        elapsed_days = np.clip(day, fault.start_day, fault.end_day) - fault.start_day
        own, active = fault.point == point.id, _during(fault, day)
        if fault.kind == "refill" and point.kind == "level":
            slosh = fault.slosh * np.exp(-48 * elapsed_days)
            slosh *= self._noise.normal(point.id, times_ms)
            return fault.size_mm * (day >= fault.start_day) * (1 + slosh)
        if fault.kind == "leak" and point.kind == "level":
            return -fault.size_mm * (elapsed_days + 0.05 * own * active)
        if fault.kind == "sinking" and own:
            return fault.size_mm * elapsed_days
        if fault.kind == "sun" and own:
            sunny = self._noise.uniform("sunny", times_ms // DAY_MS) < 0.6
            edge = np.cos(np.pi * fault.hours / 24)
            height = np.clip((_daily_cycle(times_ms) - edge) / (1 - edge), 0, 1)
            return fault.size_mm * active * sunny * height
        if fault.kind == "spikes" and own:
            slot = times_ms // max(round(fault.spike_hours * HOUR_MS), 1)
            knocked = self._noise.uniform("knock", slot) < _SPIKE_SHARE
            # Two in a row would outlast the re-reads, and so be a step by definition.
            knocked &= self._noise.uniform("knock", slot - 1) >= _SPIKE_SHARE
            return fault.size_mm * active * knocked * self._noise.normal("knock/size", slot)
        return 0.0


def _during(fault: Fault, day: Floats) -> NDArray[np.bool_]:
    return (fault.start_day <= day) & (day < fault.end_day)


def _daily_cycle(times_ms: Times) -> Floats:
    return np.cos(2 * np.pi * (times_ms / DAY_MS - _WARMEST_UTC_HOUR / 24))
