"""`settlewatch replay` on 167 simulated days of seven points, and on ten times that."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import cost_of
from settlewatch.domain.times import DAY_MS, MINUTE_MS
from settlewatch.simulation.scenarios import SCENARIOS
from tests.workers.bench import START_MS, simulated, write_csv, write_site

DAYS = 167


def write_record(path, days):
    start_ms = START_MS - 10 * DAYS * DAY_MS
    scenario = SCENARIOS["consolidation"]
    return write_csv(path, simulated(scenario, days, step_ms=30 * MINUTE_MS, start_ms=start_ms))


def main():
    # Records are made elsewhere, because a child's peak memory starts at its parent's.
    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as elsewhere:
        site, first = write_site(Path(name)), {}
        for days in (DAYS, 10 * DAYS):
            record = elsewhere.submit(write_record, Path(name) / "record.csv", days).result()
            for label, options in (("grades", ["--no-forecast"]), ("with forecasts", [])):
                cost = cost_of("replay", site, record, "--json", *options)
                small = first.setdefault(label, cost)
                print(
                    f"{days:5} days, {label:15}{cost.wall_s:6.1f} s ({cost.cpu_s:.1f} s CPU)"
                    f" x{cost.wall_s / small.wall_s:.1f}; {cost.peak_mb:.0f} MB"
                    f" x{cost.peak_mb / small.peak_mb:.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
