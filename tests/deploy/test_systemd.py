import configparser
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

from settlewatch.devices.simulator import paper_site_toml, serve
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from tests.deploy.stack import ROOT
from tests.support.commands import COMMAND
from tests.workers.bench import START_MS, write_site

UNITS = ROOT / "config/systemd"
PROGRAM = "/opt/settlewatch/bin/settlewatch"


def service_of(unit, folder):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read(UNITS / unit)
    program, *words = shlex.split(parser["Service"]["ExecStart"])
    assert program == PROGRAM
    words = [word.replace("/var/lib/settlewatch", str(folder)) for word in words]
    return parser["Service"], [*COMMAND, *words]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS.iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace(PROGRAM, sys.executable))
    command = ["systemd-analyze", "verify", *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "settlewatch" not in done.stdout + done.stderr, done


@pytest.mark.parametrize("unit", ["settlewatch-gateway.service", "settlewatch.service"])
def test_the_command_says_ready_feeds_the_watchdog_and_stops(tmp_path, unit):
    service, command = service_of(unit, tmp_path)
    assert service["Type"] == "notify" and int(service["WatchdogSec"]) > 0
    world = World(paper_structure(), SCENARIOS["quiet"], start_ms=START_MS)
    with (
        serve(paper_structure(), world.sweep) as port,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        tempfile.TemporaryDirectory() as short,  # a socket's path holds about 100 bytes
    ):
        write_site(tmp_path, buildings=paper_site_toml(port, "30m"))
        systemd.bind(f"{short}/notify")
        systemd.settimeout(120)
        process = subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": f"{short}/notify"})
        try:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", *[b"WATCHDOG=1"] * 2]
            process.terminate()
            while systemd.recv(99) != b"STOPPING=1":
                pass
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_the_timer_s_command_writes_a_backup(tmp_path):
    write_site(tmp_path, site_id="lane")
    subprocess.run(service_of("settlewatch-backup.service", tmp_path)[1], check=True, timeout=120)
    assert len(list(tmp_path.glob("backups/lane-*.zip"))) == 1
