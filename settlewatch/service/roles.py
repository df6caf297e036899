"""Put the roles together. Each imports only what it needs: a gateway runs on a small board."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from settlewatch.config.roles import ROLES
from settlewatch.config.site import Site
from settlewatch.config.web import Web
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.health import Health, Part
from settlewatch.service.supervisor import SiteParts, supervise
lazy from settlewatch.alerts.delivery import Delivery, check_channels
lazy from settlewatch.ingest.ingester import Ingester
lazy from settlewatch.service.gateway import gateway_parts
lazy from settlewatch.store.base import Store
lazy from settlewatch.store.open import open_store
lazy from settlewatch.views.reports.schedule import Message, write_due_reports
lazy from settlewatch.views.web.server import WebServer
lazy from settlewatch.workers.features import extras_off
lazy from settlewatch.workers.jobs.pool import Pool
lazy from settlewatch.workers.last_resort import LastResort
lazy from settlewatch.workers.role import Workers, claim_data_dir
lazy from settlewatch.workers.state.file import StateFile, state_path
lazy from settlewatch.workers.training.schedule import train_on_schedule

log = logging.getLogger(__name__)


class Service:
    """Everything that can be refused, such as a port in use, is tried before anything runs."""

    def __init__(self, sites: Sequence[Site], roles: Sequence[str], stack: ExitStack) -> None:
        self.web_urls: list[str] = []
        self._sites, self._stack = sites, stack
        self._pool = self._open_pool(sites) if "workers" in roles else None
        self._parts = [self._parts_of(site, roles) for site in sites]

    def add_training(self, paths: Sequence[Path]) -> None:
        """`paths` are the sites' files, which the training process reads for itself."""
        if not extras_off():
            for site, path, each in zip(self._sites, paths, self._parts, strict=True):
                each.parts["training"] = partial(train_on_schedule, site, path, each.health)

    def run(self, stop: threading.Event) -> None:
        supervise(self._parts, stop)

    def _open_pool(self, sites: Sequence[Site]) -> Pool:
        pool = Pool(sites[0].workers, sum(len(site.structures) for site in sites))
        self._stack.callback(pool.close)
        return pool

    def _parts_of(self, site: Site, roles: Sequence[str]) -> SiteParts:
        suffix = "" if len(roles) == len(ROLES) else "-" + "-".join(roles)
        sends = site.mqtt is not None and "gateway" in roles
        health = Health(
            site.mqtt.sender_id if site.mqtt and sends else socket.gethostname() + suffix
        )
        parts: dict[str, Part] = {}
        if set(roles) != {"gateway"}:
            store = self._stack.enter_context(closing(open_store(site)))
            if "web" in roles:
                site, parts["web"] = self._web(site, store, health)
            if self._pool:
                parts |= self._workers(site, store, health, self._pool)
            if "ingest" in roles:
                parts["ingest"] = Ingester(site, store, health).run
        if "gateway" in roles:
            parts |= self._stack.enter_context(gateway_parts(site, health))
        if not parts:
            raise InputError(f"Site {site.id!r} has nothing to poll. Add a [[bus]] and devices.")
        return SiteParts(site.data_dir, health, parts)

    def _workers(self, site: Site, store: Store, health: Health, pool: Pool) -> dict[str, Part]:
        check_channels(site)
        self._stack.enter_context(claim_data_dir(site))
        StateFile(site).close()

        def run(stop: threading.Event) -> None:
            Workers(site, store, health, pool, _write_due_reports).run(stop)

        return {
            "workers": LastResort(site, store, run),
            "delivery": Delivery(site, state_path(site), health).run,
        }

    def _web(self, site: Site, store: Store, health: Health) -> tuple[Site, Part]:
        """Also gives the site with the page's real address, for links in messages."""
        try:
            server = WebServer(site, store, health)
        except SettlewatchError:
            if site.web != Web():
                raise
            # Nobody asked for that port, so its being taken must not stop the monitoring.
            log.warning("%s is taken, so the page gets another port", site.web.listen)
            site = replace(site, web=Web(listen="127.0.0.1:0"))
            server = WebServer(site, store, health)
        self.web_urls.append(server.url)
        if site.web.address[1] == 0 and not site.web.url:
            site = replace(site, web=replace(site.web, url=server.url))
        return site, server.run


def _write_due_reports(site: Site, store: Store, now_ms: int) -> Iterator[Message]:
    """Load the reports' libraries only on a site that schedules reports."""
    return write_due_reports(site, store, now_ms)


@contextmanager
def open_service(sites: Sequence[Site], roles: Sequence[str]) -> Iterator[Service]:
    with ExitStack() as stack:
        yield Service(sites, roles, stack)
