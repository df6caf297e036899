from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import new_app
lazy from settlewatch.config.load import load_site
lazy from settlewatch.ingest.mqtt.acl import mosquitto_acl

app = new_app()


@app.command()
def acl(
    sites: Annotated[list[Path], typer.Argument(metavar="SITE", help="The broker's sites.")],
) -> None:
    """Print a Mosquitto ACL under which each sender can speak only as itself."""
    loaded = [load_site(path, without=("influxdb", "notify", "report", "web")) for path in sites]
    print("\n".join(map(mosquitto_acl, loaded)), end="")
