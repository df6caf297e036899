"""A report as a workbook: each building's form on a sheet, and its daily values with charts."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from math import ceil
from typing import Any
from unicodedata import east_asian_width

import xlsxwriter

from settlewatch.domain.times import to_datetime
from settlewatch.i18n import phrases
from settlewatch.i18n.catalogue import upper_first
from settlewatch.views.quantities import PLOTTED, brief_decimals
from settlewatch.views.reports import form
from settlewatch.views.reports.content import Content, Section
from settlewatch.views.reports.form import Field, Figure
from settlewatch.views.reports.plots import COLOURS
from settlewatch.views.thinning import Curve
from settlewatch.views.wording import ABSENT, Wording

_WIDTHS = (10, 17, 18, 10, 10, 10, 10, 10, 9, 9, 11, 14)
_BOX = {"border": 1, "border_color": "#9aa5b4", "valign": "vcenter", "text_wrap": True}
_LABEL = {**_BOX, "bold": True, "bg_color": "#eef2f7"}
_EXCEEDED = {"bold": True, "font_color": "#b3261e", "bg_color": "#fde8e4"}

type Style = dict[str, Any]


def workbook_of(content: Content, w: Wording) -> bytes:
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        # The time of writing would make each copy differ.
        created = datetime.combine(content.period.last, time())
        book.set_properties({"title": form.title(content, w), "created": created})
        sheets = _Sheets(book)
        if len(content.sections) > 1:
            _write_summary(sheets.add(w("report.summary")), content, w)
        for number, section in enumerate(content.sections, 1):
            _write_form(sheets.add(f"{number} {section.id}"), content, section, w)
        for number, section in enumerate(content.sections, 1):
            if section.illustrations and section.illustrations.curves:
                _write_days(
                    sheets.add(f"{number} {w('report.daily_values')}"),
                    section.illustrations.curves,
                    w,
                )
    return output.getvalue()


class _Sheets:
    def __init__(self, book: Any) -> None:
        self.book = book
        self._formats: dict[str, Any] = {}

    def add(self, name: str) -> _Sheet:
        return _Sheet(self, self.book.add_worksheet(name[:31]))

    def format(self, style: Style) -> Any:
        key = repr(style)
        if key not in self._formats:
            self._formats[key] = self.book.add_format({"font_size": 10, **style})
        return self._formats[key]


class _Sheet:
    """Writes downward. Text is always written as text, so it can never become a formula."""

    def __init__(self, sheets: _Sheets, sheet: Any) -> None:
        self.sheets, self.sheet, self.row = sheets, sheet, 0
        sheet.set_paper(9)  # A4
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.hide_gridlines(2)
        for column, width in enumerate(_WIDTHS):
            sheet.set_column(column, column, width)

    def line(self, cells: Iterable[tuple[str | Figure, int, Style]]) -> None:
        """One row of (value, columns spanned, style)."""
        column, lines = 0, 1
        for value, span, style in cells:
            if isinstance(value, Figure):
                value, style = _figure(value, style)  # type: ignore[assignment]
            look = self.sheets.format(style)
            if span > 1:
                self.sheet.merge_range(self.row, column, self.row, column + span - 1, "", look)
            if isinstance(value, str):
                self.sheet.write_string(self.row, column, value, look)
                lines = max(lines, _lines(value, sum(_WIDTHS[column : column + span])))
            else:
                self.sheet.write_number(self.row, column, value, look)
            column += span
        self.sheet.set_row(self.row, min(5 + 13.5 * lines, 409))  # merged cells do not grow
        self.row += 1

    def title(self, text: str) -> None:
        self.line([(text, len(_WIDTHS), {"bold": True, "font_size": 15, "align": "center"})])
        self.sheet.set_row(self.row - 1, 28)

    def text(self, text: str) -> None:
        self.line([(text, len(_WIDTHS), {"text_wrap": True, "valign": "top"})])

    def fields(self, fields: Sequence[Field]) -> None:
        for (label, value), (other, its_value) in zip(fields[::2], fields[1::2], strict=True):
            self.line(
                [(label, 2, _LABEL), (value, 4, _BOX), (other, 2, _LABEL), (its_value, 4, _BOX)]
            )

    def table(
        self,
        title: str,
        headings: Sequence[str],
        spans: Sequence[int],
        rows: Sequence[Sequence[str | Figure]],
    ) -> None:
        if not rows:
            return
        self.line([(title, len(_WIDTHS), {"bold": True, "font_size": 11})])
        self.sheet.set_row(self.row - 1, 28)
        for row in (headings, *rows) if headings else rows:
            style = _LABEL if row is headings else _BOX
            self.line((cell, span, style) for cell, span in zip(row, spans, strict=True))


def _figure(figure: Figure, style: Style) -> tuple[float | str, Style]:
    if figure.value is None:
        return ABSENT, {**style, "align": "right"}
    layout = f"{0:.{figure.decimals}f}"
    if figure.exceeded:
        return round(figure.value, 6), {**style, **_EXCEEDED, "num_format": f'{layout}" ▲"'}
    return round(figure.value, 6), {**style, "num_format": layout}


def _lines(text: str, width: int) -> int:
    lengths = (sum(2 if east_asian_width(c) in "WF" else 1 for c in x) for x in text.split("\n"))
    return sum(max(1, ceil(length / width)) for length in lengths)


def _write_summary(sheet: _Sheet, content: Content, w: Wording) -> None:
    sheet.title(form.title(content, w))
    sheet.fields(form.head(content, w))
    headings = [
        w(key)
        for key in (
            "building.title",
            "report.verdict",
            "building.grade",
            "building.trigger",
            "building.reason",
        )
    ]
    rows = [form.summary_cells(section, w) for section in content.sections]
    sheet.table(w("report.summary"), headings, (2, 1, 2, 1, 6), rows)
    sheet.text(w.disclaimer)


def _write_form(sheet: _Sheet, content: Content, section: Section, w: Wording) -> None:
    name, verdict, grade, trigger, _ = form.summary_cells(section, w)
    sheet.title(f"{form.title(content, w)} · {name}")
    sheet.fields([*form.head(content, w), *form.fields(content, section, w)])
    sheet.fields(
        [
            (w("report.verdict"), verdict),
            (f"{w('building.grade')} / {w('building.trigger')}", f"{grade} / {trigger}"),
        ]
    )
    sheet.table(w("report_title.alarm"), (), (2, 10), form.bulletin(content, w))
    headings = [w(key) for key in form.RESULT_HEADINGS]
    results = [form.result_cells(result, w) for result in section.results]
    sheet.table(w("report.results"), headings, [1] * len(headings), results)
    sheet.text(w("report.results_note"))
    sheet.table(w("report.analysis"), (), (12,), [[line] for line in form.advice(section, w)])
    _write_criteria(sheet, section, w)
    _write_forecasts(sheet, section, w)
    for key, items in (
        ("alarm.open_alarms", section.open_alarms),
        ("report.alarm_events", section.events),
        ("report.inspection", section.entries),
    ):
        rows = [[w.time(item.time_ms), w.heading(item), w.detail(item)] for item in items]
        if key == "report.inspection":
            rows.append(["", w("action.note"), content.remarks.notes])
        sheet.table(w(key), (), (2, 1, 9), rows)
    sheet.row += 1
    sheet.fields(form.signatures(content, w))
    zone = w("page.times_in", zone=content.timezone)
    sheet.text(f"{w.disclaimer} {zone} {w('report.fingerprint')}: {content.fingerprint}")


def _write_criteria(sheet: _Sheet, section: Section, w: Wording) -> None:
    if section.assessment is None:
        return

    def name(criterion: str) -> str:
        return upper_first(phrases.criterion_name(criterion, w.language))

    findings = section.assessment.findings
    headings = [
        w(key)
        for key in (
            "criteria.criterion",
            "points.title",
            "points.value",
            "criteria.limit",
            "report.unit",
            "building.grade",
            "criteria.source",
        )
    ]
    rows: list[list[str | Figure]] = [
        [
            name(f.criterion),
            ", ".join(f.points),
            Figure(f.value, 3, f.exceeded),
            Figure(f.limit, 3),
            f.unit,
            Figure(f.grade, 0),
            f.source + (" †" if f.recalled else ""),
        ]
        for f in findings
    ]
    sheet.table(w("criteria.title"), headings, (2, 1, 1, 1, 1, 1, 5), rows)
    if any(finding.recalled for finding in findings):
        sheet.text(w("criteria.recalled"))
    reasons = section.assessment.not_evaluated.items()
    rows = [[name(key), phrases.reason_text(reason, w.language)] for key, reason in reasons]
    sheet.table(w("criteria.not_evaluated"), (), (2, 10), rows)


def _write_forecasts(sheet: _Sheet, section: Section, w: Wording) -> None:
    headings = [w("points.point"), w("report.quantity")]
    for days in (7, 30):
        headings += [w("forecast.in_days", days=w.days(days)), w("forecast.band")]
    rows = []
    for ahead in section.forecasts:
        decimals = brief_decimals(ahead.quantity)
        row: list[str | Figure] = [ahead.point, w.quantity(ahead.quantity)]
        for days in (7, 30):
            step = next((step for step in ahead.steps if step.days == days), None)
            band = (
                f"{w.number(step.lower, decimals)} … {w.number(step.upper, decimals)}"
                if step
                else ABSENT
            )
            row += [Figure(step.median if step else None, decimals), band]
        limit: str | Figure = Figure(ahead.limit.value if ahead.limit else None, decimals)
        if ahead.limit and ahead.derived:  # not in the row's own unit
            limit = w.limit(ahead.quantity, ahead.limit, ahead.derived)
        rows.append([*row, limit, w.days(ahead.days_to_limit)])
    headings += [w("forecast.next_limit"), w("forecast.expected_in")]
    sheet.table(w("forecast.title"), headings, (1, 1, 1, 2, 1, 2, 2, 2), rows)


def _write_days(page: _Sheet, curves: list[Curve], w: Wording) -> None:
    sheet, look = page.sheet, page.sheets.format
    curves = sorted(curves, key=lambda curve: curve.quantity, reverse=True)
    columns = [
        {
            to_datetime(time_ms, w.zone).date(): value
            for time_ms, value in zip(curve.time_ms, curve.value, strict=True)
            if value is not None
        }
        for curve in curves
    ]
    row_of = {day: row for row, day in enumerate(sorted(set().union(*columns)), 2)}
    last_row, date_look = len(row_of) + 1, {"num_format": "yyyy-mm-dd"}
    sheet.set_column(0, len(curves), 13)
    sheet.freeze_panes(2, 1)
    sheet.write_string(1, 0, w("time.date"), look(_LABEL))
    for day, row in row_of.items():
        sheet.write_datetime(row, 0, day, look(date_look))
    charts: dict[str, Any] = {}
    for column, (curve, values) in enumerate(zip(curves, columns, strict=True), 1):
        title = w.quantity(curve.quantity)
        sheet.write_string(0, column, title, look(_LABEL))
        sheet.write_string(1, column, curve.point, look(_LABEL))
        figures = look({"num_format": f"{0:.{brief_decimals(curve.quantity) + 1}f}"})
        for day, value in values.items():
            sheet.write_number(row_of[day], column, value, figures)
        if curve.quantity not in charts:
            charts[curve.quantity] = _chart(page, title, PLOTTED[curve.quantity].downward)
            sheet.insert_chart(2 + 18 * (len(charts) - 1), len(curves) + 2, charts[curve.quantity])
        chart = charts[curve.quantity]
        chart.add_series(
            {
                "name": [sheet.name, 1, column],
                "categories": [sheet.name, 2, 0, last_row, 0],
                "values": [sheet.name, 2, column, last_row, column],
                "line": {"width": 1.5, "color": COLOURS[len(chart.series) % len(COLOURS)]},
            }
        )


def _chart(page: _Sheet, title: str, downward: bool) -> Any:
    chart = page.sheets.book.add_chart({"type": "line"})
    chart.set_title({"name": title, "name_font": {"size": 11}})
    chart.set_x_axis({"date_axis": True, "label_position": "high" if downward else "low"})
    chart.set_y_axis({"reverse": downward, "num_format": "General"})
    chart.set_size({"width": 760, "height": 340})
    return chart
