"""Time the page of a building with five years of data, and the list of 1,000, on both stores.

    python -m benchmarks.views [--full]

The building is simulated, and graded by the service's own pass. It has a raw reading every half
hour. To fill the stores quickly, all but its last 30 days are graded every six hours, which
leaves the page as many daily rows to read; `--full` grades every half hour, and takes several
minutes more. The other 999 buildings have copies of its summary, which is all that the list
reads. Needs `influxd` on the PATH, and Linux for its CPU time.

Each figure is the median of seven fetches over HTTP, with compression. Nothing is cached in the
server. The baseline sends every stored reading to the plot, unthinned.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx
import msgspec
import numpy as np

from settlewatch.domain.times import DAY_MS, HOUR_MS, now_ms
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.store.documents import read_summaries, write_summaries
from settlewatch.store.results.sweeps import read_point_values
from settlewatch.views.quantities import CURVE_NAMES
from settlewatch.workers.status import catch_up
from tests.support.servers import InfluxDb
from tests.views.sites import opened, serving, structure_toml, workers_seen, write_site

TARGET_S = 0.5
BUILDINGS = 1000
DAYS = 1826
HOUSE = "/api/structures/b0"
BUILDING_PAGE = ("/", "/view/building/b0", f"{HOUSE}/history", f"{HOUSE}/events")


def fill(site, store, full):
    end_ms = now_ms()
    start_ms, recent_ms = end_ms - DAYS * DAY_MS, end_ms - 30 * DAY_MS
    early_ms = np.arange(start_ms, recent_ms, HOUR_MS // 2 if full else 6 * HOUR_MS)
    times_ms = np.r_[early_ms, np.arange(recent_ms, end_ms + 1, HOUR_MS // 2)]
    house = site.structures[0]
    world = World(house, SCENARIOS["consolidation"], start_ms=start_ms)
    store.write_records({house.id: world.record(times_ms)})
    catch_up(msgspec.structs.replace(site, structures=(house,)), store)
    summary = read_summaries(store)[house.id]
    copies = (msgspec.structs.replace(summary, id=other.id) for other in site.structures[1:])
    write_summaries(store, copies)
    workers_seen(store)
    all_ms = np.arange(start_ms, end_ms + 1, HOUR_MS // 2)
    if not full:
        store.write_records({house.id: world.record(np.setdiff1d(all_ms, times_ms))})
    return len(all_ms)


def seconds(job, influxd, repeats=7):
    """Median wall time, and the CPU time of client, server and InfluxDB together."""

    def used_s():
        ticks = Path(f"/proc/{influxd}/stat").read_text().split()[13:15] if influxd else ()
        return time.process_time() + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def once():
        wall_s, cpu_s = time.perf_counter(), used_s()
        job()
        return time.perf_counter() - wall_s, used_s() - cpu_s

    return [median(times_s) for times_s in zip(*(once() for _ in range(repeats)), strict=True)]


def unthinned(store):
    record = store.read("b0")
    return msgspec.json.encode([(s.time_ms.tolist(), s.value.tolist()) for s in record.values()])


def peaks_kept(client, store):
    """Whether each plotted curve of five years has the extremes of all its stored values."""
    record = read_point_values(store, "b0", 0, now_ms(), CURVE_NAMES)
    kept = []
    for curve in client.get(f"{HOUSE}/history").json()["curves"]:
        stored = record[curve["point"], curve["quantity"]].value
        drawn = [value for value in curve["low"] + curve["high"] if value is not None]
        kept.append(np.allclose((min(drawn), max(drawn)), (min(stored), max(stored)), atol=1e-5))
    return f"{sum(kept)} of {len(kept)} curves"


def measure(name, folder, tables, full, influxd=None):
    site = write_site(folder, tables + "".join(structure_toml(f"b{n}") for n in range(BUILDINGS)))
    month = f"start_ms={now_ms() - 30 * DAY_MS}"
    fetches = {
        "Building page, five years plotted": BUILDING_PAGE,
        "Zoom to 30 days of single readings": (f"{HOUSE}/history?{month}",),
        "Raw readings, 92 days": (f"{HOUSE}/readings",),
        "List of 1,000, page (first 100)": ("/", "/view/buildings"),
        "List of 1,000, page (all)": ("/", "/view/buildings?most=1000"),
        "List of 1,000, JSON": ("/api/structures",),
        "Metrics of 1,000": ("/metrics",),
    }
    with opened(site) as store, serving(site, store) as url:
        print(f"\n{name}: {fill(site, store, full):,} sweeps of seven points")
        client = httpx.Client(base_url=url, timeout=120, trust_env=False)
        taken_s = {
            what: seconds(
                lambda paths=paths: [client.get(p).raise_for_status() for p in paths], influxd
            )
            for what, paths in fetches.items()
        }
        for what, (time_s, cpu_s) in taken_s.items():
            share = time_s / TARGET_S
            print(f"  {what:<36}{time_s:7.3f} s (CPU {cpu_s:.3f})  {share:5.2f} of the target")
        baseline_s, cpu_s = seconds(lambda: unthinned(store), influxd, repeats=3)
        ratio = baseline_s / taken_s["Building page, five years plotted"][0]
        print(f"  {'Baseline':<36}{baseline_s:7.3f} s (CPU {cpu_s:.3f})  {ratio:5.2f} x the page")
        sizes = len(unthinned(store)), client.get(f"{HOUSE}/history").num_bytes_downloaded
        print(f"  Sent for the plot: {sizes[1] / 1e6:.2f} MB; unthinned {sizes[0] / 1e6:.1f} MB")
        print(f"  Peaks kept: {peaks_kept(client, store)}")


def main():
    full = "--full" in sys.argv
    with tempfile.TemporaryDirectory() as folder:
        measure("SQLite", Path(folder, "sqlite"), "", full)
        with InfluxDb(Path(folder, "influxd")) as server:
            tables = f'[influxdb]\nurl = "{server.url}"\n'
            measure("InfluxDB", Path(folder, "influx"), tables, full, server.process.pid)


if __name__ == "__main__":
    main()
