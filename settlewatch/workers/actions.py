"""What people do and see. An action is a journal entry, which the workers then apply."""

from uuid import uuid4

from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.alarms import EVENTS_SEEN, Alarm
from settlewatch.domain.errors import InputError
from settlewatch.domain.journal import Action, Entry
from settlewatch.domain.times import DAY_MS, MINUTE_MS, now_ms
from settlewatch.store.base import Store
from settlewatch.store.documents import read_site_status, read_status

MAX_AUTHOR_CHARACTERS = 100
MAX_COMMENT_CHARACTERS = 2000
MAX_VALUE_MM = 10_000


def act_on_alarm(
    site: Site,
    store: Store,
    action: Action,
    structure: str,
    alarm: str | Alarm,
    author: str,
    comment: str,
    until_ms: int | None = None,
) -> Entry:
    """Check and record an ack, shelve, unshelve or sign-off. `structure` is "" for the site."""
    if action not in ("ack", "shelve", "unshelve", "sign-off"):
        raise InputError(f"{action!r} is no action. Use ack, shelve, unshelve or sign-off.")
    if isinstance(alarm, str):
        alarm = _find(site, store, structure, alarm)
    author, comment = check_signature(author, comment)
    time_ms = now_ms()
    if action in ("shelve", "sign-off") and not comment:
        raise InputError(f"To {action.replace('-', ' ')} an alarm, give the reason as a comment.")
    if action == "sign-off" and alarm.kind != "structural":
        raise InputError(
            f"Only a structural alarm is signed off. This {alarm.kind} alarm clears when its "
            "cause has gone; acknowledge or shelve it."
        )
    if action == "shelve":
        longest = site.alarms.shelve_at_most
        if until_ms is None or not time_ms < until_ms <= time_ms + longest.ms:
            raise InputError(f"Shelving must end in the future, and within {longest}.")
    entry = Entry(
        id=uuid4().hex,
        time_ms=time_ms,
        recorded_ms=time_ms,
        structure=alarm.structure,
        action=action,
        author=author,
        comment=comment,
        alarm=alarm.id,
        until_ms=until_ms if action == "shelve" else None,
        values={EVENTS_SEEN: len(alarm.events)},
    )
    store.append_entries([entry])
    return entry


def log_entry(
    store: Store,
    structure: Structure,
    action: Action,
    author: str,
    comment: str,
    time_ms: int | None,
    point: str | None,
    values: dict[str, float],
) -> Entry:
    """Check and record something done or seen on site, by default just now."""
    author, comment = check_signature(author, comment)
    recorded_ms = now_ms()
    time_ms = recorded_ms if time_ms is None else time_ms
    ahead_ms = 366 * DAY_MS if action in ("works-started", "works-ended") else 5 * MINUTE_MS
    if not 0 <= time_ms <= recorded_ms + ahead_ms:
        when = "before 1970" if time_ms < 0 else "in the future"
        raise InputError(f"That time is {when}. Check the date, and the site's timezone.")
    if action == "note" and not comment:
        raise InputError("The note is empty. Give its text as a comment.")
    _check_point(structure, action, point)
    _check_values(action, point, values)
    entry = Entry(
        id=uuid4().hex,
        time_ms=time_ms,
        recorded_ms=recorded_ms,
        structure=structure.id,
        action=action,
        author=author,
        comment=comment,
        point=point,
        values=values,
    )
    store.append_entries([entry])
    return entry


def _check_point(structure: Structure, action: Action, point: str | None) -> None:
    points = structure.points
    if action == "refill":
        points = tuple(each for each in points if each.instrument.hydrostatic)
    elif action == "survey":
        points = tuple(each for each in points if each.settles)
    ids = [each.id for each in points]
    if action == "refill" and not ids:
        raise InputError(f"{structure.id} has no levelling gauges to refill. Log a note instead.")
    if point is not None and point not in ids:
        what = {"refill": "level point", "survey": "level or settlement point"}.get(action, "point")
        raise InputError(f"{structure.id} has no {what} {point!r}. It has: {', '.join(ids)}.")


def _check_values(action: Action, point: str | None, values: dict[str, float]) -> None:
    if action == "survey" and values.keys().isdisjoint(("settlement_mm", "sliding_mm")):
        raise InputError("Give --point with --settlement-mm, or give --sliding-mm.")
    if "settlement_mm" in values and point is None:
        raise InputError("Say which point was surveyed, with --point.")
    for key, value in values.items():
        lowest = -MAX_VALUE_MM if key == "settlement_mm" else 0
        if not lowest <= value <= MAX_VALUE_MM:
            raise InputError(f"{key} cannot be {value:g}. Give {lowest} to {MAX_VALUE_MM} mm.")


def check_signature(author: str, comment: str) -> tuple[str, str]:
    """The name and the comment as the journal keeps them."""
    author, comment = " ".join(author.split()), comment.strip()
    if not author or len(author) > MAX_AUTHOR_CHARACTERS or not author.isprintable():
        raise InputError(f"Give your name, in up to {MAX_AUTHOR_CHARACTERS} characters.")
    if len(comment) > MAX_COMMENT_CHARACTERS:
        raise InputError(f"Shorten the comment to {MAX_COMMENT_CHARACTERS} characters.")
    if not "".join(comment.split()).isprintable():
        raise InputError("The comment holds control characters, or is not UTF-8. Type it again.")
    return author, comment


def _find(site: Site, store: Store, structure: str, alarm_id: str) -> Alarm:
    if structure and all(known.id != structure for known in site.structures):
        raise InputError(f"There is no structure {structure!r}. Use an id from the site file.")
    status = read_status(store, structure) if structure else read_site_status(store)
    for alarm in status.alarms if status else ():
        if alarm.id == alarm_id:
            return alarm
    raise InputError(f"There is no open alarm {alarm_id!r}. It may have cleared; look again.")
