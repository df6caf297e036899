"""Words, numbers and times as a reader sees them, and the templates that use them."""

import re
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Language, Limit
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Derived
from settlewatch.domain.sweeps import TEMPERATURE
from settlewatch.domain.text import Text
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, to_datetime
from settlewatch.i18n import LANGUAGES, phrases
from settlewatch.i18n.catalogue import catalogue, name_of, say, upper_first
from settlewatch.i18n.catalogue import render as render_text
from settlewatch.store.results.days import limit_level
from settlewatch.views.drawings import Mark, point_level
from settlewatch.views.quantities import PLOTTED, brief_decimals, unit_of
from settlewatch.views.urgency import level_of

FOLDER = Path(__file__).parent
ABSENT = "–"
# A change of settings is stored as "key: old -> new; ...", with values in JSON, or as one phrase.
_FIXED_WORDS = re.compile(r"(?<=: )none(?= -> )|(?<= -> )none(?=; |$)|^the order of points$")


@dataclass(frozen=True)
class Wording:
    language: Language
    zone: tzinfo

    def __call__(self, key: str, /, **values: object) -> str:
        return catalogue(self.language)[key].format_map(values)

    def named(self, table: str, name: str) -> str:
        """The word for a name from the data; a name with no word stands as it is."""
        return name_of(self.language, table, name)

    def text(self, text: str | Text) -> str:
        return render_text(text, self.language)

    def number(self, value: float | None, decimals: int = 2, sign: str = "") -> str:
        return ABSENT if value is None else f"{value:{sign}z.{decimals}f}"

    def value(self, quantity: str, value: float | None) -> str:
        return self.number(value, brief_decimals(quantity))

    def plan_label(self, mark: Mark) -> str:
        if mark.reference:
            return self("points.reference")
        quantity = PLOTTED[mark.quantity]
        decimals = quantity.plan_decimals
        number = self.number(
            mark.value, brief_decimals(quantity.name) if decimals is None else decimals
        )
        return (
            self.with_unit(number, quantity.unit)
            if quantity.plan_unit and mark.value is not None
            else number
        )

    def time(self, time_ms: int | None, layout: str = "%Y-%m-%d %H:%M") -> str:
        return ABSENT if time_ms is None else to_datetime(time_ms, self.zone).strftime(layout)

    def date(self, time_ms: int | None) -> str:
        return self.time(time_ms, "%Y-%m-%d")

    def age(self, time_ms: int | None, now_ms: int) -> str:
        if time_ms is None:
            return self("time.never")
        age_ms = now_ms - time_ms
        for key, unit_ms in (("time.days_ago", DAY_MS), ("time.hours_ago", HOUR_MS)):
            if age_ms >= 2 * unit_ms:
                return self(key, n=age_ms // unit_ms)
        if age_ms >= MINUTE_MS:
            return self("time.minutes_ago", n=age_ms // MINUTE_MS)
        return self("time.just_now") if age_ms > -MINUTE_MS else self.time(time_ms)

    def days(self, days: float | None) -> str:
        if days is None:
            return ABSENT
        if days < 1:
            return self("time.under_a_day")
        return self("time.one_day") if round(days) == 1 else self("time.n_days", n=round(days))

    def grade(self, grade: int | None, stale: bool = False) -> str:
        """An old grade is not given its name, which for grades 1 and 2 would say "safe"."""
        if grade is None:
            return upper_first(self("grade.none"))
        if stale:
            return f"{self.grade_number(grade)} · {self('building.last_known')}"
        return f"{self.grade_number(grade)} · {self(f'grade.{grade}')}"

    def grade_number(self, grade: int | str) -> str:
        return upper_first(self("grade.number", n=grade))

    def limit_name(self, level: str) -> str:
        """The word for a stored limit's level, such as "grade2" or "amber"."""
        if level.startswith("grade"):
            return self.grade_number(level.removeprefix("grade"))
        return self.named("limit", level)

    def unit(self, unit: str) -> str:
        """A unit as the table of criteria shows it."""
        return catalogue(self.language).get(f"criteria_unit.{unit}") or self.named("unit", unit)

    def symbol(self, unit: str) -> str:
        """A unit as axes and headings show it."""
        return self.named("unit_symbol", unit)

    def unit_of(self, quantity: str) -> str:
        return self.symbol(unit_of(quantity))

    def with_unit(self, number: str, unit: str) -> str:
        """A unit of letters follows a space, and a sign such as the degree's does not."""
        symbol = self.symbol(unit)
        return f"{number} {symbol}" if any(map(str.isalpha, symbol)) else number + symbol

    @property
    def other_languages(self) -> dict[Language, str]:
        """Each other language, with its own name for itself."""
        return {each: say(each, "language.name") for each in LANGUAGES if each != self.language}

    @property
    def disclaimer(self) -> str:
        return self("grade.screening")

    def plot_title(self, quantity: str) -> str:
        title = catalogue(self.language).get(f"plot_title.{quantity}")
        return title or upper_first(self.named("quantity", quantity))

    def quantity(self, quantity: str) -> str:
        return f"{self.plot_title(quantity)}, {self.unit_of(quantity)}"

    def limit(self, quantity: str, limit: Limit, derived: Derived | None) -> str:
        if derived:
            return phrases.describe_limit(limit.criterion, limit.value, derived, self.language)
        return f"{limit.value:.3g} {self.unit_of(quantity)}"

    def heading(self, item: AlarmEvent | Entry) -> str:
        if isinstance(item, Entry):
            return self.named("action", item.action)
        return f"{self(f'alarm_kind.{item.kind}')} · {self(f'alarm_event.{item.event}')}"

    def detail(self, item: AlarmEvent | Entry) -> str:
        if isinstance(item, AlarmEvent):
            return self.text(item.text)
        if item.action == "settings-changed":
            changes = _FIXED_WORDS.sub(lambda m: self.named("settings_change", m[0]), item.comment)
            return f"{self.named('source', item.author)} · {changes}"
        measured = {} if item.alarm else item.values
        values = (f"{name} = {value:g}" for name, value in measured.items())
        until = f"→ {self.time(item.until_ms)}" if item.until_ms else ""
        return " · ".join(filter(None, (item.author, item.point, *values, until, item.comment)))

    def facts(self, storeys: int | None, height_m: float | None, construction: str) -> str:
        facts = (
            storeys
            and self("building.one_storey" if storeys == 1 else "building.storeys", n=storeys),
            height_m and f"{height_m:g} m",
            self.named("construction", construction),
        )
        return " · ".join(str(fact) for fact in facts if fact)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = (level_of, limit_level, point_level)
    environment.globals.update(
        {helper.__name__: helper for helper in helpers}, phrases=phrases, TEMPERATURE=TEMPERATURE
    )
    environment.filters["upper_first"] = upper_first
    return environment


def render(template: str, wording: Wording, **values: object) -> str:
    return _templates().get_template(template).render(w=wording, lang=wording.language, **values)
