"""The three dashboards. Variables name the site and the building, so no site needs its own copy."""

import re

from settlewatch.views.grafana import panels as p
from settlewatch.views.grafana.panels import AMBER, GREEN, GREY, RED, Json

SITE = "\"site\" = '${site:raw}'"
BUILDING = SITE + " AND \"structure\" = '${structure:raw}'"
POINT = BUILDING + " AND \"point\" = '${point:raw}'"
# Not the dashboard's range: a building that fell silent before it must stay in the list.
KNOWN = "time > ${__to}ms - 400d AND time <= ${__to}ms"
NEWEST = "ORDER BY time DESC LIMIT 1"

# InfluxQL has no conditional. This is 1 until the state expires and 0 after, even if the workers
# are down and so never write that it is unknown.
_LEFT = '("fresh_until_ms" - ${__to} + 0.5)'
_FRESH = f"(1 + {_LEFT} / abs({_LEFT})) / 2"
TRIGGER = f'("trigger_level" + 1) * {_FRESH} - 1'
DATA = f'2 - (2 - "data_level") * {_FRESH}'

_SITES = p.variable("site", 'SHOW TAG VALUES FROM "assessment" WITH KEY = "site"')
_STRUCTURES = p.variable(
    "structure", f'SHOW TAG VALUES FROM "assessment" WITH KEY = "structure" WHERE {SITE}'
)
_AGO = {"unit": "dateTimeFromNow"}
_GOVERNING = (
    '"criterion" AS "Criterion", "points" AS "Points", "value" AS "Value", "limit" AS "Limit", '
    '"unit" AS "Unit", "source" AS "Source"'
)
_DAYS_LEFT = (
    '"days_to_limit" AS "Days", "earliest_days" AS "Earliest", "latest_days" AS "Latest", '
    '"criterion" AS "Criterion", "limit" AS "Limit"'
)
_HIDDEN_TIME = p.override("Time", {"custom.hideFrom.viz": True})


def all_dashboards() -> dict[str, Json]:
    return {"buildings": _buildings(), "building": _building(), "health": _health()}


def _buildings() -> Json:
    state = (
        f'SELECT "grade" AS "Grade", {TRIGGER} AS "Trigger", {DATA} AS "Data", {_GOVERNING}, '
        f'"reading_ms" AS "Last reading" FROM "assessment" WHERE {SITE} AND {KNOWN} '
        f'GROUP BY "structure" {NEWEST}'
    )
    columns = [
        p.building_link("structure"),
        p.coloured_cells("Grade", p.GRADES),
        p.coloured_cells("Trigger", p.TRIGGERS),
        p.coloured_cells("Data", p.DATA_STATES),
        p.override("Value", {"decimals": 2}),
        p.override("Last reading", _AGO),
        _HIDDEN_TIME,
    ]
    grades = _over_time('max("worst_grade")', "daily", SITE, "structure", fill="null", every="1d")
    panels = [
        _count("Grade 3 or 4", 'floor("grade" / 3)', RED),
        _count("Grade 2", 'floor("grade" / 2) - floor("grade" / 3) - floor("grade" / 4)', AMBER),
        _count("Red trigger", 'floor(("trigger_level" + 1) / 3)', RED),
        _count("No fresh data", f"floor(({DATA}) / 2)", AMBER),
        p.table("Buildings", state, (24, 12), {"Grade": True, "Trigger": True}, columns),
        _days_left(SITE, '"structure", "point", "quantity"', 11),
        _alarms("Alarms", f"{SITE} AND \"structure\" != '_site'", 13),
        p.timeline("Worst grade of each day", [p.query(grades, "$tag_structure")], p.GRADES, 10),
    ]
    return p.dashboard("buildings", "All buildings", "30d", [_SITES], panels)


def _building() -> Json:
    def newest(what: str) -> str:
        return f'SELECT {what} FROM "assessment" WHERE {BUILDING} AND {KNOWN} {NEWEST}'

    total_tilt = _over_time('max("total_tilt_mm_per_m")', "assessment", BUILDING)
    grades = _over_time('max("worst_grade")', "daily", BUILDING, fill="null", every="1d")
    panels = [
        p.stat("Grade, last known", newest('"grade"'), 6, mappings=p.GRADES),
        p.stat("Works trigger", newest(TRIGGER), 6, mappings=p.TRIGGERS),
        p.stat("Data", newest(DATA), 6, mappings=p.DATA_STATES),
        p.stat("Last reading", newest('"reading_ms"'), 6, **_AGO),  # type: ignore[arg-type]
        p.table("Governing criterion", newest(f'"grade" AS "Grade", {_GOVERNING}'), (24, 3), {}),
        _with_limits("Settlement, positive downward", "settlement_mm", "mm"),
        _with_limits("Settlement rate", "rate_mm_per_day", "mm/d"),
        _with_limits("Tilt change", "tilt_mm_per_m", "mm/m", 8),
        p.curves("Total tilt", [p.query(total_tilt, "Total tilt")], "mm/m", width=8),
        _with_limits("Crack opening", "width_change_mm", "mm", 8),
        p.timeline("Worst grade of each day", [p.query(grades, "Grade")], p.GRADES, 3),
        _forecast("Next 30 days: $point", '"origin_ms" > 0${origin} - 43200000', ahead=True),
        _forecast("Forecast 7 days before, and measured: $point", "\"days\" = '7'", ahead=False),
        _days_left(BUILDING, '"point", "quantity"', 11),
        _alarms("Alarms", BUILDING, 13),
    ]
    settling = f"{BUILDING} AND \"quantity\" = 'settlement_mm'"
    origin = f'SELECT max("origin_ms") FROM "forecast" WHERE {settling} AND time > now()'
    points = f'SHOW TAG VALUES FROM "forecast" WITH KEY = "point" WHERE {settling}'
    variables = [
        _SITES,
        _STRUCTURES,
        p.variable("point", points, every=True),
        p.variable("origin", origin, hidden=True),
    ]
    alarms = f'SELECT "message", "severity" FROM "alarm" WHERE {BUILDING} AND $timeFilter'
    log = f'SELECT "text", "author" FROM "log" WHERE {BUILDING} AND $timeFilter'
    annotations = [
        p.annotation("Alarms", alarms, RED, "message", "severity"),
        p.annotation("Log", log, "#2f6fde", "text", "author"),
    ]
    return p.dashboard("building", "One building", "90d", variables, panels, annotations)


def _health() -> Json:
    def of_points(title: str, what: str, measurement: str, unit: str, every: str = "") -> Json:
        text = _over_time(what, measurement, BUILDING, "point", every=every or "$__interval")
        return p.curves(title, [p.query(text, "$tag_point")], unit, width=8)

    def of_senders(title: str, what: str, unit: str = "") -> Json:
        text = _over_time(what, "health", SITE, "sender")
        return p.curves(title, [p.query(text, "$tag_sender $col")], unit, width=8)

    senders = (
        f'SELECT "faults" AS "Faults" FROM "health" WHERE {SITE} AND {KNOWN} '
        f'GROUP BY "sender" {NEWEST}'
    )
    last_report = p.override("Time", {"displayName": "Last report", **_AGO})
    quality = _over_time('last("quality")', "point", BUILDING, "point", fill="null", every="1h")
    qualities = p.mapping({"ok": ("ok", GREEN)})
    panels = [
        p.table("Processes", senders, (9, 8), {"Faults": True}, [last_report]),
        _alarms("System and instrument alarms", f'{SITE} AND "kind" =~ /system|instrument/', 15),
        of_senders("Sweeps waiting in outboxes", 'max("outbox_backlog") AS "backlog"'),
        of_senders("Age of the oldest waiting sweep", 'max("outbox_oldest_age_s") AS "age"', "s"),
        of_senders("Buildings waiting to be graded", 'max("buildings_waiting") AS "waiting"'),
        of_senders("Sweeps stored since the start", 'max("sweeps_stored") AS "stored"'),
        of_senders("Bus requests and errors since the start", "max(/^bus_/)"),
        of_senders("Time of one sweep", 'max("sweep_s") AS "sweep"', "s"),
        p.timeline("Quality: $structure", [p.query(quality, "$tag_point")], qualities, 8),
        of_points("Usable readings a day", 'max("count")', "day", "", every="1d"),
        of_points("Raw liquid level", 'mean("level_mm")', "reading", "mm"),
        of_points("Gauge temperature", 'mean("temperature_c")', "reading", "°C"),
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
    each = f'SELECT {newest} AS "n" FROM "assessment" WHERE {SITE} AND {KNOWN} GROUP BY "structure"'
    return p.stat(title, f'SELECT sum("n") FROM ({each})', 6, (1, colour))


def _with_limits(title: str, quantity: str, unit: str, width: int = 12) -> Json:
    # A mean alone would hide the peaks.
    targets = [
        p.query(_over_time(f'{how}("{quantity}")', "point", BUILDING, "point"), alias)
        for how, alias in (
            ("mean", "$tag_point"),
            ("max", "$tag_point max"),
            ("min", "$tag_point min"),
        )
    ]
    limits = (
        f'SELECT min("value") FROM "limit" WHERE {BUILDING} AND "quantity" = \'{quantity}\' '
        'AND "level" != \'grade4\' AND "value" > 0 '
        "AND time > ${__from}ms - 2d AND time <= ${__to}ms "
        'GROUP BY time($__interval), "level" fill(previous)'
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
    targets.append(p.query(limits, "Limit: $tag_level"))
    return p.curves(title, targets, unit, overrides, width, about)


def _forecast(title: str, which: str, *, ahead: bool) -> Json:
    where = f"{POINT} AND \"quantity\" = 'settlement_mm' AND {which} AND $timeFilter"
    targets = [p.query(f'SELECT "lower", "median", "upper" FROM "forecast" WHERE {where}', "$col")]
    if not ahead:
        targets.append(p.query(_over_time('mean("settlement_mm")', "point", POINT), "measured"))
    edge = {
        "color": {"mode": "fixed", "fixedColor": "#2f6fde"},
        "custom.lineWidth": 0,
        "custom.showPoints": "never",
        "custom.insertNulls": False,
    }
    overrides = [
        p.override("lower", edge),
        p.override("upper", edge | {"custom.fillBelowTo": "lower", "custom.fillOpacity": 18}),
        p.override("median", p.dashed("#2f6fde") | {"custom.insertNulls": False}),
    ]
    panel = p.curves(title, targets, "mm", overrides, 24, "Settlement, with its 90 % band.")
    repeated = {"repeat": "point", "repeatDirection": "h", "maxPerRow": 6}
    return panel | repeated | ({"timeFrom": "+31d"} if ahead else {})


def _days_left(where: str, groups: str, width: int) -> Json:
    text = (
        f'SELECT {_DAYS_LEFT} FROM "outlook" WHERE {where} '
        f"AND time > ${{__to}}ms - 40d AND time <= ${{__to}}ms GROUP BY {groups} {NEWEST}"
    )
    columns = [
        p.building_link("structure"),
        p.override("/^(Days|Earliest|Latest)$/", {"decimals": 0}, pattern=True),
    ]
    about = "Days are counted from the time shown. A dash: the limit is not in sight."
    return p.table("Days to the next limit", text, (width, 8), {"Days": False}, columns, about)


def _alarms(title: str, where: str, width: int) -> Json:
    text = (
        'SELECT "event" AS "Event", "severity" AS "Severity", "message" AS "Message" FROM "alarm" '
        f"WHERE {where} AND $timeFilter ORDER BY time DESC LIMIT 200"
    )
    narrow = p.override("/^(Event|Severity)$/", {"custom.width": 100}, pattern=True)
    return p.table(title, text, (width, 8), {"Time": True}, [narrow])
