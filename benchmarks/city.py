"""`settlewatch run` for 100 and 1,000 simulated buildings of seven points, on a real InfluxDB.

Each building has a history, which the workers have seen. One sweep each then arrives, on a new
day, so that every building needs a grade and a forecast. A second sweep each comes while the
forecasts run, and a third when the workers are idle.

    python -m benchmarks.city [SIZES...] [--days 60] [--store influxdb|sqlite]
"""

import argparse
import subprocess
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec import structs

from benchmarks.measure import family_mb
from settlewatch.config.load import load_site
from settlewatch.domain.times import DAY_MS, HOUR_MS, day_bounds_ms, now_ms
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.store.open import open_store
from settlewatch.workers.state.file import StateFile
from tests.support.commands import COMMAND
from tests.support.servers import InfluxDb
from tests.workers.bench import building_toml, influx_toml, write_site

KINDS = ("quiet", "creep", "consolidation", "sun")


class City:
    def __init__(self, site, store, days):
        self.site, self.store, self.peak_mb = site, store, 0.0
        self.names = [structure.id for structure in site.structures]
        self.today_ms = day_bounds_ms(now_ms(), site.zone)[0]
        start_ms = self.today_ms - days * DAY_MS
        self.worlds = [
            World(paper_structure(), SCENARIOS[kind], start_ms=start_ms, seed=seed)
            for seed, kind in enumerate(KINDS)
        ]
        # Daily values are what forecasts and the saved state grow with, so a sparse day will do.
        history = [w.record(np.arange(start_ms, self.today_ms, 8 * HOUR_MS)) for w in self.worlds]
        for number, name in enumerate(self.names):
            store.write_records({name: history[number % len(history)]})

    def send(self, time_ms):
        sweeps = [world.sweep(time_ms) for world in self.worlds]
        self.store.write(
            [
                structs.replace(sweeps[number % len(sweeps)], structure=name)
                for number, name in enumerate(self.names)
            ]
        )
        return time.perf_counter()

    def until(self, pid, done):
        """The time at which `done` holds for every building's committed progress."""
        while True:
            self.peak_mb = max(self.peak_mb, family_mb(pid))
            with closing(StateFile(self.site, read_only=True)) as state:
                progress = [saved[2] for saved in state.buildings().values()]
            if len(progress) == len(self.names) and all(map(done, progress)):
                return time.perf_counter()
            time.sleep(0.2 + len(self.names) / 1000)


def forecast(progress):
    return 0 < progress.forecast_request == progress.forecasts.request


def measure(folder, tables, size, days):
    buildings = "".join(building_toml(f"b{number}") for number in range(size))
    path = write_site(folder, '[schedule]\nassess = "1s"\n' + tables, buildings=buildings)
    site = load_site(path)
    with closing(open_store(site)) as store:
        city = City(site, store, days)
        StateFile(site).close()
        started_s = time.perf_counter()
        command = [*COMMAND, "run", path, "--role", "workers"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as service:
            try:
                pid = service.pid
                figures = {"first start": city.until(pid, forecast) - started_s}

                def graded(time_ms):
                    sent_s = city.send(time_ms)
                    return sent_s, city.until(pid, lambda p: p.judged_ms == time_ms) - sent_s

                sent_s, figures["graded"] = graded(city.today_ms + 1)
                _, figures["graded during forecasts"] = graded(city.today_ms + 2)
                figures["forecast"] = city.until(pid, forecast) - sent_s
                _, figures["graded when idle"] = graded(city.today_ms + 3)
            finally:
                service.terminate()
    return figures | {"peak MB": city.peak_mb}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sizes", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--days", type=int, default=60)
    parser.add_argument("--store", choices=["influxdb", "sqlite"], default="influxdb")
    arguments = parser.parse_args()
    first = None
    for size in arguments.sizes:
        with TemporaryDirectory() as name, InfluxDb(Path(name) / "influxdb") as server:
            tables = influx_toml(server) if arguments.store == "influxdb" else ""
            figures = measure(Path(name), tables, size, arguments.days)
            figures["InfluxDB MB"] = family_mb(server.process.pid)
        first = first or figures
        print(f"{size} buildings (seconds, and the ratio to {arguments.sizes[0]})")
        for label, value in figures.items():
            print(f"  {label:25}{value:8.1f}  x{value / first[label]:.1f}", flush=True)


if __name__ == "__main__":
    main()
