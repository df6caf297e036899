"""The secrets, broker accounts and ACL that docker-compose.yml needs. Files are only added to."""

import hashlib
import os
import re
import secrets
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from settlewatch.config.links import Mqtt
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError
from settlewatch.ingest.mqtt.acl import mosquitto_acl

SIMULATOR_PORT = "tcp://simulator:5020"
IMAGE_USER = 10001
SERVER_TABLES = """\
# The values are in .env beside this file.
[mqtt]
url = "${MQTT_URL}"
username = "${MQTT_USER}"
password = "${MQTT_PASSWORD}"

[influxdb]
url = "${INFLUX_URL}"
database = "${INFLUX_DATABASE}"
token = "${INFLUX_TOKEN}"

[web]
listen = "${WEB_LISTEN}"
url = "${WEB_URL}"

[[web.user]]
name = "admin"
password = "${WEB_PASSWORD}"
role = "operator"
"""

_SERVER, _GATEWAY = "settlewatch", "gateway"
_SECRETS = (
    "MQTT_PASSWORD",
    "GATEWAY_MQTT_PASSWORD",
    "INFLUX_TOKEN",
    "INFLUX_ADMIN_PASSWORD",
    "GRAFANA_INFLUX_TOKEN",
    "GRAFANA_ADMIN_PASSWORD",
    "WEB_PASSWORD",
)
_ADDRESSES = {
    # Where the host publishes each port. 0.0.0.0 opens it to other machines.
    "MQTT_PUBLISH": "127.0.0.1:1883",
    "MQTT_TLS_PUBLISH": "127.0.0.1:8883",
    "INFLUX_PUBLISH": "127.0.0.1:8086",
    "WEB_PUBLISH": "127.0.0.1:8080",
    "GRAFANA_PUBLISH": "127.0.0.1:3000",
    "WEB_URL": "http://127.0.0.1:8080",
    # For commands on the host. Containers are given their own.
    "MQTT_URL": "mqtt://127.0.0.1:1883",
    "INFLUX_URL": "http://127.0.0.1:8086",
    "WEB_LISTEN": "127.0.0.1:8080",
}
_ENV_HEAD = "# Secret. Keep a copy: no backup holds it. Add the site file's other variables here.\n"
_HASH_ROUNDS = 101  # Mosquitto's own; the passwords are random, so more would add nothing


def lacks_server_tables(site_file: Path) -> bool:
    return "${INFLUX_URL}" not in site_file.read_text("utf-8")


def check_request(folder: Path, gateways: Sequence[str]) -> None:
    if re.search(r"['\\\n\r]", str(folder.resolve())):
        raise InputError(f"{folder}: .env cannot hold a path with ' or \\. Choose another folder.")
    for name in gateways:
        if not re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,62}\w)?", name, re.ASCII):
            raise InputError(f"--gateway {name!r} cannot be used. Use letters, digits and -.")
        if name in (_SERVER, _GATEWAY):
            raise InputError(f"--gateway {name!r} is an account of the server. Use another name.")


def provision(folder: Path, site: Site, gateways: Sequence[str]) -> list[Path]:
    """Returns the files that were made or added to."""
    env, passwords, acl = folder / ".env", folder / "mosquitto/passwords", folder / "mosquitto/acl"
    if site.data_dir.resolve() != folder.resolve() / "data":
        raise InputError(
            f"{folder / 'site.toml'}: the containers keep their data in {folder / 'data'}. "
            'Move the data there, and set data_dir = "data".'
        )
    places = {_SERVER: (env, "MQTT_PASSWORD"), _GATEWAY: (env, "GATEWAY_MQTT_PASSWORD")}
    places |= {name: (folder / "gateways" / f"{name}.env", "MQTT_PASSWORD") for name in gateways}
    known = {line.partition(":")[0] for line in _lines(passwords)}
    for name, (path, key) in places.items():
        if name in known and key not in _variables(path):
            raise InputError(
                f"{passwords} has the account {name!r}, but its {key} is not in {path}. Put that "
                "file back or, for a new password, delete the account's line."
            )
    user = _user(folder)
    added = {env: _add_variables(env, _environment(folder, site, user), _ENV_HEAD)}
    for name in dict.fromkeys(gateways):
        path = places[name][0]
        added[path] = _add_variables(path, {"MQTT_USER": name, "MQTT_PASSWORD": _secret()})
    accounts = [
        f"{name}:{mosquitto_hash(_variables(path)[key])}\n"
        for name, (path, key) in places.items()
        if name not in known
    ]
    added[passwords] = _append(passwords, "".join(accounts))
    with_broker = replace(site, mqtt=site.mqtt or Mqtt(url=_ADDRESSES["MQTT_URL"]))
    added[acl] = not acl.exists() and _append(acl, mosquitto_acl(with_broker))
    _give_to_container_user(folder, _variables(env)["SITE_USER"])
    return [path for path, changed in added.items() if changed]


def mosquitto_hash(password: str) -> str:
    """As `mosquitto_passwd` writes it."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _HASH_ROUNDS)
    return f"$7${_HASH_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def _secret() -> str:
    return secrets.token_hex(24)


def _user(folder: Path) -> str:
    """The containers run as the folder's owner, and never as root."""
    owner = folder.stat()
    return f"{owner.st_uid or IMAGE_USER}:{owner.st_gid or IMAGE_USER}"


def _environment(folder: Path, site: Site, user: str) -> dict[str, str]:
    values = {"SITE_DIR": str(folder.resolve()), "SITE_USER": user}
    serial = [bus.port for bus in site.buses if bus.endpoint is None]
    if any(bus.port == SIMULATOR_PORT for bus in site.buses):
        values["COMPOSE_PROFILES"] = "simulator"
    elif serial:
        values |= {"COMPOSE_PROFILES": "serial", "SERIAL_DEVICE": serial[0]}
        if Path(serial[0]).exists():
            values["SERIAL_GROUP"] = str(Path(serial[0]).stat().st_gid)
    else:
        values["COMPOSE_PROFILES"] = "network" if site.buses else ""
    values |= _ADDRESSES | {"MQTT_USER": _SERVER, "INFLUX_DATABASE": "settlewatch"}
    return values | {name: _secret() for name in _SECRETS}


def _give_to_container_user(folder: Path, user: str) -> None:
    """Docker would make an absent folder as root, and root's files are closed to the containers."""
    for name in ("data", "backups"):
        (folder / name).mkdir(0o700, exist_ok=True)
    if os.geteuid() == 0 and (ids := re.fullmatch(r"(\d+):(\d+)", user)):
        trees = [folder / name for name in ("data", "backups", "mosquitto")]
        inside = (path for tree in trees for path in tree.rglob("*"))
        for path in (folder / "site.toml", *trees, *inside):
            os.lchown(path, int(ids[1]), int(ids[2]))


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines() if path.exists() else []


def _variables(path: Path) -> dict[str, str]:
    found = (re.fullmatch(r"""(\w+)=(['"]?)(.*)\2""", line.strip()) for line in _lines(path))
    return {match[1]: match[3] for match in found if match}


def _add_variables(path: Path, values: Mapping[str, str], head: str = "") -> bool:
    """Single quotes mean the same to Compose, systemd and a shell."""
    present = _variables(path)
    lines = [f"{name}='{value}'\n" for name, value in values.items() if name not in present]
    return _append(path, ("" if path.exists() else head) + "".join(lines))


def _append(path: Path, text: str) -> bool:
    if text:
        path.parent.mkdir(0o700, exist_ok=True)
        path.touch(0o600)
        path.chmod(0o600)
        unended = path.read_bytes()[-1:] not in (b"", b"\n")
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" * unended + text)
    return bool(text)
