"""Check that the store can be read and written, and that its server agrees on the time."""

from collections.abc import Iterator
from contextlib import closing
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from settlewatch.admin.doctor.findings import Finding
from settlewatch.config.links import InfluxDb
from settlewatch.config.site import Site
from settlewatch.domain.times import now_ms
from settlewatch.store.documents import check_write_and_read
from settlewatch.store.open import open_store
from settlewatch.store.tls import tls_context

_SKEW_S = 60


def check_database(site: Site, wait_s: float) -> Iterator[Finding]:
    influx, path = site.influxdb, site.data_dir / "store.sqlite"
    if not influx and not path.exists():
        yield Finding("database", "ok", f"{path} will be made at the first start.")
        return
    with closing(open_store(site, create=False)) as store:
        check_write_and_read(store)
    place = f"{influx.database} at {influx.address}" if influx else path
    yield Finding("database", "ok", f"{place} can be read and written.")
    if influx and abs(skew_s := _skew_s(influx, wait_s)) > _SKEW_S:
        detail = (
            f"This machine is {abs(skew_s):,.0f} s {'ahead of' if skew_s > 0 else 'behind'} "
            "the database's. Run `timedatectl set-ntp true` on both."
        )
        yield Finding("clock", "failed", detail)
    if influx and path.exists():
        with closing(open_store(site, create=False)) as store:
            if not store.arrivals("everything").earliest_ms:
                remedy = "Back up without [influxdb], then restore with it."
                yield Finding("database", "warning", f"It is empty, and {path} is unused. {remedy}")


def _skew_s(influx: InfluxDb, wait_s: float) -> float:
    """0 if the server does not say its time."""
    host, port = influx.parts.hostname or "", influx.parts.port
    connection = (
        HTTPSConnection(host, port, timeout=wait_s, context=tls_context(influx))
        if influx.tls
        else HTTPConnection(host, port, timeout=wait_s)
    )
    try:
        with closing(connection):
            connection.request("GET", f"{influx.parts.path.rstrip('/')}/ping")
            date = connection.getresponse().getheader("Date", "")
        return now_ms() / 1000 - parsedate_to_datetime(date).timestamp()
    except OSError, HTTPException, ValueError:
        return 0
