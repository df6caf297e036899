"""Forecasts as they were made: each step at its target time, the soonest limit at the origin."""

from collections.abc import Iterable, Iterator
from math import nan

from msgspec import Struct

from settlewatch.domain.outlook import Derived, Outlook
from settlewatch.store.base import Fields, Row, Store
from settlewatch.store.schema import Field, Measurement, Tag


class StoredForecast(Struct, frozen=True, gc=False):
    """A value forecast for `time_ms`, `days` after its origin, with its 90 % interval."""

    point: str
    quantity: str
    days: int
    time_ms: int
    origin_ms: int
    origin_value: float
    median: float
    lower: float
    upper: float


class StoredOutlook(Struct, frozen=True):
    """The soonest limit of the forecast that was made at `origin_ms`."""

    point: str
    quantity: str
    origin_ms: int
    criterion: str
    limit: float
    days_to_limit: float | None
    derived: Derived | None  # what the limit is on, if not the quantity itself


def outlook_rows(structure: str, outlooks: Iterable[Outlook]) -> Iterator[Row]:
    for outlook in outlooks:
        tags = {Tag.POINT: outlook.point, Tag.QUANTITY: outlook.quantity}
        for step in outlook.steps:
            fields: Fields = {
                Field.MEDIAN: step.median,
                Field.LOWER: step.lower,
                Field.UPPER: step.upper,
                Field.ORIGIN_MS: float(outlook.origin_ms),
                Field.ORIGIN_VALUE: outlook.origin_value,
            }
            step_tags = tags | {Tag.DAYS: str(step.days)}
            yield Row(Measurement.FORECAST, structure, step.time_ms, fields, step_tags)
        for ahead in outlook.to_limits[:1]:
            numbers = {
                Field.DAYS_TO_LIMIT: ahead.days,
                Field.EARLIEST_DAYS: ahead.earliest_days,
                Field.LATEST_DAYS: ahead.latest_days,
                Field.LIMIT: ahead.limit.value,
            }
            fields = {name: value for name, value in numbers.items() if value is not None}
            fields[Field.CRITERION] = ahead.limit.criterion
            if derived := ahead.derived:
                fields[Field.POINTS], fields[Field.UNIT] = ", ".join(derived.points), derived.unit
            yield Row(Measurement.OUTLOOK, structure, outlook.origin_ms, fields, tags)


def read_forecasts(
    store: Store, structure: str, start_ms: int, end_ms: int
) -> list[StoredForecast]:
    """Return the forecasts whose target time is in the range."""
    return [
        StoredForecast(
            row.tags[Tag.POINT],
            row.tags[Tag.QUANTITY],
            int(row.tags[Tag.DAYS]),
            row.time_ms,
            int(row.fields[Field.ORIGIN_MS]),
            # The stores leave out a value that is not finite.
            float(row.fields.get(Field.ORIGIN_VALUE, nan)),
            float(row.fields.get(Field.MEDIAN, nan)),
            float(row.fields.get(Field.LOWER, nan)),
            float(row.fields.get(Field.UPPER, nan)),
        )
        for row in store.read_rows(Measurement.FORECAST, structure, start_ms, end_ms)
    ]


def read_outlooks(store: Store, structure: str, start_ms: int, end_ms: int) -> list[StoredOutlook]:
    """Return the soonest limit of each forecast whose origin is in the range."""
    return list(map(_outlook, store.read_rows(Measurement.OUTLOOK, structure, start_ms, end_ms)))


def _outlook(row: Row) -> StoredOutlook:
    fields, derived = row.fields, None
    if unit := fields.get(Field.UNIT):
        derived = Derived(points=tuple(str(fields[Field.POINTS]).split(", ")), unit=str(unit))
    days = fields.get(Field.DAYS_TO_LIMIT)
    return StoredOutlook(
        point=row.tags[Tag.POINT],
        quantity=row.tags[Tag.QUANTITY],
        origin_ms=row.time_ms,
        criterion=str(fields[Field.CRITERION]),
        limit=float(fields[Field.LIMIT]),
        days_to_limit=None if days is None else float(days),
        derived=derived,
    )
