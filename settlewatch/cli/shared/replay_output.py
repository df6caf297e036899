"""A replay's results as text, JSON, a picture or a drill."""

import shlex
from dataclasses import astuple
from pathlib import Path

from settlewatch.cli.shared.output import note, print_json, print_table, when
from settlewatch.cli.shared.printing import print_events, print_status
from settlewatch.config.site import Site
from settlewatch.domain.errors import InputError
from settlewatch.engine.comparison import compare
from settlewatch.engine.json_output import Document, event_document, plain, structure_document
from settlewatch.engine.replay import Replayed, events_of
from settlewatch.engine.sources import Source
from settlewatch.i18n.events import event_message
lazy from settlewatch.admin.drill import drill_site, play, sweeps_to_play
lazy from settlewatch.cli.shared.process import stop_on_signals
lazy from settlewatch.views.timeline import BuildingTimeline, draw_timeline

type Results = dict[str, Replayed]

_MOST_IN_A_PICTURE = 12


def as_json(site: Site, results: Results, others: Results | None) -> None:
    document = _document(site, results)
    if others is not None:
        document["other"] = _document(site, others)
        document["differences"] = [
            {
                "change": each.change,
                "alarm": each.event and event_document(site, each.event),
                "other": each.other and event_document(site, each.other),
            }
            for each in compare(events_of(results), events_of(others))
        ]
    print_json(document)


def _document(site: Site, results: Results) -> Document:
    return {
        "structures": [
            structure_document(site, each.status) | {"timeline": plain(site, each.changes)}
            for each in results.values()
        ],
        "alarms": [event_document(site, event) for event in events_of(results)],
    }


def as_text(site: Site, results: Results, others: Results | None) -> None:
    for structure in site.structures:
        result = results[structure.id]
        if result.sweeps:
            print_table(
                ["from", "grade", "trigger", "data"],
                (
                    [when(site, c.time_ms), str(c.grade or ""), c.trigger, c.data]
                    for c in result.changes
                ),
                f"{structure.name or structure.id}: {result.sweeps:,} sweeps",
            )
            print()
            print_status(site, structure, result.status)
            print()
    if events := events_of(results):
        print_events(site, events)
    else:
        print("No alarms.")
    if others is not None:
        _print_differences(site, results, others)
    print("Grades are screening results, not appraisals.")


def _print_differences(site: Site, results: Results, others: Results) -> None:
    differences = compare(events_of(results), events_of(others))
    print()
    if not differences:
        print("The other limits give the same alarms.")
        return
    print_table(
        ["change", "was", "would be", "kind", "event", "message"],
        (
            [
                each.change,
                *(when(site, e.time_ms) if e else "" for e in (each.event, each.other)),
                each.shown.kind,
                each.shown.event,
                event_message(each.shown, site.site.language),
            ]
            for each in differences
        ),
        "Under the other limits:",
    )


def draw(site: Site, results: Results, path: Path) -> None:
    timelines = [
        BuildingTimeline(
            f"{structure.name or structure.id} (replay; screening result)",
            result.curves,
            [astuple(change) for change in result.changes],
            result.events,
            result.status.assessment.time_ms,
        )
        for structure in site.structures
        if (result := results[structure.id]).sweeps
    ]
    if len(timelines) > _MOST_IN_A_PICTURE:
        raise InputError(f"A picture holds {_MOST_IN_A_PICTURE} buildings. Add --structure ID.")
    try:
        draw_timeline(timelines, site.zone, path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Choose another path for --plot.") from None


def play_drill(
    site: Site,
    path: Path,
    source: Source,
    period_ms: tuple[int | None, int | None],
    speed: float,
    name: str,
) -> None:
    drill = drill_site(site, name)
    note(f"Playing as site {drill.id}. It is received only while this runs:")
    note(f"  settlewatch run {shlex.quote(str(path))} --drill {name}")
    records = sweeps_to_play(site, source, *period_ms)
    sent = sum(1 for _ in play(drill, records, speed, stop_on_signals()))
    print(f"Sent {sent:,} sweeps.")
