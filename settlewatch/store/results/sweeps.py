"""The results of each sweep: the points' reduced values, and the building's assessment."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from settlewatch.domain.assessment import Assessment, PointState
from settlewatch.domain.record import Record, Series
from settlewatch.store.base import Fields, Row, Store
from settlewatch.store.schema import DATA_LEVELS, TRIGGER_LEVELS, Field, Measurement, Tag


def point_row(structure: str, time_ms: int, point: PointState) -> Row:
    """A point with no usable reading at this time gets its quality alone."""
    fields: Fields = {Field.QUALITY: point.quality}
    if point.time_ms == time_ms:
        fields.update(point.values)
        if point.grade:
            fields[Field.GRADE] = float(point.grade)
    return Row(Measurement.POINT, structure, time_ms, fields, {Tag.POINT: point.id})


def read_point_values(
    store: Store, structure: str, start_ms: int, end_ms: int, quantities: Sequence[str]
) -> Record:
    """Return the reduced values, keyed by (point, quantity)."""
    pairs: dict[tuple[str, str], list[float | str]] = defaultdict(list)
    for row in store.read_rows(Measurement.POINT, structure, start_ms, end_ms):
        point, fields = row.tags[Tag.POINT], row.fields
        for quantity in quantities:
            if quantity in fields:
                pairs[point, quantity].extend((row.time_ms, fields[quantity]))
    columns = {key: np.array(flat, np.float64).reshape(-1, 2).T for key, flat in pairs.items()}
    return {key: Series(times.astype(np.int64), value) for key, (times, value) in columns.items()}


def assessment_row(assessment: Assessment) -> Row:
    fields: Fields = {
        Field.TRIGGER: assessment.trigger,
        Field.DATA: assessment.data,
        Field.TRIGGER_LEVEL: TRIGGER_LEVELS[assessment.trigger],
        Field.DATA_LEVEL: DATA_LEVELS[assessment.data],
        Field.READING_MS: float(assessment.reading_ms or 0),
        Field.FRESH_UNTIL_MS: float(assessment.fresh_until_ms or 0),
        **assessment.values,
    }
    if assessment.grade:
        fields[Field.GRADE] = float(assessment.grade)
    if finding := assessment.governing:
        fields[Field.CRITERION], fields[Field.POINTS] = finding.criterion, ", ".join(finding.points)
        fields[Field.SOURCE], fields[Field.UNIT] = finding.source, finding.unit
        fields[Field.VALUE] = finding.value
        if finding.limit is not None:
            fields[Field.LIMIT] = finding.limit
    return Row(Measurement.ASSESSMENT, assessment.structure, assessment.time_ms, fields)
