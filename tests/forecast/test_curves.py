import numpy as np
import pytest

from settlewatch.forecast.series.curves import final_settlements, inverse_velocity_days, scatter

TENS = np.arange(0, 70.0, 10)
DAYS = np.arange(170.0)
NOISE = np.random.default_rng(0).normal(0, 0.1, 170)


def test_asaoka_worked_example_and_the_spread_between_methods():
    finals = final_settlements(TENS, np.array([0, 8.85, 15.74, 21.11, 25.28, 28.54, 31.07]))
    assert finals["asaoka"] == pytest.approx(40.0, abs=0.1)
    assert finals["hyperbolic"] == pytest.approx(62, abs=1)


def test_hyperbolic_worked_example():
    finals = final_settlements(TENS, np.array([0, 8.00, 13.33, 17.14, 20.00, 22.22, 24.00]))
    assert finals["hyperbolic"] == pytest.approx(40.0, abs=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_only_the_last_stage_of_loading_counts(sign):
    value = -10 * np.expm1(-DAYS / 15) - 18 * np.expm1(-(DAYS - 70).clip(0) / 40) + NOISE
    assert final_settlements(DAYS, sign * value)["asaoka"] == pytest.approx(sign * 28, abs=0.7)


@pytest.mark.parametrize(
    "value",
    [
        0 * DAYS,
        0.35 * DAYS,
        (DAYS / 30) ** 2,
        5.0 * (DAYS > 80),
        -40 * np.expm1(-DAYS / 900),
        -20 * np.expm1(-DAYS / 30) + 0.4 * (DAYS - 150).clip(0),
        3 * np.sin(2 * np.pi * DAYS / 365),
    ],
    ids=["quiet", "steady", "speeding", "step", "too early", "loaded again", "season"],
)
def test_no_final_value_where_the_methods_do_not_apply(value):
    assert final_settlements(DAYS, value + NOISE) == {}


def test_inverse_velocity_worked_example():
    # 1/v = 1 - 0.1 t, so s = -10 ln(1 - t / 10) and the line reaches zero on day 10.
    day = np.arange(7.0)
    assert inverse_velocity_days(day, -10 * np.log(1 - day / 10)) == pytest.approx(4, abs=0.1)


def test_inverse_velocity_through_noise():
    value = -20 * np.log(1 - DAYS / 180) + NOISE
    assert inverse_velocity_days(DAYS, value) == pytest.approx(11, abs=2)


@pytest.mark.parametrize("value", [0 * DAYS, 0.35 * DAYS, DAYS**0.5, 30.0 * (DAYS > 167)])
def test_no_inverse_velocity_without_sustained_acceleration(value):
    assert inverse_velocity_days(DAYS, value + NOISE) is None


def test_scatter_sees_noise_and_not_a_curve():
    day = np.cumsum(np.random.default_rng(1).uniform(0.5, 2, 170))
    assert scatter(day, (day / 10) ** 3) == pytest.approx(0, abs=1e-9)
    assert scatter(day, (day / 10) ** 3 + NOISE) == pytest.approx(0.1, rel=0.25)
