"""What happens when a part of the service itself fails."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.connection import Connection

import pytest

from settlewatch.config.load import load_site
from settlewatch.config.site import Workers
from settlewatch.domain.health import Health
from settlewatch.domain.times import DAY_MS, now_ms
from settlewatch.engine.replay import replay
from settlewatch.service.supervisor import SiteParts, supervise
from settlewatch.simulation.scenarios import Movement, Scenario
from settlewatch.store.health_files import read_reports
from settlewatch.store.open import open_store
from settlewatch.workers import dispatcher, schedule
from settlewatch.workers.jobs.pool import Pool
from settlewatch.workers.last_resort import LastResort
from tests.support.channels import Webhook
from tests.support.commands import wait_for
from tests.support.servers import InfluxDb, free_port, listening
from tests.workers.bench import (
    HandWorkers,
    building_toml,
    influx_toml,
    running,
    simulated,
    write_site,
)

DROP = Scenario("", (Movement("step", 3, 60, points=("A5", "A6")),))


@contextmanager
def supervised(folder, health, **parts):
    stop = threading.Event()
    thread = threading.Thread(target=supervise, args=([SiteParts(folder, health, parts)], stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def causes_on_disk(folder):
    return [fault.cause for report in read_reports(folder) for fault in report.faults]


def test_a_part_that_raises_is_restarted_and_reported(tmp_path):
    starts = []

    def part(stop):
        starts.append(1)
        if len(starts) == 1:
            raise KeyError("a bug")
        stop.wait()

    with supervised(tmp_path, Health("here"), part=part):
        wait_for(lambda: len(starts) == 2 and causes_on_disk(tmp_path))
        assert causes_on_disk(tmp_path) == ["crashed:part"]
    assert read_reports(tmp_path) == []


def test_a_stall_is_reported_and_starves_the_systemd_watchdog(tmp_path, monkeypatch):
    health = Health("here")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"settlewatch-test-{os.getpid()}"
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
        health.beat("poller", -1)
        with supervised(tmp_path, health, part=lambda stop: stop.wait()):
            assert wait_for(lambda: causes_on_disk(tmp_path)) == ["stalled:poller"]
        with supervised(tmp_path, Health("here"), part=lambda stop: stop.wait()):
            heard = [systemd.recv(64) for _ in range(4)]
    assert heard == [b"READY=1", b"STOPPING=1", b"READY=1", b"WATCHDOG=1"]


def test_jobs_run_again_at_once_after_the_clock_steps(monkeypatch):
    runs = []
    with schedule.Schedule({lambda: runs.append(1): 3600}) as jobs:
        wait_for(lambda: runs)
        monkeypatch.setattr(jobs, "_offset_s", time.time() - time.monotonic() + 3600)
        jobs.supervise()
        assert wait_for(lambda: len(runs) == 2)


def test_workers_that_cannot_write_still_tell_people_and_name_what_moved(tmp_path):
    def full_disk(stop):
        raise sqlite3.OperationalError("database or disk is full")

    with Webhook() as hook:
        site = load_site(write_site(tmp_path, hook.toml))
        with closing(open_store(site)) as store:
            store.write(simulated(DROP, 4, start_ms=now_ms() - 4 * DAY_MS))
            part = LastResort(site, store, full_disk)
            for _ in range(4):
                with pytest.raises(sqlite3.OperationalError):
                    part(threading.Event())
    (message,) = hook.texts
    assert all(word in message for word in ("has stopped", "disk is full", "A5"))


def test_a_database_that_goes_down_is_a_system_alarm(tmp_path):
    settings = '[schedule]\nassess = "1s"\n[alarms]\nsystem_after = "1s"\n'
    with Webhook() as hook, InfluxDb(tmp_path / "influxdb") as database:
        path = write_site(tmp_path, settings + hook.toml + influx_toml(database))
        with running(tmp_path / "log", path, "--role", "workers"):
            wait_for(lambda: (tmp_path / "data/urgent.json").exists())
            database.kill()
            assert "Nothing is being graded" in wait_for(lambda: hook.texts)[0]


def stop_halfway_through_the_answer(site, jobs):
    def send_half(connection, data):
        os.write(connection.fileno(), data[: len(data) // 2])
        (site.data_dir / "halfway").touch()
        if site.id == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600)

    Connection._send = send_half


@pytest.mark.parametrize("fate", ["killed", "hung"])
def test_a_worker_that_stops_halfway_through_its_answer_holds_nothing_up(
    tmp_path, monkeypatch, fate
):
    sweeps, pool = simulated(DROP, 4), Pool(Workers(processes=1), 1)
    live, end_ms = HandWorkers(write_site(tmp_path, site_id=fate), pool), sweeps[-1].time_ms
    live.store.write(sweeps)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(dispatcher, "run_in_worker", stop_halfway_through_the_answer)
            live.dispatcher.find_work(end_ms)
            live.dispatcher.advance(end_ms)
        (future,) = live.dispatcher.futures
        wait_for((tmp_path / "data/halfway").exists, 120)
        if fate == "hung":
            pool.stop(future)
        wait_for(lambda: live.dispatcher.advance(end_ms) or future.done())
        wait_for(lambda: live.work(end_ms) or live.events, 120)
    finally:
        pool.close()
    assert live.events_of("structural").count("raised") == 1


@contextmanager
def dask_cluster():
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        wait_for(lambda: listening(port), 120)
        yield address, [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in "ab"]


@pytest.mark.parametrize("where", ["processes", "dask"])
def test_a_killed_worker_changes_no_result_and_repeats_no_alarm(tmp_path, influxdb, where):
    names = [f"house{number}" for number in range(8)]
    records = {name: simulated(DROP, 6, name=name, seed=n) for n, name in enumerate(names)}
    path = write_site(tmp_path, influx_toml(influxdb), buildings="".join(map(building_toml, names)))
    end_ms = records[names[0]][-1].time_ms
    with ExitStack() as stack:
        settings = Workers(processes=2)
        if where == "dask":
            pytest.importorskip("distributed")
            address, workers = stack.enter_context(dask_cluster())
            settings = Workers(cluster=address)
        pool = Pool(settings, len(names))
        stack.callback(pool.close)
        victim = pool.submit(os.getpid, slow=False).result(120)
        assert where != "dask" or victim in [worker.pid for worker in workers]
        live = HandWorkers(path, pool)
        live.store.write([sweep for sweeps in records.values() for sweep in sweeps])
        live.dispatcher.find_work(end_ms)
        live.dispatcher.advance(end_ms)
        os.kill(victim, signal.SIGKILL)
        wait_for(lambda: live.work(end_ms) or len({e.structure for e in live.events}) == 8, 200)
        live.work(end_ms)

    for structure in live.site.structures:
        expected = replay(live.site, structure, records[structure.id], forecasts=False).events
        events = [e for e in live.events if e.structure == structure.id and e.kind != "forecast"]
        assert events == expected


def test_training_runs_on_schedule_in_its_own_process(tmp_path):
    pytest.importorskip("torch")
    path = write_site(tmp_path, '[schedule]\ntrain = "1s"\n')
    with running(tmp_path / "log", path, "--role", "workers"):
        assert wait_for(lambda: "Too little history" in (tmp_path / "log").read_text(), 120)
