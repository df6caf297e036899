"""`settlewatch run`.

This command alone is written with Click. Typer loads pydantic, which would add 14 MB to a gateway
that must stay within 32.
"""

import logging
import signal
import threading
from pathlib import Path

import click

lazy from settlewatch.admin.drill import drill_site
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.roles import parse_roles, unused_tables
lazy from settlewatch.domain.errors import InputError
lazy from settlewatch.service.roles import open_service


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # The main thread may hold the event's lock when the signal comes.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def start_logging(level: int) -> None:
    """Libraries stay at warnings: their chatter can hold URLs with secrets."""
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z"
    )
    logging.getLogger("settlewatch").setLevel(level)


@click.command(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Each SITE is a site file, or its folder.",
)
@click.argument("paths", metavar="SITE...", nargs=-1, required=True, type=Path)
@click.option(
    "--role",
    multiple=True,
    metavar="ROLES",
    help="Any of gateway,ingest,workers,web. Default: all.",
)
@click.option(
    "--drill", metavar="NAME", help="Run a drill copy of the site, fed by replay --speed."
)
def app(paths: tuple[Path, ...], role: tuple[str, ...], drill: str | None) -> None:
    """Run the service until SIGTERM or Ctrl-C. Roles may be separate processes or machines."""
    stop = stop_on_signals()
    start_logging(logging.INFO)
    roles = parse_roles(role)
    sites = [load_site(path, without=unused_tables(roles)) for path in paths]
    if min(len({site.id for site in sites}), len({site.data_dir for site in sites})) < len(sites):
        raise InputError("Two site files have the same id or data_dir. Give each its own.")
    if drill is not None:
        sites = [drill_site(site, drill) for site in sites]
    log = logging.getLogger(__name__)
    with open_service(sites, roles) as service:
        if "workers" in roles and drill is None:
            service.add_training(paths)
        log.info("Running %s for %s", ", ".join(roles), ", ".join(site.id for site in sites))
        for url in service.web_urls:
            log.info("The page is at %s", url)
        service.run(stop)
    log.info("Stopped")
