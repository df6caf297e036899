"""By every criterion, a forecast path gets the grade and trigger that its readings would."""

from dataclasses import replace
from datetime import UTC

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from settlewatch.assess.assessor import Assessor
from settlewatch.config.load import convert
from settlewatch.config.structure import Structure
from settlewatch.criteria import RATE_CRITERIA
from settlewatch.domain.assessment import TRIGGER_RANK
from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, to_datetime
from settlewatch.engine.daily_building import daily_building
from settlewatch.forecast.paths import extended, rate_places, size_places
from tests.forecast.grade.buildings import START_MS

PLAN_M = {"A": (0, 0), "B": (5, 0), "C": (12, 0), "D": (16, 0), "E": (16, 9)}
TODAY, LAST = 20, 70
# Low enough to be reached by daily changes that need no second survey to confirm them.
LIMITS = {
    "daily_rate": {"grade2": 0.4, "grade3": 0.8, "red": 0.7},
    "monthly_rate": {"grade3": 1.0, "grade4": 2.0},
    "slow_rate": {"grade2": 0.1},
    "tilt_rate": {"grade2": 0.02, "red": 0.03},
    "tilt_growth": {"grade4": 0.1},
    "tilt_change": {"grade2": 0.5, "grade3": 1.0, "red": 0.7},
    "tilt_with_cracks": {"grade4": 4.5},
    "sagging": {"grade2": 0.5, "grade3": 1.0, "grade4": 2.0},
    "hogging": {"grade2": 0.5, "grade3": 1.0, "grade4": 2.0},
}
CONVENTIONS = {"month_days": 10, "slow_days": 25, "release_share": 1.0}


def block(works, works_change_day, tilt_sensor):
    def moment(day):
        return to_datetime(START_MS + day * DAY_MS - 1, UTC)

    points = [{"id": n, "kind": "settlement", "x_m": x, "y_m": y} for n, (x, y) in PLAN_M.items()]
    tables = {
        "id": "house",
        "works": works,
        "initial_tilt_mm_per_m": [3.5, 1.0],
        "walls": [list(PLAN_M)],
        "limits": LIMITS,
        "conventions": CONVENTIONS,
        "stage": [
            {"from": moment(works_change_day), "works": not works},
            {"from": moment(45), "points": ["C"], "limits": {"slope": {"grade2": 0.3}}},
        ],
        "point": points + [{"id": "T", "kind": "tilt"}] * tilt_sensor,
    }
    return convert(tables, Structure, "site.toml")


def movement(seed):
    """(points and then tilt, days): rates that start, fade, grow and turn back."""
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.uniform(0, LAST, (6, 8)))
    rates = rng.choice([-0.3, 0, 0.1, 0.3, 0.6, 1.5], (6, 8)) * rng.uniform(0.5, 1.2, (6, 8))
    daily = [np.interp(range(LAST + 1), *each) for each in zip(knots, rates, strict=True)]
    values = np.cumsum(daily, axis=1)
    values[5] = abs(values[5] - values[5, 0]) / 20
    return values - values[:, :1]


def sweep(values, day):
    points = {
        name: {"settlement_mm": float(mm)} for name, mm in zip(PLAN_M, values[:5, day], strict=True)
    }
    x_deg, y_deg = np.degrees(np.arctan(values[5, day] * np.array([0.6, 0.8]) / 1000)).tolist()
    points["T"] = {"tilt_x_deg": x_deg, "tilt_y_deg": y_deg}
    return Sweep("house", START_MS + day * DAY_MS, points)


def on_path(building, values, day):
    """By criterion: the grade and the trigger's rank, `day` days ahead."""
    rows, first, days = range(len(building.series)), np.array([[0]]), np.array([[day]])
    ahead = values[rows, None, TODAY + 1 :] - values[rows, None, TODAY, None]
    paths = extended(building.daily, ahead)
    found = {}
    for places in (
        *size_places(building, paths[:, first, building.daily.shape[1] - 1 + days]),
        *rate_places(building, RATE_CRITERIA, rows, paths, first, days),
    ):
        levels = (2, 0), (3, 0), (4, 0), (1, 1), (1, 2)
        passed = [at for at in levels if places.utilisation(building, at, days).max() >= 1]
        found[places.criterion] = tuple(map(max, zip((1, 0), *passed, strict=True)))
    return found


def compare(seed, works, works_change_day, tilt_sensor):
    """Return the criteria and grades that came up."""
    assessor, values = Assessor(block(works, works_change_day, tilt_sensor), UTC), movement(seed)
    entry = {"id": "1", "structure": "house", "action": "cracks", "author": "engineer"}
    assessor.apply(Entry(time_ms=0, recorded_ms=0, values={"width_mm": 12.0}, **entry))
    for day in range(TODAY + 1):
        assessor.step(sweep(values, day))
    building, seen = daily_building(assessor), set()
    for day in range(TODAY + 1, LAST + 1):
        findings = [f for f in assessor.step(sweep(values, day)).findings if not f.latched]
        # A forecast cannot know how the scatter of the readings will change, so it is told.
        expected = on_path(replace(building, series=assessor.daily_series()), values, day - TODAY)
        for finding in (f for f in findings if f.criterion != "cracks"):
            grade, trigger = expected[finding.criterion]
            assert grade == finding.grade, (day, finding)
            assert grade > 2 or trigger == TRIGGER_RANK[finding.trigger], (day, finding)
            seen |= {(finding.criterion, grade)} if grade > 1 else set()
        assert {name for name, rank in expected.items() if rank != (1, 0)} <= {
            finding.criterion for finding in findings
        }
    return seen


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.booleans(), st.integers(5, 60), st.booleans())
def test_each_criterion_gives_a_path_what_it_gives_the_readings(seed, works, change_day, sensor):
    compare(seed, works, change_day, sensor)


def test_the_comparison_reaches_every_criterion_and_both_sides_of_converging():
    seen = {*compare(seed, seed % 2 == 0, 10 + 5 * seed, True) for seed in range(8)}
    assert {criterion for criterion, _ in seen} >= {
        *LIMITS,
        "sustained_rate",
        "slope",
        "total_tilt",
    }
    assert {("monthly_rate", grade) for grade in (2, 3, 4)} <= seen
