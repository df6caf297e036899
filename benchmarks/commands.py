"""The daily commands on a week and on a year of one simulated building, beside Python's start."""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import cost_of
from settlewatch.cli.main import COMMANDS
from settlewatch.config.load import load_site
from settlewatch.domain.times import DAY_MS, MINUTE_MS, now_ms
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.store.open import open_store
from tests.support.commands import wait_for
from tests.workers.bench import running, simulated, write_csv, write_site


def timings(folder, days):
    site, series = write_site(folder), ["--series", "house/A5/level_mm"]
    start_ms = now_ms() - days * DAY_MS
    sweeps = simulated(SCENARIOS["consolidation"], days, step_ms=30 * MINUTE_MS, start_ms=start_ms)
    record = write_csv(folder / "record.csv", sweeps)
    note = ["--by", "benchmark", "--comment", "timed"]
    stopped = {
        "init": ["init", folder / "new"],
        "check": ["check", site],
        "inspect": ["inspect", record],
        "forecast": ["forecast", record, *series],
        "backtest": ["backtest", record, *series],
        "import": ["import", site, record],
        "status, all of it new": ["status", site],
        "replay --no-forecast": ["replay", site, "--no-forecast"],
    }
    live = {
        "status": ["status", site],
        "alarms list": ["alarms", "list", site],
        "log note": ["log", "note", site, *note],
        "export": ["export", site],
        "report": ["report", site, "--out", folder / "reports"],
        "doctor": ["doctor", site],
        "backup": ["backup", site, folder / "site.backup"],
    }
    seconds = {name: cost_of(*arguments).wall_s for name, arguments in stopped.items()}
    with running(folder / "log", site, "--role", "workers"):
        with closing(open_store(load_site(site))) as store:
            wait_for(lambda: b"median" in store.documents("status").get("house", b""), 120)
        seconds |= {name: cost_of(*arguments).wall_s for name, arguments in live.items()}
    restored = write_site(folder / "restored")
    restored.write_text(site.read_text())
    return seconds | {"restore": cost_of("restore", restored, folder / "site.backup").wall_s}


def main():
    def best_s(*arguments, **options):
        return min(cost_of(*arguments, **options).wall_s for _ in range(3))

    python_s = best_s("-c", "pass", command=[sys.executable])
    helps = {name: best_s(name, "--help") for group in COMMANDS.values() for name in group}
    slowest = max(helps, key=helps.get)
    print(f"python -c pass {python_s:.3f} s; --help {best_s('--help'):.3f} s")
    print(f"slowest of {len(helps)} commands' --help: {slowest} {helps[slowest]:.3f} s")
    with TemporaryDirectory() as name:
        week, year = (timings(Path(name) / str(days), days) for days in (7, 365))
    for command in week:
        ratio = year[command] / week[command]
        print(f"{command:24}{week[command]:6.2f} s {year[command]:6.2f} s  x{ratio:.1f}")


if __name__ == "__main__":
    main()
