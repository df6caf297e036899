"""`settlewatch run`."""

import logging
from pathlib import Path

from click import argument, command, option

from settlewatch.cli.shared.options import PATH
from settlewatch.cli.shared.process import start_logging, stop_on_signals
lazy from settlewatch.admin.drill import drill_site
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.roles import parse_roles, unused_tables
lazy from settlewatch.domain.errors import InputError
lazy from settlewatch.service.roles import open_service


@command()
@argument(
    "paths", metavar="SITE...", nargs=-1, required=True, type=PATH, help="Site files or folders."
)
@option(
    "--role",
    multiple=True,
    metavar="ROLES",
    help="Any of gateway,ingest,workers,web. Default: all.",
)
@option("--drill", metavar="NAME", help="Run a drill copy of the site, fed by replay --speed.")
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
