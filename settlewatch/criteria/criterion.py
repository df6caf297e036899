"""What a criterion is: a function that gives a measure at each place, to hold against limits."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, Protocol, get_args

from msgspec import Struct

from settlewatch.config.limits import Conventions
from settlewatch.criteria.building import Building
from settlewatch.criteria.elementwise import Values
from settlewatch.criteria.geometry import Layout
from settlewatch.domain.assessment import Uncertainty
from settlewatch.domain.errors import SettlewatchError
from settlewatch.instruments import Quantity
from settlewatch.instruments.settlement import SETTLEMENT

# How far back a criterion looks: not at all, a day, a run of days, `slow_days`, or two months.
type Period = Literal["now", "day", "run", "slow", "months"]
# By the key of the reason that is given without it: what the building's layout must have.
type Requirements = Mapping[str, Callable[[Layout], object]]

SETTLEMENT_POINTS: Requirements = {"no-settlement-points": lambda at: at.points[SETTLEMENT.name]}


class Measure(Struct, gc=False):
    """One criterion at one place, in the criterion's unit."""

    value: Values  # as it is reported
    size: Values  # as it is held against the limits: without its sign, and less any margin
    points: tuple[str, ...] = ()
    significance: Values = inf  # the change over its uncertainty; below 1 it passes no limit
    # By grade: a ratio that must also reach 1 for that grade and the worse ones.
    conditions: Mapping[int, Values] = frozendict()
    min_grade: int = 1
    size_at_baseline: float = 0.0  # only a rise above the grade that this has turns the trigger red


class History(Protocol):
    """The recent changes of one point's quantity, measured or forecast."""

    @property
    def daily_rates(self) -> Sequence[Values]:
        """Of the last `run_days` + 1 days, oldest first; fewer in a short record."""

    @property
    def slow_change(self) -> Values | None:
        """In the last `slow_days`; None in a shorter record."""

    @property
    def two_months(self) -> tuple[Values, Values] | None:
        """The changes in the month before last and in the last one; None in a shorter record."""

    def rolling_months(self) -> Values:
        """The change in a month that ends on each day of the last month, along the last axis."""

    @property
    def uncertainty(self) -> Uncertainty: ...

    @property
    def surveyed(self) -> Values:
        """Whether each reading is a survey in its own right, rather than a logger's."""

    @property
    def works(self) -> Values:
        """Whether works are under way."""

    @property
    def days_since_works(self) -> Values:
        """Zero during works, and infinite if there never were any."""


@dataclass(frozen=True, kw_only=True)
class Criterion:
    unit: str
    period: Period
    requires: Requirements
    otherwise: str  # the reason for having no measure although the requirements are met

    def unmet_requirement(self, layout: Layout) -> str | None:
        return next((reason for reason, has in self.requires.items() if not has(layout)), None)


type OfBuilding = Callable[[Building], Iterable[Measure]]
type OfHistory = Callable[[History, Conventions], Measure | None]


@dataclass(frozen=True, kw_only=True)
class SizeCriterion(Criterion):
    measures: OfBuilding


@dataclass(frozen=True, kw_only=True)
class RateCriterion(Criterion):
    quantity: Quantity
    measure: OfHistory


def size_criterion(
    unit: str, requires: Requirements = frozendict(), otherwise: str = "no-readings"
) -> Callable[[OfBuilding], SizeCriterion]:
    """Make a criterion of a function of the building's state. Its name is the criterion's key."""
    return lambda measures: SizeCriterion(
        unit=unit, period="now", requires=requires, otherwise=otherwise, measures=measures
    )


def rate_criterion(
    unit: str, quantity: Quantity, period: Period, requires: Requirements
) -> Callable[[OfHistory], RateCriterion]:
    """Make a criterion of a function of one point's history. Its name is the criterion's key."""
    if period not in (periods := get_args(Period.__value__)[1:]):
        raise SettlewatchError(f"A rate's period cannot be {period!r}. Use one of {periods}.")
    return lambda measure: RateCriterion(
        unit=unit,
        period=period,
        requires=requires,
        otherwise="short-history",
        quantity=quantity,
        measure=measure,
    )


def size_at_points(quantity: Quantity) -> SizeCriterion:
    """Return the criterion on a quantity's own size, whichever its sign or direction."""

    def measures(building: Building) -> Iterator[Measure]:
        for point, value in building.values[quantity.name].items():
            yield Measure(abs(value) if quantity.components else value, abs(value), (point,))

    has_points: Requirements = {"no-points": lambda layout: layout.points[quantity.name]}
    requires = SETTLEMENT_POINTS if quantity is SETTLEMENT else has_points
    return size_criterion(quantity.unit, requires)(measures)
