"""`settlewatch backup`."""

from contextlib import closing
from pathlib import Path

from click import IntRange, argument, command, option
lazy from msgspec.structs import asdict

from settlewatch.cli.shared.options import PATH, json_option, site_argument
from settlewatch.cli.shared.output import note, print_json
from settlewatch.domain.errors import InputError
lazy from settlewatch.admin.backup.archive import Counts
lazy from settlewatch.admin.backup.saving import count_in_transit, dated_path, prune, save
lazy from settlewatch.config.load import load_site
lazy from settlewatch.store.open import open_store

UNUSED_TABLES = ("mqtt", "notify", "web", "workers")


def in_words(counts: Counts) -> str:
    return (
        f"readings: {counts.readings:,}, journal entries: {counts.entries:,}, "
        f"past alarms, forecasts and health: {counts.results:,}, files: {counts.files:,}"
    )


@command()
@site_argument
@argument(
    "target",
    metavar="[TO]",
    type=PATH,
    default=".",
    help="A new file, or a folder for a dated one.",
)
@option(
    "--keep", type=IntRange(1), help="Then delete all but this many dated backups in that folder."
)
@json_option
def app(path: Path, target: Path, keep: int | None, as_json: bool) -> None:
    """Save all of a site that cannot be rebuilt to one file. The service may be running."""
    site = load_site(path, without=UNUSED_TABLES)
    if target.is_dir() or not target.suffix:
        target = dated_path(site, target)
    elif keep:
        raise InputError(f"--keep counts the backups in a folder. Give one in place of {target}.")
    with closing(open_store(site, create=False)) as store:
        manifest = save(site, path / "site.toml" if path.is_dir() else path, store, target)
    if not manifest.has_state:
        note(f"{site.data_dir} has no alarm state. If workers run elsewhere, back up there.")
    if waiting := count_in_transit(site):
        note(f"Not in the backup: {waiting:,} sweeps or messages on their way to the store.")
    if keep:
        deleted = prune(site, target, manifest, keep)
        if deleted is None:
            note("The store is empty, so the older backups are all kept.")
        for old in deleted or ():
            note(f"Deleted {old}")
    size_bytes = target.stat().st_size
    if as_json:
        about = {"file": str(target), "bytes": size_bytes, "alarm_state": manifest.has_state}
        print_json(about | asdict(manifest.counts))
    else:
        print(f"Wrote {target} ({size_bytes / 1e6:,.1f} MB). {in_words(manifest.counts)}")
