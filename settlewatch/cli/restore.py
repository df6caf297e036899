"""`settlewatch restore`."""

from contextlib import closing
from pathlib import Path
from typing import Literal

from click import Choice, argument, command, option

from settlewatch.cli.backup import UNUSED_TABLES, in_words
from settlewatch.cli.shared.options import PATH, json_option, site_argument
from settlewatch.cli.shared.output import note, print_json
lazy from settlewatch.admin.backup import restoring
lazy from settlewatch.admin.backup.archive import Archive
lazy from settlewatch.admin.backup.restoring import Outcome
lazy from settlewatch.config.load import load_site
lazy from settlewatch.domain.times import iso
lazy from settlewatch.store.open import open_store

_STATE_WORDS = {
    "restored": "The alarm state is the backup's.",
    "kept": "The site's own alarm state was kept.",
    "absent": "There is no alarm state, so alarms that still stand will be sent.",
}


@command()
@site_argument
@argument("file", type=PATH, help="From `settlewatch backup`.")
@option(
    "--alarms",
    type=Choice(["keep", "replace"]),
    help="What to do with the site's alarm state. Default: the newer one stays.",
)
@option("--check", is_flag=True, help="Only verify the file.")
@json_option
def app(
    path: Path, file: Path, alarms: Literal["keep", "replace"] | None, check: bool, as_json: bool
) -> None:
    """Add what the site lacks from a backup, into either store. Stop the workers first.

    The whole file is verified before anything is written, and a second run adds nothing.
    """
    site = load_site(path, without=UNUSED_TABLES)
    with Archive(file) as backup, closing(open_store(site, create=False)) as store:
        counts, made = backup.manifest.counts, iso(backup.manifest.time_ms, site.zone)
        note(f"{file} is of {made}. {in_words(counts)}")
        if check:
            restoring.verify(site, backup)
            return print_json({"time": made, "holds": counts}) if as_json else print("It is sound.")
        outcome = restoring.restore(site, store, backup, alarms)
    return print_json(outcome) if as_json else _describe(outcome)


def _describe(outcome: Outcome) -> None:
    print(f"Added {in_words(outcome.added)}")
    print(_STATE_WORDS[outcome.alarm_state])
    if outcome.unsent_messages:
        print(f"Messages that were still unsent, and will go out: {outcome.unsent_messages:,}")
    if outcome.different_readings:
        print(f"Stored readings that differ, and were kept: {outcome.different_readings:,}")
    for name in outcome.different_files:
        print(f"Newer here, and kept: {name}")
    if outcome.replaced_in:
        print(f"What was replaced is in {outcome.replaced_in}")
    print("Start the service. It grades the readings again, and the plots then fill.")
