"""Drive a site through a program's commands and API, for both the fixture's maker and its test."""

import json
import os
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import requests

from tests.support.channels import Webhook
from tests.support.commands import wait_for
from tests.support.servers import free_port

STORES = "sqlite", "influxdb"


class Channels(Webhook):
    """Stands in for every channel, as the service's HTTP proxy.

    The alarm state knows a channel by a hash of its URL, so a URL can't hold a port that is chosen
    anew for each test. A channel's name is its URL's path.
    """

    def __init__(self):
        super().__init__()
        self.failing = set()
        self.calls = []

    def reply(self, path, payload):
        name = urlsplit(path).path.strip("/")
        taken = name not in self.failing
        self.calls.append((name, taken, payload))
        return (200, "ok") if taken else (503, "down")

    def messages(self, name, *, taken=True):
        return [payload for *call, payload in self.calls if call == [name, taken]]


class Site:
    def __init__(self, program, folder, channels, influxdb_url="", database=""):
        self.program, self.folder, self.channels = program, folder, channels
        self.environment = {
            **{key: text for key, text in os.environ.items() if not key.lower().endswith("_proxy")},
            "http_proxy": f"http://{channels.address}",
            "no_proxy": "127.0.0.1",
            "WEB_LISTEN": f"127.0.0.1:{free_port()}",
            "BUS_PORT": str(folder / "bus"),
            "INFLUXDB_URL": influxdb_url,
            "INFLUXDB_DATABASE": database,
        }
        self._service = None

    def command(self, *arguments):
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json"))

    def printed(self):
        """What the commands show of the site's records."""
        return {
            "export": self.command("export", "site.toml").splitlines(),
            "log": self.json("log", "site.toml"),
            "alarms": self.json("alarms", "site.toml")["alarms"],
            "history": self.json("alarms", "history", "site.toml")["alarms"],
        }

    def add_tables(self, text):
        with (self.folder / "site.toml").open("a", encoding="utf-8") as file:
            file.write(f"\n{text}")

    @contextmanager
    def process(self, *arguments):
        log_path = self.folder / f"{arguments[0]}.log"
        with log_path.open("ab") as log:
            process = subprocess.Popen(
                [*self.program, *arguments],
                cwd=self.folder,
                env=self.environment,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
            process.terminate()
            assert process.wait(60) == 0
            assert "Traceback" not in log_path.read_text("utf-8")
        except Exception as error:
            error.add_note(log_path.read_text("utf-8"))
            raise
        finally:
            process.kill()
            process.wait()

    @contextmanager
    def running(self):
        """All roles but the gateway, which would add readings."""
        with self.process("run", "site.toml", "--role", "ingest,workers,web") as self._service:
            self.wait_for(self._answers)
            yield

    def wait_for(self, condition):
        wait_for(lambda: self._service.poll() is not None or condition(), within_s=120)
        assert self._service.poll() is None, "the service has stopped"

    def wait_for_passes(self, count):
        """The watchdog is called after a pass of the workers."""
        count += len(self.channels.messages("watchdog"))
        self.wait_for(lambda: len(self.channels.messages("watchdog")) >= count)

    def api(self, path):
        url = f"http://{self.environment['WEB_LISTEN']}/api/{path}"
        return local_request("GET", url).json()

    def buildings(self):
        ids = sorted(each["id"] for each in self.api("structures")["structures"])
        return {name: self.api(f"structures/{name}") for name in ids}

    def _answers(self):
        try:
            return self.api("system")
        except requests.ConnectionError:
            return None


def local_request(method, url, **options):
    with requests.Session() as session:
        session.trust_env = False
        reply = session.request(method, url, timeout=60, **options)
    assert reply.ok, reply.text
    return reply


def dump_database(url, database):
    """Every point of an InfluxDB database, as line protocol."""

    def series(query):
        asked = {"db": database, "q": query, "epoch": "ns"}
        return local_request("GET", f"{url}/query", params=asked).json()["results"][0]["series"]

    def name(text):
        return text.translate({ord(mark): f"\\{mark}" for mark in ", ="})

    def literal(value, kind):
        if kind == "string":
            return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
        return json.dumps(value) + "i" * (kind == "integer")

    lines = []
    for measurement in series("SHOW FIELD KEYS"):
        kinds = dict(measurement["values"])
        # With GROUP BY and no upper bound, points that are dated in the future could be left out.
        query = f"""SELECT * FROM "{measurement["name"]}" WHERE time < '2262-01-01' GROUP BY *"""
        for table in series(query):
            tags = [f"{name(key)}={name(text)}" for key, text in table["tags"].items() if text]
            key = ",".join([name(table["name"]), *tags])
            for time_ns, *values in table["values"]:
                fields = ",".join(
                    f"{name(field)}={literal(value, kinds[field])}"
                    for field, value in zip(table["columns"][1:], values, strict=True)
                    if value is not None
                )
                lines.append(f"{key} {fields} {time_ns}\n")
    return "".join(lines).encode()


def load_database(url, database, lines):
    create = f'CREATE DATABASE "{database}" WITH SHARD DURATION 26w'
    local_request("POST", f"{url}/query", params={"q": create})
    local_request("POST", f"{url}/write", params={"db": database}, data=lines)
