"""`settlewatch init`."""

import shlex
from pathlib import Path

from click import argument, command, option

from settlewatch.cli.shared.options import PATH
from settlewatch.cli.shared.output import note
from settlewatch.domain.errors import InputError
lazy from settlewatch.admin import provision
lazy from settlewatch.admin.starter import write_site
lazy from settlewatch.config.load import load_site
lazy from settlewatch.config.roles import unused_tables


@command()
@argument("folder", metavar="DIR", type=PATH, help="Made if it is absent.")
@option(
    "--port",
    default="/dev/ttyUSB0",
    help="The bus's serial port or address; with --compose, or `simulator`.",
)
@option("--interval", help="The time between sweeps. Default: 30m; simulator, 10s.")
@option("--compose", is_flag=True, help="Add secrets, broker accounts and ACL for Docker Compose.")
@option(
    "--gateway", metavar="NAME", multiple=True, help="Add a broker account for a gateway elsewhere."
)
def app(
    folder: Path, port: str, interval: str | None, compose: bool, gateway: tuple[str, ...]
) -> None:
    """Write a starting site. No existing file or secret is overwritten."""
    if compose:
        return _for_compose(folder, port, interval, gateway)
    if gateway or port == "simulator":
        raise InputError("--gateway and --port simulator are for Docker Compose. Add --compose.")
    path = shlex.quote(str(write_site(folder, port, interval or "30m")))
    print(f"Wrote {path}. Edit it, then:\n  settlewatch check {path}\n  settlewatch run {path}")


def _for_compose(folder: Path, port: str, interval: str | None, gateways: tuple[str, ...]) -> None:
    provision.check_request(folder, gateways)
    path = folder / "site.toml"
    if port == "simulator":
        port, interval = provision.SIMULATOR_PORT, interval or "10s"
    if path.exists():
        note(f"{path} exists, and is left as it is.")
    else:
        print(f"Wrote {write_site(folder, port, interval or '30m', provision.SERVER_TABLES)}")
    site = load_site(path, without=unused_tables(()))
    for written in provision.provision(folder, site, gateways):
        print(f"Wrote {written}")
    if provision.lacks_server_tables(path):
        print(f"\nBack the site up. Then put these tables in {path}:\n\n{provision.SERVER_TABLES}")
    env = shlex.quote(str(folder / ".env"))
    print(
        "Start or update the servers, in the Settlewatch source folder:\n"
        f"  docker compose --env-file {env} up --detach --build\n"
        f"Sign in to the page as admin, with WEB_PASSWORD from {env}."
    )
    if gateways:
        print(f"A running broker needs: docker compose --env-file {env} restart mosquitto")
