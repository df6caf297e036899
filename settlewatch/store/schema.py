"""The names of what is stored. Dashboards query by them, so a name never changes.

`results` and `documents` write and read by these names. A quantity's values are stored under the
quantity's own name, such as `settlement_mm`.
"""

from settlewatch.domain.assessment import DataState, Trigger

SITE = "_site"  # the structure under which the site's own rows are stored

# Numbers stored beside the words, since a dashboard can only take the worst of numbers.
TRIGGER_LEVELS: frozendict[Trigger, float] = frozendict(
    {"unknown": -1.0, "green": 0.0, "amber": 1.0, "red": 2.0}
)
DATA_LEVELS: frozendict[DataState, float] = frozendict(
    {"good": 0.0, "degraded": 1.0, "unknown": 2.0}
)


class Measurement:
    POINT = "point"
    ASSESSMENT = "assessment"
    POINT_DAY = "day"
    BUILDING_DAY = "daily"
    CLOSING = "closing"
    LIMIT = "limit"
    FORECAST = "forecast"
    OUTLOOK = "outlook"
    ALARM = "alarm"
    HEALTH = "health"
    # In InfluxDB only. SQLite has a table for each.
    READING = "reading"
    JOURNAL = "log"
    DOCUMENT = "document"


class Tag:
    SITE = "site"
    STRUCTURE = "structure"
    POINT = "point"
    QUANTITY = "quantity"
    LEVEL = "level"  # of a limit: grade2 to grade4, amber or red
    DAYS = "days"
    KIND = "kind"
    ALARM = "alarm"
    EVENT = "event"
    SENDER = "sender"
    KEY = "key"  # of a document


class Field:
    JSON = "json"
    # Of points and assessments.
    GRADE = "grade"
    QUALITY = "quality"
    TRIGGER = "trigger"
    TRIGGER_LEVEL = "trigger_level"
    DATA = "data"
    DATA_LEVEL = "data_level"
    READING_MS = "reading_ms"
    FRESH_UNTIL_MS = "fresh_until_ms"
    # Of a criterion or a limit.
    CRITERION = "criterion"
    POINTS = "points"
    SOURCE = "source"
    UNIT = "unit"
    VALUE = "value"
    LIMIT = "limit"
    # Of days.
    COUNT = "count"
    READINGS = "readings"
    WORST_GRADE = "worst_grade"
    WORST_TRIGGER_LEVEL = "worst_trigger_level"
    MIN_SUFFIX = "_min"
    MAX_SUFFIX = "_max"
    # Of forecasts and outlooks.
    MEDIAN = "median"
    LOWER = "lower"
    UPPER = "upper"
    ORIGIN_MS = "origin_ms"
    ORIGIN_VALUE = "origin_value"
    DAYS_TO_LIMIT = "days_to_limit"
    EARLIEST_DAYS = "earliest_days"
    LATEST_DAYS = "latest_days"
    # Of alarms, the journal and health.
    SEVERITY = "severity"
    CAUSE = "cause"
    MESSAGE = "message"
    TEXT = "text"
    AUTHOR = "author"
    FAULTS = "faults"
    # The figures of health reports that dashboards draw.
    OUTBOX_BACKLOG = "outbox_backlog"
    OUTBOX_OLDEST_AGE_S = "outbox_oldest_age_s"
    BUILDINGS_WAITING = "buildings_waiting"
    SWEEPS_STORED = "sweeps_stored"
    SWEEP_S = "sweep_s"
    BUS_PREFIX = "bus_"


class DocumentKind:
    STATUS = "status"
    SUMMARY = "summary"
    SITE = "site"
    HEALTH = "health"
    WRITE_TEST = "doctor"


# The results that record what was said at the time. The workers can rebuild all others.
BUILDING_HISTORY = (Measurement.ALARM, Measurement.FORECAST, Measurement.OUTLOOK)
SITE_HISTORY = (Measurement.ALARM, Measurement.HEALTH)
