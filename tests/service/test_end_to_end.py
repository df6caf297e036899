"""The whole path, through the real commands, a pseudo-terminal and real servers."""

import csv
import io
import json
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import paho.mqtt.client as mqtt
import pytest

from settlewatch.config.load import load_site
from settlewatch.devices.simulator import paper_site_toml, serve
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, MINUTE_MS, now_ms
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS, Movement, Scenario
from settlewatch.simulation.world import World
from settlewatch.store.open import open_store
from tests.support.channels import Webhook
from tests.support.commands import settlewatch, settlewatch_json, wait_for
from tests.workers.bench import (
    influx_toml,
    running,
    simulated,
    write_csv,
    write_site,
)

FAST = '[schedule]\nassess = "1s"\n'


class Building:
    def __init__(self):
        self.world = World(paper_structure(), SCENARIOS["quiet"], start_ms=now_ms())
        self.dropped = threading.Event()

    def __call__(self, time_ms):
        points = self.world.sweep(time_ms).points
        if self.dropped.is_set():
            points["A5"]["level_mm"] += 60
            points["A6"]["level_mm"] += 60
        return Sweep("house", time_ms, points)


def graded_sweeps(path):
    with closing(open_store(load_site(path), create=False)) as store:
        return len(store.read_rows("assessment", "house", 0, now_ms() + DAY_MS))


@pytest.mark.parametrize("servers", [False, True], ids=["alone", "mosquitto-influxdb"])
@pytest.mark.parametrize(
    "roles", [["gateway,ingest,workers,web"], ["gateway", "ingest", "workers"]]
)
def test_two_gauges_that_drop_bring_a_message_and_none_comes_before(
    tmp_path, request, servers, roles
):
    building, sirens = Building(), []
    with ExitStack() as stack:
        hook = stack.enter_context(Webhook())
        tables = hook.toml
        if servers:
            broker, database = map(request.getfixturevalue, ("mosquitto", "influxdb"))
            tables += f'[mqtt]\nurl = "{broker.url}"\n' + influx_toml(database)
        port = stack.enter_context(serve(paper_structure(), building))
        path = write_site(tmp_path, FAST + tables, buildings=paper_site_toml(port, "1s"))
        if servers:
            siren = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
            siren.on_message = lambda _, __, message: sirens.append(json.loads(message.payload))
            siren.connect("127.0.0.1", broker.port)
            siren.subscribe(f"settlewatch/{load_site(path).id}/alarms/house")
            siren.loop_start()
            stack.callback(siren.loop_stop)
        for role in roles:
            stack.enter_context(running(tmp_path / f"{role}.log", path, "--role", role))

        wait_for(lambda: graded_sweeps(path) >= 6, 120)
        state = settlewatch_json("status", path)
        house = state["structures"][0]
        assert (house["grade"], house["trigger"], house["data"]) == (1, "green", "good")
        assert (state["alarms"], state["workers_running"], hook.texts) == ([], True, [])

        building.dropped.set()
        message = wait_for(lambda: next((text for text in hook.texts if "A5" in text), None))
        assert all(word in message for word in ("house", "A6", "limit"))
        if servers:
            assert wait_for(lambda: sirens)[0]["event"] == "raised"

    state = settlewatch_json("status", path)
    assert state["structures"][0]["grade"] >= 3
    assert not state["workers_running"]
    assert next(a["event"] for a in state["alarms"] if a["kind"] == "structural") == "raised"
    rows = list(csv.DictReader(io.StringIO(settlewatch("export", path).stdout)))
    levels_mm = [
        float(r["value"]) for r in rows if (r["point"], r["channel"]) == ("A5", "level_mm")
    ]
    assert levels_mm[-1] - levels_mm[0] == pytest.approx(60, abs=1)


def test_imported_history_is_one_message_and_a_kill_repeats_nothing(tmp_path):
    scenario = Scenario("", (Movement("ramp", 5, 1.5),))
    start_ms = now_ms() - 40 * DAY_MS
    record = write_csv(tmp_path / "record.csv", simulated(scenario, 40, start_ms=start_ms))
    with Webhook() as hook:
        path = write_site(tmp_path, FAST + hook.toml)
        settlewatch("import", path, record)
        assert settlewatch_json("status", path)["structures"][0]["grade"] == 3
        with running(tmp_path / "log", path) as service:
            wait_for(
                lambda: settlewatch_json("status", path)["workers_running"] and hook.texts, 120
            )
            second = settlewatch("run", path, "--role", "workers", status=1)
            assert "already running" in second.stderr
            service.kill()
            service.wait()
        before = graded_sweeps(path)
        later = simulated(scenario, 40.001, start_ms=start_ms, step_ms=MINUTE_MS)[-2:-1]
        settlewatch("import", path, write_csv(tmp_path / "more.csv", later))
        with running(tmp_path / "log", path):
            wait_for(lambda: graded_sweeps(path) > before)
    assert len([text for text in hook.texts if "Grade 3" in text.title()]) == 1, hook.texts


def test_a_drill_reaches_only_the_drill_copy(tmp_path, mosquitto):
    drop = Scenario("", (Movement("step", 1.5, 60, points=("A5", "A6")),))
    record = write_csv(tmp_path / "record.csv", simulated(drop, 2))
    with Webhook() as hook:
        path = write_site(tmp_path, f'{FAST}{hook.toml}[mqtt]\nurl = "{mosquitto.url}"\n')
        with (
            running(tmp_path / "real.log", path, "--role", "ingest"),
            running(tmp_path / "drill.log", path, "--drill", "1"),
        ):
            wait_for(lambda: (tmp_path / "data/drills/1/urgent.json").exists())
            played = settlewatch("replay", path, record, "--speed", "36000")
            assert "Sent 48 sweeps" in played.stdout
            assert "DRILL house" in wait_for(lambda: hook.texts)[0]
    assert len(settlewatch("export", path).stdout.splitlines()) == 1


def test_the_demo_shows_points_a_forecast_a_rising_grade_and_an_alert():
    text = settlewatch("demo", "--duration", "1s").stdout
    assert text.index("grade 1") < text.index("drop 25 mm") < text.rindex("Alert")
    assert all(word in text for word in ("simulated", "A7", "forecast", "http://127.0.0.1:"))
    assert "trigger red" in text


def test_the_gateway_role_loads_nothing_heavy(tmp_path, mosquitto):
    tables = f'[mqtt]\nurl = "{mosquitto.url}"\n[influxdb]\nurl = "${{NOT_SET_ON_A_GATEWAY}}"\n'
    path = write_site(tmp_path, tables, buildings=paper_site_toml(str(tmp_path / "tty"), "1s"))
    script = (
        "import sys, pathlib, settlewatch.cli.run\n"
        "from settlewatch.config.load import load_site\n"
        "from settlewatch.config.roles import unused_tables\n"
        "from settlewatch.service.roles import open_service\n"
        "site = load_site(pathlib.Path(sys.argv[1]), unused_tables(['gateway']))\n"
        "with open_service([site], ['gateway']): print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script, path], text=True).split())
    assert "paho" in loaded
    assert not loaded & {"numpy", "pandas", "torch", "influxdb_client", "apprise", "rich"}
