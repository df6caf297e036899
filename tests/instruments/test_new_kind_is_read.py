"""A new kind, added as one module, is read from a bus, from MQTT and from files."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

import settlewatch as package
from tests.devices.rig import gauge
from tests.devices.test_simulate import started
from tests.ingest.rig import Sender, T
from tests.support.commands import settlewatch, settlewatch_json, wait_for
from tests.support.rs485 import Line

MODULE = """
from settlewatch.instruments.base import Channel, Instrument, Quantity

class Well(Instrument):
    kind = "well"
    channels = (Channel("depth_m", "m", "depth", head=True),)
    quantity = Quantity("drawdown_mm", "mm", criterion="settlement")
    travel, step, transient, max_rate_uncertainty = 100.0, 50.0, 50.0, 50.0

class LoadCell(Instrument):
    kind = "load"
    channels = (Channel("load_kn", "kN", "load|force"),)
    quantity = Quantity("load_change_kn", "kN", criterion="settlement")
    travel, step, transient, max_rate_uncertainty = 1e4, 10.0, 10.0, 10.0
"""
SITE = """
[site]
id = "new-kinds"
[[structure]]
id = "house"
point = [{ id = "W1", kind = "well" }, { id = "L1", kind = "load" }]
"""


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    shutil.copytree(Path(package.__file__).parent, folder / "settlewatch")
    (folder / "settlewatch/instruments/added.py").write_text(MODULE)
    return folder


@pytest.fixture
def site(extended, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(extended))
    monkeypatch.chdir(extended)
    (tmp_path / "site.toml").write_text(SITE)
    return tmp_path / "site.toml"


def stored(site):
    rows = csv.DictReader(io.StringIO(settlewatch("export", site).stdout))
    return [(row["channel"], float(row["value"])) for row in rows if row["quality"] == "ok"]


def test_a_profile_converts_to_the_channels_unit(site):
    def profile(name, channel, unit):
        keys = f'register = 0, type = "int32", order = "ABCD", scale = 0.01, unit = "{unit}"'
        return f"[profile.{name}.channels]\n{channel} = {{ {keys} }}\n"

    cases = [("depth_m", "cm", 9.8), ("depth_m", "hPa", 9.99322), ("load_kn", "kN", 980)]
    with Line([1]) as line:
        line.registers[1] = gauge(980.0)
        bus = f'[[bus]]\nid = "b"\nport = "{line.port}"\n'
        for channel, unit, expected in cases:
            site.write_text(SITE + bus + profile("p", channel, unit))
            readings = settlewatch_json("probe", site, 1, "--profile", "p")["readings"]
            assert readings == {channel: pytest.approx(expected, abs=1e-5)}
    site.write_text(SITE + profile("p", "load_kn", "mm"))
    assert "use kN" in settlewatch("check", site, status=2).stderr


def test_a_file_is_matched_by_the_channels_headers_and_converted(site):
    file = site.with_name("log.csv")
    file.write_text("time,W1 depth (ft),L1_force_kN\n2024-03-13T08:00,10,250\n")
    guesses = [one["columns"] for one in settlewatch_json("inspect", file)["series"]]
    assert [*map(list, guesses)] == [["depth_m"], ["load_kn"]]
    settlewatch("import", site, file)
    assert dict(stored(site)) == {"depth_m": 3.048, "load_kn": 250}
    file.write_text("time,L1 force (mm)\n2024-03-13T08:00,10\n")
    assert "turned into kN" in settlewatch("import", site, file, status=2).stderr


def test_mqtt_takes_the_new_channels(site, mosquitto):
    site.write_text(f'{SITE}[mqtt]\nurl = "{mosquitto.url}"\n')
    points = {"W1": {"depth_m": 3.5}, "L1": {"load_kn": 250}}
    with started("run", site, "--role", "ingest"), Sender(mosquitto.port, "new-kinds") as sender:
        sender.until_receipt()
        sweeps = [{"structure": "house", "time": T, "points": points}]
        sender.send(json.dumps({"id": "one", "sweeps": sweeps}))
        wait_for(lambda: "one" in sender.receipted())
    assert dict(stored(site)) == {"depth_m": 3.5, "load_kn": 250}


@pytest.mark.parametrize(
    ("kind", "unit", "channel", "values"),
    [("well", "cm", "depth_m", [1.5, 2.5]), ("load", "kN", "load_kn", [150, 250])],
)
def test_simulate_serves_a_series_and_a_step_is_read_again_at_once(
    site, kind, unit, channel, values
):
    file, served = site.with_name("log.csv"), site.with_name("served.toml")
    file.write_text(f"time,gauge ({unit})\n2024-03-13T08:00,150\n2024-03-14T08:00,250\n")
    options = ["--kind", kind, "--site", served, "--interval", "52w", "--listen", "127.0.0.1:0"]
    with started("simulate", file, *options) as simulator:
        simulator.stdout.readline()
        # The first reading is a step from this baseline, so the second does not wait a year.
        served.write_text(served.read_text() + f"baseline = {{ {channel} = 1.4 }}\n")
        with started("run", served, "--role", "gateway,ingest"):
            wait_for(lambda: len(stored(served)) == 2)
    assert stored(served) == [(channel, value) for value in values]
