from pathlib import Path

from click import argument, command

from settlewatch.cli.shared.options import PATH
lazy from settlewatch.config.load import load_site
lazy from settlewatch.ingest.mqtt.acl import mosquitto_acl


@command()
@argument(
    "sites", metavar="SITE...", nargs=-1, required=True, type=PATH, help="The broker's sites."
)
def app(sites: tuple[Path, ...]) -> None:
    """Print a Mosquitto ACL under which each sender can speak only as itself."""
    loaded = [load_site(path, without=("influxdb", "notify", "report", "web")) for path in sites]
    print("\n".join(map(mosquitto_acl, loaded)), end="")
