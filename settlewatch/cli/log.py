"""`settlewatch log`: record what was done and seen on site, and show the audit trail."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import JsonOption, SiteArgument, new_app, print_json, print_table
from settlewatch.cli.people import (
    ByOption,
    CommentOption,
    ListByDefault,
    SinceOption,
    StructureOption,
    opened,
    printable,
    since_ms,
    structure_of,
)
from settlewatch.config.site import Site
from settlewatch.domain.alarms import EVENTS_SEEN
from settlewatch.domain.journal import Action, Entry
from settlewatch.domain.times import iso, parse_time
from settlewatch.workers.actions import log_entry

app = new_app("Record what was done and seen on site. SITE alone shows the audit trail.")

AtOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="When it happened, in site time. Default: now.")
]
PointOption = Annotated[str | None, typer.Option("--point", "-p", metavar="ID", help="The point.")]


@app.callback(cls=ListByDefault)
def log() -> None:
    pass


@app.command("list")
def list_entries(
    path: SiteArgument,
    structure: StructureOption = None,
    since: SinceOption = None,
    json: JsonOption = False,
) -> None:
    """Show who did what and when, with every change of limits. This is the default."""
    with opened(path) as (site, store):
        entries = store.entries(structure_of(site, structure).id if structure else None)
    start_ms = since_ms(site, since)
    entries = [entry for entry in entries if max(entry.time_ms, entry.recorded_ms) >= start_ms]
    if json:
        print_json({"entries": [_document(site, entry) for entry in entries]})
    elif entries:
        header = ("Time", "Structure", "Action", "Details", "By", "Comment", "Recorded")
        print_table(header, (tuple(map(printable, _row(site, entry))) for entry in entries))
    else:
        print("Nothing is logged.")


@app.command()
def refill(
    path: SiteArgument,
    by: ByOption,
    structure: StructureOption = None,
    point: PointOption = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """The liquid was topped up or purged. --point names any gauge of the circuit."""
    _record(path, "refill", structure, by, comment, at, point)


@app.command()
def replacement(
    path: SiteArgument,
    by: ByOption,
    point: PointOption,
    structure: StructureOption = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """A point has a new or remounted sensor. Give --at the time of the swap.

    Its cumulative value carries over.
    """
    _record(path, "replacement", structure, by, comment, at, point)


@app.command()
def survey(
    path: SiteArgument,
    by: ByOption,
    structure: StructureOption = None,
    point: PointOption = None,
    settlement_mm: Annotated[
        float | None, typer.Option(help="Of --point since its baseline, positive downward.")
    ] = None,
    sliding_mm: Annotated[
        float | None, typer.Option(help="Total sliding at the foundation.")
    ] = None,
    continuing: Annotated[
        bool | None,
        typer.Option(
            "--continuing/--stopped", help="Default: continuing if more than last logged."
        ),
    ] = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """A surveyed settlement or sliding."""
    values = {"settlement_mm": settlement_mm, "sliding_mm": sliding_mm, "continuing": continuing}
    _record(path, "survey", structure, by, comment, at, point, values)


@app.command()
def cracks(
    path: SiteArgument,
    by: ByOption,
    width_mm: Annotated[float, typer.Option(help="Of the widest crack; 0 if there is none.")],
    new: Annotated[bool, typer.Option("--new", help="It was not there before.")] = False,
    growing: Annotated[
        bool | None,
        typer.Option("--growing/--stable", help="Default: growing if wider than last logged."),
    ] = None,
    parallel: Annotated[
        bool, typer.Option("--parallel", help="There are several parallel cracks.")
    ] = False,
    structure: StructureOption = None,
    point: PointOption = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """The result of an inspection for cracks."""
    values = {"width_mm": width_mm, "new": new, "growing": growing, "parallel": parallel}
    _record(path, "cracks", structure, by, comment, at, point, values)


@app.command()
def appraisal(
    path: SiteArgument,
    by: ByOption,
    grade: Annotated[int, typer.Option(min=1, max=4, help="1 lifts an earlier floor.")],
    structure: StructureOption = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """A formal appraisal: a floor under the grade."""
    _record(path, "appraisal", structure, by, comment, at, values={"grade": float(grade)})


@app.command("works-started")
def works_started(
    path: SiteArgument,
    by: ByOption,
    structure: StructureOption = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """Excavation or tunnelling began, or will begin, nearby."""
    _record(path, "works-started", structure, by, comment, at)


@app.command("works-ended")
def works_ended(
    path: SiteArgument,
    by: ByOption,
    structure: StructureOption = None,
    at: AtOption = None,
    comment: CommentOption = "",
) -> None:
    """The works nearby are over."""
    _record(path, "works-ended", structure, by, comment, at)


@app.command()
def note(
    path: SiteArgument,
    by: ByOption,
    comment: CommentOption,
    structure: StructureOption = None,
    point: PointOption = None,
    at: AtOption = None,
) -> None:
    """Anything else, such as piling or heavy rain."""
    _record(path, "note", structure, by, comment, at, point)


def _record(
    path: Path,
    action: Action,
    structure: str | None,
    author: str,
    comment: str,
    at: str | None,
    point: str | None = None,
    values: Mapping[str, float | None] | None = None,
) -> None:
    given = {key: float(value) for key, value in (values or {}).items() if value is not None}
    with opened(path, write=True) as (site, store):
        time_ms = None if at is None else parse_time(at, site.zone)
        building = structure_of(site, structure)
        entry = log_entry(store, building, action, author, comment, time_ms, point, given)
    time, _, _, details, *_ = _row(site, entry)
    print(f"Logged {action} for {building.id} at {time}{details and f' ({details})'}.")


def _values(entry: Entry) -> dict[str, float]:
    return {key: value for key, value in entry.values.items() if key != EVENTS_SEEN}


def _row(site: Site, entry: Entry) -> tuple[str, ...]:
    def time(time_ms: int) -> str:
        return iso(time_ms - time_ms % 1000, site.zone)

    details = [
        entry.point and f"point {entry.point}",
        entry.alarm and f"alarm {entry.alarm}",
        entry.until_ms and f"until {time(entry.until_ms)}",
    ]
    for key, value in _values(entry).items():
        is_flag = key in ("new", "growing", "parallel", "continuing")
        details.append((key if value else None) if is_flag else f"{key} {value:g}")
    return (
        time(entry.time_ms),
        entry.structure or "(site)",
        entry.action,
        ", ".join(str(detail) for detail in details if detail),
        entry.author,
        entry.comment,
        "" if entry.recorded_ms == entry.time_ms else time(entry.recorded_ms),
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
