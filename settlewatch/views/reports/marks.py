"""Which of a point's figures pass the limits beside them, by the criteria that grade it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from settlewatch.config.limits import Stage
from settlewatch.config.structure import Structure
from settlewatch.criteria import RATE_CRITERIA, SIZE_CRITERIA
from settlewatch.criteria.building import Building, GaugedCrack
from settlewatch.criteria.geometry import Layout
from settlewatch.criteria.inspections import Inspections
from settlewatch.criteria.limits import GRADE_LEVELS, TRIGGER_LEVELS, Rules, Threshold
from settlewatch.domain.assessment import Uncertainty
from settlewatch.instruments import QUANTITIES, Quantity
from settlewatch.views.history import LimitLine
from settlewatch.views.reports.content import Column, Result


@dataclass(frozen=True)
class _OneDay:
    """The history of a logger that has one day's rate."""

    daily_rates: Sequence[float]
    slow_change: None = None
    two_months: None = None
    uncertainty: Uncertainty = Uncertainty()  # noqa: RUF009 (frozen)
    surveyed: bool = False
    works: bool = False
    days_since_works: float = inf

    def rolling_months(self) -> Sequence[float]:
        return ()


class Marker:
    """Judges each figure alone, so no dead band, uncertainty or earlier day bears on a mark."""

    def __init__(self, structure: Structure, stages_begun: Sequence[Stage]) -> None:
        self._layout, self._rules = Layout(structure), Rules(structure, stages_begun)

    def marks(
        self, result: Result, limit: LimitLine | None, rate_limit: LimitLine | None
    ) -> tuple[Column, ...]:
        quantity = result.quantity
        figures: dict[Column, tuple[float | None, Quantity | None, LimitLine | None]] = {
            "value": (result.value, quantity, limit),
            "rate_per_day": (result.rate_per_day, quantity.rate, rate_limit),
            "latest": (result.latest, quantity, limit),
        }
        return tuple(
            column
            for column, (value, of, line) in figures.items()
            if value is not None and of and line and self._passes(result.point, of, value, line)
        )

    def _passes(self, point: str, quantity: Quantity, value: float, line: LimitLine) -> bool:
        threshold = self._threshold(point, quantity.criterion, line)
        return bool(threshold.is_passed_by(self._size(point, quantity, value)))

    def _threshold(self, point: str, criterion: str, line: LimitLine) -> Threshold:
        """Return the criterion's own, unless the line is another's, as total tilt's may be."""
        own = None
        if rule := self._rules.at(criterion, (point,)):
            if line.level in GRADE_LEVELS:
                own = dict(rule.grades).get(GRADE_LEVELS[line.level])
            else:
                own = dict(rule.triggers).get(TRIGGER_LEVELS[line.level])
        return own if own and own.value == abs(line.value) else Threshold(abs(line.value))

    def _size(self, point: str, quantity: Quantity, value: float) -> float:
        """Return the value as its criterion holds it against limits."""
        if of_rates := RATE_CRITERIA.get(quantity.criterion):
            measure = of_rates.measure(_OneDay([value]), self._layout.structure.conventions)
        elif of_sizes := SIZE_CRITERIA.get(quantity.criterion):
            measures = of_sizes.measures(self._with_only(point, quantity, value))
            measure = next((each for each in measures if each.points == (point,)), None)
        else:
            measure = None
        return float(measure.size) if measure else abs(value)

    def _with_only(self, point: str, quantity: Quantity, value: float) -> Building:
        values = {name: {point: value} if name == quantity.name else {} for name in QUANTITIES}
        crack = GaugedCrack(width_mm=value, growth_mm=0.0, uncertainty_mm=0.0)
        return Building(self._layout, self._rules, Inspections(), values, {}, (), {point: crack})
