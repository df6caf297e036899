import json
import shutil
import socket
import threading
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from settlewatch.admin.doctor.checkup import examine
from settlewatch.admin.doctor.processes import check_alive
from settlewatch.admin.provision import mosquitto_hash
from settlewatch.config.load import load_site
from settlewatch.config.roles import ROLES
from settlewatch.devices.simulator import paper_site_toml
from settlewatch.domain.health import Health, HealthReport
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, now_ms
from settlewatch.ingest.mqtt.acl import mosquitto_acl
from settlewatch.ingest.spool.outbox import Outbox
from settlewatch.store.health_files import write_report
from settlewatch.store.open import open_store
from tests.support.channels import Webhook
from tests.support.commands import settlewatch
from tests.support.servers import InfluxDb, Mosquitto
from tests.workers.bench import influx_toml, write_site


def found(path, check, roles=ROLES, wait_s=30):
    findings = examine(load_site(path), roles, wait_s)
    return [(each.result, each.detail) for each in findings if each.check == check]


def failure(path, check, **options):
    (detail,) = [text for result, text in found(path, check, **options) if result == "failed"]
    return detail


def test_a_new_site_passes_and_is_left_as_it_was(tmp_path):
    done = settlewatch("doctor", write_site(tmp_path), "--json")
    results = {each["check"]: each["result"] for each in json.loads(done.stdout)["checks"]}
    assert results.keys() == {"broker", "database", "clock", "disk", "channel", "page", "process"}
    assert results["channel"] == results["process"] == "warning"
    assert [path.name for path in tmp_path.iterdir()] == ["site.toml"]


def test_everything_that_is_down_is_named_at_once_with_no_secret(tmp_path):
    with Mosquitto(tmp_path / "m") as broker, InfluxDb(tmp_path / "i") as db, Webhook() as hook:
        tables = (
            f'[mqtt]\nurl = "{broker.url}"\nusername = "u"\npassword = "hush"\n'
            f'{influx_toml(db)}token = "hush"\n[[notify]]\nurl = "{hook.url}?key=hush"\n'
        )
    path = write_site(tmp_path, tables, buildings=paper_site_toml(str(tmp_path / "tty"), "1s"))
    done = settlewatch("doctor", path, "--wait", "1s", status=1)
    failed = {x.split()[1]: x for x in done.stdout.splitlines() if x.startswith("FAILED")}
    assert failed.keys() == {"port", "broker", "database", "channel"}
    assert "[influxdb]" in failed["database"] and "refused" in failed["channel"]
    assert "hush" not in done.stdout + done.stderr


def test_a_channel_is_reached_but_sent_nothing(tmp_path):
    with Webhook() as hook:
        mail = f"mailto://{hook.address}?from=a@example.com&to=b@example.com"
        urls = [hook.url, f"http://{hook.address}/robot/send?access_token=t", mail, "nosuch://x"]
        path = write_site(tmp_path, "".join(f'[[notify]]\nurl = "{url}"\n' for url in urls))
        findings = found(path, "channel")
    assert ["takes a connection" in text for _, text in findings] == [True, True, True, False]
    assert findings[3][0] == "failed" and hook.requests == 0


def test_a_wrong_password_a_wrong_acl_and_no_ingester_are_told_apart(tmp_path):
    def site(url, password="right", more=""):
        table = f'[mqtt]\nurl = "{url}"\nusername = "north"\npassword = "{password}"\n{more}'
        return write_site(tmp_path, table, site_id="lane")

    (tmp_path / "passwords").write_text(f"north:{mosquitto_hash('right')}\n")
    broker = Mosquitto(tmp_path, f"password_file {tmp_path}/passwords\nacl_file {tmp_path}/acl")
    (tmp_path / "acl").write_text(mosquitto_acl(load_site(site(broker.url))))
    with broker:
        assert "username and password" in failure(site(broker.url, "wrong"), "broker")
        assert "settlewatch acl" in failure(site(broker.url, more='sender = "south"'), "broker")
        ((result, detail),) = found(site(broker.url), "broker", wait_s=5)
    assert result == "warning" and "no ingester" in detail


def test_a_database_that_refuses_the_account_or_has_another_time(tmp_path):
    class Handler(BaseHTTPRequestHandler):
        status = 401

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response_only(
                200 if (self.status, self.path[:6]) == (204, "/query") else self.status
            )
            self.send_header("Date", formatdate(now_ms() / 1000 - 3600, usegmt=True))
            self.end_headers()

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        path = write_site(tmp_path, f'[influxdb]\nurl = "http://127.0.0.1:{server.server_port}"\n')
        assert "token" in failure(path, "database")
        Handler.status = 204
        assert "ahead of the database's" in failure(path, "clock")
        server.shutdown()


def test_history_left_behind_in_sqlite_is_pointed_out(tmp_path, influxdb):
    open_store(load_site(write_site(tmp_path))).close()
    results = found(write_site(tmp_path, influx_toml(influxdb)), "database")
    assert [result for result, _ in results] == ["ok", "warning"] and "restore" in results[1][1]


def test_a_clock_behind_the_newest_reading(tmp_path):
    path = write_site(tmp_path)
    with closing(Outbox(load_site(path), Health("test"))) as outbox:
        outbox.append([Sweep("house", now_ms() + DAY_MS, {"A2": {"level_mm": 1.0}})])
    assert "timedatectl" in failure(path, "clock", roles=["gateway"])


def test_a_full_disk_and_a_damaged_file(tmp_path, monkeypatch):
    path = write_site(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5e6))
        assert "Only 5 MB" in failure(path, "disk")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/state.sqlite").write_bytes(b"torn" * 999)
    assert "restore a backup" in failure(path, "disk")


def test_the_page_s_port_held_by_another_program(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        path = write_site(tmp_path)
        path.write_text(path.read_text().replace(':0"', f':{other.getsockname()[1]}"'))
        assert "another program" in failure(path, "page")


@pytest.mark.parametrize(
    ("state", "result"),
    [("well", "ok"), ("broker down", "ok"), ("stalled", "failed"), ("silent", "failed")],
)
def test_a_process_is_alive_while_it_reports_and_has_not_stalled(tmp_path, state, result):
    site, health = load_site(write_site(tmp_path)), Health("north")
    if state == "broker down":
        health.fail("broker", Text("detail.broker_lost"))
    health.beat("poller", -1 if state == "stalled" else 999)
    old = HealthReport("north", now_ms() - 300_000, (), {})
    write_report(site.data_dir, old if state == "silent" else health.report())
    assert check_alive(site, "north").result == result
    assert check_alive(site, "south").result == "failed"
