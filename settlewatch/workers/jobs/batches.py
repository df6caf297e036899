"""Run a batch of buildings' jobs against the store. One building's failure is its own."""

import atexit
import logging
from collections.abc import Sequence

from msgspec import Struct, structs

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.text import Text
from settlewatch.engine.progress import Forecasts
from settlewatch.i18n.english import error_text
from settlewatch.store.base import Row, Store, StoreError
from settlewatch.store.documents import write_statuses, write_summaries
from settlewatch.store.open import open_store
from settlewatch.workers.jobs.forecasting import ForecastJob, forecast
from settlewatch.workers.jobs.grading import Graded, GradeJob, Grading, summary_of

log = logging.getLogger(__name__)

type Job = GradeJob | ForecastJob

_ROWS_PER_WRITE = 5000
_stores: dict[object, Store] = {}


class Failure(Struct, frozen=True):
    reason: str | Text
    store_down: bool = False


class Batch(Struct):
    results: list[Graded | Forecasts | Failure] = []
    write_error: str | Text | None = None


class _Writer:
    """Writes in bulk. A store that refuses results must not keep an alarm from going out."""

    def __init__(self, store: Store) -> None:
        self.error: str | Text | None = None
        self._store = store
        self._rows: list[Row] = []

    def add(self, rows: Sequence[Row]) -> None:
        self._rows += rows
        if len(self._rows) >= _ROWS_PER_WRITE:
            self.flush([])

    def flush(self, graded: Sequence[Graded]) -> None:
        rows, self._rows = self._rows, []
        statuses = [each.status for each in graded if each.status]
        try:
            if rows and not self.error:
                self._store.write_rows(rows)
            if statuses and not self.error:
                write_statuses(self._store, statuses)
                write_summaries(self._store, map(summary_of, statuses))
        except StoreError as error:
            self.error = error.text


def run_batch(site: Site, store: Store, jobs: Sequence[Job], *, write: bool = True) -> Batch:
    batch, writer = Batch(), _Writer(store)
    add = writer.add if write else None
    for job in jobs:
        try:
            if isinstance(job, GradeJob):
                batch.results.append(Grading(site, job, add).run(store))
            else:
                batch.results.append(forecast(site, store, job, add))
        except StoreError as error:
            batch.results += [Failure(error.text, True)] * (len(jobs) - len(batch.results))
            break
        except Exception as error:
            log.exception("Work on %s failed", job.structure.id)
            batch.results.append(Failure(error_text(error)))
    if write:
        writer.flush([result for result in batch.results if isinstance(result, Graded)])
    batch.write_error = writer.error
    return batch


def run_in_worker(site: Site, jobs: Sequence[Job]) -> Batch:
    """The entry point in a worker process, which keeps its own connection to each store."""
    key = (site.site, site.influxdb)
    if key not in _stores:
        _stores[key] = open_store(site)
        atexit.register(_stores[key].close)
    return run_batch(site, _stores[key], jobs)


def site_for_jobs(site: Site) -> Site:
    """The site as jobs need it: small, whatever its number of buildings, and with no channels."""
    any_one: Structure = site.structures[0]
    points = tuple(structs.replace(point, device=None) for point in any_one.points)
    return Site(
        site=site.site,
        structures=(structs.replace(any_one, points=points),),
        influxdb=site.influxdb,
        schedule=site.schedule,
        alarms=structs.replace(site.alarms, heartbeat_url=None),
    )
