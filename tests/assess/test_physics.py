"""Worked examples of levelling, tilt, rates and temperature, each calculated by hand."""

import math
from datetime import date

import pytest
from pytest import approx

from settlewatch.assess.fluids import FLUIDS, head_mm
from settlewatch.assess.thermal import ThermalFit
from settlewatch.criteria.geometry import PlaneFitter
from tests.assess.rig import Run, finding, house, point, readings, state_of, structure, value

GLYCOL = FLUIDS["ethylene-glycol-40"]


def levels(**heads_mm):
    return {name: {"level_mm": float(head)} for name, head in heads_mm.items()}


def surveyed(run, before, after):
    for day, points in (0, before), (100, after), (101, after):
        run.step(day, points)
    return run.last


def pair(**keys):
    return Run(structure(point("R", reference=True, **keys), point("P", **keys)))


def test_the_reference_of_the_same_scan_is_subtracted():
    result = surveyed(pair(), levels(P=500, R=480), levels(P=503.2, R=478.7))
    assert value(result, "P") == approx(4.5)


def test_a_gauge_that_reads_down_to_the_liquid_is_inverted():
    result = surveyed(pair(invert=["level_mm"]), levels(P=500, R=480), levels(P=496.8, R=481.3))
    assert value(result, "P") == approx(4.5)


def test_a_gauge_lifted_on_a_block_shows_heave():
    assert value(surveyed(pair(), levels(P=500, R=480), levels(P=490, R=480)), "P") == approx(-10)


def test_pressure_becomes_head_by_the_density():
    assert head_mm(5283, "Pa", GLYCOL) == approx(512.2, abs=0.1)
    assert head_mm(5.283, "kPa", GLYCOL) == approx(head_mm(0.05283, "bar", GLYCOL))
    assert [GLYCOL.density_kg_per_m3(c) for c in (0, 20, 40)] == approx([1060.4, 1051.9, 1041.4])


def glycol_pair(unit):
    points = point("R", reference=True, unit=unit), point("P", unit=unit)
    return Run(structure(*points, circuit=[{"fluid": "ethylene-glycol-40"}]))


def test_a_gauge_scaled_in_water_reads_too_much_in_antifreeze():
    result = surveyed(glycol_pair("mm-water"), levels(P=500, R=480), levels(P=510.519, R=480))
    assert value(result, "P") == approx(10.0, abs=0.001)


def test_warming_the_whole_circuit_gives_false_heave_unless_the_density_is_known():
    def scan(density, temperature_c):
        heads_mm = {"P": 600, "R": 300}
        scale = density / 1060.4
        return {
            name: {"level_mm": head * scale, "temperature_c": temperature_c}
            for name, head in heads_mm.items()
        }

    cold, warm = scan(1060.4, 0.0), scan(1046.9, 30.0)
    assert value(surveyed(pair(), cold, warm), "P") == approx(-3.8, abs=0.05)
    assert value(surveyed(glycol_pair("mm-water"), cold, warm), "P") == approx(0, abs=0.01)


def test_a_metre_of_tube_in_the_sun_and_a_hectopascal_of_air():
    warmed_mm = 1000 * (GLYCOL.density_kg_per_m3(20) / GLYCOL.density_kg_per_m3(30) - 1)
    assert warmed_mm == approx(4.8, abs=0.05)
    assert head_mm(1, "mbar", GLYCOL) == approx(9.7, abs=0.05)


def test_a_surveyed_reference_adds_its_own_settlement_and_no_daily_rate():
    run = pair()
    run.play(0, 90, lambda day: levels(P=500 + 4.5 * min(day / 80, 1), R=480), per_day=1)
    assert value(run.log(89.5, "survey", "R", settlement_mm=3), "P") == approx(7.5)
    result = run.play(90, 93, levels(P=504.5, R=480), per_day=1)
    assert value(result, "P") == approx(7.5)
    assert max(abs(value(r, "P", "rate_mm_per_day")) for r in run.results[1:]) < 0.1


@pytest.mark.parametrize("logged", [True, False])
def test_a_replacement_keeps_the_cumulative_value(logged):
    run = pair() if logged else pair(replaced=[date(2027, 4, 13)])
    surveyed(run, levels(P=500, R=480), levels(P=512.4, R=480))
    if logged:
        run.log(102, "replacement", "P")
    assert value(run.step(103, levels(P=455, R=470)), "P") == approx(12.4)
    assert value(run.step(110, levels(P=456, R=469.5)), "P") == approx(13.9)


def test_replacing_the_reference_starts_a_new_period_for_every_point():
    run = Run(house())
    run.play(0, 3, readings(), noise_mm=0.2)
    run.log(3, "replacement", "R")
    result = run.play(3, 6, readings() | levels(R=410), noise_mm=0.2)
    assert (run.alarm_day, run.causes) == (None, set())
    assert value(result, "P2") == approx(0, abs=1.5)


def chained():
    upper = {"circuit": "upper"}
    return Run(
        structure(
            point("P", **upper),
            point("T2", reference=True, tied_to="T1", **upper),
            point("T1"),
            point("R", reference=True),
        )
    )


def test_chained_circuits_add_up_through_the_transfer_gauges():
    before, after = levels(R=480, T1=500, T2=300, P=320), levels(R=479, T1=501, T2=305, P=328.5)
    run = chained()
    assert value(surveyed(run, before, after), "P") == approx(5.5)
    run.log(101.5, "survey", "R", settlement_mm=3)
    assert value(run.step(102, after), "P") == approx(8.5)


def test_a_failed_transfer_gauge_invalidates_what_lies_beyond_it():
    run = chained()
    run.play(0, 1, levels(R=480, T1=500, T2=300, P=320))
    result = run.play(1, 2, levels(R=480, T2=300, P=320))
    assert state_of(result, "P").quality == "no-reference"
    assert result.data == "unknown"


def tilted(x_deg, y_deg, **keys):
    run = Run(structure(point("T", "tilt", **keys), height_m=9.0, initial_tilt_mm_per_m=[0, 2]))
    before = {"T": {"tilt_x_deg": 1.0, "tilt_y_deg": -2.0}}
    return surveyed(run, before, {"T": {"tilt_x_deg": 1 + x_deg, "tilt_y_deg": y_deg - 2}})


def test_tilt_in_mm_per_m_and_the_displacement_at_the_top():
    result = tilted(0.05, -0.03)
    assert state_of(result, "T").values == approx(
        {"tilt_x_mm_per_m": 0.873, "tilt_y_mm_per_m": -0.524, "tilt_mm_per_m": 1.018}, abs=0.001
    )
    assert result.values["top_displacement_mm"] == approx(9.2, abs=0.05)
    assert result.values["total_tilt_mm_per_m"] == approx(math.hypot(0.873, 1.476), abs=0.001)


def test_the_mounting_direction_turns_sensor_axes_into_the_building_s():
    values = state_of(tilted(0.05, 0.03, mounting_deg=90, invert=["tilt_y_deg"]), "T").values
    assert (values["tilt_x_mm_per_m"], values["tilt_y_mm_per_m"]) == approx(
        (0.524, 0.873), abs=1e-3
    )


def test_the_plane_fit():
    plan_m = [(0, 0), (10, 0), (20, 0), (20, 10), (10, 10), (0, 10)]
    plane = PlaneFitter(plan_m).fit([2, 7, 14, 16, 9, 4])
    assert plane.tilt_mm_per_m == approx(0.6 + 0.2j)
    assert plane.residual_mm() == approx(0.67, abs=0.005)
    assert PlaneFitter(plan_m[:3]).fit([2, 7, 14]) is None

    points = [point(f"S{i}", "settlement", x_m=x, y_m=y) for i, (x, y) in enumerate(plan_m)]
    before, after = (
        {f"S{i}": {"settlement_mm": float(mm)} for i, mm in enumerate(values)}
        for values in ([0] * 6, [2, 7, 14, 16, 9, 4])
    )
    result = surveyed(Run(structure(*points)), before, after)
    assert finding(result, "tilt_change").value == approx(0.632, abs=0.001)
    assert result.values["total_tilt_direction_deg"] == approx(18.4, abs=0.05)


def test_slope_distortion_and_deflection_along_a_wall():
    result = surveyed(Run(house()), readings(), readings(wall=(0, 30, 4)))
    assert (finding(result, "slope").value, finding(result, "slope").points) == (3.75, ("P1", "P2"))
    assert (finding(result, "sagging").value, finding(result, "hogging").value) == (3.5, 0)
    assert result.values["deflection_ratio_mm_per_m"] == 1.75

    result = surveyed(Run(house()), readings(), readings(wall=(3, 9, 24)))
    assert (finding(result, "slope").value, finding(result, "hogging").value) == (1.875, 0.5625)


def test_a_rigid_tilt_round_a_corner_is_no_distortion():
    plan_m = {"A": (0, 0), "B": (6, 0), "C": (12, 0), "D": (12, 6), "E": (12, 12)}
    points = [point(name, "settlement", x_m=x, y_m=y) for name, (x, y) in plan_m.items()]
    before, after = (
        {name: {"settlement_mm": slope * x} for name, (x, _) in plan_m.items()}
        for slope in (0.0, 3.0)
    )
    result = surveyed(Run(structure(*points, walls=[list(plan_m)])), before, after)
    assert finding(result, "sagging").value == finding(result, "hogging").value == 0


def test_daily_rates_see_neither_noise_nor_the_daily_cycle():
    run = Run(house())
    run.play(0, 30, lambda day: readings(wall=(math.sin(2 * math.pi * day), 0, 0)), noise_mm=0.21)
    rates = [value(result, "P1", "rate_mm_per_day") for result in run.results[100::48]]
    # Adjacent readings would give 20 mm a day from the noise, and 6.3 from the cycle.
    assert max(map(abs, rates)) < 0.5


def test_a_stated_thermal_coefficient():
    baseline = {"tilt_x_deg": 0, "tilt_y_deg": 0, "temperature_c": 15}
    run = Run(structure(point("T", "tilt", baseline=baseline, thermal={"per_c": [0.012, 0]})))
    warm = {"tilt_x_deg": math.degrees(0.0005), "tilt_y_deg": 0.0, "temperature_c": 30.0}
    assert value(run.play(0, 0.1, {"T": warm}), "T", "tilt_x_mm_per_m") == approx(0.32, abs=1e-6)


def test_a_stated_thermal_lag():
    def scan(day):
        air_c, wall_c = (15 + 5 * math.sin(2 * math.pi * (day - lag)) for lag in (0, 3 / 24))
        return {"S": {"settlement_mm": 0.2 * (wall_c - 15), "temperature_c": air_c}}

    baseline = {"settlement_mm": 0, "temperature_c": 15}
    thermal = {"per_c": 0.2, "lag": "3h"}
    run = Run(structure(point("S", "settlement", baseline=baseline, thermal=thermal)))
    run.play(0, 2, scan)
    assert max(abs(value(result, "S")) for result in run.results[12:]) < 1e-6


def winter(weather_c=0.0, sun_mm=0.0):
    """October to March: 0.10 mm per °C of cooling hides 0.050 mm a day of settlement."""
    run = Run(structure(point("S", "settlement")))

    def scan(day):
        cycle = math.cos(2 * math.pi * (day - 15 / 24))
        air_c = 10 + 12 * math.cos(2 * math.pi * (day + 70) / 365) + 5 * cycle
        air_c += weather_c * (math.sin(day * 1.3) + math.sin(day * 0.5))
        sun = sun_mm * max(2 * cycle - 1, 0) * (int(day) % 3 > 0)
        settlement_mm = 0.05 * day + 0.1 * air_c + sun + run.rng.gauss(0, 0.1)
        return {"S": {"settlement_mm": settlement_mm, "temperature_c": air_c}}

    run.play(0, 110, scan, per_day=24)
    return run


@pytest.mark.parametrize(
    "keys", [{}, {"weather_c": 2}, {"sun_mm": 5}, {"weather_c": 2, "sun_mm": 5}]
)
def test_the_fitted_correction_leaves_real_settlement_in(keys):
    run = winter(**keys)
    (series,) = run.assessor.daily_series()
    late, early = (sum(series.value[part]) / 6 for part in (slice(-6, None), slice(0, 6)))
    assert (late - early) / 104 == approx(0.05, abs=0.004)
    assert value(run.last, "S") - value(run.last, "S", "raw_settlement_mm") > 1
    assert finding(run.last, "slow_rate").grade == 2


def test_a_temperature_outside_the_fitted_range_is_flagged():
    run = winter()
    run.step(110.5, {"S": {"settlement_mm": 6.0, "temperature_c": 40.0}})
    assert value(run.last, "S", "beyond_thermal_fit_c") > 10


def test_a_few_days_of_weather_that_agree_by_chance_do_not_outvote_the_nights():
    fit = ThermalFit(by_weather=[0.26, 0.23, 0.21, -0.09, 0.04, 0.03, 0.06, 0.21, 0.21])
    fit.by_night = [0.02, 0.03, 0.04] * 10
    fit.learn([], [], scatter=0.1)
    assert fit.per_c == approx(0.03)
