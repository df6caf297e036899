"""Memory while a million readings drain from an outbox, and while the database is down.

    python -m benchmarks.data_path.memory

It prints each process's peak over each quarter of the work: flat memory is a ratio near 1.
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.data_path import rig
from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.ingest.spool.summary import local_summary
from tests.support.commands import COMMAND, wait_for
from tests.support.data_path import blast
from tests.support.servers import InfluxDb, Mosquitto

SWEEPS = 10_420
IDLE_BUS = '[[bus]]\nid = "idle"\nport = "{}"\n'


def watch(title, processes, left):
    """Sample until `left()` sweeps is none."""
    peaks = {name: [0.0] * 4 for name in processes}
    started_s = time.perf_counter()
    while count := left():
        quarter = min(3, max(0, 4 * (SWEEPS - count) // SWEEPS))
        for name, process in processes.items():
            peaks[name][quarter] = max(peaks[name][quarter], rig.megabytes(process))
        time.sleep(0.02)
    print(f"{title} ({time.perf_counter() - started_s:.1f} s)")
    for name, quarters in peaks.items():
        sizes = "".join(f"{size:6.1f}" for size in quarters)
        print(f"  {name:<9}{sizes} MB; last to second quarter {quarters[3] / quarters[1]:.2f}")


def drain(folder, broker, database, ingester):
    path = rig.write_site(folder, broker, database)
    path.write_text(path.read_text() + IDLE_BUS.format(folder / "no-port"))
    site = load_site(path)
    with closing(Outbox(site, Health("filler"))) as outbox:
        outbox.append([Sweep(*sweep.values()) for sweep in rig.sweeps(SWEEPS, 96)])
    with rig.started([*COMMAND, "run", path, "--role", "gateway"], folder / "log") as gateway:
        processes = {"gateway": gateway, "ingester": ingester}
        watch("A backlog drains", processes, lambda: local_summary(site)["outbox_backlog"])
    assert rig.count_readings(database) == SWEEPS * 96


def outage(site, broker, database, ingester):
    database.kill()
    unsent = rig.payloads(SWEEPS, 96, rig.START_MS + SWEEPS * 1000)

    def send():
        blast(broker.port, rig.TOPIC, unsent[:200])
        del unsent[:200]
        return SWEEPS - local_summary(site)["inbox_backlog"]

    watch("The database is down; messages have no id", {"ingester": ingester}, send)
    database.start()
    watch("It is back", {"ingester": ingester}, lambda: local_summary(site)["inbox_backlog"])
    wait_for(lambda: rig.count_readings(database) == 2 * SWEEPS * 96)
    print(f"All {2 * SWEEPS * 96:,} readings are stored.")


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(Path(name, "broker")) as broker,
        InfluxDb(Path(name, "influx")) as database,
        rig.started(rig.settlewatch(Path(name), broker, database), Path(name, "log")) as ingester,
    ):
        drain(Path(name, "gateway"), broker, database, ingester)
        outage(load_site(Path(name)), broker, database, ingester)


if __name__ == "__main__":
    main()
