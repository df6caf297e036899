"""The gateway role, as a process, on slaves that it has never met."""

import json
import subprocess
import sys
from contextlib import closing

from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.service.gateway import gateway_parts
from tests.devices.rig import running, site_of
from tests.support.commands import wait_for
from tests.support.rs485 import Line, site_text
from tests.support.servers import free_port

# Each would take a megabyte or more of the gateway's 32.
HEAVY = {
    *("numpy", "pandas", "torch", "influxdb_client", "apprise", "rich", "typer", "pydantic"),
    *("pydantic_core", "tomlkit", "pymodbus", "paho.mqtt.client", "asyncio", "urllib.request"),
}


def committed(site):
    with closing(Outbox(site, Health("reader"))) as outbox:
        sweeps = map(json.loads, outbox.take(1 << 30).values())
        return [Sweep(each["structure"], each["time"], each["points"]) for each in sweeps]


def test_it_polls_32_slaves_with_no_broker_up_and_imports_nothing_heavy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "settlewatch", "run", tmp_path]
    with (
        Line(set(range(1, 33)) - {7}, echo=True, stray=b"\0") as line,
        (tmp_path / "log").open("w") as log,
    ):
        no_broker = f'[mqtt]\nurl = "mqtt://127.0.0.1:{free_port()}"'
        (tmp_path / "site.toml").write_text(site_text(line.port, range(1, 33), more=no_broker))
        with subprocess.Popen([*command, "--role", "gateway"], stderr=log) as gateway:
            try:
                wait_for(lambda: sum(asked.address == 32 for asked in line.asked) > 5)
            finally:
                gateway.terminate()
    assert gateway.returncode == 0
    sweeps = committed(load_site(tmp_path))
    assert line.wrong_values(sweeps) == []
    read = {p for s in sweeps for p, each in s.points.items() if each["level_mm"] != "timeout"}
    assert read == {f"P{address}" for address in range(1, 33)} - {"P7"}
    imported = {each.split("|")[-1].strip() for each in (tmp_path / "log").read_text().splitlines()}
    assert "serial" in imported
    assert not imported & HEAVY


def test_a_building_in_alarm_is_polled_faster(tmp_path):
    with Line([1, 2]) as line:
        text = site_text(line.port, [1, 2], "52w", 'alarm_interval = "100ms"')
        (tmp_path / "site.toml").write_text(text)
        site, health = load_site(tmp_path), Health("test")
        with gateway_parts(site, health) as parts, running(parts.values()):
            wait_for(lambda: health.report().figures.get("sweeps") == 1)
            site.data_dir.mkdir(exist_ok=True)
            (site.data_dir / "urgent.json").write_text('["house"]')
            wait_for(lambda: health.report().figures["sweeps"] > 5)
    assert len(committed(site)) == health.report().figures["sweeps"]


def test_a_site_with_no_bus_has_no_parts():
    site = site_of('[site]\nid = "s"\n[[structure]]\nid = "house"')
    with gateway_parts(site, Health("test")) as parts:
        assert parts == {}
