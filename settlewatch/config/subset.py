"""A site cut down to one of its buildings."""

from msgspec.structs import replace

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.config.web import Form


def with_only(site: Site, structure: Structure) -> Site:
    """Return the site with this one building, and without the tables that may name the others."""
    mqtt = site.mqtt and replace(site.mqtt, senders={})
    return replace(site, structures=(structure,), mqtt=mqtt, notify=(), reports=(), form=Form())
