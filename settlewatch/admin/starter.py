"""The starting site that `init` writes."""

import re
from pathlib import Path

import tomlkit
from tzlocal import get_localzone_name

from settlewatch.config.bus import Bus
from settlewatch.config.load import convert
from settlewatch.devices.simulator import paper_site_toml
from settlewatch.domain.errors import InputError

_HEAD = """\
# A starting site: one building, with the instruments of `settlewatch simulate`.
# Edit it, then run `settlewatch check` on it. ${{NAME}} reads the environment.

[site]
id = {id}
timezone = {zone}  # for times without an offset, and for "a day"
data_dir = "data"  # relative to this file

# Who is told: any Apprise URL. Until there is one, nobody is.
# [[notify]]
# url = "mailtos://${{MAIL_USER}}:${{MAIL_PASSWORD}}@mail.example.com?to=duty@example.com"

"""
_NO_SERVERS = """\
# Without these two, readings go straight into SQLite in data_dir.
# [mqtt]
# url = "mqtt://127.0.0.1:1883"
# [influxdb]
# url = "http://127.0.0.1:8086"
"""


def write_site(folder: Path, port: str, interval: str, servers: str = _NO_SERVERS) -> Path:
    path = folder / "site.toml"
    site_id = re.sub(r"\W+", "-", folder.resolve().name)[:60].strip("-") or "site"
    zone = get_localzone_name() or "UTC"
    head = _HEAD.format(id=tomlkit.item(site_id).as_string(), zone=tomlkit.item(zone).as_string())
    convert({"id": "bus", "port": port, "interval": interval}, Bus, "--port, --interval")
    building = paper_site_toml(port, interval)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(f"{head}{servers}\n{building}")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Choose another folder.") from None
    return path
