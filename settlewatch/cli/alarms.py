"""`settlewatch alarms`: see and answer alarms, and test the channels."""

from pathlib import Path
from typing import Any

from click import argument, option

from settlewatch.cli.shared import people
from settlewatch.cli.shared.options import combined, json_option, site_argument
from settlewatch.cli.shared.output import note, print_json, print_table, printable, when
from settlewatch.cli.shared.people import ListByDefault, opened, since_ms, structure_of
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

app = ListByDefault(
    help="List, acknowledge, shelve and sign off alarms; test a channel. SITE alone lists."
)

answer_options = combined(
    site_argument,
    argument(
        "wanted", metavar="ALARM", help="The alarm's id, or a building's id for its main alarm."
    ),
    people.by_option,
)


@app.command("list")
@site_argument
@people.structure_option
@json_option
def list_open(path: Path, structure: str | None, as_json: bool) -> None:
    """Show the open alarms, worst first. This is the default."""
    with opened(path) as (site, store):
        wanted = structure and structure_of(site, structure).id
        found, running = open_alarms(site, store, wanted)
    if as_json:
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
@site_argument
@people.structure_option
@people.since_option
@json_option
def history(path: Path, structure: str | None, since: str | None, as_json: bool) -> None:
    """Show every alarm event that the service has recorded."""
    with opened(path) as (site, store):
        wanted = structure and structure_of(site, structure).id
        events = read_alarm_events(store, wanted or None, since_ms(site, since), now_ms() + DAY_MS)
    if as_json:
        print_json({"alarms": [event_document(site, event) for event in events]})
    elif events:
        print_table(
            ("Time", "Alarm", "Kind", "Event", "Message"),
            ((when(site, e.time_ms), e.alarm, e.kind, e.event, _text(site, e)) for e in events),
        )
    else:
        print("No alarm event is recorded.")


@app.command()
@answer_options
@people.comment_option
def ack(**answer: Any) -> None:
    """Acknowledge an alarm: reminders and escalation stop, unless it worsens."""
    _answer("ack", **answer)


@app.command()
@answer_options
@people.required_comment_option
@option("--for", "span", metavar="SPAN", required=True, help="Such as 8h or 2d.")
def shelve(span: str, **answer: Any) -> None:
    """Silence an alarm for a time, unless it worsens."""
    _answer("shelve", **answer, span=Duration(span))


@app.command()
@answer_options
@people.comment_option
def unshelve(**answer: Any) -> None:
    """End the shelving early."""
    _answer("unshelve", **answer)


@app.command("sign-off")
@answer_options
@people.required_comment_option
def sign_off(**answer: Any) -> None:
    """After an inspection, let a grade of 3 or 4 fall to what the measurements now show."""
    _answer("sign-off", **answer)


@app.command()
@site_argument
@argument("channel", required=False, help="The id or number of one [[notify]] table. Default: all.")
@json_option
def test(path: Path, channel: str | None, as_json: bool) -> None:
    """Send a test message now, and say what each service answered."""
    site = load_site(path, without=("mqtt", "influxdb", "web"))
    if not site.notify:
        raise InputError(f"{path}: there is no channel. Add a [[notify]] table with a url.")
    results = send_test_messages(site, channel)
    if as_json:
        print_json({"channels": results})
    else:
        for result in results:
            outcome = f"FAILED: {result.reason}" if result.reason else "delivered"
            print(f"notify {result.channel} ({result.service}): {outcome}")
    if failed := sum(not result.delivered for result in results):
        raise SettlewatchError(f"{failed} of {len(results)} channels did not take the message.")


def _answer(
    action: Action, path: Path, wanted: str, by: str, comment: str, span: Duration | None = None
) -> None:
    with opened(path, write=True) as (site, store):
        alarm, running = pick_alarm(site, store, wanted)
        until_ms = now_ms() + span.ms if span else None
        entry = act_on_alarm(site, store, action, alarm.structure, alarm, by, comment, until_ms)
        done = {
            "ack": "acknowledged",
            "shelve": f"shelved until {when(site, until_ms)}",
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
        state.append(f"shelved until {when(site, alarm.shelved_until_ms)}")
    if alarm.needs_sign_off:
        state.append("needs sign-off")
    if alarm.recovering:
        state.append("back to normal for now")
    return (
        alarm.id,
        alarm.structure or "(site)",
        alarm.kind,
        alarm.severity,
        when(site, alarm.events[0].time_ms),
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
