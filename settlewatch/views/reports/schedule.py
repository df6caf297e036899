"""Reports that the service issues by itself."""

import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from pathlib import Path

import msgspec

from settlewatch.config.site import Site
from settlewatch.config.web import Report
from settlewatch.domain.times import to_datetime, to_ms
from settlewatch.store.base import Store
from settlewatch.views.current import workers_state
from settlewatch.views.reports import form, periods, publish
from settlewatch.views.reports.content import Content
from settlewatch.views.reports.gather import gather
from settlewatch.views.reports.periods import ONE_DAY, Period
from settlewatch.views.wording import Wording

MOST_MADE_UP = 7  # periods, after the service was stopped
_BUILDINGS_IN_MESSAGE = 10

type Message = tuple[str, str, Path, tuple[str, ...]]  # title, body, file, channels


def write_due_reports(site: Site, store: Store, now_ms: int) -> Iterator[Message]:
    """Issue what is due. A report counts as done once the caller comes back for the next message,
    so a crash repeats a message and never loses one."""
    for report in site.reports:
        structures = [s for s in site.structures if s.id in report.structures] or site.structures
        language = report.language or site.site.language
        for period in _due(site, report, now_ms):
            if (workers_state(store, now_ms).time_ms or 0) < period.bounds_ms(site.zone)[1]:
                break  # the period's last readings may not be graded yet
            days = periods.days_with_readings(store, structures, site.zone, now_ms)
            if days and days.first <= period.last:
                content = publish.issue(site, gather(site, store, structures, period, now_ms))
                paths = publish.write(content, language, ("html", "xlsx"), publish.folder_of(site))
                title, body = _message(content, Wording(language, site.zone))
                attached = [path for path in paths if path.suffix[1:] in report.attach]
                yield from ((title, body, path, report.notify) for path in attached)
            publish.write_file(_marker(site, report), str(period.last).encode())


def _due(site: Site, report: Report, now_ms: int) -> list[Period]:
    """The periods that have ended and are not done, oldest first; at the first start, the last."""
    running = periods.around(report.every, to_datetime(now_ms, site.zone).date())
    if now_ms < to_ms(datetime.combine(running.first, report.time_of_day), site.zone):
        running = periods.around(report.every, running.first - ONE_DAY)
    ended = [running]
    for _ in range(MOST_MADE_UP):
        ended.insert(0, periods.around(report.every, ended[0].first - ONE_DAY))
    try:
        done = date.fromisoformat(_marker(site, report).read_text())
    except FileNotFoundError, ValueError:
        return ended[-2:-1]
    return [period for period in ended[:-1] if period.last > done]


def _marker(site: Site, report: Report) -> Path:
    """Holds the last day that is done. A change of the hour alone sends nothing again."""
    key = (report.language, report.structures, report.notify, report.attach)
    name = f"{report.every}-{zlib.crc32(msgspec.json.encode(key)):08x}.txt"
    return publish.folder_of(site) / "sent" / name


def _message(content: Content, w: Wording) -> tuple[str, str]:
    counts = Counter(section.verdict for section in content.sections)
    verdict = w(f"verdict.{content.sections[0].verdict}")
    title = (
        f"{content.form.project} · {form.title(content, w)} {form.dates(content, w)} · {verdict}"
    )
    lines = [
        w("report.mail_counts", **{key: counts[key] for key in ("abnormal", "unknown", "normal")}),
        *(
            " · ".join(filter(None, form.summary_cells(section, w)))
            for section in content.sections[:_BUILDINGS_IN_MESSAGE]
        ),
        w.disclaimer,
    ]
    return title, "\n".join(lines)
