import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from settlewatch.domain.errors import InputError
from settlewatch.forecast import MODELS, predict

START = np.datetime64("2027-01-01T00:00", "ms")
LEARNED = ("auto", "bls", "lstm")


def times(days):
    return START + np.round(np.asarray(days) * 86_400_000).astype("timedelta64[ms]")


def noise(count, size=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def band(forecast):
    return np.array([forecast.lower, forecast.median, forecast.upper])


DAYS = np.arange(120.0)
CREEP = 0.35 * DAYS + noise(120, 0.1)
AHEAD = times(119 + np.array([1, 3, 7, 30]))
CREEP_AHEAD = 0.35 * (119 + np.array([1, 3, 7, 30]))


@pytest.mark.parametrize("model", LEARNED)
def test_steady_creep_goes_on(model):
    forecast = predict(times(DAYS), CREEP, AHEAD, model=model)
    assert np.all(np.abs(forecast.median - CREEP_AHEAD) < [0.2, 0.3, 0.5, 2.5])
    assert np.all((forecast.lower < CREEP_AHEAD) & (forecast.upper > CREEP_AHEAD))


def test_baselines_are_what_their_names_say():
    day, value, at = times(np.arange(30)), 2.0 * np.arange(30), times([30, 31, 2029])
    assert predict(day, value, at, model="last-value").median.tolist() == [58, 58, 58]
    assert predict(day, value, at, model="straight-line").median == pytest.approx([60, 62, 4058])
    damped = [58 + 2 * 0.92, 58 + 2 * (0.92 + 0.92**2), 58 + 2 * 0.92 / 0.08]
    assert predict(day, value, at, model="damped-trend").median == pytest.approx(damped)


def test_noise_is_averaged_and_not_followed():
    value = np.append(5 + noise(200), 7.0)
    assert predict(times(np.arange(201)), value, times([201, 230])).median == pytest.approx(
        5, abs=0.5
    )


@pytest.mark.parametrize("step_days", [1 / 24, 1 / 48, 1 / 1440])
def test_the_daily_cycle_is_kept_a_month_ahead(step_days):
    def truth(day):
        return 0.02 * day + np.sin(2 * np.pi * day)

    day, ahead = np.arange(0, 60, step_days), 89 + np.arange(24) / 24
    forecast = predict(times(day), truth(day) + noise(len(day), 0.05), times(ahead))
    assert np.abs(forecast.median - truth(ahead)).max() < 0.45


def test_the_yearly_cycle_is_found_in_irregular_surveys():
    day = np.cumsum(np.random.default_rng(0).uniform(20, 40, 100))
    ahead = day[-1] + np.array([90, 180, 270])
    value = 5 * np.cos(2 * np.pi * day / 365.25) + noise(100, 0.3)
    forecast = predict(times(day), value, times(ahead))
    assert forecast.median == pytest.approx(5 * np.cos(2 * np.pi * ahead / 365.25), abs=0.7)


def test_temperature_uncovers_a_trend_under_the_weather():
    errors = []
    for seed in range(12):
        air = np.convolve(noise(140, 2, seed), 0.7 ** np.arange(11), "valid")
        value = 0.03 * np.arange(130) + 0.3 * air + noise(130, 0.02, seed + 50)
        for temperature in (None, air[:100]):
            forecast = predict(times(range(100)), value[:100], times([129]), temperature)
            errors.append(abs(forecast.median[0] - 0.03 * 129))
    assert np.mean(errors[1::2]) < 0.8 * np.mean(errors[::2])


@pytest.mark.parametrize("temperature", [np.nan, 20.0, np.where(DAYS % 3, DAYS, np.nan), np.inf])
def test_a_useless_thermometer_does_no_harm(temperature):
    forecast = predict(times(DAYS), CREEP, AHEAD, np.broadcast_to(temperature, 120))
    assert forecast.median == pytest.approx(predict(times(DAYS), CREEP, AHEAD).median)


@pytest.mark.parametrize("model", LEARNED)
@pytest.mark.parametrize("places", [[0], [60], [117], [118], [110, 111], [50, 119]])
def test_spikes_do_not_move_the_forecast(model, places):
    spiked = CREEP.copy()
    spiked[places] = 3.4e38 if len(places) == 1 else 9999
    forecast = predict(times(DAYS), spiked, AHEAD, model=model)
    assert np.all(np.abs(forecast.median - CREEP_AHEAD) < [0.4, 0.5, 0.8, 2.5])


@pytest.mark.parametrize(("step_days", "followed_mm"), [(1, 60), (1 / 48, 0)])
def test_a_jump_at_the_last_reading_may_be_a_step_or_a_spike(step_days, followed_mm):
    day = times(step_days * np.arange(121))
    forecast = predict(day[:-1], noise(120, 0.1) + 60 * (DAYS >= 119), day[-1])
    assert forecast.median == pytest.approx(followed_mm, abs=0.3)
    assert forecast.lower < 0 and forecast.upper > 60


def test_a_step_is_followed():
    forecast = predict(times(DAYS), CREEP + 60 * (DAYS >= 118), AHEAD)
    assert forecast.median == pytest.approx(CREEP_AHEAD + 60, abs=2.5)


def test_a_fast_onset_is_not_taken_for_spikes():
    value = noise(120, 0.05) + 3 * (DAYS - 116).clip(0)
    assert predict(times(DAYS), value, times([121])).median[0] > value[-1] + 1


@pytest.mark.parametrize(
    "extra_days",
    [119 + np.arange(1, 13) / 1440, DAYS + 5 / 1440, 117 + np.arange(200) / 100],
    ids=["a burst of re-reads", "two readings a visit", "a logger takes over"],
)
def test_mixed_intervals(extra_days):
    day = np.append(DAYS, extra_days)
    forecast = predict(times(day), 0.35 * day + noise(len(day), 0.1), AHEAD)
    assert np.all(np.abs(forecast.median - CREEP_AHEAD) < [0.4, 0.6, 1, 3])


def test_a_long_gap_is_bridged():
    kept = (DAYS < 50) | (DAYS > 116)
    forecast = predict(times(DAYS[kept]), CREEP[kept], AHEAD)
    assert forecast.median == pytest.approx(CREEP_AHEAD, abs=3)


def test_disorder_repeats_and_missing_values_change_nothing():
    rows = np.random.default_rng(0).permutation(np.r_[0:120, 100:120])
    day = np.append(times(DAYS)[rows], [times(125), np.datetime64("NaT", "ms"), times(50.5)])
    value = np.append(CREEP[rows], [np.nan, 1e6, np.inf])
    assert band(predict(day, value, AHEAD)) == pytest.approx(
        band(predict(times(DAYS), CREEP, AHEAD))
    )


@pytest.mark.parametrize("unit", ["D", "h", "s", "us", "ns"])
def test_any_time_unit(unit):
    forecast = predict(times(DAYS).astype(f"datetime64[{unit}]"), CREEP, AHEAD)
    assert forecast.median == pytest.approx(predict(times(DAYS), CREEP, AHEAD).median)


def test_calendar_months():
    months = np.arange("2020-01", "2023-01", dtype="datetime64[M]")
    assert predict(
        months, np.arange(36), months[-1:] + np.timedelta64(1, "M")
    ).median == pytest.approx(36, abs=0.2)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("count", [1, 2, 3, 500])
def test_a_constant_stays(model, count):
    forecast = predict(times(range(count)), [4.2] * count, times([600]), model=model)
    assert forecast.median.tolist() == [4.2]
    assert (forecast.upper[0] > 4.2) == (count < 3)


def test_a_short_record_falls_back_and_says_so():
    forecast = predict(times([0, 1]), [1, 3], times([2]))
    assert (forecast.model, forecast.median[0]) == ("last-value", 3)
    assert forecast.lower[0] < 1 and forecast.upper[0] > 5


def test_results_are_shaped_like_at_and_the_past_is_the_readings():
    at = np.array([[times(0.5), times(119)], [times(120), np.datetime64("NaT", "ms")]])
    forecast = predict(times(DAYS), CREEP, at)
    assert forecast.median[0] == pytest.approx([CREEP[:2].mean(), CREEP[-1]])
    assert forecast.median[1, 0] == predict(times(DAYS), CREEP, at[1, 0]).median
    assert np.isnan(forecast.median[1, 1])
    assert predict(times(DAYS), CREEP, AHEAD[:0]).lower.shape == (0,)
    assert sum(predict(times(DAYS), CREEP, AHEAD).weights.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": "arima"}, "Choose from auto, bls"),
        ({"value": CREEP[:-1]}, "one for each"),
        ({"value": ["high"] * 120}, "must hold numbers"),
        ({"value": CREEP * np.nan}, "no reading"),
        ({"time": DAYS}, "`time` must hold datetime64"),
        ({"at": ["soon"]}, "`at` must hold datetime64"),
        ({"temperature": [1.0]}, "`temperature` has shape"),
    ],
)
def test_bad_arguments_are_named(change, words):
    with pytest.raises(InputError, match=words):
        predict(**{"time": times(DAYS), "value": CREEP, "at": AHEAD} | change)


def test_a_million_readings():
    day = np.arange(1_000_000) / 1440
    forecast = predict(times(day), 0.01 * day + noise(len(day), 0.1), times([day[-1] + 30]))
    assert forecast.median == pytest.approx(0.01 * (day[-1] + 30), abs=0.1)


def test_intervals_hold_nine_in_ten_of_a_random_walk():
    inside = []
    for seed in range(150):
        walk = noise(130, seed=seed).cumsum()
        forecast = predict(times(range(100)), walk[:100], times([100, 102, 106, 129]))
        truth = walk[[100, 102, 106, 129]]
        inside.append((forecast.lower <= truth) & (truth <= forecast.upper))
    assert 0.86 < np.mean(inside) < 0.95


readings = st.lists(
    st.tuples(
        st.one_of(st.integers(0, 10**12), st.integers(0, 60).map(lambda d: d * 86_400_000)),
        st.one_of(st.floats(-1e12, 1e12), st.sampled_from([0.0, 1.0])),
    ),
    min_size=1,
    max_size=80,
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS)
@given(readings)
def test_any_readings_give_a_finite_ordered_band(model, rows):
    day, value = np.array([row[0] for row in rows], "datetime64[ms]"), [row[1] for row in rows]
    at = day.max() + np.array([1, 10**6, 10**9, 10**12], "timedelta64[ms]")
    result = band(predict(day, value, at, value, model))
    assert np.isfinite(result).all() and (np.diff(result, axis=0) >= 0).all()


@given(st.integers(5, 300), st.sampled_from([-1e-9, -1.0, 25.4, 1e9]), st.integers(0, 99))
def test_unit_sign_and_offset_do_not_matter(count, factor, seed):
    day, value, at = (
        times(range(count)),
        noise(count, seed=seed).cumsum(),
        times([count, count + 9]),
    )
    other = np.sort(band(predict(day, factor * (value + 100), at)) / factor - 100, 0)
    assert other == pytest.approx(band(predict(day, value, at)), abs=1e-3)


def test_forecasting_loads_neither_torch_nor_scipy():
    code = (
        "import sys, numpy as np, settlewatch.forecast.outlook as o, settlewatch.forecast as f;"
        "t = np.arange(50).astype('datetime64[D]'); f.predict(t, np.arange(50) ** 0.5, t + 9);"
        "print(sorted({'torch', 'scipy', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
