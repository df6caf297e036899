"""What is switched off, and why."""

from collections.abc import Mapping
from importlib.util import find_spec

from settlewatch.config.site import Site
from settlewatch.domain.errors import install_command
from settlewatch.domain.text import Text
from settlewatch.i18n.english import in_english


def extras_off() -> dict[str, Text]:
    if find_spec("torch"):
        return {}
    return {"lstm training": Text.of("off.no_torch", command=install_command("lstm"))}


def reasons_off(site: Site) -> dict[str, Text]:
    return extras_off() | ({} if site.notify else {"notifications": Text("off.no_channel")})


def off_in_english(off: Mapping[str, str | Text]) -> dict[str, str]:
    return {feature: in_english(why) for feature, why in off.items()}


def features_off(site: Site) -> dict[str, str]:
    return off_in_english(reasons_off(site))
