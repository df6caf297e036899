"""The open alarms as commands need them: in order, picked by id or building, after a sign-off."""

from typing import Literal

from settlewatch.config.site import Site
from settlewatch.config.subset import with_only
from settlewatch.domain.alarms import SEVERITY_RANK, Alarm
from settlewatch.domain.assessment import Assessment
from settlewatch.domain.errors import InputError
from settlewatch.store.base import Store
from settlewatch.workers.status import Current, current

type SignOffOutcome = Literal["cleared", "open", "awaiting-data"]


def open_alarms(site: Site, store: Store, structure: str | None = None) -> tuple[list[Alarm], bool]:
    """Return a building's alarms or all, worst first, and whether workers are running."""
    state = _current(site, store, structure)
    alarms = [alarm for status in state.structures.values() for alarm in status.alarms]
    if not structure:
        alarms[:0] = state.site.alarms
    for alarm in () if state.running else state.site.alarms:
        alarm.recovering = False  # a stopped service reports no faults, which mends none
    alarms.sort(
        key=lambda a: (-SEVERITY_RANK[a.severity], a.kind != "structural", a.events[0].time_ms)
    )
    return alarms, state.running


def pick_alarm(site: Site, store: Store, wanted: str) -> tuple[Alarm, bool]:
    """Return the alarm with this id, or this building's main one, and whether workers run."""
    is_building = any(structure.id == wanted for structure in site.structures)
    alarms, running = open_alarms(site, store, wanted if is_building else None)
    if is_building:
        matches = [alarm for alarm in alarms if alarm.kind == "structural"] or alarms
    else:
        matches = [alarm for alarm in alarms if alarm.id == wanted.strip().lower()]
    if len(matches) == 1:
        return matches[0], running
    if matches:
        ids = ", ".join(f"{alarm.id} ({alarm.kind}, {alarm.cause})" for alarm in matches)
        raise InputError(f"{wanted} has several open alarms. Give one of: {ids}.")
    raise InputError(f"There is no open alarm {wanted!r}. `settlewatch alarms SITE` lists them.")


def after_sign_off(site: Site, store: Store, alarm: Alarm) -> tuple[SignOffOutcome, Assessment]:
    """Return what has become of a signed-off alarm, and what the measurements now show."""
    status = _current(site, store, alarm.structure).structures[alarm.structure]
    if status.assessment.data == "unknown":
        return "awaiting-data", status.assessment
    still_open = any(each.id == alarm.id for each in status.alarms)
    return "open" if still_open else "cleared", status.assessment


def _current(site: Site, store: Store, structure: str | None) -> Current:
    """Grade no building but the one that is asked for."""
    own = next((each for each in site.structures if each.id == structure), None)
    return current(with_only(site, own) if own else site, store)
