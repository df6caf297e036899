"""The state of a site in Prometheus's text format."""

from collections import defaultdict
from collections.abc import Iterator

from settlewatch.config.site import Site
from settlewatch.domain.errors import SettlewatchError
from settlewatch.domain.health import Health, HealthReport
from settlewatch.store.base import Store
from settlewatch.store.schema import DATA_LEVELS, TRIGGER_LEVELS
from settlewatch.views import current

type Sample = tuple[str, dict[str, str], float | None]

_HELP = {
    "store_up": "1 while the store answers.",
    "workers_up": "1 while the workers are grading.",
    "system_alarms": "Open system alarms.",
    "grade": "Screening grade, 1 to 4; the last known while data_level is 2.",
    "trigger_level": "Works trigger: 0 green, 1 amber, 2 red, -1 unknown.",
    "data_level": "Data state: 0 good, 1 degraded, 2 unknown.",
    "reading_timestamp_seconds": "Time of the last usable reading.",
    "days_to_limit": "Days until the first limit is expected to be reached.",
    "open_alarms": "Open alarms.",
    "unacknowledged_alarms": "Open alarms that nobody has acknowledged.",
    "process_report_timestamp_seconds": "Time of a process's last health report.",
    "process_faults": "Faults that a process reports.",
    "process_figure": "A counter or gauge of a process, by name.",
}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def exposition(site: Site, store: Store, health: Health, now_ms: int) -> str:
    families = defaultdict(list)
    for name, labels, value in _samples(site, store, health, now_ms):
        if value is not None:
            pairs = {"site": site.id, **labels}.items()
            text = ",".join(f'{key}="{label.translate(_ESCAPES)}"' for key, label in pairs)
            families[name].append(f"settlewatch_{name}{{{text}}} {float(value)!r}\n")
    return "".join(
        f"# HELP settlewatch_{name} {_HELP[name]}\n"
        f"# TYPE settlewatch_{name} gauge\n{''.join(lines)}"
        for name, lines in families.items()
    )


def _samples(site: Site, store: Store, health: Health, now_ms: int) -> Iterator[Sample]:
    reports = [health.report()]
    try:
        overview = current.overview(site, store, "en", now_ms)
        reports = current.system(store, reports[0], now_ms).senders
    except SettlewatchError:
        yield "store_up", {}, 0
    else:
        yield "store_up", {}, 1
        yield "workers_up", {}, overview.workers.running
        yield "system_alarms", {}, len(overview.workers.alarms)
        for line in overview.structures:
            yield from _of_building(line)
    for report in reports:
        yield from _of_process(report)


def _of_building(line: current.Line) -> Iterator[Sample]:
    labels = {"structure": line.id}
    yield "grade", labels, line.grade
    yield "trigger_level", labels, TRIGGER_LEVELS[line.trigger]
    yield "data_level", labels, DATA_LEVELS[line.data]
    yield "reading_timestamp_seconds", labels, line.reading_ms and line.reading_ms / 1000
    yield "days_to_limit", labels, line.days_to_limit
    yield "open_alarms", labels, line.open_alarms
    yield "unacknowledged_alarms", labels, line.unacknowledged


def _of_process(report: HealthReport) -> Iterator[Sample]:
    labels = {"sender": report.sender}
    yield "process_report_timestamp_seconds", labels, report.time_ms / 1000
    yield "process_faults", labels, len(report.faults)
    for name, value in report.figures.items():
        yield "process_figure", {**labels, "name": name}, value
