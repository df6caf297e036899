"""False alarms and delays of the screening grade, beside the usual dashboard rule.

    python -m benchmarks.grading [--records 40] [--seed 0] [--hours 0.5] [--verbose]

Every record is simulated: the seven-point building, read every `--hours`, with its own season,
noise, thermal response, sun, spikes, refills and dropouts. With SETTLEWATCH_DATA set, further
records take their noise and temperature from the real crack meters in series/nps_crackmeters.csv.
The dashboard rule alarms when a gauge, less the reference, is past 14 mm or has moved 2 mm in
24 hours. It counts as in time whenever it is firing, even if it was already firing falsely.
"""

import argparse
import os
import random
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.assess.assessor import Assessor
from settlewatch.domain.record import Series, sweeps_of
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.i18n.events import event_message
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import Climate, Fault, Movement, Scenario
from settlewatch.simulation.world import World

ZONE = ZoneInfo("Asia/Shanghai")
FIRST_OF_OCTOBER_MS = 1_601_481_600_000
INTERVAL_MS = HOUR_MS // 2
GAUGES = ("A3", "A4", "A5", "A6", "A7")
# Each kind of record, with the longest delay that is allowed, in days.
TARGETS = {
    "25 mm drop": 2 / 24,
    "25 mm drop in a refill": 2 / 24,
    "2.6 mm a day": 2.5,
    "2.6 mm a day, sun": 2.5,
    "2.6 mm a day, gauge dead": 2.5,
    "5 mm a month, cooling": 62,
    "gauge dead": 0.5,
    "reference dead": 0.5,
}
STILL = "no movement"
KINDS = [kind for target in TARGETS for kind in (STILL, target)]


@dataclass
class Trial:
    kind: str
    world: World
    days: float
    event_day: float
    thermometers: bool

    def day(self, time_ms):
        return (time_ms - self.world.start_ms) / DAY_MS


def draw(kind, seed, hours=0.5):
    rng = random.Random(seed)
    event_day = rng.uniform(3, 25)
    climate = Climate(
        daily_c=rng.uniform(2, 7),
        weather_c=rng.uniform(1, 4),
        thermal_mm_per_c=rng.uniform(0.02, 0.1),
        noise_mm=rng.uniform(0.05, 0.5),
        noise_deg=rng.uniform(0.0005, 0.003),
    )
    sunny = rng.choice(("A2", *GAUGES))
    sun = Fault("sun", 0, sunny, rng.uniform(2, 6) * rng.choice((-1, 1)), hours=rng.uniform(3, 10))
    faults = [
        Fault("spikes", 0, rng.choice(("A2", *GAUGES)), 30, spike_hours=rng.choice((0.5, 1))),
        Fault("refill", rng.uniform(1, 110), size_mm=rng.uniform(10, 40), slosh=0.2),
    ]
    if "sun" in kind or rng.random() < 0.6:
        faults.append(sun)
    moving = tuple(rng.sample(GAUGES, rng.randint(1, 3)))
    movements, days = [], event_day + max(1, 3 * hours / 24)
    if kind == STILL:
        days, event_day = 120, np.inf
        movements = [Movement("consolidation", 0, rng.uniform(0, 1.5), 60)]
        faults.append(Fault("dropouts", 1, hours=rng.choice((0.5, 2, 6, 12))))
        faults.append(Fault("dropouts", 1, rng.choice(("A2", *GAUGES)), hours=0.5))
    elif "drop" in kind:
        movements = [Movement("step", event_day, 25, points=moving)]
        if "refill" in kind:
            faults[1] = replace(faults[1], start_day=event_day)
    elif "a day" in kind:
        movements, days = [Movement("ramp", event_day, 2.6, points=moving)], event_day + 4
    elif "a month" in kind:
        movements, days = [Movement("ramp", event_day, 5 / 30, points=moving)], event_day + 75
    if kind == "reference dead":
        faults.append(Fault("dead", event_day, "A2"))
    elif "gauge dead" in kind:
        dead = rng.choice([name for name in GAUGES if name not in moving])
        faults.append(Fault("dead", event_day - ("a day" in kind), dead))
    if kind.endswith("dead") and not movements:
        days = event_day + 20
    season_days = rng.randint(-25, 0) if "cooling" in kind else rng.randint(0, 365)
    start_ms = FIRST_OF_OCTOBER_MS + season_days * DAY_MS + rng.randint(0, 47) * INTERVAL_MS
    works = "a month" not in kind and (kind != STILL or rng.random() < 0.6)
    scenario = Scenario(kind, tuple(movements), tuple(faults), climate)
    world = World(paper_structure(works=works), scenario, start_ms=start_ms, seed=seed)
    return Trial(kind, world, days, event_day, thermometers=rng.random() < 0.6)


def readings(trial):
    times_ms = trial.world.start_ms + np.arange(int(trial.days * 48)) * INTERVAL_MS
    record = trial.world.record(times_ms)
    return {k: s for k, s in record.items() if trial.thermometers or k[1] != "temperature_c"}


def thinned(record, hours):
    kept = {key: series.time_ms % round(hours * HOUR_MS) == 0 for key, series in record.items()}
    return {k: Series(s.time_ms[kept[k]], s.value[kept[k]]) for k, s in record.items()}


def with_real_noise(trial, meters, seed):
    """Each gauge also follows a real crack meter, whose times are set to the building's zone."""
    rng = random.Random(seed)
    first_ms = max(meter.time_ms[0] for meter, _ in meters)
    last_ms = min(meter.time_ms[-1] for meter, _ in meters)
    world = trial.world
    climate = replace(world.scenario.climate, thermal_mm_per_c=0.0)
    scenario = replace(world.scenario, climate=climate)
    trial.world = World(world.structure, scenario, start_ms=int(first_ms), seed=seed)
    trial.days = min(trial.days, (last_ms - first_ms) / DAY_MS)
    record = readings(trial)
    for name in ("A2", *GAUGES):
        width, temperature = rng.choice(meters)
        level = record[name, "level_mm"]
        noise_mm = np.interp(level.time_ms, width.time_ms, width.value - width.value[0])
        record[name, "level_mm"] = Series(level.time_ms, level.value + noise_mm)
        if trial.thermometers:
            air_c = np.interp(level.time_ms, temperature.time_ms, temperature.value)
            record[name, "temperature_c"] = Series(level.time_ms, air_c)
    return record


def crack_meters():
    """The meters of each park, as (width, temperature)."""
    if not os.environ.get("SETTLEWATCH_DATA"):
        return []
    path = Path(os.environ["SETTLEWATCH_DATA"]) / "series" / "nps_crackmeters.csv"
    parks = defaultdict(list)
    for name, rows in pd.read_csv(path, parse_dates=["time"]).dropna().groupby("series"):
        time_ms = rows.time.to_numpy("datetime64[ms]").astype(np.int64) - 8 * HOUR_MS
        pair = Series(time_ms, rows.value.to_numpy()), Series(time_ms, rows.temperature.to_numpy())
        parks[name.split("_")[0]].append(pair)
    return list(parks.values())


def our_alarms(trial, record):
    """Each raised alarm, as (day, kind, text)."""
    structure = trial.world.structure
    assessor, machine = Assessor(structure, ZONE), AlarmMachine(structure.id, structure.id)
    events, last_ms = [], None
    for sweep in sweeps_of(structure.id, record):
        while last_ms and (last_ms := assessor.next_change_ms(last_ms)) and last_ms < sweep.time_ms:
            events += machine.assessed(assessor.at(last_ms))
        events += machine.assessed(assessor.step(sweep))
        last_ms = sweep.time_ms
    return [
        (trial.day(event.time_ms), event.kind, event.cause, event_message(event, "en"))
        for event in events
        if event.event == "raised"
    ]


def dashboard_alarms(trial, record):
    """The days on which the rule begins to fire. It rests for six hours before it is over."""
    table = pd.DataFrame(
        {n: pd.Series(s.value, s.time_ms) for n in ("A2", *GAUGES) if (s := record[n, "level_mm"])}
    )
    settlement = table[list(GAUGES)].sub(table.A2, axis=0)
    settlement -= settlement.loc[: settlement.index[0] + DAY_MS - 1].median()
    day_before = settlement.reindex(settlement.index - DAY_MS).to_numpy()
    firing = ((settlement.abs() > 14) | ((settlement - day_before).abs() > 2)).any(axis=1)
    firing_ms = settlement.index[firing].to_numpy()
    starts_ms = firing_ms[np.diff(firing_ms, prepend=0) > 6 * HOUR_MS]
    return trial.day(starts_ms), trial.day(firing_ms)


class Score:
    def __init__(self, verbose, hours):
        self.verbose, self.hours = verbose, hours
        self.records = self.sweeps = self.still_days = self.cpu_s = 0
        self.false = {"ours": 0, "dashboard": 0}
        self.delays = {"ours": defaultdict(list), "dashboard": defaultdict(list)}
        self.instrument = defaultdict(int)

    def add(self, trial, record, seed):
        record = thinned(record, self.hours)
        start_s = time.process_time()
        alarms = our_alarms(trial, record)
        self.cpu_s += time.process_time() - start_s
        self.records += 1
        self.sweeps += int(trial.days * 24 / self.hours)
        moves = bool(TARGETS.get(trial.kind)) and " mm" in trial.kind
        still_until = trial.event_day if moves else trial.days
        self.still_days += still_until
        false = [alarm for alarm in alarms if alarm[1] == "structural" and alarm[0] < still_until]
        starts, firing = dashboard_alarms(trial, record)
        self.false["ours"] += len(false)
        self.false["dashboard"] += int((starts < still_until).sum())
        for _, kind, cause, _ in alarms if trial.kind == STILL else ():
            self.instrument[cause] += kind == "instrument"
        late = False
        if trial.kind != STILL:
            wanted = "structural" if moves else "instrument"
            days = [alarm[0] for alarm in alarms if alarm[1] == wanted and alarm[2] != "refill"]
            for rule, found in ("ours", days), ("dashboard", firing if moves else []):
                first = min((day for day in found if day >= trial.event_day), default=np.inf)
                self.delays[rule][trial.kind].append(first - trial.event_day)
            late = self.delays["ours"][trial.kind][-1] > TARGETS[trial.kind]
        if self.verbose and (false or late):
            print(f"seed {seed}, {trial.kind}, event on day {trial.event_day:.2f}:", flush=True)
            for day, _, _, text in false or alarms:
                print(f"  day {day:.2f}: {text}", flush=True)

    def show(self, title):
        years = self.still_days / 365.25
        print(f"\n{title}: {self.records} records, {years:.1f} building-years without movement")
        for rule, count in self.false.items():
            print(f"  false structural alarms, {rule}: {count} ({count / years:.1f} a year)")
        print(f"  {'':26}{'target':>8}{'in time':>10}{'median':>9}{'worst':>9}   dashboard in time")
        for kind, days in self.delays["ours"].items():
            target, theirs = TARGETS[kind], self.delays["dashboard"][kind]
            in_time = f"{sum(day <= target for day in days)}/{len(days)}"
            print(
                f"  {kind:26}{span(target):>8}{in_time:>10}{span(np.median(days)):>9}"
                f"{span(max(days)):>9}   {sum(day <= target for day in theirs)}/{len(theirs)}"
            )
        causes = ", ".join(f"{cause} {n}" for cause, n in sorted(self.instrument.items()) if n)
        print(f"  instrument alarms in the records with no movement: {causes or 'none'}")
        print(f"  {self.cpu_s / self.sweeps * 1e6:.0f} us of CPU a sweep", flush=True)


def span(days):
    return "missed" if days == np.inf else f"{days * 24:.1f} h" if days < 1 else f"{days:.1f} d"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--records", type=int, default=32, help="simulated; a quarter more are real"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hours", type=float, default=0.5, choices=(0.5, 1, 2, 3, 4, 6, 12, 24))
    parser.add_argument("--verbose", action="store_true", help="show each false or late alarm")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.records)
    score = Score(options.verbose, options.hours)
    for seed in seeds:
        trial = draw(KINDS[seed % len(KINDS)], seed, options.hours)
        score.add(trial, readings(trial), seed)
    score.show("Simulated")
    if parks := crack_meters():
        score = Score(options.verbose, options.hours)
        for index, seed in enumerate(seeds[: max(len(seeds) // 4, 1)]):
            trial = draw(KINDS[seed % len(KINDS)], seed, options.hours)
            if "a month" in trial.kind:  # the meters' records are short
                trial = early(trial)
            score.add(trial, with_real_noise(trial, parks[index // 2 % len(parks)], seed), seed)
        score.show("With the noise of real crack meters")


def early(trial):
    world, day = trial.world, 3.0
    movements = tuple(replace(movement, start_day=day) for movement in world.scenario.movements)
    world.scenario = replace(world.scenario, movements=movements)
    return replace(trial, event_day=day)


if __name__ == "__main__":
    main()
