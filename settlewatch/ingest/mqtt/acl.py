"""A Mosquitto ACL under which each sender can speak only as itself."""

from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError
from settlewatch.ingest.wire import topic


def mosquitto_acl(site: Site) -> str:
    """A sender's account has the sender's name. The ingester keeps it to its own structures."""
    if not site.mqtt:
        raise InputError(f"Site {site.id!r} has no [mqtt] table, so it needs no ACL.")
    lines = [
        f"# Settlewatch, site {site.id}. The ingest and workers roles:",
        f"user {site.mqtt.server_account}",
        f"topic readwrite {topic(site.id, '#')}",
    ]
    for sender in site.mqtt.senders:
        lines += ["", f"user {sender}", *_rights("topic", site.id, sender)]
    if not site.mqtt.senders:
        lines += [
            "",
            "# Any other account, under its own name:",
            *_rights("pattern", site.id, "%u"),
        ]
    return "\n".join(lines) + "\n"


def _rights(rule: str, site: str, sender: str) -> list[str]:
    return [
        f"{rule} write {topic(site, 'sweeps', sender)}",
        f"{rule} write {topic(site, 'health', sender)}",
        f"{rule} read {topic(site, 'receipts', sender)}",
        f"{rule} read {topic(site, 'urgent')}",
    ]
