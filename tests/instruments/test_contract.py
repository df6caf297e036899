"""What must hold for every kind of instrument, so that no part passes one over in silence."""

import json

import numpy as np
import pytest

from settlewatch.cli.shared.replay_output import draw
from settlewatch.config.load import convert
from settlewatch.config.site import Site
from settlewatch.criteria import RATE_CRITERIA, SIZE_CRITERIA
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.engine.replay import replay
from settlewatch.i18n.catalogue import name_of
from settlewatch.i18n.events import event_message
from settlewatch.ingest.validation import Validator
from settlewatch.instruments import INSTRUMENTS
from settlewatch.recorded.matching import read_records
from settlewatch.simulation.scenarios import Scenario
from settlewatch.simulation.world import World

START_MS = 20_000 * DAY_MS
pytestmark = pytest.mark.parametrize("kind", INSTRUMENTS)


def site_of(kind, **limits):
    instrument = INSTRUMENTS[kind]
    points = [{"id": "P", "kind": kind}]
    points += [{"id": "R", "kind": kind, "reference": True}] * instrument.hydrostatic
    structure = {"id": "house", "point": points, "limits": {instrument.quantity.criterion: limits}}
    return convert({"site": {"id": "site"}, "structure": [structure]}, Site, "site.toml")


def hourly(site, days, change):
    """`change(day)` is in the quantity's unit, and is read on the first channel."""
    point = site.structures[0].points[0]
    names = point.instrument.channel_names
    per_unit = 1e-3 / abs(point.instrument.reduce([1e-3, 0.0][: len(names)], point)[0])
    for hour in range(24 * days):
        still = dict.fromkeys(names, 10.0 + hour % 2 * point.instrument.step * per_unit / 100)
        moved = still | {names[0]: still[names[0]] + change(hour / 24) * per_unit}
        yield Sweep("house", START_MS + hour * HOUR_MS, {"P": moved, "R": still})


def events(site, sweeps, kind, **options):
    return [e for e in replay(site, site.structures[0], sweeps, **options).events if e.kind == kind]


def test_what_it_states_fits_together(kind):
    instrument = INSTRUMENTS[kind]
    quantity = instrument.quantity
    assert len(instrument.channels) == (len(quantity.components) or 1) <= 2
    assert instrument.step <= instrument.transient and instrument.max_rate_uncertainty > 0
    assert quantity.criterion in SIZE_CRITERIA
    assert quantity.rate is None or RATE_CRITERIA[quantity.rate.criterion].quantity is quantity


def test_a_step_past_a_limit_raises_an_alarm_that_names_it_in_each_language(kind):
    size = 3 * INSTRUMENTS[kind].transient
    site, quantity = site_of(kind, red=0.8 * size), INSTRUMENTS[kind].quantity
    result = replay(site, site.structures[0], hourly(site, 3, lambda day: size * (day >= 2)))
    event = next(event for event in result.events if event.kind == "structural")
    assert (event.time_ms, event.trigger) == (START_MS + 50 * HOUR_MS, "red")
    assert "P" in event.points
    for language in "en", "zh":
        message = event_message(event, language)
        assert f" {quantity.unit}" in message and "_" not in message
    point = result.status.assessment.points[0]
    assert point.values[quantity.name] == pytest.approx(size, rel=0.01)


def test_a_steady_movement_is_forecast_to_reach_its_limit(kind):
    per_day = INSTRUMENTS[kind].step / 10
    site, quantity = site_of(kind, red=25 * per_day, amber="off"), INSTRUMENTS[kind].quantity
    (outlook,) = replay(
        site, site.structures[0], hourly(site, 15, lambda day: per_day * day)
    ).status.outlooks
    assert (outlook.point, outlook.quantity) == ("P", quantity.name)
    nearest = next(t for t in outlook.to_limits if t.limit.criterion == quantity.criterion)
    assert nearest.days == pytest.approx(abs(nearest.limit.value) / per_day - 14, abs=1.5)


def test_an_impossible_reading_and_silence_are_faults(kind):
    site = site_of(kind, red=1e9)
    sweeps = list(hourly(site, 3, lambda day: 0.0))
    far = {"P": dict.fromkeys(sweeps[0].points["P"], 11 + 1.5 * INSTRUMENTS[kind].travel)}
    broken = [Sweep("house", s.time_ms, s.points | far) for s in sweeps[24:]]
    for later, cause in (broken, "out-of-range"), (sweeps[-1:], "silent"):
        first, *_ = events(site, sweeps[:24] + later, "instrument", forecasts=False)
        assert first.cause.endswith(cause) and "P" in first.points


def test_a_still_simulated_point_is_read_and_raises_no_alarm(kind):
    instrument = INSTRUMENTS[kind]
    site = site_of(kind, red=5 * instrument.transient, grade2="off")
    world = World(site.structures[0], Scenario("still"), start_ms=START_MS)
    record = world.record(START_MS + HOUR_MS * np.arange(48))
    result = replay(site, world.structure, sweeps_of("house", record), forecasts=False)
    assert result.events == [] and result.status.assessment.data == "good"
    assert instrument.quantity.name in result.status.assessment.points[0].values


def test_a_replay_is_plotted(kind, tmp_path):
    site, quantity = site_of(kind, red=1e9), INSTRUMENTS[kind].quantity
    result = replay(site, site.structures[0], hourly(site, 1, lambda day: 0.0), curves=True)
    assert len(result.curves["P", quantity.name][1]) == 24
    draw(site, {"house": result}, tmp_path / "replay.svg")
    assert (
        f"{name_of('en', 'quantity', quantity.name)}, {quantity.unit}"
        in (tmp_path / "replay.svg").read_text()
    )


def test_a_file_and_a_message_reach_each_channel(kind, tmp_path):
    site, names = site_of(kind, red=1), INSTRUMENTS[kind].channel_names
    header = ",".join(f"P {name}" for name in names)
    rows = (f"2026-03-0{day}T08:00" + f",{day}.5" * len(names) for day in (1, 2))
    (tmp_path / "log.csv").write_text("\n".join([f"time,{header}", *rows]))
    records, _ = read_records(site, [tmp_path / "log.csv"])
    assert {key: series.value.tolist() for key, series in records["house"].items()} == {
        ("P", name): [1.5, 2.5] for name in names
    }
    points = {"P": dict.fromkeys(names, 1.5)}
    message = {"id": 1, "sweeps": [{"structure": "house", "time": START_MS, "points": points}]}
    _, sweeps, rejections = Validator(site).validate("gw", json.dumps(message).encode(), START_MS)
    assert (sweeps, rejections) == ([Sweep("house", START_MS, points)], [])
