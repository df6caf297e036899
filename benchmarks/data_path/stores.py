"""Both stores: a year of half-hourly readings on 100 channels, and a pass over 1,000 buildings.

    python -m benchmarks.data_path.stores

The baseline is SQLite with a row for each reading, written in one transaction.
"""

import sqlite3
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.data_path.rig import START_MS
from settlewatch.domain.record import Series, sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS
from settlewatch.store.base import Row
from settlewatch.store.open import open_store
from tests.support.data_path import make_site
from tests.support.servers import InfluxDb


def timed(job):
    started_s = time.perf_counter()
    job()
    return time.perf_counter() - started_s


def year():
    times_ms = START_MS + np.arange(365 * 48) * 1_800_000
    random = np.random.default_rng(0)
    return {
        (f"P{i}", channel): Series(times_ms, random.normal(500, 2, len(times_ms)).round(2))
        for i in range(50)
        for channel in ("level_mm", "temperature_c")
    }


def row_a_reading(path, record):
    db = sqlite3.connect(path)
    db.execute(
        "CREATE TABLE r (channel, time_ms, value, PRIMARY KEY (channel, time_ms)) WITHOUT ROWID"
    )

    def write():
        with db:
            for i, series in enumerate(record.values()):
                rows = zip(series.time_ms.tolist(), series.value.tolist(), strict=True)
                db.executemany(f"INSERT INTO r VALUES ({i}, ?, ?)", rows)

    def read():
        query = "SELECT time_ms, value FROM r WHERE channel = ?"
        return [np.array(db.execute(query, (i,)).fetchall()) for i in range(len(record))]

    return timed(write), timed(read)


def jobs(store, record):
    sweeps = list(sweeps_of("shed", record))
    buildings = [f"b{i}" for i in range(1000)]
    points = {f"A{i}": {"level_mm": 500.25, "temperature_c": 12.5} for i in range(7)}
    fields = {f"quantity_{i}": i / 7 for i in range(10)}
    days = [
        Row("day", "house", START_MS + day * DAY_MS, fields, {"point": f"P{i}"})
        for day in range(400)
        for i in range(30)
    ]
    results = [Row("point", b, START_MS, fields, {"point": p}) for b in buildings for p in points]
    summaries = dict.fromkeys(buildings, b'{"text":"%b"}' % (b"x" * 400))
    yield "import a year", lambda: store.write_records({"house": record})
    yield (
        "write it as sweeps",
        lambda: [store.write(sweeps[i : i + 200]) for i in range(0, len(sweeps), 200)],
    )
    yield "read a year", lambda: store.read("house")
    cursor = store.arrivals(None).cursor
    yield "write 1,000 sweeps", lambda: store.write([Sweep(b, START_MS, points) for b in buildings])
    yield "their arrivals", lambda: store.arrivals(cursor)
    yield "read each", lambda: [store.read(building, START_MS) for building in buildings]
    yield "write 7,000 results", lambda: store.write_rows(results)
    yield "write 1,000 summaries", lambda: store.put_documents("summary", summaries)
    yield "read them", lambda: store.documents("summary")
    yield "write 12,000 days", lambda: store.write_rows(days)
    yield "read the days", lambda: store.read_rows("day", "house", 0, 2 * START_MS)


def main():
    record = year()
    with tempfile.TemporaryDirectory() as name, InfluxDb(Path(name, "influx")) as database:
        sites = [make_site(name), make_site(name, influxdb={"url": database.url})]
        sqlite, influx = (
            {job: timed(run) for job, run in jobs(open_store(site), record)} for site in sites
        )
        write_s, read_s = row_a_reading(Path(name, "plain.sqlite"), record)
    print(f"{'Seconds':<24}{'SQLite':>8}{'InfluxDB':>10}")
    for job in sqlite:
        print(f"{job:<24}{sqlite[job]:8.3f}{influx[job]:10.3f}")
    print(
        f"A row a reading: {write_s:.2f} s to write and {read_s:.2f} s to read. "
        f"Our SQLite store is {write_s / sqlite['import a year']:.0f}x "
        f"and {read_s / sqlite['read a year']:.0f}x as fast."
    )


if __name__ == "__main__":
    main()
