"""Sweep 32 simulated slaves that keep wire time, beside pymodbus's client and modpoll.

    python -m benchmarks.polling [--quick]

Ours is `settlewatch run SITE --role gateway`, with its outbox. Every client is on default
settings, except that modpoll's pauses between reads and between sweeps are set to nothing.
modpoll pins an older pymodbus, so it needs an environment of its own:

    python -m venv /tmp/peers && /tmp/peers/bin/pip install modpoll pyserial
    MODPOLL=/tmp/peers/bin/modpoll python -m benchmarks.polling

`--quick` runs ours alone. Linux only, as memory and CPU time are read from /proc.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from settlewatch.config.load import load_site
from settlewatch.domain.health import Health
from settlewatch.domain.sweeps import Sweep
from settlewatch.ingest.spool.outbox import Outbox
from tests.support.rs485 import Line, site_text
from tests.support.servers import Mosquitto

SLAVES = range(1, 33)
DEAD = (5, 17, 30)
MODPOLL = os.environ.get("MODPOLL") or shutil.which("modpoll")

PYMODBUS = """
import json, logging, sys, time
from pymodbus.client import ModbusSerialClient
logging.disable()
client = ModbusSerialClient(sys.argv[1], baudrate=int(sys.argv[2]))
while True:
    start_ms, points = time.time() * 1000, {}
    for address in range(1, 33):
        try:
            words = client.read_holding_registers(0, count=4, device_id=address).registers
            points[f"P{address}"] = {"level_mm": (words[0] << 16 | words[1]) / 100}
        except Exception:
            pass
    print(json.dumps([start_ms, points]), flush=True)
"""


@dataclass(frozen=True)
class Trial:
    client: str
    bus: str = "healthy"
    baud: int = 9600
    duration_s: float = 8
    settle_s: float = 0
    broker: str = ""


def line_for(trial):
    chance = random.Random(1)

    def late(asked):
        if asked.address == 9:
            return 4.0
        return chance.uniform(0.2, 4) if asked.address in DEAD and chance.random() < 0.3 else None

    return Line(
        set(SLAVES) - set(DEAD if trial.bus == "3 dead" else ()),
        baud=trial.baud,
        echo=trial.bus == "echo",
        stray=b"\0" * (trial.bus == "stray 0x00"),
        fate=late if trial.bus == "late" else None,
    )


def command_for(trial, port, folder):
    if trial.client == "pymodbus":
        return [sys.executable, "-c", PYMODBUS, port, str(trial.baud)]
    if trial.client == "modpoll":
        device = "device,P{0},{0}\npoll,holding_register,0,4,BE_BE\nref,level,0,int32,r\n"
        (folder / "map.csv").write_text("".join(map(device.format, SLAVES)))
        line = ["--rtu", port, "--rtu-baud", str(trial.baud)]
        return [MODPOLL, "-f", folder / "map.csv", *line, "--interval", "0", "--rate", "0.001"]
    mqtt = f'[mqtt]\nurl = "{trial.broker}"' if trial.broker else ""
    (folder / "site.toml").write_text(
        site_text(port, SLAVES, bus=f"baud = {trial.baud}", more=mqtt)
    )
    return [Path(sys.executable).with_name("settlewatch"), "run", folder, "--role", "gateway"]


def sweeps_of(trial, printed, folder):
    if trial.client == "pymodbus":
        return [Sweep("house", *json.loads(text)) for _, text in printed]
    if trial.client == "modpoll":
        return modpoll_sweeps(printed)
    outbox = Outbox(load_site(folder), Health("benchmark"))
    stored = map(json.loads, outbox.take(1 << 30).values())
    return [Sweep("house", sweep["time"], sweep["points"]) for sweep in stored]


def modpoll_sweeps(printed):
    """It prints after each sweep, so a sweep starts about when the last was printed."""
    sweeps, start_ms, point = [], 0, None
    for time_ms, text in printed:
        if text.startswith("Device: "):
            point = text.split()[1]
            if point == "P1":
                sweeps.append(Sweep("house", start_ms, {}))
                start_ms = time_ms - 10
        elif value := re.match(r"\| level +\| +(-?\d+) ", text):
            sweeps[-1].points[point] = {"level_mm": int(value[1]) / 100}
    return sweeps


def cpu_s(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def sweep_starts(line):
    """The requests to the first slave that follow one to a later slave."""
    asked = list(line.asked)
    return [
        now.time_ms / 1000
        for last, now in zip([None, *asked], asked, strict=False)
        if now.address == 1 and (last is None or last.address > 1)
    ]


def run(trial):
    with tempfile.TemporaryDirectory() as name, line_for(trial) as line:
        folder, printed = Path(name), []
        client = subprocess.Popen(
            command_for(trial, line.port, folder),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
        )
        lines = ((time.time() * 1000, text) for text in client.stdout)
        reader = threading.Thread(target=printed.extend, args=(lines,))
        reader.start()
        try:
            result = watch(trial, line, client)
        finally:
            client.terminate()
            try:
                client.wait(5)
            except subprocess.TimeoutExpired:
                client.kill()
            reader.join()
        sweeps = sweeps_of(trial, printed, folder)
    read = {
        point
        for sweep in sweeps
        for point, readings in sweep.points.items()
        if not isinstance(readings["level_mm"], str)
    }
    return result | {"read": len(read), "wrong": len(line.wrong_values(sweeps))}


def watch(trial, line, client):
    while not line.asked:
        assert client.poll() is None, f"{trial.client} did not start"
        time.sleep(0.05)
    time.sleep(trial.settle_s)
    from_s, asked, used_s = time.time() - 0.1, len(line.asked), cpu_s(client.pid)
    time.sleep(trial.duration_s)
    requests = line.asked[asked:]
    starts = [start_s for start_s in sweep_starts(line) if start_s >= from_s]
    sweep_s = (starts[-1] - starts[0]) / (len(starts) - 1) if len(starts) > 1 else float("nan")
    peak_kb = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{client.pid}/status").read_text())[1]
    return {
        "sweep_s": sweep_s,
        "ratio": sweep_s / line.limit_s(len(SLAVES)),
        "gap": sum(each.gap_s < 35 / trial.baud for each in requests) / max(len(requests), 1),
        "cpu_us": 1e6 * (cpu_s(client.pid) - used_s) / max(len(requests), 1),
        "mb": int(peak_kb) / 1024,
    }


def show(trial, result):
    name = trial.client + " + MQTT" * bool(trial.broker)
    print(
        f"{trial.bus:<11}{trial.baud:>7}  {name:<19}{result['sweep_s']:>8.3f}"
        f"{result['ratio']:>9.3f}{result['gap']:>11.0%}{result['read']:>6}{result['wrong']:>7}"
        f"{result['cpu_us']:>10.0f}{result['mb']:>7.1f}",
        flush=True,
    )


def main():
    peers = [] if "--quick" in sys.argv else ["pymodbus", *["modpoll"] * bool(MODPOLL)]
    clients = ["settlewatch", *peers]
    if not MODPOLL:
        print("modpoll is not installed, and is left out; see this file's docstring.")
    print(
        f"{'bus':<11}{'baud':>7}  {'client':<19}{'sweep s':>8}{'/ limit':>9}{'gap broken':>11}"
        f"{'read':>6}{'wrong':>7}{'CPU us':>10}{'MB':>7}"
    )
    # These mostly wait, so they run beside the timed trials, which take turns.
    slow = [Trial(peer, "3 dead", duration_s=57) for peer in peers]
    slow += [Trial(client, "late", duration_s=80) for client in clients]
    noisy = [Trial(c, bus, duration_s=15) for bus in ("echo", "stray 0x00") for c in clients]
    with ProcessPoolExecutor(len(slow) + len(noisy)) as pool, tempfile.TemporaryDirectory() as tmp:
        waiting = [pool.submit(run, trial) for trial in slow]
        time.sleep(3)
        timed = [Trial(client) for client in clients]
        timed += [Trial(client, baud=115200, duration_s=4) for client in clients]
        timed += [Trial("settlewatch", "3 dead", duration_s=20, settle_s=15)]
        for trial in timed:
            show(trial, run(trial))
        with Mosquitto(Path(tmp)) as broker:
            trial = Trial("settlewatch", broker=broker.url)
            show(trial, run(trial))
        waiting += [pool.submit(run, trial) for trial in noisy]
        for trial, result in zip([*slow, *noisy], waiting, strict=True):
            show(trial, result.result())


if __name__ == "__main__":
    main()
