"""Send a test message to a site's channels."""

from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from settlewatch.alerts.channels import Channel
from settlewatch.alerts.messages import Writer
from settlewatch.alerts.routes import routes_of
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError
from settlewatch.i18n.english import in_english


class ChannelResult(Struct, frozen=True):
    channel: str
    service: str
    delivered: bool
    reason: str | None  # why it was not delivered


def send_test_messages(site: Site, wanted: str | None) -> list[ChannelResult]:
    """Return what each channel answered. `wanted` is one [[notify]] table's id or number."""
    routes = routes_of(site)
    channels = [Channel(r) for n, r in enumerate(routes, 1) if wanted in (None, r.name, str(n))]
    if not channels:
        names = ", ".join(route.name for route in routes)
        raise InputError(f"There is no channel {wanted!r}. Use one of: {names}.")
    writer = Writer(site)

    def send(to: Channel) -> ChannelResult:
        reason = to.send(writer.test(to.route.language, to.route.name), set())
        return ChannelResult(
            to.route.name, to.service, not reason, in_english(reason) if reason else None
        )

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(send, channels))
