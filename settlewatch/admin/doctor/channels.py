"""Check that each channel's URL can be used, and that its server takes a connection."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import apprise
from requests.utils import get_environ_proxies

from settlewatch.admin.doctor.findings import Finding
from settlewatch.alerts import robots
from settlewatch.alerts.channels import Channel
from settlewatch.alerts.routes import Route, routes_of
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError

_PROOF = "`settlewatch alarms test` sends a real message."
_WEBHOOKS = ("json", "form", "xml")


def check_channels(site: Site, wait_s: float) -> Iterator[Finding]:
    if not site.notify:
        yield Finding("channel", "warning", "Nobody is told of alarms. Add a [[notify]] table.")
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(lambda route: _check(route, wait_s), routes_of(site))


def _check(route: Route, wait_s: float) -> Finding:
    try:
        name = f"notify {route.name} ({Channel(route).service})"
    except InputError as error:
        return Finding("channel", "failed", str(error))
    if not (server := _server(route)):
        return Finding("channel", "ok", f"{name} has a valid URL; nothing was contacted. {_PROOF}")
    try:
        socket.create_connection(server, wait_s).close()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        remedy = "Check the host and port in its url, and the firewall."
        return Finding("channel", "failed", f"{name} cannot be reached: {cause}. {remedy}")
    return Finding("channel", "ok", f"{name} takes a connection. {_PROOF}")


def _server(route: Route) -> tuple[str, int] | None:
    """None behind a proxy, or if the service does not show where it sends."""
    table = route.table
    robot = robots.robot_at(table.url, table.secret)
    plugin: Any = None if robot else apprise.Apprise.instantiate(table.url)
    if robot := robot or robots.robot_of(plugin, table.secret):
        address = robot.address
    elif hasattr(plugin, "smtp_host"):
        return plugin.smtp_host, plugin.port
    elif table.url.partition(":")[0].removesuffix("s") in _WEBHOOKS:
        port = f":{plugin.port}" if plugin.port else ""
        address = f"{'https' if plugin.secure else 'http'}://{plugin.host}{port}"
    else:
        return None
    url = urlsplit(address)
    if get_environ_proxies(address).keys() & {url.scheme, "all"}:
        return None
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
