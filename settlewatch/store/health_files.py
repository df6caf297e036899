"""Health reports on disk, by which processes on one machine see each other's faults."""

from contextlib import suppress
from pathlib import Path

import msgspec

from settlewatch.domain.health import HealthReport


def _path(data_dir: Path, sender: str) -> Path:
    return data_dir / "health" / f"{sender}.json"


def write_report(data_dir: Path, report: HealthReport) -> None:
    path = _path(data_dir, report.sender)
    # On a full disk the report still travels in memory and by MQTT.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_bytes(msgspec.json.encode(report))
        path.with_suffix(".new").replace(path)


def remove_report(data_dir: Path, sender: str) -> None:
    with suppress(OSError):
        _path(data_dir, sender).unlink()


def read_reports(data_dir: Path) -> list[HealthReport]:
    reports = []
    for path in data_dir.glob("health/*.json"):
        with suppress(OSError, msgspec.DecodeError):  # just removed, or torn by a power cut
            reports.append(msgspec.json.decode(path.read_bytes(), type=HealthReport))
    return reports
