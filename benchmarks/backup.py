"""Backup and restore of simulated history, beside `export` and `import` of the same readings.

    python -m benchmarks.backup [BUILDINGS] [DAYS]

Each command is a process of its own. Times are its CPU time, and leave out InfluxDB's.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from settlewatch.config.load import load_site
from settlewatch.domain.times import DAY_MS, MINUTE_MS, now_ms
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.store.open import open_store
from tests.support.commands import COMMAND
from tests.support.servers import InfluxDb
from tests.workers.bench import building_toml, influx_toml, write_site


def measure(label, *arguments, output=os.devnull):
    with open(output, "w") as file:
        process = subprocess.Popen([*COMMAND, *arguments], stdout=file, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, label
    cpu_s = usage.ru_utime + usage.ru_stime
    print(f"{label:<28}{cpu_s:6.1f} s {usage.ru_maxrss / 1024:6.0f} MB of memory", flush=True)
    return cpu_s


def fill(path, names, days):
    start_ms, count = now_ms() - days * DAY_MS, 0
    times_ms = np.arange(start_ms, start_ms + days * DAY_MS, 30 * MINUTE_MS)
    with closing(open_store(load_site(path))) as store:
        for seed, name in enumerate(names):
            world = World(paper_structure(name), SCENARIOS["creep"], start_ms=start_ms, seed=seed)
            record = world.record(times_ms)
            store.write_records({name: record})
            count += sum(len(series.value) for series in record.values())
    return count


def main(buildings=10, days=365):
    names = [f"b{number}" for number in range(buildings)]
    with tempfile.TemporaryDirectory() as scratch, InfluxDb(Path(scratch) / "influxd") as database:
        folder, tables = Path(scratch), "".join(map(building_toml, names))
        file, table = folder / "backup.zip", folder / "export.csv"

        def site(name, more=""):
            return write_site(folder / name, more, buildings=tables, site_id="city")

        old, new, moved = site("old"), site("new"), site("moved", influx_toml(database))
        print(f"{fill(old, names, days):,} simulated readings of {buildings} buildings")
        backup_s = measure("backup", "backup", old, file)
        restore_s = measure("restore", "restore", new, file)
        measure("restore again", "restore", new, file)
        measure("restore into InfluxDB", "restore", moved, file)
        measure("backup of InfluxDB", "backup", moved, folder / "second.zip")
        export_s = measure("export", "export", old, output=table)
        import_s = measure("import", "import", site("imported"), table)
        size_bytes = file.stat().st_size
        print(f"backup is {export_s / backup_s:.1f} x as fast as export")
        print(f"restore is {import_s / restore_s:.1f} x as fast as import")
        print(
            f"{size_bytes / 1e6:.1f} MB, {table.stat().st_size / size_bytes:.0f} x smaller than CSV"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
