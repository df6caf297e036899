"""Forecast alarms of whole buildings: python -m benchmarks.forecast_buildings [--records 10]

The buildings are those of `benchmarks.grading`, with their noise, weather, sun, spikes and refills,
read every two hours. The warning is the time from the first forecast alarm to the first structural
one, whichever criterion raises that. The baseline forecasts only each point's own limits.
"""

import argparse
import random
from dataclasses import replace

import numpy as np

from benchmarks.grading import STILL, ZONE, crack_meters, draw, readings, thinned, with_real_noise
from settlewatch.alerts.machine import AlarmMachine
from settlewatch.assess.assessor import Assessor
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.times import DAY_MS
from settlewatch.engine.daily_building import daily_building
from settlewatch.engine.timeline import Timeline, forecast_key
from settlewatch.forecast.limits.derived import derived_limits
from settlewatch.forecast.limits.trend import steady_rise
from settlewatch.forecast.outlook import outlooks
from settlewatch.simulation.scenarios import Movement
from settlewatch.simulation.world import World

QUIET_DAYS = 240
# A steady 0.35 mm a day, by the range of days on which it starts.
STARTS = (5, 40), (40, 75), (75, 95), (100, 140)


def may_alarm(all_series, building) -> bool:
    """Only to save time: without any of these, no forecast can be confident."""
    derived = derived_limits(building, {}).values() if building else ()
    return any(time.confident for times in derived for time in times) or any(
        steady_rise(
            np.array(series.time_ms) / DAY_MS,
            np.sign(limit.value) * np.array(series.value),
            abs(limit.value),
        )
        for series in all_series
        for limit in series.limits
    )


def first_alarms(trial, record) -> dict[str, float]:
    """The day of the first structural alarm, and of the forecast alarms before it."""
    structure = trial.world.structure
    sweeps = sweeps_of(structure.id, thinned(record, hours=2))
    assessor, key, days = Assessor(structure, ZONE), None, {}
    machines = {name: AlarmMachine(structure.id, None) for name in ("all limits", "own limits")}
    for _, now in Timeline(assessor, (), None).through(sweeps):
        events = [event for machine in machines.values() for event in machine.assessed(now)]
        if any(event.kind == "structural" for event in events):
            return days | {"structural": trial.day(now.time_ms)}
        if key == (key := forecast_key(now, DAY_MS, ZONE, key)) or len(days) == len(machines):
            continue
        all_series, building = assessor.daily_series(), daily_building(assessor)
        if may_alarm(all_series, building):
            for name, given in ("all limits", building), ("own limits", None):
                if name not in days and machines[name].forecast(
                    now.time_ms, outlooks(all_series, given)
                ):
                    days[name] = trial.day(now.time_ms)
    return days


def creeping(seed: int, starts: tuple[int, int]):
    trial, start_day = draw(STILL, seed), random.Random(-seed).uniform(*starts)
    world = trial.world
    scenario = replace(world.scenario, movements=(Movement("ramp", start_day, 0.35),))
    world = World(world.structure, scenario, start_ms=world.start_ms, seed=seed)
    return replace(trial, world=world, days=start_day + 45, event_day=start_day)


def warnings(results: list[dict[str, float]], name: str) -> str:
    days = np.array([each["structural"] - each.get(name, each["structural"]) for each in results])
    return f"{days.min():.0f} / {np.median(days):.0f} d, {(days >= 7).sum()} of {len(days)}"


def false_alarms(label: str, results: list[dict[str, float]]) -> None:
    counts = (sum(name in each for each in results) for name in ("all limits", "own limits"))
    print(f"{label:34}", *(f"{f'false on {n} of {len(results)}':24}" for n in counts), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=10, help="for each case; thrice for quiet")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    seeds = iter(range(options.seed, options.seed + 10**6))
    print(f"{'Least / median, 7 days or more':34} {'All limits':24} A point's own only")
    for starts in STARTS:
        trials = [creeping(next(seeds), starts) for _ in range(options.records)]
        results = [first_alarms(trial, readings(trial)) for trial in trials]
        cells = (f"{warnings(results, name):24}" for name in ("all limits", "own limits"))
        print(f"{f'0.35 mm a day from day {starts[0]} to {starts[1]}':34}", *cells, flush=True)
    quiet = [replace(draw(STILL, next(seeds)), days=QUIET_DAYS) for _ in range(3 * options.records)]
    false_alarms("Quiet", [first_alarms(trial, readings(trial)) for trial in quiet])
    if parks := crack_meters():
        results = []
        for index in range(options.records):
            trial = draw(STILL, seed := next(seeds))
            record = with_real_noise(trial, parks[index % len(parks)], seed)
            results.append(first_alarms(trial, record))
        false_alarms("Quiet, with crack-meter noise", results)


if __name__ == "__main__":
    main()
