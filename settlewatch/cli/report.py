"""`settlewatch report`: issue a daily or periodic report, or make a past one again."""

from collections.abc import Sequence
from contextlib import closing
from datetime import date
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from click import Choice, command, option

from settlewatch.cli.shared.options import PATH, json_option, site_argument
from settlewatch.cli.shared.output import note, print_json
from settlewatch.config.load import load_site
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.config.web import Every, Format
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import now_ms, parse_time, to_datetime
from settlewatch.i18n import LANGUAGES
lazy from settlewatch.store.open import open_store
lazy from settlewatch.views.reports import gather, periods, publish
lazy from settlewatch.views.reports.content import Content, Remarks
lazy from settlewatch.workers.status import refresh

remark_option = partial(option, default="", show_default=False, help="Goes on the form as it is.")


@command()
@site_argument
@option(
    "--period",
    type=Choice(["day", "week", "month", "all"]),
    default="day",
    help="The period that holds the date.",
)
@option("--date", "--to", "day", metavar="DATE", help="By default, that of the last reading.")
@option("--from", "first", metavar="DATE", help="Cover the days from here to the date.")
@option("--structure", metavar="ID", multiple=True, help="Only this building; may be repeated.")
@option("--alarm", metavar="ID", help="Write this alarm's bulletin.")
@option("--reproduce", metavar="NAME", help="Make an issued report again, as it was.")
@option("--language", "--lang", "language", type=Choice(LANGUAGES), help="By default, the site's.")
@option("--format", "kind", type=Choice(get_args(Format.__value__)), help="By default, both.")
@option("--output", "--out", "-o", "output", type=PATH, help="A folder, or a .html or .xlsx file.")
@remark_option("--weather")
@remark_option("--works")
@remark_option("--notes")
@json_option
def app(
    path: Path,
    period: Every | Literal["all"],
    day: str | None,
    first: str | None,
    structure: tuple[str, ...],
    alarm: str | None,
    reproduce: str | None,
    language: str | None,
    kind: Format | None,
    output: Path | None,
    as_json: bool,
    **texts: str,
) -> None:
    """Write a daily or periodic report, as printable HTML and as a workbook."""
    site = load_site(path, without=("mqtt", "web", "notify", "report"))
    if first and period != "day":
        raise InputError("--from and --period each set the start. Give one of them.")
    if (reproduce or alarm) and (day or first or structure or period != "day"):
        raise InputError("--reproduce and --alarm fix the days and buildings. Leave those out.")
    if reproduce and (alarm or any(texts.values())):
        raise InputError("--reproduce changes nothing in a report. Issue a new revision instead.")
    file_kind = _file_kind(output, kind)
    if reproduce:
        content = publish.issued(site, reproduce)
    else:
        remarks = Remarks(**{name: _text(text) for name, text in texts.items()})
        days = (_date(site, first), _date(site, day))
        content = _issue(site, _structures(site, structure), period, days, alarm, remarks)
    language = language or site.site.language
    if output and file_kind:
        publish.write_file(output, publish.as_bytes(content, language, file_kind))
        paths = [output]
    else:
        kinds: tuple[Format, ...] = (kind,) if kind else ("html", "xlsx")
        paths = publish.write(content, language, kinds, output or publish.folder_of(site))
    _print_result(content, paths, as_json)


def _issue(
    site: Site,
    structures: list[Structure],
    kind: Every | Literal["all"],
    dates: tuple[date | None, date | None],
    alarm: str | None,
    remarks: Remarks,
) -> Content:
    first, day = dates
    with closing(open_store(site, create=False)) as store:
        refresh(site, store)
        time_ms = now_ms()
        event = gather.last_event_of(store, alarm, time_ms) if alarm else None
        if event:
            structures = _structures(site, [event.structure])
            day = to_datetime(event.time_ms, site.zone).date()
        days = periods.days_with_readings(store, structures, site.zone, time_ms)
        period = periods.choose(kind, day, days, first)
        if days and day is None and days.last < days.today - periods.ONE_DAY:
            note(f"The last reading is from {days.last}, so the report ends there.")
        content = gather.gather(site, store, structures, period, time_ms, remarks, event)
    return publish.issue(site, content)


def _structures(site: Site, ids: Sequence[str]) -> list[Structure]:
    known = [structure.id for structure in site.structures]
    for unknown in set(ids).difference(known):
        raise InputError(
            f"There is no structure {unknown!r}. The site has {', '.join(known[:20])}."
        )
    return [structure for structure in site.structures if not ids or structure.id in ids]


def _date(site: Site, text: str | None) -> date | None:
    if text in ("today", "yesterday"):
        today = to_datetime(now_ms(), site.zone).date()
        return date.fromordinal(today.toordinal() - (text == "yesterday"))
    return to_datetime(parse_time(text, site.zone), site.zone).date() if text else None


def _text(text: str) -> str:
    if not "".join(text.split()).isprintable():
        raise InputError(f"{text!r} holds control characters, or is not UTF-8. Type it again.")
    return text


def _file_kind(output: Path | None, asked: Format | None) -> Format | None:
    """The format that the output's name calls for, or None if it is a folder."""
    suffix = output.suffix.lower() if output and not output.is_dir() else ""
    if suffix in (".pdf", ".xls", ".docx", ".csv"):
        raise InputError(f"{output}: write a .html or .xlsx file. For a PDF, print the HTML.")
    kind: Format | None = "html" if suffix == ".html" else "xlsx" if suffix == ".xlsx" else None
    if kind and asked and kind != asked:
        raise InputError(f"{output} is not named as {asked}. Leave --format out.")
    return kind


def _print_result(content: Content, paths: list[Path], as_json: bool) -> None:
    if not as_json:
        note(f"{content.number}, revision {content.revision}")
        print(*paths, sep="\n")
        return
    print_json(
        {
            "name": content.name,
            "number": content.number,
            "revision": content.revision,
            "fingerprint": content.fingerprint,
            "period": content.period,
            "files": [str(path) for path in paths],
            "structures": [{"id": s.id, "verdict": s.verdict} for s in content.sections],
        }
    )
