"""Limits that replace the built-in ones, for a building, a point or a stage of the works."""

from datetime import date
from typing import Annotated, Any

from msgspec import Meta, defstruct, field

from settlewatch.config.base import Table
from settlewatch.instruments import QUANTITIES
from settlewatch.standards import LEVELS, clauses

type Level = Annotated[float, Meta(gt=0)] | str | None


class Levels(Table, frozen=True, kw_only=True):
    """One criterion's limits, in its unit. An absent level keeps its value; "off" removes it."""

    grade2: Level = None
    grade3: Level = None
    grade4: Level = None
    amber: Level = None  # absent: a share of red
    red: Level = None
    source: str | None = None

    def __post_init__(self) -> None:
        for key in LEVELS:
            if isinstance(text := getattr(self, key), str) and text != "off":
                raise ValueError(
                    f'{key} cannot be {text!r}; give a number without quotes, or "off"'
                )
        for keys in ("grade2", "grade3", "grade4"), ("amber", "red"):
            given = [value for key in keys if isinstance(value := getattr(self, key), float | int)]
            if given != sorted(given):
                raise ValueError(f"the limits fall; make them rise in the order {', '.join(keys)}")


IN_STANDARDS = tuple(dict.fromkeys(clause.criterion for clause in clauses()))
_CRITERIA = dict.fromkeys([*IN_STANDARDS, *(each.criterion for each in QUANTITIES.values())])
_KEYS: Any = defstruct(
    "_Keys", [(name, Levels | None, None) for name in _CRITERIA], bases=(Table,), kw_only=True
)


class Limits(_KEYS):  # type: ignore[misc]
    """One key for each criterion that a standard or an instrument names."""


class Conventions(Table, frozen=True, kw_only=True):
    """The numbers in the criteria that are not limits."""

    amber_share: Annotated[float, Meta(gt=0, le=1)] = 0.7
    converging_share: Annotated[float, Meta(gt=0, le=1)] = 0.8
    release_share: Annotated[float, Meta(gt=0, le=1)] = 0.9  # the dead band
    run_days: Annotated[int, Meta(ge=2, le=14)] = 3
    month_days: Annotated[int, Meta(ge=7, le=180)] = 30
    slow_days: Annotated[int, Meta(ge=7, le=365)] = 100
    wide_crack_mm: Annotated[float, Meta(gt=0)] = 10.0
    parallel_crack_mm: Annotated[float, Meta(gt=0)] = 5.0

    @property
    def shortest_month_days(self) -> int:
        """Surveys seldom fall exactly a month apart."""
        return round(0.9 * self.month_days)


class Stage(Table, frozen=True, kw_only=True):
    """What changes from a date on."""

    start: Any = field(name="from")
    works: bool | None = None
    points: tuple[str, ...] = ()  # those that `limits` apply to; empty: the whole building
    limits: Limits | None = None

    def __post_init__(self) -> None:
        check_moment(self.start, "from")
        if self.works is None and self.limits is None:
            raise ValueError("the stage changes nothing; give works or limits")


def check_moment(value: object, key: str) -> None:
    """msgspec has no type for "a date or a time", which TOML gives as two."""
    if not isinstance(value, date):
        raise ValueError(
            f"{key} {value!r} is not a date; write 2027-03-01 or 2027-03-01T08:00:00, "
            "without quotes"
        )
