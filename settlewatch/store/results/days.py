"""The results of each local day, stored at its start: values, worst state, and limits in force."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import Struct

from settlewatch.domain.assessment import Assessment, Limit, Trigger
from settlewatch.domain.times import DAY_MS
from settlewatch.store.base import Fields, Row, Store
from settlewatch.store.schema import TRIGGER_LEVELS, Field, Measurement, Tag

# Quantity -> the day's median, lowest and highest value.
type DayValues = dict[str, tuple[float, float, float]]

_LOOK_BACK_DAYS = (1, 8, 64, 512, 40_000)
_TRIGGERS = {level: trigger for trigger, level in TRIGGER_LEVELS.items()}
_decode_points = msgspec.json.Decoder(dict[str, DayValues]).decode


class PointDay(Struct, frozen=True, gc=False):
    point: str
    start_ms: int
    readings: float  # how many were usable
    _fields: Fields

    def median(self, quantity: str) -> float | None:
        value = self._fields.get(quantity)
        return None if value is None else float(value)

    def extremes(self, quantity: str) -> tuple[float, float] | None:
        if quantity not in self._fields:
            return None
        low, high = quantity + Field.MIN_SUFFIX, quantity + Field.MAX_SUFFIX
        return float(self._fields[low]), float(self._fields[high])


class BuildingDay(Struct, frozen=True, gc=False):
    """All the points' day in one row, which InfluxDB reads 30 times as fast as one for each."""

    start_ms: int
    readings: float  # how many were usable, at all points together
    worst_grade: int  # 0 if there was none
    worst_trigger: Trigger  # "unknown" only if it was so all day
    _points_json: str

    def values_by_point(self) -> dict[str, DayValues]:
        return _decode_points(self._points_json)


class DayLimit(Struct, frozen=True, gc=False):
    point: str
    quantity: str
    level: str  # grade2 to grade4, amber or red
    value: float


def day_rows(
    start_ms: int,
    closing: Assessment,
    points: Mapping[str, tuple[int, DayValues]],
    worst_grade: int,
    worst_trigger_level: float,
) -> Iterator[Row]:
    """`closing` is the day's last assessment. Each point comes with its number of readings."""
    structure = closing.structure
    for point, (count, values) in points.items():
        fields: Fields = {Field.COUNT: float(count)}
        for quantity, (median, low, high) in values.items():
            fields[quantity] = median
            fields[quantity + Field.MIN_SUFFIX], fields[quantity + Field.MAX_SUFFIX] = low, high
        yield Row(Measurement.POINT_DAY, structure, start_ms, fields, {Tag.POINT: point})
    worst: Fields = {Field.WORST_GRADE: float(worst_grade)}
    fields = {Field.JSON: msgspec.json.encode(closing).decode()}
    yield Row(Measurement.CLOSING, structure, start_ms, fields | worst)
    rounded = {
        point: {quantity: [round(v, 5) for v in three] for quantity, three in values.items()}
        for point, (_, values) in points.items()
        if values
    }
    fields = {
        Field.POINTS: msgspec.json.encode(rounded).decode(),
        Field.READINGS: float(sum(count for count, _ in points.values())),
        Field.WORST_TRIGGER_LEVEL: worst_trigger_level,
    }
    yield Row(
        Measurement.BUILDING_DAY, structure, start_ms, fields | worst if worst_grade else fields
    )


def read_point_days(store: Store, structure: str, start_ms: int, end_ms: int) -> list[PointDay]:
    return [
        PointDay(row.tags[Tag.POINT], row.time_ms, float(row.fields[Field.COUNT]), row.fields)
        for row in store.read_rows(Measurement.POINT_DAY, structure, start_ms, end_ms)
    ]


def read_building_days(
    store: Store, structure: str, start_ms: int, end_ms: int
) -> list[BuildingDay]:
    return [
        BuildingDay(
            row.time_ms,
            float(row.fields[Field.READINGS]),
            int(row.fields.get(Field.WORST_GRADE, 0)),
            _TRIGGERS[float(row.fields[Field.WORST_TRIGGER_LEVEL])],
            str(row.fields[Field.POINTS]),
        )
        for row in store.read_rows(Measurement.BUILDING_DAY, structure, start_ms, end_ms)
    ]


def read_closing(store: Store, structure: str, before_ms: int) -> Assessment | None:
    """Return the last assessment of the last day with readings that starts before this time."""
    for days in _LOOK_BACK_DAYS:
        span_ms = (before_ms - days * DAY_MS, before_ms)
        if rows := store.read_rows(Measurement.CLOSING, structure, *span_ms):
            return msgspec.json.decode(str(rows[-1].fields[Field.JSON]), type=Assessment)
    return None


def limit_level(limit: Limit) -> str:
    """Return the name that a limit is stored under, such as "grade2" or "amber"."""
    return f"grade{limit.grade}" if limit.grade else str(limit.trigger)


def limit_rows(
    structure: str, start_ms: int, limits: Mapping[tuple[str, str], Sequence[Limit]]
) -> Iterator[Row]:
    """`limits` is keyed by (point, quantity). Of two at one level, the first is kept."""
    for (point, quantity), own in limits.items():
        for limit in reversed(own):
            tags = {Tag.POINT: point, Tag.QUANTITY: quantity, Tag.LEVEL: limit_level(limit)}
            yield Row(Measurement.LIMIT, structure, start_ms, {Field.VALUE: limit.value}, tags)


def read_limits(store: Store, structure: str, start_ms: int, end_ms: int) -> list[DayLimit]:
    return [
        DayLimit(
            row.tags[Tag.POINT],
            row.tags[Tag.QUANTITY],
            row.tags[Tag.LEVEL],
            float(row.fields[Field.VALUE]),
        )
        for row in store.read_rows(Measurement.LIMIT, structure, start_ms, end_ms)
    ]
