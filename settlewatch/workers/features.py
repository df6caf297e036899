"""What is switched off, and why."""

from importlib.util import find_spec

from settlewatch.config.site import Site
from settlewatch.domain.errors import install_command


def extras_off() -> dict[str, str]:
    if find_spec("torch"):
        return {}
    return {"lstm training": f"torch is not installed; run {install_command('lstm')}"}


def features_off(site: Site) -> dict[str, str]:
    nobody = {"notifications": "the site file has no [[notify]] table, so nobody is told of alarms"}
    return extras_off() | ({} if site.notify else nobody)
