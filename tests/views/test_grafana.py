"""Grafana is not run here: the JSON is checked against its schema, and the queries on InfluxDB."""

import json
import re
import signal
import subprocess
import types
import typing
import warnings
from enum import Enum
from pathlib import Path

import httpx
import pytest
import yaml
from msgspec import structs

from settlewatch.devices.simulator import serve, site_toml
from settlewatch.domain.journal import Entry
from settlewatch.domain.times import DAY_MS, HOUR_MS, Duration, now_ms
from settlewatch.instruments import INSTRUMENTS
from settlewatch.simulation.building import paper_structure
from settlewatch.simulation.scenarios import SCENARIOS
from settlewatch.simulation.world import World
from settlewatch.views.grafana.dashboards import all_dashboards
from settlewatch.workers.status import catch_up
from tests.support.commands import COMMAND, wait_for
from tests.views.sites import opened, simulate, structure_toml, write_site

with warnings.catch_warnings(action="ignore"):
    from grafana_foundation_sdk.cog import encoder, plugins, runtime, variants
    from grafana_foundation_sdk.models.dashboard import Dashboard

FOLDER = Path(__file__).parents[2] / "config" / "grafana"
DASHBOARDS = {p.stem: json.loads(p.read_text()) for p in (FOLDER / "dashboards").glob("*.json")}
# One of each kind that the simulated building lacks, with a limit for its panel to draw.
OTHER_KINDS = "".join(
    f'[[structure.point]]\nid = "{kind}"\nkind = "{kind}"\n'
    f"limits.{instrument.quantity.criterion} = {{ grade2 = 1000 }}\n"
    for kind, instrument in INSTRUMENTS.items()
    if all(point.instrument.quantity != instrument.quantity for point in paper_structure().points)
)
HOUSE = "1 号楼 (east)"


def test_the_committed_files_are_what_the_generator_writes():
    assert all_dashboards() == DASHBOARDS, "run: python -m settlewatch.views.grafana"


def test_provisioning_gives_the_data_source_that_the_panels_ask_for():
    sources = yaml.safe_load((FOLDER / "provisioning/datasources/settlewatch.yml").read_text())
    providers = yaml.safe_load((FOLDER / "provisioning/dashboards/settlewatch.yml").read_text())

    (source,) = sources["datasources"]
    asked = set(re.findall(r'"type": "influxdb", "uid": "(\w+)"', json.dumps(DASHBOARDS)))
    assert asked == {source["uid"]}
    assert source["secureJsonData"] == {"basicAuthPassword": "$GRAFANA_INFLUX_TOKEN"}
    assert providers["providers"][0]["options"]["path"] == "/etc/grafana/dashboards"
    assert len({dashboard["uid"] for dashboard in DASHBOARDS.values()}) == 3


def fits(value, kind):
    """Whether a decoded value has the type that Grafana's generated models declare."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, arguments[1]) for item in value.values())
    if issubclass(kind, Enum):
        return value in [member.value for member in kind]
    if kind is object and hasattr(value, "to_json"):
        kind = type(value)
    if kind is variants.Dataquery or not hasattr(kind, "from_json"):
        return isinstance(value, (int, float) if kind is float else kind)
    value = kind.from_json(value) if isinstance(value, dict) else value
    hints = typing.get_type_hints(kind)
    return isinstance(value, kind) and all(
        fits(v, hints[name]) for name, v in vars(value).items() if v is not None and name in hints
    )


def keys_lost(given, kept):
    if isinstance(given, dict):
        lost = [key for key, value in given.items() if key not in kept and value is not None]
        return lost + [k for key in given.keys() & kept for k in keys_lost(given[key], kept[key])]
    if isinstance(given, list):
        return [k for pair in zip(given, kept, strict=True) for k in keys_lost(*pair)]
    return []


def schema_faults(dashboard):
    """The models drop a key that the schema lacks, and `fits` finds a wrong type or choice."""
    plugins.register_default_plugins()
    model = Dashboard.from_json(dashboard)
    kept = json.loads(encoder.JSONEncoder().encode(model))
    unknown = [p["type"] for p in dashboard["panels"] if not runtime.panelcfg_config(p["type"])]
    return unknown + keys_lost(dashboard, kept) + ([] if fits(model, Dashboard) else ["type"])


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_a_dashboard_fits_grafanas_schema(name):
    assert schema_faults(DASHBOARDS[name]) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [('"gridPos"', '"gridpos"'), ('"h": 3', '"h": "3"'), ('"bottom"', '"under"')],
)
def test_the_schema_check_can_fail(right, wrong):
    assert schema_faults(json.loads(json.dumps(DASHBOARDS["building"]).replace(right, wrong)))


@pytest.fixture(scope="module")
def ask(influxdb, tmp_path_factory):
    """Runs InfluxQL on a database that the service has filled, with a gateway on a live bus."""
    folder, time_ms = tmp_path_factory.mktemp("grafana"), now_ms()
    tables = (
        f'[influxdb]\nurl = "{influxdb.url}"\ndatabase = "grafana"\n[schedule]\nassess = "1s"\n'
    )
    tables += structure_toml(HOUSE, more=OTHER_KINDS) + structure_toml("silent")
    site = write_site(folder, tables)
    house, silent = site.structures
    start_ms = time_ms - 78 * DAY_MS
    with opened(site) as store:
        simulate(store, silent, "quiet", 5, time_ms - 2 * DAY_MS)
        for end_ms, days in ((time_ms - 9 * DAY_MS, 50), (time_ms, 9)):
            simulate(store, house, "creep", days, end_ms, start_ms=start_ms)
            catch_up(site, store, end_ms)
        note = {"structure": HOUSE, "action": "note", "author": "Duty", "comment": "Piling"}
        store.append_entries([Entry(id="1", time_ms=time_ms, recorded_ms=time_ms, **note)])

    client = httpx.Client(base_url=influxdb.url, timeout=60, trust_env=False)

    def ask(query):
        answer = client.get("/query", params={"db": "grafana", "q": query, "epoch": "ms"})
        (result,) = answer.json().get("results") or [answer.json()]
        assert "error" not in result, (query, result)
        return result.get("series", [])

    live = structs.replace(silent, id="live", name=None)
    with serve(live, World(live, SCENARIOS["quiet"], start_ms=time_ms).sweep) as port:
        write_site(folder, tables + site_toml(live, port, "2s"))
        with subprocess.Popen([*COMMAND, "run", folder]) as service:
            try:
                wait_for(lambda: ask("SELECT sweep_s FROM health WHERE sweeps_stored > 0"), 200)
            finally:
                service.send_signal(signal.SIGTERM)
    return ask


def expand(query, dashboard, chosen, panel=None, to_ms=None):
    """Replace the macros and variables as Grafana does."""
    to_ms = to_ms or now_ms()
    from_ms = to_ms - Duration(dashboard["time"]["from"].removeprefix("now-")).ms
    first_ms, last_ms = from_ms, to_ms
    if panel and "timeFrom" in panel:
        first_ms, last_ms = to_ms, to_ms + Duration(panel["timeFrom"].removeprefix("+")).ms
    query = query.replace("$timeFilter", f"time >= {first_ms}ms and time <= {last_ms}ms")
    values = {**chosen, "__from": from_ms, "__to": to_ms}
    query = re.sub(r"\$\{(\w+)(:raw)?\}", lambda match: str(values[match[1]]), query)
    return query.replace("$__interval", "2h")


def choose(ask, dashboard):
    """The first value that each variable offers."""
    chosen = {}
    for variable in dashboard["templating"]["list"]:
        (series,) = ask(expand(variable["query"], dashboard, chosen))
        chosen[variable["name"]] = series["values"][0][1]
    return chosen


def answers(ask, name, title, to_ms=None):
    dashboard = DASHBOARDS[name]
    (panel,) = (panel for panel in dashboard["panels"] if panel["title"] == title)
    return ask(
        expand(panel["targets"][0]["query"], dashboard, choose(ask, dashboard), panel, to_ms)
    )


def test_every_query_gives_rows(ask):
    empty = []
    for dashboard in DASHBOARDS.values():
        chosen = choose(ask, dashboard)
        targets = [(panel, t) for panel in dashboard["panels"] for t in panel["targets"]]
        targets += [(note, note["target"]) for note in dashboard["annotations"]["list"]]
        for panel, target in targets:
            series = ask(expand(target["query"], dashboard, chosen, panel))
            if not any(v is not None for s in series for row in s["values"] for v in row[1:]):
                empty.append((panel.get("title") or panel["name"], target["refId"]))

    assert empty == []


def test_the_list_shows_each_buildings_state_and_lets_it_expire(ask):
    def states(to_ms=None):
        table = answers(ask, "buildings", "Buildings", to_ms)
        assert [len(series["values"]) for series in table] == [1, 1, 1]
        return {series["tags"]["structure"]: series["values"][0][1:4] for series in table}

    def count(title, to_ms=None):
        return answers(ask, "buildings", title, to_ms)[0]["values"][0][1]

    # Grade, trigger (-1 unknown, 1 amber) and data (0 good, 2 unknown).
    assert (states()[HOUSE][:2], states()["silent"]) == ([2, 1], [1, -1, 2])
    assert [count(title) for title in ("Grade 3 or 4", "Grade 2", "Red trigger")] == [0, 1, 0]
    two_days_on_ms = now_ms() + 48 * HOUR_MS  # and the workers have stopped
    assert states(two_days_on_ms)[HOUSE] == [2, -1, 2]
    assert count("No fresh data", two_days_on_ms) == 3


def test_the_forecast_band_is_the_newest_forecast_alone(ask):
    (series,) = answers(ask, "building", "Next 30 days: $point")

    # Its steps are 1, 3, 7 and 30 days ahead. The one of nine days ago reaches 21 days ahead.
    days_ahead = [(time_ms - now_ms()) / DAY_MS for time_ms, *_ in series["values"]]
    assert max(days_ahead) > 28
    assert not any(8 < days < 28 for days in days_ahead)
    assert all(lower <= median <= upper for _, lower, median, upper in series["values"])
