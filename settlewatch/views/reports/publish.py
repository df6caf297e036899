"""Issue a report: keep its content under a revision number, and write it as files."""

import re
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec

from settlewatch.config.site import Site
from settlewatch.config.web import Format
from settlewatch.domain.assessment import Language
from settlewatch.domain.errors import InputError
from settlewatch.domain.files import write_atomically
from settlewatch.i18n import LANGUAGES
from settlewatch.views.drawings import tilt_of
from settlewatch.views.quantities import PLOTTED
from settlewatch.views.reports import form, plots
from settlewatch.views.reports.content import FORMAT, Content, Section
from settlewatch.views.reports.gather import MOST_ILLUSTRATED
from settlewatch.views.wording import FOLDER, Wording, render
lazy from settlewatch.views.reports.workbook import workbook_of

_FILE_ENDING = re.compile(rf"(-({'|'.join(LANGUAGES)}))?\.(html|xlsx|json)$")


class _Versioned(msgspec.Struct):
    format: int


def folder_of(site: Site) -> Path:
    return site.data_dir / "reports"


def issue(site: Site, content: Content) -> Content:
    """Unchanged content keeps its revision. Changed content gets the next, and replaces nothing."""
    # Compared as it will be read back, where a whole number in a float's place is a float.
    content = msgspec.json.decode(msgspec.json.encode(content), type=Content)
    revision = 0
    while _kept(site, f"{content.number}-r{revision + 1}").exists():
        revision += 1
    if revision:
        latest = issued(site, f"{content.number}-r{revision}")
        if latest.fingerprint == content.fingerprint:
            return latest
    content.revision = revision + 1
    try:
        write_file(_kept(site, content.name), msgspec.json.encode(content), overwrite=False)
    except FileExistsError:  # another process took this revision just now
        return issue(site, content)
    return content


def issued(site: Site, name: str) -> Content:
    """A report as it was issued, by its number and revision or by the name of one of its files."""
    path = _kept(site, _FILE_ENDING.sub("", Path(name).name))
    if not path.exists():
        newest = sorted(path.parent.glob("*.json"), key=lambda kept: kept.stat().st_mtime)[-5:]
        known = ", ".join(kept.stem for kept in newest) or "none"
        raise InputError(f"{path.parent} holds no report {path.stem!r}. The newest are: {known}.")
    data = path.read_bytes()
    try:
        if msgspec.json.decode(data, type=_Versioned).format > FORMAT:
            raise InputError(f"{path} was written by a newer Settlewatch. Upgrade this one.")
        return msgspec.json.decode(data, type=Content)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a backup.") from None


def write(
    content: Content, language: Language, formats: Iterable[Format], folder: Path
) -> list[Path]:
    paths = {kind: folder / f"{content.name}-{language}.{kind}" for kind in formats}
    for kind, path in paths.items():
        write_file(path, as_bytes(content, language, kind))
    return list(paths.values())


def as_bytes(content: Content, language: Language, kind: Format) -> bytes:
    w = Wording(language, ZoneInfo(content.timezone))
    if kind == "xlsx":
        return workbook_of(content, w)
    styles = ((FOLDER / "static" / f"{name}.css").read_text("utf-8") for name in ("base", "report"))
    return render(
        "report.html",
        w,
        content=content,
        form=form,
        tilt_of=tilt_of,
        style="\n".join(styles),
        curves={section.id: _curves(section, w) for section in content.sections},
        most_illustrated=MOST_ILLUSTRATED,
    ).encode()


def write_file(path: Path, data: bytes, *, overwrite: bool = True) -> None:
    """Write a file atomically, making its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data, overwrite=overwrite)


def _kept(site: Site, name: str) -> Path:
    return folder_of(site) / "issued" / f"{name}.json"


def _curves(section: Section, w: Wording) -> dict[str, str]:
    """Quantity -> its plot, in base 64."""
    illustrations = section.illustrations
    if illustrations is None:
        return {}
    drawn = {curve.quantity for curve in illustrations.curves}
    return {
        quantity: b64encode(plots.svg_of(quantity, illustrations, section.forecasts, w)).decode()
        for quantity in PLOTTED
        if quantity in drawn
    }
