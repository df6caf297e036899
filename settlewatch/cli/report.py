"""`settlewatch report`: issue a daily or periodic report, or make a past one again."""

from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from settlewatch.cli.common import JsonOption, SiteArgument, new_app, note, print_json
from settlewatch.config.load import load_site
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.config.web import Every, Format
from settlewatch.domain.errors import InputError
from settlewatch.domain.times import now_ms, parse_time, to_datetime
from settlewatch.i18n import KnownLanguage
lazy from settlewatch.store.open import open_store
lazy from settlewatch.views.reports import gather, periods, publish
lazy from settlewatch.views.reports.content import Content, Remarks
lazy from settlewatch.workers.status import refresh

app = new_app()

Remark = Annotated[str, Option(metavar="TEXT", help="Goes on the form as it is.")]


@app.command()
def report(
    site_path: SiteArgument,
    period: Annotated[
        Literal["day", "week", "month", "all"], Option(help="The period that holds the date.")
    ] = "day",
    day: Annotated[
        str | None,
        Option("--date", "--to", metavar="DATE", help="By default, that of the last reading."),
    ] = None,
    first: Annotated[
        str | None, Option("--from", metavar="DATE", help="Cover the days from here to the date.")
    ] = None,
    structure: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this building; may be repeated.")
    ] = None,
    alarm: Annotated[str | None, Option(metavar="ID", help="Write this alarm's bulletin.")] = None,
    reproduce: Annotated[
        str | None, Option(metavar="NAME", help="Make an issued report again, as it was.")
    ] = None,
    language: Annotated[
        KnownLanguage | None, Option("--language", "--lang", help="By default, the site's.")
    ] = None,
    kind: Annotated[Format | None, Option("--format", help="By default, both.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "--out", "-o", help="A folder, or a .html or .xlsx file."),
    ] = None,
    weather: Remark = "",
    works: Remark = "",
    notes: Remark = "",
    as_json: JsonOption = False,
) -> None:
    """Write a daily or periodic report, as printable HTML and as a workbook."""
    site = load_site(site_path, without=("mqtt", "web", "notify", "report"))
    if first and period != "day":
        raise InputError("--from and --period each set the start. Give one of them.")
    if (reproduce or alarm) and (day or first or structure or period != "day"):
        raise InputError("--reproduce and --alarm fix the days and buildings. Leave those out.")
    if reproduce and (alarm or weather or works or notes):
        raise InputError("--reproduce changes nothing in a report. Issue a new revision instead.")
    file_kind = _file_kind(output, kind)
    if reproduce:
        content = publish.issued(site, reproduce)
    else:
        remarks = Remarks(weather=_text(weather), works=_text(works), notes=_text(notes))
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


def _structures(site: Site, ids: list[str] | None) -> list[Structure]:
    known = [structure.id for structure in site.structures]
    for unknown in set(ids or ()).difference(known):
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
