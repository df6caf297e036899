"""The site's own alarms, from the health reports of every process and gateway."""

from collections.abc import Iterable, Mapping, Sequence

from settlewatch.alerts.machine import AlarmMachine
from settlewatch.config.site import Site
from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.health import HealthReport
from settlewatch.domain.journal import Entry
from settlewatch.domain.times import DAY_MS
from settlewatch.store.health_files import read_reports
from settlewatch.workers.state.file import StateFile

# A silent sender's faults stand this long, so that losing the link clears nothing.
_REMEMBERED_MS = DAY_MS


def latest_reports(
    site: Site, stored: Mapping[str, HealthReport], now_ms: int
) -> list[HealthReport]:
    """One for each sender. Those on this machine outrank copies that came through the store."""
    latest = {report.sender: report for report in (*stored.values(), *read_reports(site.data_dir))}
    return [report for report in latest.values() if report.time_ms > now_ms - _REMEMBERED_MS]


def system_machine(site: Site, state: StateFile) -> AlarmMachine:
    saved = state.get("system")
    name = site.site.name or site.id
    return AlarmMachine("", name, saved if isinstance(saved, bytes) else None, site.alarms)


def judge_system(
    machine: AlarmMachine, reports: Sequence[HealthReport], entries: Iterable[Entry], now_ms: int
) -> list[AlarmEvent]:
    events = machine.system(now_ms, {report.sender: report.faults for report in reports})
    return events + [event for entry in entries for event in machine.act(entry)]
