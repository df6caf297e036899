"""Offer the ingester the messages that it set aside."""

from collections.abc import Iterable
from contextlib import closing

from settlewatch.config.site import Site
from settlewatch.domain.health import Health
from settlewatch.ingest.intake import Intake
from settlewatch.ingest.spool.rejected import Rejected
from settlewatch.store.open import open_store


def feed_again(site: Site, blocks: Iterable[list[Rejected]]) -> int:
    """Try to store the messages, and return how many sweeps were stored."""
    with (
        closing(open_store(site, create=False)) as store,
        closing(Intake(site, store, Health("feed"))) as intake,
    ):
        return sum(map(intake.feed, blocks))
