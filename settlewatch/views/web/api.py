"""The JSON API. Each handler's docstring and annotations become its OpenAPI description."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct, structs
from starlette.responses import Response

from settlewatch.config.web import Format
from settlewatch.domain.errors import InputError, SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.text import Text
from settlewatch.domain.times import HOUR_MS
from settlewatch.i18n import LANGUAGES
from settlewatch.i18n.catalogue import render
from settlewatch.store.documents import read_site_status
from settlewatch.views import current, history
from settlewatch.views.web import metrics
from settlewatch.views.web.openapi import describe
from settlewatch.views.web.operations import Anything, Call, Operation, Query
from settlewatch.workers import actions
from settlewatch.workers.features import off_in_english
lazy from settlewatch.views.reports import gather, periods, publish

_YEAR_2200_MS = 7_258_118_400_000
type _TimeMs = Annotated[int, Meta(ge=-_YEAR_2200_MS, le=_YEAR_2200_MS)]
# Only these are searched, as the rest of an answer can be long.
_FIELDS_WITH_TEXT = {"workers", "alarms", "events", "senders", "faults", "text"}
_MEDIA_TYPES = {
    "html": "text/html",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class Range(Query, kw_only=True):
    start_ms: _TimeMs = 0
    end_ms: _TimeMs = _YEAR_2200_MS

    def __post_init__(self) -> None:
        if self.end_ms <= self.start_ms:
            raise ValueError("end_ms must be later than start_ms")


class PlotRange(Range, kw_only=True):
    buckets: Annotated[int, Meta(ge=10, le=5000, description="Spans that keep their peaks")] = 400


class ReportChoice(Query, kw_only=True):
    period: Literal["day", "week", "month", "all"] = "day"
    date: datetime.date | None = None
    format: Format = "html"


class AlarmAction(Struct, kw_only=True, forbid_unknown_fields=True):
    action: Literal["ack", "shelve", "unshelve", "sign-off"]
    structure: Annotated[str, Meta(description="Empty for a system alarm")]
    alarm: str
    author: Annotated[str, Meta(description="With sign-in, the user's name is taken")] = ""
    comment: str = ""
    hours: Annotated[float, Meta(gt=0, le=8784, description="How long to shelve")] | None = None
    events_seen: (
        Annotated[int, Meta(description="Refuse if the alarm has more events than this")] | None
    ) = None


class Liveness(Struct, omit_defaults=True):
    status: Literal["ok", "failing"]
    problems: list[str] = []


def json_response(
    result: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(_in_words(result)), status, headers, "application/json")


def _in_words(value: object) -> object:
    """Return an answer with the text of each alarm event and system fault in every language."""
    if isinstance(value, Text):
        return {language: render(value, language) for language in LANGUAGES}
    if isinstance(value, list | tuple):
        return [_in_words(item) for item in value]
    if isinstance(value, current.Workers):
        value = structs.replace(value, off=off_in_english(value.off))
    if isinstance(value, Struct):
        names = _FIELDS_WITH_TEXT.intersection(value.__struct_fields__)
        return structs.replace(value, **{name: _in_words(getattr(value, name)) for name in names})
    return value


def list_structures(call: Call, arguments: Query) -> current.Overview:
    """List the buildings, most urgent first."""
    return current.overview(call.site, call.store, call.wording.language, call.now_ms)


def get_structure(call: Call, arguments: Query) -> current.Building:
    """Get a building's grade, criteria, points, open alarms and forecasts."""
    return current.building(call.structure, call.store, call.wording.language, call.now_ms)


def get_history(call: Call, arguments: PlotRange) -> history.History:
    """Get corrected values, thinned for a plot, with limits, forecasts and past grades."""
    span = (arguments.start_ms, arguments.end_ms, arguments.buckets)
    return history.history(call.store, call.site.zone, call.structure.id, *span)


def get_readings(call: Call, arguments: PlotRange) -> history.History:
    """Get the gauges' raw readings, thinned; of a long range, the newest part."""
    span = (arguments.start_ms, arguments.end_ms, arguments.buckets)
    return history.raw_history(call.store, call.site.zone, call.structure.id, *span)


def get_events(call: Call, arguments: Range) -> history.Events:
    """Get a building's alarm events and journal entries."""
    return history.events(call.store, call.structure.id, arguments.start_ms, arguments.end_ms)


def preview_report(call: Call, arguments: ReportChoice) -> Response:
    """Make a building's report without issuing it. The default date is that of the last reading."""
    structures = [call.structure]
    days = periods.days_with_readings(call.store, structures, call.site.zone, call.now_ms)
    period = periods.choose(arguments.period, arguments.date, days)
    content = gather.gather(call.site, call.store, structures, period, call.now_ms)
    name = quote(f"{content.number}-{call.wording.language}.{arguments.format}")
    how = "inline" if arguments.format == "html" else "attachment"
    return Response(
        publish.as_bytes(content, call.wording.language, arguments.format),
        headers={"Content-Disposition": f"{how}; filename*=UTF-8''{name}"},
        media_type=_MEDIA_TYPES[arguments.format],
    )


def get_system(call: Call, arguments: Query) -> current.System:
    """Get the system alarms and the health of each process."""
    return current.system(call.store, call.health.report(), call.now_ms)


def act_on_alarm(call: Call, arguments: AlarmAction) -> Entry:
    """Acknowledge, shelve, unshelve or sign off an alarm. It takes effect at the next pass."""
    if (arguments.action == "shelve") != (arguments.hours is not None):
        raise InputError("Give `hours` to shelve an alarm, and only then.")
    if arguments.events_seen is not None:
        for alarm in current.open_alarms(call.store, arguments.structure, call.now_ms):
            if alarm.id == arguments.alarm and len(alarm.events) > arguments.events_seen:
                raise InputError(call.wording("alarm.worsened_meanwhile"))
    return actions.act_on_alarm(
        call.site,
        call.store,
        arguments.action,
        arguments.structure,
        arguments.alarm,
        call.user.name if call.user else arguments.author,
        arguments.comment,
        until_ms=call.now_ms + round(arguments.hours * HOUR_MS) if arguments.hours else None,
    )


def get_liveness(call: Call, arguments: Anything) -> Response:
    """Answer 200, or 503 when a part of this process has stalled or the store is down."""
    problems = [f"{part} has stalled" for part in call.health.stalled()]
    try:
        read_site_status(call.store)
    except SettlewatchError as error:
        problems.append(str(error))
    if not problems:
        return json_response(Liveness("ok"))
    return json_response(Liveness("failing", problems if call.may_view else []), 503)


def get_metrics(call: Call, arguments: Anything) -> Response:
    """Get the buildings' states and the processes' figures, for Prometheus."""
    text = metrics.exposition(call.site, call.store, call.health, call.now_ms)
    return Response(text, media_type="text/plain; version=0.0.4")


def get_openapi(call: Call, arguments: Query) -> Response:
    """Get this description of the API."""
    return json_response(describe(OPERATIONS))


OPERATIONS: tuple[Operation, ...] = (
    Operation("GET", "/api/structures", list_structures),
    Operation("GET", "/api/structures/{id}", get_structure),
    Operation("GET", "/api/structures/{id}/history", get_history),
    Operation("GET", "/api/structures/{id}/readings", get_readings),
    Operation("GET", "/api/structures/{id}/events", get_events),
    Operation(
        "GET", "/api/structures/{id}/report", preview_report, "viewer", (*_MEDIA_TYPES.values(),)
    ),
    Operation("GET", "/api/system", get_system),
    Operation("POST", "/api/actions", act_on_alarm, "operator"),
    Operation("GET", "/healthz", get_liveness, "anyone", ("application/json",)),
    Operation("GET", "/metrics", get_metrics, "viewer", ("text/plain",)),
    Operation("GET", "/openapi.json", get_openapi, "viewer", ("application/json",)),
)
