import msgspec
import numpy as np
import pytest

from settlewatch.domain.assessment import DailySeries, Limit
from settlewatch.domain.outlook import Outlook, TrackRecord
from settlewatch.domain.times import DAY_MS
from settlewatch.forecast.outlook import outlook
from settlewatch.forecast.series.scoring import track_record


def series(value, limits=(10,), step_days=1, quantity="settlement_mm"):
    return DailySeries(
        point="A3",
        quantity=quantity,
        time_ms=[i * step_days * DAY_MS for i in range(len(value))],
        value=[float(v) for v in value],
        limits=tuple(Limit(criterion="settlement", value=float(v), grade=2) for v in limits),
    )


def wander(count, seed):
    random = np.random.default_rng(seed)
    weather = np.convolve(random.normal(0, 0.15, count + 19), 0.8 ** np.arange(20), "valid")
    season = 2 * np.sin(2 * np.pi * (np.arange(count) / 365 + random.random()))
    return weather + season - season[0] + random.normal(0, 0.1, count)


def alarm_days(value, days, **options):
    return [d for d in days if outlook(series(value[: d + 1], **options)).to_limits[0].confident]


def test_worked_example_of_the_time_to_a_limit():
    # 14 mm now, 0.5 mm a day: 20 mm in 12 days, and 32 mm in 36.
    ahead = outlook(series(0.5 * np.arange(29), limits=(20, 32)))
    near, far = ahead.to_limits
    assert near.days == pytest.approx(12, abs=0.5) and near.confident
    assert near.earliest_days <= near.days < (near.latest_days or np.inf)
    assert far.days == pytest.approx(36, abs=3) and not far.confident
    assert [(s.days, s.time_ms // DAY_MS) for s in ahead.steps] == [
        (1, 29),
        (3, 31),
        (7, 35),
        (30, 58),
    ]
    assert (ahead.origin_ms, ahead.origin_value) == (28 * DAY_MS, 14)
    assert msgspec.json.decode(msgspec.json.encode(ahead), type=Outlook) == ahead


@pytest.mark.parametrize("quiet_days", [0, 30, 200])
@pytest.mark.parametrize("sign", [1, -1])
def test_steady_creep_is_warned_of_a_week_ahead(quiet_days, sign):
    count = quiet_days + 40
    value = 0.35 * (np.arange(count) - quiet_days).clip(0) + wander(count, quiet_days) / 2
    reached = int(np.argmax(value >= 10))
    assert alarm_days(sign * value, range(reached - 10, reached - 6), limits=(sign * 10,))


def test_weekly_surveys_are_warned_of_too():
    assert alarm_days(0.35 * 7 * np.arange(4), [3], step_days=7)


@pytest.mark.parametrize("seed", range(4))
def test_a_quiet_building_is_never_warned_of(seed):
    assert alarm_days(wander(400, seed), range(2 + seed, 400, 7)) == []


@pytest.mark.parametrize(
    "shape",
    [
        lambda age: 6.0 * (age > 0),
        lambda age: 8.0 * (age == 5),
        lambda age: -6 * np.expm1(-age / 12),
        lambda age: -0.35 * age,
    ],
    ids=["step", "spike", "fading", "moving away"],
)
def test_movement_that_will_not_reach_the_limit_is_not_warned_of(shape):
    value = shape((np.arange(90) - 30).clip(0)) + np.random.default_rng(0).normal(0, 0.05, 90)
    assert alarm_days(value, range(30, 90)) == []


def test_the_warning_ends_when_the_movement_does():
    value = 0.35 * np.arange(60).clip(0, 20) + np.random.default_rng(0).normal(0, 0.05, 60)
    assert alarm_days(value, [20, 30, 59]) == [20]


def test_a_step_today_is_already_confirmed():
    value = wander(60, 0) / 4
    value[[30, -1]] += 25
    for step in outlook(series(value)).steps:
        assert 22 < step.lower < step.median < 27


def test_final_settlement_is_only_for_settlement():
    value = -18 * np.expm1(-np.arange(100) / 40)
    assert outlook(series(value)).final_mm["asaoka"] == pytest.approx(18, abs=0.1)
    assert outlook(series(value, quantity="width_mm")).final_mm == {}


def test_short_tracks():
    assert outlook(series([1, 2])) is None
    assert outlook(series([0, 0, 0])).to_limits[0].days is None


def test_track_record_by_hand():
    rows = [(7, 0, 2, 1, 3, 3), (7, 1, 2, 1, 3, 5), (1, 0, 0, 0, 0, 0), (3, 0, 1, 0, 2, np.nan)]
    assert track_record(rows) == (
        TrackRecord(days=1, count=1, error_mm=0, naive_error_mm=0, inside_share=1),
        TrackRecord(days=7, count=2, error_mm=2, naive_error_mm=3.5, inside_share=0.5),
    )
