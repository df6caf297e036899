"""`settlewatch log`: record what was done and seen on site, and show the audit trail."""

from functools import partial
from pathlib import Path
from typing import Any

from click import IntRange, option

from settlewatch.cli.shared import people
from settlewatch.cli.shared.options import Decorator, combined, json_option, site_argument
from settlewatch.cli.shared.output import print_json, print_table, printable, when
from settlewatch.cli.shared.people import ListByDefault, opened, since_ms, structure_of
from settlewatch.config.site import Site
from settlewatch.domain.alarms import EVENTS_SEEN
from settlewatch.domain.journal import Action, Entry
from settlewatch.domain.times import iso, parse_time
from settlewatch.workers.actions import log_entry

app = ListByDefault(help="Record what was done and seen on site. SITE alone shows the audit trail.")

point_option = partial(option, "--point", "-p", metavar="ID", help="The point.")


def entry_options(*own: Decorator, comment: Decorator = people.comment_option) -> Decorator:
    """Return the options of every entry, around an action's own. `_record` takes them all."""
    at = option("--at", metavar="TIME", help="When it happened, in site time. Default: now.")
    return combined(site_argument, people.by_option, people.structure_option, *own, at, comment)


@app.command("list")
@site_argument
@people.structure_option
@people.since_option
@json_option
def list_entries(path: Path, structure: str | None, since: str | None, as_json: bool) -> None:
    """Show who did what and when, with every change of limits. This is the default."""
    with opened(path) as (site, store):
        entries = store.entries(structure_of(site, structure).id if structure else None)
    start_ms = since_ms(site, since)
    entries = [entry for entry in entries if max(entry.time_ms, entry.recorded_ms) >= start_ms]
    if as_json:
        print_json({"entries": [_document(site, entry) for entry in entries]})
    elif entries:
        header = ("Time", "Structure", "Action", "Details", "By", "Comment", "Recorded")
        print_table(header, (tuple(map(printable, _row(site, entry))) for entry in entries))
    else:
        print("Nothing is logged.")


@app.command()
@entry_options(point_option())
def refill(**entry: Any) -> None:
    """The liquid was topped up or purged. --point names any gauge of the circuit."""
    _record("refill", **entry)


@app.command()
@entry_options(point_option(required=True))
def replacement(**entry: Any) -> None:
    """A point has a new or remounted sensor. Give --at the time of the swap.

    Its cumulative value carries over.
    """
    _record("replacement", **entry)


@app.command()
@entry_options(
    point_option(),
    option("--settlement-mm", type=float, help="Of --point since its baseline, positive downward."),
    option("--sliding-mm", type=float, help="Total sliding at the foundation."),
    option(
        "--continuing/--stopped", default=None, help="Default: continuing if more than last logged."
    ),
)
def survey(
    settlement_mm: float | None, sliding_mm: float | None, continuing: bool | None, **entry: Any
) -> None:
    """A surveyed settlement or sliding."""
    _record(
        "survey", **entry, settlement_mm=settlement_mm, sliding_mm=sliding_mm, continuing=continuing
    )


@app.command()
@entry_options(
    option(
        "--width-mm", required=True, type=float, help="Of the widest crack; 0 if there is none."
    ),
    option("--new", is_flag=True, help="It was not there before."),
    option("--growing/--stable", default=None, help="Default: growing if wider than last logged."),
    option("--parallel", is_flag=True, help="There are several parallel cracks."),
    point_option(),
)
def cracks(width_mm: float, new: bool, growing: bool | None, parallel: bool, **entry: Any) -> None:
    """The result of an inspection for cracks."""
    _record("cracks", **entry, width_mm=width_mm, new=new, growing=growing, parallel=parallel)


@app.command()
@entry_options(
    option("--grade", required=True, type=IntRange(1, 4), help="1 lifts an earlier floor.")
)
def appraisal(**entry: Any) -> None:
    """A formal appraisal: a floor under the grade."""
    _record("appraisal", **entry)


@app.command()
@entry_options()
def works_started(**entry: Any) -> None:
    """Excavation or tunnelling began, or will begin, nearby."""
    _record("works-started", **entry)


@app.command()
@entry_options()
def works_ended(**entry: Any) -> None:
    """The works nearby are over."""
    _record("works-ended", **entry)


@app.command()
@entry_options(point_option(), comment=people.required_comment_option)
def note(**entry: Any) -> None:
    """Anything else, such as piling or heavy rain."""
    _record("note", **entry)


def _record(
    action: Action,
    path: Path,
    by: str,
    structure: str | None,
    at: str | None,
    comment: str,
    point: str | None = None,
    **values: float | None,
) -> None:
    given = {key: float(value) for key, value in values.items() if value is not None}
    with opened(path, write=True) as (site, store):
        time_ms = None if at is None else parse_time(at, site.zone)
        building = structure_of(site, structure)
        entry = log_entry(store, building, action, by, comment, time_ms, point, given)
    time, _, _, details, *_ = _row(site, entry)
    print(f"Logged {action} for {building.id} at {time}{details and f' ({details})'}.")


def _values(entry: Entry) -> dict[str, float]:
    return {key: value for key, value in entry.values.items() if key != EVENTS_SEEN}


def _row(site: Site, entry: Entry) -> tuple[str, ...]:
    details = [
        entry.point and f"point {entry.point}",
        entry.alarm and f"alarm {entry.alarm}",
        entry.until_ms and f"until {when(site, entry.until_ms)}",
    ]
    for key, value in _values(entry).items():
        is_flag = key in ("new", "growing", "parallel", "continuing")
        details.append((key if value else None) if is_flag else f"{key} {value:g}")
    return (
        when(site, entry.time_ms),
        entry.structure or "(site)",
        entry.action,
        ", ".join(str(detail) for detail in details if detail),
        entry.author,
        entry.comment,
        "" if entry.recorded_ms == entry.time_ms else when(site, entry.recorded_ms),
    )


def _document(site: Site, entry: Entry) -> dict[str, object]:
    return {
        "id": entry.id,
        "time": iso(entry.time_ms, site.zone),
        "recorded": iso(entry.recorded_ms, site.zone),
        "structure": entry.structure,
        "action": entry.action,
        "author": entry.author,
        "comment": entry.comment,
        "point": entry.point,
        "alarm": entry.alarm,
        "until": entry.until_ms and iso(entry.until_ms, site.zone),
        "values": _values(entry),
    }
