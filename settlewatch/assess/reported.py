"""The values that are reported beside the grade: each point's, and the whole building's."""

from cmath import phase
from math import degrees, hypot

from settlewatch.assess.circuit import Circuit
from settlewatch.assess.sensor import Sensor
from settlewatch.config.structure import Point
from settlewatch.criteria.building import Building
from settlewatch.criteria.grading import TRIGGERS
from settlewatch.domain.assessment import PointState, Rank
from settlewatch.domain.sweeps import OK, TEMPERATURE
from settlewatch.domain.times import DAY_MS
from settlewatch.instruments import Quantity
from settlewatch.instruments.settlement import SETTLEMENT
from settlewatch.instruments.tilt import TOTAL_TILT


def point_state(point: Point, sensor: Sensor, circuit: Circuit | None, rank: Rank) -> PointState:
    time_ms, quality = sensor.signals[0].time_ms, sensor.quality
    values: dict[str, float] = {}
    if circuit and point is circuit.reference:
        time_ms = sensor.time_ms
        if time_ms is not None and not point.tied_to:
            values[SETTLEMENT.name] = circuit.state.surveyed_mm
    elif circuit and circuit.unreferenced:
        quality = "no-reference" if quality == OK else quality
    elif time_ms is not None:
        values = _point_values(point.instrument.quantity, sensor)
    if sensor.temperature_c is not None and (sensor.heard_ms or 0) - sensor.temperature_ms < DAY_MS:
        values[TEMPERATURE] = sensor.temperature_c
    if quality == OK and (
        time_ms is None or time_ms != sensor.time_ms or sensor.signals[-1].confirmer.held
    ):
        quality = _why_behind(sensor)
    grade, trigger = rank
    blind = sensor.fault or (quality == "no-reference" and circuit and circuit.unreferenced)
    return PointState(
        id=point.id,
        time_ms=time_ms,
        values=values,
        quality=quality,
        grade=None if time_ms is None else grade,
        trigger="unknown" if time_ms is None or (blind and not trigger) else TRIGGERS[trigger],
    )


def building_values(building: Building) -> dict[str, float]:
    """Return the figures of shape and lean, most of which have no limit."""
    values: dict[str, float] = {}
    if building.segments:
        deflections = [segment.deflection_mm_per_m for segment in building.segments]
        values["deflection_ratio_mm_per_m"] = max(deflections, key=abs)
    if plane := building.plane:
        values["plane_tilt_x_mm_per_m"] = plane.tilt_mm_per_m.real
        values["plane_tilt_y_mm_per_m"] = plane.tilt_mm_per_m.imag
        values["plane_residual_mm"] = plane.residual_mm()
    if building.total_tilts:
        points, total = max(building.total_tilts.items(), key=lambda each: abs(each[1]))
        values[TOTAL_TILT.name] = abs(total)
        values |= zip(TOTAL_TILT.components, (total.real, total.imag), strict=True)
        values["total_tilt_direction_deg"] = degrees(phase(total)) % 360
        if points and (height_m := building.structure.height_m):
            values["top_displacement_mm"] = abs(building.tilt_changes[points]) * height_m
    return values


def _point_values(quantity: Quantity, sensor: Sensor) -> dict[str, float]:
    signal, values = sensor.signals[0], {}
    if quantity.absolute:
        values[quantity.absolute] = sensor.baseline + signal.raw
    if quantity.components:
        latest = [axis.latest for axis in sensor.signals]
        values |= zip(quantity.components, latest, strict=True)
        values[quantity.name] = hypot(*latest)
    else:
        values[quantity.name] = signal.latest
    if quantity.uncorrected:
        values[quantity.uncorrected] = signal.raw
    if quantity.rate and (rate := signal.days.latest_rate()) is not None:
        values[quantity.rate.name] = rate
    temperature_c = sensor.temperature_c
    if temperature_c is not None and (beyond_c := signal.fit.beyond_range_c(temperature_c)):
        values["beyond_thermal_fit_c"] = beyond_c
    return values


def _why_behind(sensor: Sensor) -> str:
    if sensor.time_ms is None:
        return "no-readings"
    if any(signal.confirmer.held or signal.joining is not None for signal in sensor.signals):
        return "unconfirmed"
    return "no-reference"
