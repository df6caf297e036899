"""`settlewatch import`: load recorded files into the store."""

from contextlib import closing
from pathlib import Path
from typing import Any

from click import argument, command, option

from settlewatch.cli.shared.options import PATH, json_option, site_argument
from settlewatch.cli.shared.output import note, print_json
from settlewatch.cli.shared.reading import read_options, reading_options
from settlewatch.config.load import load_site
from settlewatch.domain.times import iso, now_ms
from settlewatch.recorded.cells.words import counted
lazy from settlewatch.admin import transfer
lazy from settlewatch.recorded.matching import read_records
lazy from settlewatch.store.open import open_store


@command()
@site_argument
@argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH, help="Recorded files.")
@option("--structure", metavar="ID", help="Feed this structure only.")
@option("--replace", is_flag=True, help="Overwrite stored readings that the files contradict.")
@option("--dry-run", is_flag=True, help="Say what would be stored, and store nothing.")
@json_option
@reading_options
def app(
    path: Path,
    files: tuple[Path, ...],
    structure: str | None,
    replace: bool,
    dry_run: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Load recorded files into the store. If one cannot be read, nothing is stored."""
    options = read_options(**reading)
    site = load_site(path, without=("mqtt", "notify"))
    numbers = iter(range(1, len(files) + 1))
    records, notes = read_records(
        site,
        files,
        options,
        structure,
        lambda path: note(f"Reading {path} ({next(numbers)} of {len(files)})"),
    )
    spans_ms = {name: transfer.span_ms(record) for name, record in records.items()}
    notes += transfer.clock_warnings(records, site.zone, now_ms())
    for text in notes:
        note(text)
    with closing(open_store(site, create=False)) as store:
        plan = transfer.plan_import(store, records)
        if not replace:
            transfer.refuse_conflicts(plan, site.zone)
        if plan.records and not dry_run:
            transfer.store_plan(store, plan, note)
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
