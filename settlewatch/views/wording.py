"""Words, numbers and times as a reader sees them, and the templates that use them."""

import tomllib
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from settlewatch.domain.alarms import AlarmEvent
from settlewatch.domain.assessment import Language, Limit
from settlewatch.domain.journal import Entry
from settlewatch.domain.outlook import Derived
from settlewatch.domain.times import DAY_MS, HOUR_MS, MINUTE_MS, to_datetime
from settlewatch.i18n import phrases
from settlewatch.views.drawings import main_quantity, point_level
from settlewatch.views.urgency import level_of

FOLDER = Path(__file__).parent
ABSENT = "–"
_UNITS = {"_mm_per_day": "mm/d", "_mm_per_m": "mm/m", "_mm": "mm", "_deg": "°", "_c": "°C"}


@cache
def words(language: Language) -> dict[str, str]:
    table = tomllib.loads((FOLDER / "words.toml").read_text(encoding="utf-8"))
    return {key: pair[language == "zh"] for key, pair in table.items()}


def unit_of(quantity: str) -> str:
    return next((unit for suffix, unit in _UNITS.items() if quantity.endswith(suffix)), "")


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def limit_level(limit: Limit) -> str:
    """The name that stored limits go by, such as "grade2" or "amber"."""
    return f"grade{limit.grade}" if limit.grade else str(limit.trigger)


@dataclass(frozen=True)
class Wording:
    language: Language
    zone: tzinfo

    def __call__(self, key: str, /, **values: object) -> str:
        return words(self.language)[key].format(**values)

    def named(self, group: str, name: str) -> str:
        """The word for a name from the data; a name with no word stands as it is."""
        return words(self.language).get(f"{group}_{name}", name)

    def number(self, value: float | None, decimals: int = 2, sign: str = "") -> str:
        return ABSENT if value is None else f"{value:{sign}z.{decimals}f}"

    def time(self, time_ms: int | None, layout: str = "%Y-%m-%d %H:%M") -> str:
        return ABSENT if time_ms is None else to_datetime(time_ms, self.zone).strftime(layout)

    def date(self, time_ms: int | None) -> str:
        return self.time(time_ms, "%Y-%m-%d")

    def age(self, time_ms: int | None, now_ms: int) -> str:
        if time_ms is None:
            return self("never")
        age_ms = now_ms - time_ms
        for key, unit_ms in (("days_ago", DAY_MS), ("hours_ago", HOUR_MS)):
            if age_ms >= 2 * unit_ms:
                return self(key, n=age_ms // unit_ms)
        if age_ms >= MINUTE_MS:
            return self("minutes_ago", n=age_ms // MINUTE_MS)
        return self("just_now") if age_ms > -MINUTE_MS else self.time(time_ms)

    def days(self, days: float | None) -> str:
        if days is None:
            return ABSENT
        if days < 1:
            return self("under_a_day")
        return self("one_day") if round(days) == 1 else self("n_days", n=round(days))

    def grade(self, grade: int | None, stale: bool = False) -> str:
        """An old grade is not given its name, which for grades 1 and 2 would say "safe"."""
        if grade is None:
            return self("no_grade")
        if stale:
            return f"{self('grade_n', n=grade)} · {self('last_known')}"
        return f"{self('grade_n', n=grade)} · {phrases.grade_name(grade, self.language)}"

    @property
    def disclaimer(self) -> str:
        return phrases.screening_notice(self.language)

    def quantity(self, quantity: str) -> str:
        name = words(self.language).get(f"plot_{quantity}")
        name = name or upper_first(phrases.quantity_name(quantity, self.language))
        return f"{name}, {unit_of(quantity)}"

    def limit(self, quantity: str, limit: Limit, derived: Derived | None) -> str:
        if derived:
            return phrases.describe_limit(limit.criterion, limit.value, derived, self.language)
        return f"{limit.value:.3g} {unit_of(quantity)}"

    def heading(self, item: AlarmEvent | Entry) -> str:
        if isinstance(item, Entry):
            return self.named("action", item.action)
        return f"{self(f'alarm_{item.kind}')} · {self(f'event_{item.event}')}"

    def detail(self, item: AlarmEvent | Entry) -> str:
        if isinstance(item, AlarmEvent):
            return item.text[self.language]
        measured = {} if item.alarm else item.values
        values = (f"{name} = {value:g}" for name, value in measured.items())
        until = f"→ {self.time(item.until_ms)}" if item.until_ms else ""
        return " · ".join(filter(None, (item.author, item.point, *values, until, item.comment)))

    def facts(self, storeys: int | None, height_m: float | None, construction: str) -> str:
        facts = (
            storeys and self("one_storey" if storeys == 1 else "storeys", n=storeys),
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
    helpers = (level_of, limit_level, main_quantity, point_level, unit_of)
    environment.globals.update({helper.__name__: helper for helper in helpers}, phrases=phrases)
    environment.filters["upper_first"] = upper_first
    return environment


def render(template: str, wording: Wording, **values: object) -> str:
    return _templates().get_template(template).render(w=wording, lang=wording.language, **values)
