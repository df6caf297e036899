"""What holds for any record."""

import math
import pickle

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from settlewatch.assess.assessor import STATE_VERSION, Assessor
from settlewatch.criteria.geometry import wall_segments
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.journal import Entry
from settlewatch.domain.sweeps import Sweep
from tests.assess.rig import (
    DAY_MS,
    START_MS,
    WALL,
    ZONE,
    Run,
    house,
    house_tables,
    point,
    readings,
    structure,
    value,
)

NAMES = ["T", "R", "C", "S", "U", "V", *WALL]
GAPS_MS = [100, 1000, 1_800_000, 1_800_000, 4 * 3_600_000, DAY_MS, 30 * DAY_MS, 365 * DAY_MS]


def everything():
    tables = house_tables()
    tables["point"] += [
        point("C", "crack"),
        point("S", "settlement", x_m=4, y_m=9, thermal={"per_c": 0.1, "lag": "1h"}),
        point("U", reference=True, circuit="upper", tied_to="P1"),
        point("V", circuit="upper", baseline={"level_mm": 300}),
    ]
    return structure(**tables)


@st.composite
def histories(draw):
    """Stretches of sweeps at changing cadences, with steps, failures and journal entries."""
    rng, time_ms, items = draw(st.randoms(use_true_random=True)), START_MS, []
    for _ in range(draw(st.integers(1, 8))):
        gap_ms, sigma = rng.choice(GAPS_MS), rng.choice([0, 0.3, 5])
        wall = [rng.choice([0, 0, 3, -20, 60]) for _ in WALL]
        base = readings(wall=wall, tilt=(rng.choice([0, 3]), 0), liquid=rng.choice([0, 25, -40]))
        base |= {"C": {"width_mm": 4.0}, "S": {"settlement_mm": wall[0] / 2}}
        base |= {"U": {"level_mm": 290.0}, "V": {"level_mm": 300.0}, "stranger": {"x": 1.0}}
        absent = rng.sample(NAMES, rng.choice([0, 0, 1, 3]))
        for _ in range(rng.randint(1, 14)):
            time_ms += gap_ms
            points = {
                name: {
                    channel: rng.choice(["timeout", 0.0, 1e300, math.inf])
                    if rng.random() < 0.03
                    else number + rng.gauss(0, sigma) * (0.005 if name == "T" else 1)
                    for channel, number in (channels | {"temperature_c": 12.0}).items()
                    if rng.random() < 0.97
                }
                for name, channels in base.items()
                if name not in absent
            }
            items.append(Sweep("house", time_ms, points))
        action = rng.choice(
            ["sign-off", "refill", "replacement", "survey", "works-ended", "cracks"]
        )
        items.append(
            Entry(
                id="e",
                time_ms=time_ms,
                recorded_ms=time_ms,
                structure="house",
                action=action,
                author="a",
                point=rng.choice([*NAMES, None, "stranger"]),
                values={"settlement_mm": 4.0, "width_mm": 1.0},
            )
        )
    return items


def take(assessor, item):
    if isinstance(item, Sweep):
        return assessor.step(item)
    assessor.apply(item)
    return assessor.at(item.time_ms)


@settings(max_examples=25)
@given(histories())
def test_resuming_after_every_item_equals_never_stopping(items):
    built = everything()
    steady, state = Assessor(built, ZONE), None
    for item in items:
        resumed = Assessor(built, ZONE, state)
        assert take(resumed, item) == take(steady, item)
        state = resumed.save()
    copy = pickle.loads(pickle.dumps(steady))
    assert (copy.daily_series(), copy.save()) == (steady.daily_series(), state)


@given(histories())
def test_any_record_gives_a_consistent_result(items):
    assessor, grade = Assessor(everything(), ZONE), None
    for item in items:
        result = take(assessor, item)
        if grade and grade >= 3 and getattr(item, "action", "") != "sign-off":
            assert result.grade >= grade
        grade = result.grade
        assert (result.trigger == "unknown") == (result.data == "unknown")
        assert result.data != "good" or not result.faults
        assert grade is None or grade == max((each.grade for each in result.findings), default=1)
        assert len({(fault.cause, fault.subject) for fault in result.faults}) == len(result.faults)
        numbers = [*result.values.values(), *(v for p in result.points for v in p.values.values())]
        assert all(map(math.isfinite, numbers))
        change_ms = assessor.next_change_ms(item.time_ms) or item.time_ms + 10_000 * DAY_MS
        later = assessor.at(change_ms - 1)
        assert msgspec.structs.replace(later, time_ms=item.time_ms) == result
    assert assessor.at(item.time_ms + 10_000 * DAY_MS).data == "unknown"
    for series in assessor.daily_series():
        assert series.time_ms == sorted(set(series.time_ms))
        assert len(series.time_ms) == len(series.value)
    (tomorrow,) = assessor.verdicts_if([item.time_ms + DAY_MS], {})
    assert (tomorrow.rank or (1, 0))[0] >= 1 + 2 * ((grade or 1) > 2)


@settings(max_examples=15)
@given(st.lists(st.floats(-100, 100), min_size=30, max_size=30), st.floats(0, 80))
def test_whatever_the_liquid_does_cancels(liquids_mm, drop_mm):
    run = Run(house())
    for index, liquid in enumerate(liquids_mm):
        run.step(index / 48, readings(wall=(0, 0, drop_mm * (index >= 20)), liquid=liquid))
    assert value(run.last, "P3") == approx(drop_mm, abs=0.002)


@settings(max_examples=15)
@given(st.floats(16, 2000), st.sampled_from([4, 48, 1440, 86_400]), st.integers(3, 80))
def test_a_large_step_that_lasts_is_never_filtered_out(step_mm, per_day, before):
    run = Run(house(), seed=before)
    run.play(0, before / per_day, readings(), per_day, noise_mm=0.3)
    dropped = readings(wall=(step_mm,) * 3)
    assert run.play(before / per_day, (before + 3) / per_day, dropped, per_day, 0.3).grade > 1


@given(st.lists(st.floats(-50, 50), min_size=4, max_size=4), st.floats(-5, 5), st.floats(-50, 50))
def test_distortion_ignores_rigid_movement(values_mm, tilt, uniform_mm):
    wall = [("a", 0.0), ("b", 5.0), ("c", 12.0), ("d", 20.0)]
    bent = {name: mm for (name, _), mm in zip(wall, values_mm, strict=True)}
    moved = {name: bent[name] + uniform_mm + tilt * at_m for name, at_m in wall}
    first, second = (
        max(segment.distortion_mm_per_m for segment in wall_segments(wall, settlement_mm))
        for settlement_mm in (bent, moved)
    )
    assert first == approx(second, abs=1e-9)


def test_the_saved_state_does_not_grow_with_the_record():
    run = Run(house())
    run.play(0, 450, readings(), per_day=1, noise_mm=0.1)
    size = len(run.assessor.save())
    run.play(450, 900, readings(), per_day=1, noise_mm=0.1)
    assert len(run.assessor.save()) < size + 200
    run.play(900, 900.003, readings(), per_day=864_000, noise_mm=0.1)
    assert len(run.assessor.save()) < 60_000


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (msgspec.msgpack.encode({"format": STATE_VERSION + 1}), "another version"),
        (b"\xc1", "damaged"),
    ],
)
def test_a_state_that_cannot_be_used_is_refused(state, words):
    with pytest.raises(SettlewatchError, match=words):
        Assessor(house(), ZONE, state)
