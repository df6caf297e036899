"""The three dashboards. Variables name the site and the building, so no site needs its own copy."""

import re
from collections.abc import Iterator
from datetime import UTC

from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.instruments import CHANNELS, INSTRUMENTS, QUANTITIES, Quantity
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.store import schema
from settlewatch.store.schema import Field, Measurement, Tag
from settlewatch.views.grafana import panels as p
from settlewatch.views.grafana.panels import AMBER, GREEN, GREY, RED, Json
from settlewatch.views.wording import Wording

_ENGLISH = Wording("en", UTC)

SITE = f"\"{Tag.SITE}\" = '${{site:raw}}'"
BUILDING = f"{SITE} AND \"{Tag.STRUCTURE}\" = '${{structure:raw}}'"
POINT = f"{BUILDING} AND \"{Tag.POINT}\" = '${{point:raw}}'"
_OF_SETTLEMENT = f"\"{Tag.QUANTITY}\" = '{SETTLEMENT.name}'"
# Not the dashboard's range: a building that fell silent before it must stay in the list.
KNOWN = "time > ${__to}ms - 400d AND time <= ${__to}ms"
NEWEST = "ORDER BY time DESC LIMIT 1"

# InfluxQL has no conditional. This is 1 until the state expires and 0 after, even if the workers
# are down and so never write that it is unknown.
_LEFT = f'("{Field.FRESH_UNTIL_MS}" - ${{__to}} + 0.5)'
_FRESH = f"(1 + {_LEFT} / abs({_LEFT})) / 2"
TRIGGER = f'("{Field.TRIGGER_LEVEL}" + 1) * {_FRESH} - 1'
DATA = f'2 - (2 - "{Field.DATA_LEVEL}") * {_FRESH}'


def _columns(**fields: str) -> str:
    """Return the fields to select, each under its keyword as a heading."""
    return ", ".join(f'"{field}" AS "{heading}"' for heading, field in fields.items())


def _quoted(*names: str) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _tag_values(measurement: str, tag: str, where: str = "") -> str:
    text = f'SHOW TAG VALUES FROM "{measurement}" WITH KEY = "{tag}"'
    return f"{text} WHERE {where}" if where else text


_SITES = p.variable("site", _tag_values(Measurement.ASSESSMENT, Tag.SITE))
_STRUCTURES = p.variable("structure", _tag_values(Measurement.ASSESSMENT, Tag.STRUCTURE, SITE))
_GRADE, _WORST_GRADE = _quoted(Field.GRADE), f'max("{Field.WORST_GRADE}")'
_POINT_NAME = f"$tag_{Tag.POINT}"
_AGO = {"unit": "dateTimeFromNow"}
_GOVERNING = _columns(
    Criterion=Field.CRITERION,
    Points=Field.POINTS,
    Value=Field.VALUE,
    Limit=Field.LIMIT,
    Unit=Field.UNIT,
    Source=Field.SOURCE,
)
_DAYS_LEFT = _columns(
    Days=Field.DAYS_TO_LIMIT,
    Earliest=Field.EARLIEST_DAYS,
    Latest=Field.LATEST_DAYS,
    Criterion=Field.CRITERION,
    Limit=Field.LIMIT,
)
_HIDDEN_TIME = p.override("Time", {"custom.hideFrom.viz": True})


def all_dashboards() -> dict[str, Json]:
    return {"buildings": _buildings(), "building": _building(), "health": _health()}


def _buildings() -> Json:
    state = (
        f'SELECT {_GRADE} AS "Grade", {TRIGGER} AS "Trigger", {DATA} AS "Data", {_GOVERNING}, '
        f'"{Field.READING_MS}" AS "Last reading" FROM "{Measurement.ASSESSMENT}" '
        f'WHERE {SITE} AND {KNOWN} GROUP BY "{Tag.STRUCTURE}" {NEWEST}'
    )
    columns = [
        p.building_link(Tag.STRUCTURE),
        p.coloured_cells("Grade", p.GRADES),
        p.coloured_cells("Trigger", p.TRIGGERS),
        p.coloured_cells("Data", p.DATA_STATES),
        p.override("Value", {"decimals": 2}),
        p.override("Last reading", _AGO),
        _HIDDEN_TIME,
    ]
    grades = _over_time(
        _WORST_GRADE, Measurement.BUILDING_DAY, SITE, Tag.STRUCTURE, fill="null", every="1d"
    )
    panels = [
        _count("Grade 3 or 4", f"floor({_GRADE} / 3)", RED),
        _count(
            "Grade 2", f"floor({_GRADE} / 2) - floor({_GRADE} / 3) - floor({_GRADE} / 4)", AMBER
        ),
        _count("Red trigger", f'floor(("{Field.TRIGGER_LEVEL}" + 1) / 3)', RED),
        _count("No fresh data", f"floor(({DATA}) / 2)", AMBER),
        p.table("Buildings", state, (24, 12), {"Grade": True, "Trigger": True}, columns),
        _days_left(SITE, _quoted(Tag.STRUCTURE, Tag.POINT, Tag.QUANTITY), 11),
        _alarms("Alarms", f"{SITE} AND \"{Tag.STRUCTURE}\" != '{schema.SITE}'", 13),
        p.timeline(
            "Worst grade of each day", [p.query(grades, f"$tag_{Tag.STRUCTURE}")], p.GRADES, 10
        ),
    ]
    return p.dashboard("buildings", "All buildings", "30d", [_SITES], panels)


def _building() -> Json:
    def newest(what: str) -> str:
        return (
            f'SELECT {what} FROM "{Measurement.ASSESSMENT}" WHERE {BUILDING} AND {KNOWN} {NEWEST}'
        )

    grades = _over_time(_WORST_GRADE, Measurement.BUILDING_DAY, BUILDING, fill="null", every="1d")
    panels = [
        p.stat("Grade, last known", newest(_GRADE), 6, mappings=p.GRADES),
        p.stat("Works trigger", newest(TRIGGER), 6, mappings=p.TRIGGERS),
        p.stat("Data", newest(DATA), 6, mappings=p.DATA_STATES),
        p.stat("Last reading", newest(_quoted(Field.READING_MS)), 6, **_AGO),  # type: ignore[arg-type]
        p.table("Governing criterion", newest(f'{_GRADE} AS "Grade", {_GOVERNING}'), (24, 3), {}),
        *(panel for quantity in QUANTITIES.values() for panel in _of_quantity(quantity)),
        p.timeline("Worst grade of each day", [p.query(grades, "Grade")], p.GRADES, 3),
        _forecast(
            "Next 30 days: $point", f'"{Field.ORIGIN_MS}" > 0${{origin}} - 43200000', ahead=True
        ),
        _forecast(
            "Forecast 7 days before, and measured: $point", f"\"{Tag.DAYS}\" = '7'", ahead=False
        ),
        _days_left(BUILDING, _quoted(Tag.POINT, Tag.QUANTITY), 11),
        _alarms("Alarms", BUILDING, 13),
    ]
    settling = f"{BUILDING} AND {_OF_SETTLEMENT}"
    origin = (
        f'SELECT max("{Field.ORIGIN_MS}") FROM "{Measurement.FORECAST}" '
        f"WHERE {settling} AND time > now()"
    )
    points = _tag_values(Measurement.FORECAST, Tag.POINT, settling)
    variables = [
        _SITES,
        _STRUCTURES,
        p.variable("point", points, every=True),
        p.variable("origin", origin, hidden=True),
    ]
    annotations = [
        _annotation("Alarms", Measurement.ALARM, RED, Field.MESSAGE, Field.SEVERITY),
        _annotation("Log", Measurement.JOURNAL, "#2f6fde", Field.TEXT, Field.AUTHOR),
    ]
    return p.dashboard("building", "One building", "90d", variables, panels, annotations)


def _of_quantity(quantity: Quantity) -> Iterator[Json]:
    """Yield a quantity's panel, and those of its rate and of the building's total."""
    title, width = _title(quantity), 12 if quantity.rate else 8
    yield _with_limits(
        f"{title}, positive downward" if quantity.downward else title, quantity, width
    )
    if quantity.rate:
        yield _with_limits(f"{title} rate", quantity.rate, width)
    if total := quantity.total:
        text = _over_time(f'max("{total.name}")', Measurement.ASSESSMENT, BUILDING)
        targets = [p.query(text, _title(total))]
        yield p.curves(_title(total), targets, _ENGLISH.symbol(total.unit), width=width)


def _title(quantity: Quantity) -> str:
    return _ENGLISH.plot_title(quantity.name)


def _annotation(name: str, measurement: str, colour: str, text: str, tags: str) -> Json:
    query = f'SELECT {_quoted(text, tags)} FROM "{measurement}" WHERE {BUILDING} AND $timeFilter'
    return p.annotation(name, query, colour, text, tags)


def _health() -> Json:
    def of_points(title: str, what: str, measurement: str, unit: str, every: str = "") -> Json:
        text = _over_time(what, measurement, BUILDING, Tag.POINT, every=every or "$__interval")
        return p.curves(title, [p.query(text, _POINT_NAME)], unit, width=8)

    def of_channel(title: str, channel: str) -> Json:
        unit = _ENGLISH.symbol(CHANNELS[channel].unit)
        return of_points(title, f'mean("{channel}")', Measurement.READING, unit)

    def of_senders(title: str, what: str, unit: str = "") -> Json:
        text = _over_time(what, Measurement.HEALTH, SITE, Tag.SENDER)
        return p.curves(title, [p.query(text, f"$tag_{Tag.SENDER} $col")], unit, width=8)

    def of_figure(title: str, field: str, label: str, unit: str = "") -> Json:
        return of_senders(title, f'max("{field}") AS "{label}"', unit)

    senders = (
        f'SELECT {_columns(Faults=Field.FAULTS)} FROM "{Measurement.HEALTH}" '
        f'WHERE {SITE} AND {KNOWN} GROUP BY "{Tag.SENDER}" {NEWEST}'
    )
    last_report = p.override("Time", {"displayName": "Last report", **_AGO})
    quality = _over_time(
        f'last("{Field.QUALITY}")', Measurement.POINT, BUILDING, Tag.POINT, fill="null", every="1h"
    )
    qualities = p.mapping({"ok": ("ok", GREEN)})
    # A circuit's raw heads show a leak or a refill, which the settlements hide.
    heads = (n for each in INSTRUMENTS.values() if each.hydrostatic for n in each.channel_names)
    panels = [
        p.table("Processes", senders, (9, 8), {"Faults": True}, [last_report]),
        _alarms(
            "System and instrument alarms", f'{SITE} AND "{Tag.KIND}" =~ /system|instrument/', 15
        ),
        of_figure("Sweeps waiting in outboxes", Field.OUTBOX_BACKLOG, "backlog"),
        of_figure("Age of the oldest waiting sweep", Field.OUTBOX_OLDEST_AGE_S, "age", "s"),
        of_figure("Buildings waiting to be graded", Field.BUILDINGS_WAITING, "waiting"),
        of_figure("Sweeps stored since the start", Field.SWEEPS_STORED, "stored"),
        of_senders("Bus requests and errors since the start", f"max(/^{Field.BUS_PREFIX}/)"),
        of_figure("Time of one sweep", Field.SWEEP_S, "sweep", "s"),
        p.timeline("Quality: $structure", [p.query(quality, _POINT_NAME)], qualities, 8),
        of_points(
            "Usable readings a day", f'max("{Field.COUNT}")', Measurement.POINT_DAY, "", every="1d"
        ),
        *(of_channel(f"Raw {_ENGLISH.named('channel', name)}", name) for name in heads),
        of_channel("Gauge temperature", TEMPERATURE),
    ]
    return p.dashboard("health", "Instruments and pipeline", "7d", [_SITES, _STRUCTURES], panels)


def _over_time(
    what: str,
    measurement: str,
    where: str,
    tag: str = "",
    fill: str = "none",
    every: str = "$__interval",
) -> str:
    groups = f'time({every}), "{tag}"' if tag else f"time({every})"
    return (
        f'SELECT {what} FROM "{measurement}" WHERE {where} AND $timeFilter '
        f"GROUP BY {groups} fill({fill})"
    )


def _count(title: str, one_if: str, colour: str) -> Json:
    """In a subquery LIMIT 1 gives a row for each shard, so each field is taken by last()."""
    newest = re.sub(r'"\w+"', r"last(\g<0>)", one_if)
    each = (
        f'SELECT {newest} AS "n" FROM "{Measurement.ASSESSMENT}" '
        f'WHERE {SITE} AND {KNOWN} GROUP BY "{Tag.STRUCTURE}"'
    )
    return p.stat(title, f'SELECT sum("n") FROM ({each})', 6, (1, colour))


def _with_limits(title: str, quantity: Quantity, width: int) -> Json:
    # A mean alone would hide the peaks.
    targets = [
        p.query(
            _over_time(f'{how}("{quantity.name}")', Measurement.POINT, BUILDING, Tag.POINT),
            _POINT_NAME + label,
        )
        for how, label in (("mean", ""), ("max", " max"), ("min", " min"))
    ]
    limits = (
        f'SELECT min("{Field.VALUE}") FROM "{Measurement.LIMIT}" WHERE {BUILDING} '
        f"AND \"{Tag.QUANTITY}\" = '{quantity.name}' "
        f'AND "{Tag.LEVEL}" != \'grade4\' AND "{Field.VALUE}" > 0 '
        "AND time > ${__from}ms - 2d AND time <= ${__to}ms "
        f'GROUP BY time($__interval), "{Tag.LEVEL}" fill(previous)'
    )
    extremes = {
        "color": {"mode": "fixed", "fixedColor": GREY},
        "custom.lineWidth": 0.5,
        "custom.showPoints": "never",
        "custom.hideFrom": {"legend": True, "tooltip": True, "viz": False},
    }
    overrides = [
        p.override("/.* (max|min)$/", extremes, pattern=True),
        p.override("/^Limit: (amber|grade2)$/", p.dashed(AMBER), pattern=True),
        p.override("/^Limit: (red|grade3)$/", p.dashed(RED), pattern=True),
    ]
    about = (
        "Corrected values. Thin grey lines are the extremes; a limit is the lowest of any point."
    )
    targets.append(p.query(limits, f"Limit: $tag_{Tag.LEVEL}"))
    return p.curves(title, targets, _ENGLISH.symbol(quantity.unit), overrides, width, about)


def _forecast(title: str, which: str, *, ahead: bool) -> Json:
    where = f"{POINT} AND {_OF_SETTLEMENT} AND {which} AND $timeFilter"
    band = _quoted(Field.LOWER, Field.MEDIAN, Field.UPPER)
    targets = [p.query(f'SELECT {band} FROM "{Measurement.FORECAST}" WHERE {where}', "$col")]
    if not ahead:
        measured = _over_time(f'mean("{SETTLEMENT.name}")', Measurement.POINT, POINT)
        targets.append(p.query(measured, "measured"))
    edge = {
        "color": {"mode": "fixed", "fixedColor": "#2f6fde"},
        "custom.lineWidth": 0,
        "custom.showPoints": "never",
        "custom.insertNulls": False,
    }
    overrides = [
        p.override(Field.LOWER, edge),
        p.override(
            Field.UPPER, edge | {"custom.fillBelowTo": Field.LOWER, "custom.fillOpacity": 18}
        ),
        p.override(Field.MEDIAN, p.dashed("#2f6fde") | {"custom.insertNulls": False}),
    ]
    panel = p.curves(
        title, targets, SETTLEMENT.unit, overrides, 24, "Settlement, with its 90 % band."
    )
    repeated = {"repeat": "point", "repeatDirection": "h", "maxPerRow": 6}
    return panel | repeated | ({"timeFrom": "+31d"} if ahead else {})


def _days_left(where: str, groups: str, width: int) -> Json:
    text = (
        f'SELECT {_DAYS_LEFT} FROM "{Measurement.OUTLOOK}" WHERE {where} '
        f"AND time > ${{__to}}ms - 40d AND time <= ${{__to}}ms GROUP BY {groups} {NEWEST}"
    )
    columns = [
        p.building_link(Tag.STRUCTURE),
        p.override("/^(Days|Earliest|Latest)$/", {"decimals": 0}, pattern=True),
    ]
    about = "Days are counted from the time shown. A dash: the limit is not in sight."
    return p.table("Days to the next limit", text, (width, 8), {"Days": False}, columns, about)


def _alarms(title: str, where: str, width: int) -> Json:
    columns = _columns(Event=Tag.EVENT, Severity=Field.SEVERITY, Message=Field.MESSAGE)
    text = (
        f'SELECT {columns} FROM "{Measurement.ALARM}" '
        f"WHERE {where} AND $timeFilter ORDER BY time DESC LIMIT 200"
    )
    narrow = p.override("/^(Event|Severity)$/", {"custom.width": 100}, pattern=True)
    return p.table(title, text, (width, 8), {"Time": True}, [narrow])
