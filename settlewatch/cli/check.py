"""`settlewatch check`."""

from pathlib import Path

from click import command

from settlewatch.cli.shared.options import json_option, site_argument
from settlewatch.cli.shared.output import note, print_json
lazy from settlewatch.alerts.delivery import check_channels
lazy from settlewatch.config.load import load_site
lazy from settlewatch.domain.errors import InputError
lazy from settlewatch.workers.features import features_off


@command()
@site_argument
@json_option
def app(path: Path, as_json: bool) -> None:
    """Validate a site file. Nothing is contacted; `doctor` does that."""
    site = load_site(path)
    if site.notify:
        try:
            check_channels(site)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    counts = {
        "structures": len(site.structures),
        "points": sum(len(structure.points) for structure in site.structures),
        "buses": len(site.buses),
        "channels": len(site.notify),
    }
    if as_json:
        print_json({"site": site.id, **counts, "off": features_off(site)})
        return
    print(f"{path} is valid. " + ", ".join(f"{what}: {n}" for what, n in counts.items()))
    for feature, why in features_off(site).items():
        note(f"Off: {feature} ({why})")
