"""Choose the store that the site file asks for."""

from settlewatch.config.site import Site
from settlewatch.store.base import Store
lazy from settlewatch.store.influx import InfluxStore
lazy from settlewatch.store.sqlite import SqliteStore


def open_store(site: Site, *, create: bool = True) -> Store:
    """No network is used until the store is. With `create=False`, only a write makes a file."""
    if site.influxdb:
        return InfluxStore(site.influxdb, site.id)
    return SqliteStore(site.data_dir / "store.sqlite", create=create)
