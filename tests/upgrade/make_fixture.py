"""Have a release write its upgrade fixture: python -m tests.upgrade.make_fixture PROGRAM

It takes about two minutes, most of it in waiting for a system alarm to clear.
"""

import argparse
import io
import json
import math
import random
import re
import shutil
import socket
import subprocess
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.commands import wait_for
from tests.support.servers import InfluxDb
from tests.upgrade.harness import STORES, Channels, Site, dump_database

HERE = Path(__file__).parent
# Long past, so that every building is already silent and no later date brings anything new.
START = datetime(2026, 8, 1)
FIRST_FORECAST_DAY, TILT_DIES_DAY, DROP_DAY, LAST_DAY = 36, 39, 42, 45
DATABASE = "settlewatch"
INFLUXDB_TABLE = '[influxdb]\nurl = "${INFLUXDB_URL}"\ndatabase = "${INFLUXDB_DATABASE}"\n'
# The store would otherwise name this machine: in health reports, and in a hint to run pip.
ANONYMITY = """\
import multiprocessing.spawn, socket, sys  # spawn keeps the real interpreter
socket.gethostname = lambda: "server"
sys.executable = "python"
"""
ENTRIES = (
    (5, "works-started", "house", "Excavation begins"),
    (20, "refill", "house", "Topped up"),
    (25, "replacement", "house", "New gauge", "--point", "S3"),
    (28, "survey", "school", "Check levelling", "--point", "P2", "--settlement-mm", "5.6"),
    (30, "cracks", "wall", "Hairline", "--width-mm", "0.4", "--stable"),
    (32, "note", "school", '巡视正常, "no change"'),
)


def readings(days):
    """Simulated rows of the export format."""
    for day in days:
        rng = random.Random(day)
        for hour in range(0, 24, 4):
            time = START + timedelta(days=day, hours=hour)
            for name, point, channel, value in sweep(day + hour / 24, rng):
                yield f"{time.isoformat()},{name},{point},{channel},{value:.4f},ok"
    if 10 in days:
        yield f"{(START + timedelta(days=10, hours=2)).isoformat()},house,S1,level_mm,,timeout"


def sweep(day, rng):
    liquid_mm = 500 + 15 * (day >= 20)
    settlement_mm = {"R": 0, "S1": 0.02 * day, "S2": 0.05 * day + 30 * (day >= DROP_DAY)}
    settlement_mm["S3"] = 0.03 * day + 7 * (day >= 25)  # the new gauge is mounted lower
    for point, value_mm in settlement_mm.items():
        yield "house", point, "level_mm", round(liquid_mm + value_mm + rng.gauss(0, 0.05), 2)
    yield "house", "R", "temperature_c", round(25 - 3 * math.cos(2 * math.pi * day), 1)
    if day < TILT_DIES_DAY:
        yield "house", "T1", "tilt_x_deg", rng.gauss(0.3, 0.001)
        yield "house", "T1", "tilt_y_deg", rng.gauss(-0.2, 0.001)
    yield "wall", "C1", "width_mm", round(rng.gauss(0.4, 0.01), 2)
    if day % 1 == 0.5:
        for point, mm_per_day in ("P1", 0.28), ("P2", 0.2):
            yield "school", point, "settlement_mm", round(mm_per_day * day + rng.gauss(0, 0.05), 2)


def import_days(site, days):
    rows = ["time,structure,point,channel,value,quality", *readings(days)]
    (site.folder / "readings.csv").write_text("\n".join(rows) + "\n")
    site.command("import", "site.toml", "readings.csv")


def wait_for_forecast(site, day):
    def made():
        site.wait_for_passes(1)
        earliest_ms = (START + timedelta(days=day - 3)).timestamp() * 1000
        buildings = site.buildings()
        outlooks = [buildings[name]["outlooks"] for name in ("house", "school")]
        return all(each and each[0]["origin_ms"] > earliest_ms for each in outlooks)

    site.wait_for(made)


def write_history(site):
    """Returns the buildings as the API last showed them."""
    channels = site.channels
    import_days(site, range(FIRST_FORECAST_DAY))
    for day, action, name, comment, *more in ENTRIES:
        at = (START + timedelta(days=day)).isoformat()
        options = "--structure", name, "--at", at, "--by", "technician", "-m", comment
        site.command("log", action, "site.toml", *options, *more)
    with site.running():
        wait_for_forecast(site, FIRST_FORECAST_DAY)
        import_days(site, range(FIRST_FORECAST_DAY, LAST_DAY))
        wait_for_forecast(site, LAST_DAY)
        site.wait_for(lambda: channels.messages("office"))
        site.wait_for(lambda: all(map(is_silent, site.buildings().values())))

        # The minute that this alarm takes to clear also lets gathered messages go out.
        channels.failing = {"watchdog"}
        site.wait_for(lambda: site.api("system")["workers"]["alarms"])
        channels.failing = set()
        site.wait_for(lambda: not site.api("system")["workers"]["alarms"])
        site.wait_for_passes(3)

        channels.failing = {"office"}
        site.command(
            "alarms", "ack", "site.toml", "house", "--by", "engineer", "-m", "Propped 已支撑"
        )
        site.wait_for(lambda: channels.messages("office", taken=False))
        site.wait_for_passes(3)
        return site.buildings()


def is_silent(building):
    last_ms = building["summary"]["reading_ms"]
    faults = [alarm for alarm in building["alarms"] if alarm["kind"] == "instrument"]
    return any(fault["events"][-1]["time_ms"] > last_ms for fault in faults)


def leave_sweep_in_outbox(site):
    (site.folder / "crack.csv").write_text("time,width_mm\n2026-01-01,0.43\n2026-01-02,0.43\n")
    with site.process("simulate", "crack.csv", "--kind", "crack", "--link", "bus"):
        wait_for((site.folder / "bus").exists)
        with site.process("run", "site.toml", "--role", "gateway"):
            wait_for((site.folder / "data" / "outbox.sqlite").exists)
            wait_for(lambda: site.json("outbox", "site.toml")["outbox_backlog"])


def make(program, store, scratch, influxdb):
    """Returns the fixture's files by name."""
    (folder := scratch / store).mkdir()
    shutil.copy(HERE / "site.toml", folder)
    with Channels() as channels:
        site = Site([program], folder, channels, influxdb.url, DATABASE)
        site.environment["PYTHONPATH"] = str(scratch)
        if store == "influxdb":
            site.add_tables(INFLUXDB_TABLE)
        expected = {"buildings": write_history(site), "reports": {}}
        expected["waiting_message"] = channels.messages("office", taken=False)[0]
        for name, language in ("house", "en"), ("school", "zh"):
            options = "--structure", name, "--language", language, "--weather", "Rain"
            day = (START + timedelta(days=LAST_DAY - 1)).date()
            issued = site.json("report", "site.toml", "--date", day, *options)
            expected["reports"][issued["name"]] = language
        leave_sweep_in_outbox(site)
        expected |= site.printed()
        site.command("backup", "site.toml", "backup.zip")
        paths = [folder / "site.toml", folder / "backup.zip", *sorted((folder / "data").rglob("*"))]
        files = {str(p.relative_to(folder)): p.read_bytes() for p in paths if p.is_file()}
        if store == "influxdb":
            files["influxdb.lp"] = dump_database(influxdb.url, DATABASE)

        # The release itself shows what the waiting sweep becomes.
        with site.running():
            site.wait_for(lambda: not site.json("outbox", "site.toml")["outbox_backlog"])
        after = site.command("export", "site.toml").splitlines()
    expected["waiting_readings"] = sorted(set(after) - set(expected["export"]))
    check_coverage(expected)
    return files | {"expected.json": json.dumps(expected, ensure_ascii=False, indent=1).encode()}


def check_coverage(expected):
    """A change in the grading must not quietly leave a fixture with less to lose."""
    alarms = {(alarm["structure"], alarm["kind"]): alarm for alarm in expected["alarms"]}
    assert expected["buildings"]["house"]["assessment"]["grade"] == 3
    assert alarms["house", "structural"]["acknowledged_by"]
    assert alarms["house", "structural"]["needs_sign_off"]
    assert {("house", "instrument"), ("school", "forecast")} <= set(alarms), alarms
    assert any((e["kind"], e["event"]) == ("system", "cleared") for e in expected["history"])
    assert expected["buildings"]["school"]["track_record"]
    assert expected["waiting_readings"]


def check_anonymous(files, paths):
    # A short host name turns up by chance in binary data, so look for it only as a sender or host.
    host = re.escape(socket.gethostname())
    patterns = [*(re.escape(f"{path}/") for path in paths), rf'["=/]{host}(["/:, ]|-[a-z]+\b)']
    for name, data in files.items():
        if name.endswith((".zip", ".xlsx")):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                check_anonymous({part: archive.read(part) for part in archive.namelist()}, paths)
        elif found := re.search("|".join(patterns).encode(), f"/{name} ".encode() + data):
            raise SystemExit(f"{name} holds {found[0]!r}, which is this machine's.")


def write_archive(path, files_by_store):
    """One archive for both stores, since most of their files compress as one."""
    files = {
        f"{store}/{name}": data
        for store, own in files_by_store.items()
        for name, data in own.items()
    }
    with tarfile.open(path, "w:xz", preset=9) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), round(datetime.now().timestamp())
            archive.addfile(member, io.BytesIO(data))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the release's settlewatch program")
    program = parser.parse_args().program.absolute()
    version = subprocess.check_output([program, "--version"], text=True).split()[-1]
    if (target := HERE / version).exists():
        raise SystemExit(f"{target} exists. A release's fixture is never made again.")
    with TemporaryDirectory() as name, InfluxDb(Path(name, "server")) as influxdb:
        scratch = Path(name)
        (scratch / "sitecustomize.py").write_text(ANONYMITY)
        with ThreadPoolExecutor() as pool:
            made = list(pool.map(lambda store: make(program, store, scratch, influxdb), STORES))
    for files in made:
        check_anonymous(files, (scratch, Path.home(), Path.cwd(), program.parents[1]))
    target.mkdir()
    write_archive(target / "sites.tar.xz", dict(zip(STORES, made, strict=True)))
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
