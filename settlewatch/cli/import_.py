"""`settlewatch import`: load recorded files into the store."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import JsonOption, SiteArgument, new_app, note, print_json
from settlewatch.cli.reading import reads_files
from settlewatch.config.load import load_site
from settlewatch.domain.times import iso, now_ms
from settlewatch.recorded.cells.words import counted
from settlewatch.recorded.options import ReadOptions
lazy from settlewatch.admin.transfer import (
    Plan,
    clock_warnings,
    plan_import,
    refuse_conflicts,
    span_ms,
)
lazy from settlewatch.recorded.matching import read_records
lazy from settlewatch.store.base import Store, StoreError
lazy from settlewatch.store.open import open_store

app = new_app()


@app.command()
@reads_files
def import_(
    site_file: SiteArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recorded files.")],
    options: ReadOptions,
    structure: Annotated[
        str | None, typer.Option("--structure", metavar="ID", help="Feed this structure only.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite stored readings that the files contradict.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be stored, and store nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Load recorded files into the store. If one cannot be read, nothing is stored."""
    site = load_site(site_file, without=("mqtt", "notify"))
    numbers = iter(range(1, len(files) + 1))
    records, notes = read_records(
        site,
        files,
        options,
        structure,
        lambda path: note(f"Reading {path} ({next(numbers)} of {len(files)})"),
    )
    spans_ms = {name: span_ms(record) for name, record in records.items()}
    notes += clock_warnings(records, site.zone, now_ms())
    for text in notes:
        note(text)
    with closing(open_store(site, create=False)) as store:
        plan = plan_import(store, records)
        if not replace:
            refuse_conflicts(plan, site.zone)
        if plan.records and not dry_run:
            _write(store, plan)
    fed = [
        {"id": name, "points": sorted({point for point, _ in records[name]}),
         "first": iso(first_ms, site.zone), "last": iso(last_ms, site.zone)}
        for name, (first_ms, last_ms) in spans_ms.items()
    ]  # fmt: skip
    if as_json:
        counts = {"new": plan.new, "already_stored": plan.known, "replaced": plan.different}
        print_json({**counts, "dry_run": dry_run, "structures": fed, "notes": notes})
        return
    for each in fed:
        print(
            f"{each['id']}: {counted(len(each['points']), 'point')}, "
            f"{each['first']} to {each['last']}"
        )
    replaced = f", {plan.different:,} replaced" if plan.different else ""
    print(
        f"{'Would store' if dry_run else 'Stored'} {counted(plan.new, 'new reading')}{replaced}; "
        f"{plan.known:,} already there."
    )


def _write(store: Store, plan: Plan) -> None:
    note(f"Storing {counted(plan.new + plan.different, 'reading')}")
    try:
        with _uninterrupted():
            store.write_records(plan.records)
    except StoreError as error:
        raise StoreError(
            f"{error} Then run the import again; it adds only what is missing."
        ) from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """InfluxDB has no transactions, so a request to stop must not cut a write in half."""

    def decline(number: int, _: object) -> None:
        note("Finishing, so that no file is left half loaded. Repeat to stop at once.")
        signal.signal(number, before[signal.Signals(number)])

    before = {number: signal.signal(number, decline) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
