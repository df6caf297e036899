"""The pieces of a dashboard, as Grafana's classic JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from settlewatch.store.schema import DATA_LEVELS, TRIGGER_LEVELS

type Json = dict[str, Any]

SOURCE = {"type": "influxdb", "uid": "settlewatch"}
GREY, GREEN, AMBER, RED, PURPLE = "#6b7686", "#12805c", "#f2ae1b", "#d4351c", "#8a1049"
_COLUMNS = 24
_LINK = "/d/settlewatch-building?var-site=${site:percentencode}&var-structure=${__value.text:percentencode}"  # noqa: E501


def mapping(states: Mapping[object, tuple[str, str]]) -> list[Json]:
    options = {
        str(value): {"text": text, "color": colour, "index": index}
        for index, (value, (text, colour)) in enumerate(states.items())
    }
    return [{"type": "value", "options": options}]


# Grade 1 is not green: a grade is only the last known, and green would claim that it is fresh.
GRADES = mapping(
    {1: ("Grade 1", GREY), 2: ("Grade 2", AMBER), 3: ("Grade 3", RED), 4: ("Grade 4", PURPLE)}
)
_COLOURS = {
    "unknown": GREY,
    "green": GREEN,
    "good": GREEN,
    "amber": AMBER,
    "degraded": AMBER,
    "red": RED,
}
TRIGGERS, DATA_STATES = (
    mapping({round(level): (name.capitalize(), _COLOURS[name]) for name, level in levels.items()})
    for levels in (TRIGGER_LEVELS, DATA_LEVELS)
)


def query(text: str, alias: str = "") -> Json:
    return {"datasource": SOURCE, "rawQuery": True, "query": text, "alias": alias}


def override(name: str, properties: Json, *, pattern: bool = False) -> Json:
    return {
        "matcher": {"id": "byRegexp" if pattern else "byName", "options": name},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def dashed(colour: str) -> Json:
    return {
        "color": {"mode": "fixed", "fixedColor": colour},
        "custom.lineStyle": {"fill": "dash", "dash": [10, 6]},
        "custom.showPoints": "never",
    }


def coloured_cells(name: str, mappings: list[Json]) -> Json:
    cells = {"type": "color-background", "mode": "basic"}
    return override(name, {"mappings": mappings, "custom.cellOptions": cells, "custom.width": 100})


def building_link(name: str) -> Json:
    return override(name, {"links": [{"title": "Open", "url": _LINK, "targetBlank": False}]})


def stat(
    title: str, text: str, width: int, worrying_from: tuple[int, str] | None = None, **defaults: Any
) -> Json:
    steps: list[Json] = [{"color": GREY, "value": None}]
    if worrying_from:
        steps.append({"color": worrying_from[1], "value": worrying_from[0]})
    defaults |= {"noValue": "Unknown", "thresholds": {"mode": "absolute", "steps": steps}}
    options = {
        "colorMode": "background_solid",
        "graphMode": "none",
        "textMode": "value",
        "reduceOptions": {"calcs": ["last"]},
    }
    return _panel("stat", title, (width, 3), [query(text)], options, defaults)


def curves(
    title: str,
    targets: Sequence[Json],
    unit: str,
    overrides: Sequence[Json] = (),
    width: int = 12,
    about: str = "",
) -> Json:
    # A line is broken after three silent days, so that an outage is not drawn across.
    custom = {"lineWidth": 2, "showPoints": "auto", "pointSize": 4, "insertNulls": 259_200_000}
    options = {
        "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    defaults = {"unit": f"suffix: {unit}" if unit else "short", "custom": custom}
    panel = _panel("timeseries", title, (width, 9), targets, options, defaults, overrides)
    return panel | {"description": about}


def timeline(title: str, targets: Sequence[Json], mappings: list[Json], height: int) -> Json:
    options = {
        "mergeValues": True,
        "showValue": "auto",
        "rowHeight": 0.85,
        "perPage": 20,
        "legend": {"showLegend": False, "displayMode": "list", "placement": "bottom", "calcs": []},
    }
    defaults = {
        "mappings": mappings,
        "color": {"mode": "fixed", "fixedColor": AMBER},
        "custom": {"fillOpacity": 85, "lineWidth": 0},
    }
    return _panel("state-timeline", title, (_COLUMNS, height), targets, options, defaults)


def table(
    title: str,
    text: str,
    size: tuple[int, int],
    sort: Mapping[str, bool],
    overrides: Sequence[Json] = (),
    about: str = "",
) -> Json:
    """`sort` maps a column to whether it is in falling order."""
    order = [{"displayName": name, "desc": falling} for name, falling in sort.items()]
    options = {"showHeader": True, "cellHeight": "sm", "sortBy": order}
    panel = _panel("table", title, size, [query(text)], options, {"noValue": "–"}, overrides)
    return panel | {"description": about}


def variable(name: str, text: str, *, every: bool = False, hidden: bool = False) -> Json:
    chosen = {"current": {"text": "All", "value": "$__all"}} if every else {}
    return {
        "type": "query",
        "name": name,
        "label": name.capitalize(),
        "datasource": SOURCE,
        "query": text,
        "refresh": 2,  # with the time range, and so at each refresh
        "sort": 7,  # natural order
        "multi": every,
        "includeAll": every,
        "hide": 2 if hidden else 0,
        **chosen,
    }


def annotation(name: str, text: str, colour: str, text_column: str, tags_column: str) -> Json:
    target = {
        "refId": "Anno",
        "query": text,
        "rawQuery": True,
        "fromAnnotations": True,
        "textColumn": text_column,
        "tagsColumn": tags_column,
    }
    return {
        "name": name,
        "datasource": SOURCE,
        "enable": True,
        "iconColor": colour,
        "target": target,
    }


def dashboard(
    name: str,
    title: str,
    since: str,
    variables: Sequence[Json],
    panels: Sequence[Json],
    annotations: Sequence[Json] = (),
) -> Json:
    """Panels flow from left to right, in rows."""
    placed, x, y, row_height = [], 0, 0, 0
    for number, panel in enumerate(panels, 1):
        size = panel["gridPos"]
        if x + size["w"] > _COLUMNS:
            x, y, row_height = 0, y + row_height, 0
        placed.append(panel | {"id": number, "gridPos": size | {"x": x, "y": y}})
        x, row_height = x + size["w"], max(row_height, size["h"])
    others = {"title": "Settlewatch", "type": "dashboards", "tags": ["settlewatch"]}
    return {
        "uid": f"settlewatch-{name}",
        "title": title,
        "tags": ["settlewatch"],
        "schemaVersion": 42,
        "editable": False,
        "graphTooltip": 1,
        "timezone": "browser",
        "refresh": "1m",
        "time": {"from": f"now-{since}", "to": "now"},
        "links": [others | {"includeVars": True, "asDropdown": False, "keepTime": False}],
        "templating": {"list": list(variables)},
        "annotations": {"list": list(annotations)},
        "panels": placed,
    }


def _panel(
    kind: str,
    title: str,
    size: tuple[int, int],
    targets: Sequence[Json],
    options: Json,
    defaults: Json,
    overrides: Sequence[Json] = (),
) -> Json:
    form = "table" if kind == "table" else "time_series"
    return {
        "type": kind,
        "title": title,
        "datasource": SOURCE,
        "gridPos": {"w": size[0], "h": size[1]},
        "targets": [
            t | {"refId": chr(65 + i), "resultFormat": form} for i, t in enumerate(targets)
        ],
        "options": options,
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
    }
