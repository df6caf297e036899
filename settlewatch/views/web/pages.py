"""The page: a shell, and the views that its script fetches again every few seconds."""

from typing import Annotated

from msgspec import Meta, to_builtins
from starlette.responses import HTMLResponse

from settlewatch.domain.times import DAY_MS, MINUTE_MS, day_bounds_ms
from settlewatch.i18n.catalogue import catalogue
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.store.results.alarms import read_alarm_events
from settlewatch.store.results.days import read_point_days
from settlewatch.views import current, drawings, history
from settlewatch.views.urgency import Level
from settlewatch.views.web.operations import Anything, Call, Operation, Query
from settlewatch.views.web.plot_settings import plot_names, plot_settings
from settlewatch.views.wording import render

EARLIER_PROFILE_DAYS = 30
EVENTS_SHOWN = 30
EVENTS_WITHIN_MS = 366 * DAY_MS
REPORT_OVERDUE_MS = 5 * MINUTE_MS
# How the keys that the page's scripts use begin.
SCRIPT_TABLES = (
    "action", "alarm", "building", "forecast", "grade", "level", "limit", "log", "page", "plot"
)  # fmt: skip


class ListChoice(Query, kw_only=True):
    q: str = ""
    level: Level | None = None
    most: Annotated[int, Meta(ge=1)] = 100


class AlarmChoice(Query, kw_only=True):
    alarm: str | None = None  # the one that a notification's link names


def shell(call: Call, arguments: Anything) -> HTMLResponse:
    if not call.may_view:
        return HTMLResponse(render("sign_in.html", call.wording))
    words = catalogue(call.wording.language).items()
    settings = {
        "zone": call.site.site.timezone,
        "language": call.wording.language,
        "words": {key: wording for key, wording in words if key.startswith(SCRIPT_TABLES)},
        "only": call.site.structures[0].id if len(call.site.structures) == 1 else None,
        **to_builtins(plot_settings(call.wording)),
    }
    return _view("shell.html", call, settings=settings)


def buildings(call: Call, arguments: ListChoice) -> HTMLResponse:
    overview = current.overview(call.site, call.store, call.wording.language, call.now_ms)
    sought = arguments.q.strip().casefold()
    lines = [
        line
        for line in overview.structures
        if arguments.level in (None, line.level) and sought in f"{line.id} {line.name}".casefold()
    ]
    return _view("buildings.html", call, overview=overview, lines=lines, choice=arguments)


def building(call: Call, arguments: AlarmChoice) -> HTMLResponse:
    structure = call.structure
    state = current.building(structure, call.store, call.wording.language, call.now_ms)
    last_ms = state.summary.reading_ms or call.now_ms
    earlier_day = day_bounds_ms(last_ms - EARLIER_PROFILE_DAYS * DAY_MS, call.site.zone)
    earlier_mm = {
        day.point: median_mm
        for day in read_point_days(call.store, structure.id, *earlier_day)
        if (median_mm := day.median(SETTLEMENT.name)) is not None
    }
    entries = call.store.entries(structure.id)
    alarms = read_alarm_events(
        call.store, structure.id, last_ms - EVENTS_WITHIN_MS, call.now_ms + DAY_MS
    )
    return _view(
        "building.html",
        call,
        structure=structure,
        state=state,
        plots=plot_names(structure),
        works=current.works_under_way(structure, entries, call.site.zone, call.now_ms),
        limits_ahead=current.limits_ahead(state),
        tilt=drawings.tilt_of(state.assessment),
        point_states=drawings.states_of(state.assessment),
        plan=drawings.plan_of(structure, state.assessment),
        profiles=drawings.profiles_of(structure, state.assessment, earlier_mm),
        earlier_ms=earlier_day[0],
        entries=entries,
        log=history.in_time_order(alarms, entries)[::-1][:EVENTS_SHOWN],
        linked=arguments.alarm,
    )


def system(call: Call, arguments: AlarmChoice) -> HTMLResponse:
    events = history.events(call.store, "", call.now_ms - EVENTS_WITHIN_MS, call.now_ms + DAY_MS)
    return _view(
        "system.html",
        call,
        state=current.system(call.store, call.health.report(), call.now_ms),
        overdue_before_ms=call.now_ms - REPORT_OVERDUE_MS,
        entries=events.entries,
        log=history.in_time_order(events.alarms, events.entries)[::-1][:EVENTS_SHOWN],
        linked=arguments.alarm,
    )


def _view(template: str, call: Call, **values: object) -> HTMLResponse:
    return HTMLResponse(render(template, call.wording, call=call, now_ms=call.now_ms, **values))


OPERATIONS = (
    Operation("GET", "/", shell, "anyone"),
    Operation("GET", "/view/buildings", buildings),
    Operation("GET", "/view/building/{id}", building),
    Operation("GET", "/view/system", system),
)
