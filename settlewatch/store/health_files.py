"""Health reports on disk, by which processes on one machine see each other's faults."""

from contextlib import suppress
from pathlib import Path

import msgspec

from settlewatch.domain.files import write_atomically
from settlewatch.domain.health import HealthReport
from settlewatch.i18n.english import with_details


def _path(data_dir: Path, sender: str) -> Path:
    return data_dir / "health" / f"{sender}.json"


def write_report(data_dir: Path, report: HealthReport) -> None:
    path = _path(data_dir, report.sender)
    # On a full disk the report still travels in memory and by MQTT.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(with_details(report)))


def remove_report(data_dir: Path, sender: str) -> None:
    with suppress(OSError):
        _path(data_dir, sender).unlink()


def read_reports(data_dir: Path) -> list[HealthReport]:
    reports = []
    for path in data_dir.glob("health/*.json"):
        with suppress(OSError, msgspec.DecodeError):  # just removed, or damaged
            reports.append(msgspec.json.decode(path.read_bytes(), type=HealthReport))
    return reports
