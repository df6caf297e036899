"""`settlewatch alarms`: see and answer alarms, and test the channels."""

from pathlib import Path
from typing import Annotated

import typer

from settlewatch.cli.common import JsonOption, SiteArgument, new_app, note, print_json, print_table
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
from settlewatch.config.load import load_site
from settlewatch.config.site import Site
from settlewatch.domain.alarms import Alarm, AlarmEvent
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.journal import Action
from settlewatch.domain.times import DAY_MS, Duration, iso, now_ms
from settlewatch.i18n.events import event_message
lazy from settlewatch.admin.channels import send_test_messages
lazy from settlewatch.engine.json_output import event_document
lazy from settlewatch.store.results.alarms import read_alarm_events
lazy from settlewatch.workers.actions import act_on_alarm
lazy from settlewatch.workers.open_alarms import (
    SignOffOutcome,
    after_sign_off,
    open_alarms,
    pick_alarm,
)

app = new_app("List, acknowledge, shelve and sign off alarms; test a channel. SITE alone lists.")

AlarmArgument = Annotated[
    str,
    typer.Argument(metavar="ALARM", help="The alarm's id, or a building's id for its main alarm."),
]


@app.callback(cls=ListByDefault)
def alarms() -> None:
    pass


@app.command("list")
def list_open(
    path: SiteArgument, structure: StructureOption = None, json: JsonOption = False
) -> None:
    """Show the open alarms, worst first. This is the default."""
    with opened(path) as (site, store):
        wanted = structure and structure_of(site, structure).id
        found, running = open_alarms(site, store, wanted)
    if json:
        print_json({"alarms": [_document(site, alarm) for alarm in found], "running": running})
        return
    if found:
        header = ("Alarm", "Structure", "Kind", "Severity", "Raised", "State", "Message")
        print_table(header, (_row(site, alarm) for alarm in found))
    else:
        print("No alarm is open.")
    if not running:
        note("The workers are not running, so nobody is being notified.")


@app.command()
def history(
    path: SiteArgument,
    structure: StructureOption = None,
    since: SinceOption = None,
    json: JsonOption = False,
) -> None:
    """Show every alarm event that the service has recorded."""
    with opened(path) as (site, store):
        wanted = structure and structure_of(site, structure).id
        events = read_alarm_events(store, wanted or None, since_ms(site, since), now_ms() + DAY_MS)
    if json:
        print_json({"alarms": [event_document(site, event) for event in events]})
    elif events:
        print_table(
            ("Time", "Alarm", "Kind", "Event", "Message"),
            ((_time(site, e.time_ms), e.alarm, e.kind, e.event, _text(site, e)) for e in events),
        )
    else:
        print("No alarm event is recorded.")


@app.command()
def ack(
    path: SiteArgument, alarm: AlarmArgument, by: ByOption, comment: CommentOption = ""
) -> None:
    """Acknowledge an alarm: reminders and escalation stop, unless it worsens."""
    _answer(path, "ack", alarm, by, comment)


@app.command()
def shelve(
    path: SiteArgument,
    alarm: AlarmArgument,
    by: ByOption,
    comment: CommentOption,
    span: Annotated[str, typer.Option("--for", metavar="SPAN", help="Such as 8h or 2d.")],
) -> None:
    """Silence an alarm for a time, unless it worsens."""
    _answer(path, "shelve", alarm, by, comment, Duration(span))


@app.command()
def unshelve(
    path: SiteArgument, alarm: AlarmArgument, by: ByOption, comment: CommentOption = ""
) -> None:
    """End the shelving early."""
    _answer(path, "unshelve", alarm, by, comment)


@app.command("sign-off")
def sign_off(
    path: SiteArgument, alarm: AlarmArgument, by: ByOption, comment: CommentOption
) -> None:
    """After an inspection, let a grade of 3 or 4 fall to what the measurements now show."""
    _answer(path, "sign-off", alarm, by, comment)


@app.command()
def test(
    path: SiteArgument,
    channel: Annotated[
        str | None, typer.Argument(help="The id or number of one [[notify]] table. Default: all.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Send a test message now, and say what each service answered."""
    site = load_site(path, without=("mqtt", "influxdb", "web"))
    if not site.notify:
        raise InputError(f"{path}: there is no channel. Add a [[notify]] table with a url.")
    results = send_test_messages(site, channel)
    if json:
        print_json({"channels": results})
    else:
        for result in results:
            outcome = f"FAILED: {result.reason}" if result.reason else "delivered"
            print(f"notify {result.channel} ({result.service}): {outcome}")
    if failed := sum(not result.delivered for result in results):
        raise SettlewatchError(f"{failed} of {len(results)} channels did not take the message.")


def _answer(
    path: Path, action: Action, wanted: str, author: str, comment: str, span: Duration | None = None
) -> None:
    with opened(path, write=True) as (site, store):
        alarm, running = pick_alarm(site, store, wanted)
        until_ms = now_ms() + span.ms if span else None
        entry = act_on_alarm(site, store, action, alarm.structure, alarm, author, comment, until_ms)
        done = {
            "ack": "acknowledged",
            "shelve": f"shelved until {_time(site, until_ms or 0)}",
            "unshelve": "unshelved",
            "sign-off": "signed off",
        }[action]
        print(f"Alarm {alarm.id} {done} by {entry.author}.\n{_text(site, alarm.events[-1])}")
        if action == "sign-off":
            print(_sign_off_words(*after_sign_off(site, store, alarm)))
    if not running:
        note(
            "The workers are not running. This is recorded, and they will apply it at their start."
        )


def _sign_off_words(outcome: SignOffOutcome, now: Assessment) -> str:
    if outcome == "awaiting-data":
        return "There is no current data, so the alarm stays open until readings arrive."
    fate = "stays open" if outcome == "open" else "is cleared"
    return f"The measurements now give grade {now.grade}, trigger {now.trigger}; the alarm {fate}."


def _row(site: Site, alarm: Alarm) -> tuple[str, ...]:
    state = [f"acknowledged by {alarm.acknowledged_by}" if alarm.acknowledged_by else "unanswered"]
    if alarm.shelved_until_ms and alarm.is_shelved(now_ms()):
        state.append(f"shelved until {_time(site, alarm.shelved_until_ms)}")
    if alarm.needs_sign_off:
        state.append("needs sign-off")
    if alarm.recovering:
        state.append("back to normal for now")
    return (
        alarm.id,
        alarm.structure or "(site)",
        alarm.kind,
        alarm.severity,
        _time(site, alarm.events[0].time_ms),
        printable(", ".join(state)),
        _text(site, alarm.events[-1]),
    )


def _document(site: Site, alarm: Alarm) -> dict[str, object]:
    last = alarm.events[-1]
    shelved_ms = alarm.shelved_until_ms if alarm.is_shelved(now_ms()) else None
    return {
        "id": alarm.id,
        "structure": alarm.structure,
        "kind": alarm.kind,
        "cause": alarm.cause,
        "severity": alarm.severity,
        "points": last.points,
        "raised": iso(alarm.events[0].time_ms, site.zone),
        "time": iso(last.time_ms, site.zone),
        "message": event_message(last, site.site.language),
        "acknowledged_by": alarm.acknowledged_by,
        "acknowledged": alarm.acknowledged_ms and iso(alarm.acknowledged_ms, site.zone),
        "shelved_until": shelved_ms and iso(shelved_ms, site.zone),
        "comment": alarm.comment,
        "needs_sign_off": alarm.needs_sign_off,
        "recovering": alarm.recovering,
    }


def _text(site: Site, event: AlarmEvent) -> str:
    return printable(event_message(event, site.site.language))


def _time(site: Site, time_ms: int) -> str:
    return iso(time_ms - time_ms % 1000, site.zone)
