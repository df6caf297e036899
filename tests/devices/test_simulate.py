"""The simulator, read by other people's masters and by the whole service."""

import csv
import io
import re
import subprocess
from contextlib import contextmanager

import pytest
from pymodbus.client import ModbusTcpClient

from settlewatch.devices.simulator import paper_site_toml, serve
from settlewatch.domain.sweeps import Sweep
from settlewatch.simulation.building import paper_structure
from tests.devices.rig import polling
from tests.support.commands import COMMAND, settlewatch, wait_for
from tests.support.servers import program

POINTS = {
    "A1": {"tilt_x_deg": 0.2310, "tilt_y_deg": -0.4610, "temperature_c": 24.11},
    "A3": {"level_mm": 503.2, "temperature_c": -2.5},
}


def fixed(time_ms):
    return Sweep("house", time_ms, POINTS)


@contextmanager
def started(*arguments):
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            yield child
        finally:
            child.terminate()
    assert child.returncode == 0


def mbpoll(port, address, count):
    place = ["-m", "rtu", "-b", "9600", "-P", "none", port]
    if port.startswith("tcp://"):
        place = ["-m", "tcp", "-p", port.rpartition(":")[2], "127.0.0.1"]
    read = f"-1 -o 10 -a {address} -0 -r 0 -c {count} -t 4:int -B".split()
    done = subprocess.run([program("mbpoll"), *read, *place], capture_output=True, text=True)
    return [int(number) for number in re.findall(r"^\[\d+\]:\s+(-?\d+)", done.stdout, re.M)]


@pytest.mark.parametrize("listen", [None, "127.0.0.1:0"])
def test_mbpoll_reads_the_simulator(listen):
    with serve(paper_structure(), fixed, listen=listen) as port:
        assert mbpoll(port, 1, 3) == [2310, -4610, 2411]
        assert mbpoll(port, 3, 2) == [50320, -250]


def test_what_a_sensor_lacks_is_an_exception():
    with (
        serve(paper_structure(), fixed, listen="127.0.0.1:0") as port,
        ModbusTcpClient("127.0.0.1", port=int(port.rpartition(":")[2]), timeout=30) as client,
    ):
        assert client.read_holding_registers(500, device_id=3).exception_code == 2
        assert client.write_register(0, 1, device_id=3).exception_code == 1


@pytest.mark.parametrize("listen", [None, "127.0.0.1:0"])
def test_the_matching_site_reads_the_values_and_an_absent_point_is_silent(listen):
    whole = {f"A{n}": POINTS["A3"] for n in (2, 4, 5, 6)} | POINTS
    with (
        serve(paper_structure(), lambda now: Sweep("house", now, whole), listen=listen) as port,
        polling('[site]\nid = "s"\n' + paper_site_toml(port, "100ms")) as polled,
    ):
        silent = {"A7": {"level_mm": "timeout", "temperature_c": "timeout"}}
        wait_for(lambda: any(sweep.points == whole | silent for sweep in polled.sweeps))


def test_the_command_serves_a_scenario_at_a_fixed_path(tmp_path):
    link, levels = tmp_path / "tty", []
    for day in (29, 31):
        with started("simulate", "--scenario", "drop", "--day", day, "--link", link) as child:
            assert child.stdout.readline() == f"{link}\n"
            levels.append([mbpoll(str(link), address, 1)[0] / 100 for address in (2, 5)])
        assert not link.is_symlink()
    (reference, gauge), (reference_after, gauge_after) = levels
    assert (gauge_after - gauge) - (reference_after - reference) == pytest.approx(60, abs=1)


def test_the_command_replaces_no_file_of_the_users(tmp_path):
    mine = tmp_path / "site.toml"
    mine.write_text("mine")
    for option in ("--site", "--link"):
        assert str(mine) in settlewatch("simulate", option, mine, status=2).stderr
    assert mine.read_text() == "mine"
    assert "excavation" in settlewatch("simulate", "--scenario", "quake", status=2).stderr


def through_the_service(tmp_path, file, series, count, tables=""):
    """The values that `export` gives after the service has polled the whole series."""

    def exported():
        rows = csv.DictReader(io.StringIO(settlewatch("export", site).stdout))
        rows = [row for row in rows if row["channel"] == "settlement_mm"]
        values = [float(row["value"]) for row in rows if row["quality"] == "ok"]
        return len(values) >= count and values

    site = tmp_path / "site.toml"
    options = ["--series", series, "--site", site, "--interval", "0s", "--listen", "127.0.0.1:0"]
    with started("simulate", file, *options) as child:
        child.stdout.readline()
        site.write_text(site.read_text() + tables)
        with started("run", site, "--role", "gateway,ingest"):
            return wait_for(exported, 120)


def test_a_recorded_series_arrives_with_every_digit(tmp_path):
    values = [0.1, 1e-7, -3.0000000001, 12345.678901234567, 12345.678901234567, 0.0]
    rows = "".join(f"2024-03-{day + 13}T08:00,{value!r}\n" for day, value in enumerate(values))
    (tmp_path / "plate.csv").write_text(f"time,plate\n{rows}")
    assert through_the_service(tmp_path, tmp_path / "plate.csv", "plate", 6) == values


def test_a_measured_plate_arrives_in_influxdb_intact(tmp_path, data_dir, mosquitto, influxdb):
    file = data_dir / "series" / "dutch_settlement_plates.csv"
    with file.open() as rows:
        values = [float(row["value"]) for row in csv.DictReader(rows) if row["series"] == "E790M"]
    tables = f'[mqtt]\nurl = "{mosquitto.url}"\n'
    tables += f'[influxdb]\nurl = "{influxdb.url}"\ndatabase = "plate"\n'
    assert through_the_service(tmp_path, file, "E790M", len(values), tables) == values
