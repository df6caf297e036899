"""Write and read the documents that hold a site's current state."""

from collections.abc import Collection, Iterable, Mapping

import msgspec

from settlewatch.domain.health import HealthReport
from settlewatch.domain.status import SiteStatus, Status, Summary
from settlewatch.store.base import Store
from settlewatch.store.schema import DocumentKind

_WORKERS = "workers"  # the key of the site's status


def write_statuses(store: Store, statuses: Iterable[Status]) -> None:
    _write(store, DocumentKind.STATUS, {each.assessment.structure: each for each in statuses})


def read_statuses(store: Store, structures: Collection[str] | None = None) -> dict[str, Status]:
    return _read(store, DocumentKind.STATUS, Status, structures)


def read_status(store: Store, structure: str) -> Status | None:
    """Return None before the building's first grade."""
    return read_statuses(store, [structure]).get(structure)


def write_summaries(store: Store, summaries: Iterable[Summary]) -> None:
    _write(store, DocumentKind.SUMMARY, {each.id: each for each in summaries})


def read_summaries(store: Store, structures: Collection[str] | None = None) -> dict[str, Summary]:
    return _read(store, DocumentKind.SUMMARY, Summary, structures)


def write_site_status(store: Store, status: SiteStatus) -> None:
    _write(store, DocumentKind.SITE, {_WORKERS: status})


def read_site_status(store: Store) -> SiteStatus | None:
    """Return None if no workers have ever run on this store."""
    return _read(store, DocumentKind.SITE, SiteStatus, [_WORKERS]).get(_WORKERS)


def write_health_reports(store: Store, json_by_sender: Mapping[str, bytes]) -> None:
    """Store each sender's `HealthReport` as it came from the broker."""
    store.put_documents(DocumentKind.HEALTH, json_by_sender)


def read_health_reports(store: Store) -> dict[str, HealthReport]:
    return _read(store, DocumentKind.HEALTH, HealthReport, None)


def check_write_and_read(store: Store) -> None:
    """Raise StoreError unless the store takes a document and answers a query."""
    _write(store, DocumentKind.WRITE_TEST, {"write": {}})
    store.documents(DocumentKind.WRITE_TEST)


def _write(store: Store, kind: str, documents: Mapping[str, object]) -> None:
    store.put_documents(kind, {key: msgspec.json.encode(each) for key, each in documents.items()})


def _read[T](store: Store, kind: str, type_: type[T], keys: Collection[str] | None) -> dict[str, T]:
    decode = msgspec.json.Decoder(type_).decode
    return {key: decode(body) for key, body in store.documents(kind, keys).items()}
