"""What the running processes say of themselves. Light: a container's health check runs this."""

from collections.abc import Iterator

from settlewatch.admin.doctor.findings import Finding
from settlewatch.config.site import Site
from settlewatch.domain.health import HealthReport
from settlewatch.domain.times import now_ms
from settlewatch.store.health_files import read_reports

FRESH_MS = 90_000  # a process reports every 30 s


def is_fresh(report: HealthReport) -> bool:
    return abs(now_ms() - report.time_ms) <= FRESH_MS


def check_alive(site: Site, name: str) -> Finding:
    """A server that is down is no failure here: restarting this process would not mend it."""
    reports = {report.sender: report for report in read_reports(site.data_dir)}
    if not (report := reports.get(name)):
        others = ", ".join(sorted(reports)) or "none"
        detail = f"{name} is not running on {site.data_dir}. Start it. Running there: {others}."
        return Finding("process", "failed", detail)
    if not is_fresh(report):
        return Finding("process", "failed", _silence(report))
    if stalls := [fault.detail for fault in report.faults if fault.cause.startswith("stalled:")]:
        return Finding("process", "failed", f"{name}: {' '.join(stalls)}")
    return Finding("process", "ok", f"{name} is running.")


def check_processes(site: Site) -> Iterator[Finding]:
    reports = sorted(read_reports(site.data_dir), key=lambda report: report.sender)
    if not reports:
        detail = "Nothing is running on this data_dir. Start the service: `settlewatch run`."
        yield Finding("process", "warning", detail)
    for report in reports:
        if not is_fresh(report):
            yield Finding("process", "warning", _silence(report))
        elif not report.faults:
            yield Finding("process", "ok", f"{report.sender} is running.")
        else:
            for fault in report.faults:
                yield Finding("process", "failed", f"{report.sender}: {fault.detail}")


def _silence(report: HealthReport) -> str:
    age_s = abs(now_ms() - report.time_ms) // 1000
    return f"{report.sender} has not reported for {age_s:,} s. See its log, and restart it."
