import numpy as np
import pytest

from settlewatch.instruments.units import converter, water_head_mm


@pytest.mark.parametrize(
    ("value", "unit", "expected", "target"),
    [
        (1, "ft", 12, "in"),
        (1747, "mm", 1.747, "m"),
        (100, "gon", 90, "deg"),
        (1, "deg", 3600, "arcsec"),
        (100, "%", 45, "deg"),
        (1000, "mm/m", np.pi / 4, "rad"),
        (0.5, "sin", 30, "deg"),
        (212, "F", 100, "°C"),
        (0, "K", -459.67, "F"),
        (1, "bar", 100, "kPa"),
        (7, "kN", 7, "kN"),
    ],
)
def test_numbers_and_arrays_are_converted(value, unit, expected, target):
    assert converter(unit, target)(value) == pytest.approx(expected)
    assert converter(unit, target, np)(np.array([value])) == pytest.approx([expected])


@pytest.mark.parametrize(("unit", "target"), [("mm", "deg"), ("kPa", "mm"), ("N", "kN")])
def test_unrelated_units_have_no_converter(unit, target):
    assert converter(unit, target) is None


def test_a_bar_is_10_197_mm_of_water():
    assert water_head_mm("bar") == pytest.approx(10_197.16, abs=0.01)
