"""The criteria on many forecast paths at once. The rules themselves are all in `criteria`.

Arrays are (series or places, paths, days). Days count from today.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from msgspec import structs

from settlewatch.criteria import RATE_CRITERIA, SIZE_CRITERIA
from settlewatch.criteria.building import Building
from settlewatch.criteria.criterion import Measure
from settlewatch.criteria.elementwise import Values
from settlewatch.criteria.grading import utilisation
from settlewatch.criteria.limits import Threshold
from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.assessment import Uncertainty
from settlewatch.forecast.daily_building import DailyBuilding
from settlewatch.instruments import QUANTITIES
from settlewatch.instruments.settlement import SETTLEMENT

type Level = tuple[int, int]  # a grade with no trigger, or a trigger's rank at grade 1


@dataclass(frozen=True)
class Places:
    """One criterion at each of its places."""

    criterion: str
    points: list[tuple[str, ...]]
    measure: Measure

    def only(self, row: int) -> Places:
        def own(values: Values) -> Values:
            by_place = isinstance(values, np.ndarray) and values.ndim == 3 and len(values) > 1
            return values[row : row + 1] if by_place else values

        size, conditions = own(self.measure.size), self.measure.conditions
        conditions = {grade: own(ratio) for grade, ratio in conditions.items()}
        measure = Measure(size, size, (), own(self.measure.significance), conditions)
        return Places(self.criterion, [self.points[row]], measure)

    def thresholds(self, building: DailyBuilding, level: Level) -> list[list[Threshold | None]]:
        """Return this level's limit by stage and place, or for all places if they are alike."""
        places = self.points if building.stages[-1][1].vary else [()]
        by_stage = ([rules.at(self.criterion, at) for at in places] for _, rules in building.stages)
        return [[r.threshold_of(*level) if r else None for r in stage] for stage in by_stage]

    def limits(self, building: DailyBuilding, level: Level, days: Indices) -> Floats:
        """Return the least size that passes on each of `days`; infinite where there is no limit."""
        stages = self.thresholds(building, level)
        table = np.array([[x.least_passing if x else inf for x in stage] for stage in stages])
        return table.T[:, building.stage[days.clip(0)]]

    def utilisation(
        self, building: DailyBuilding, level: Level, days: Indices, share_of_limit: float = 1.0
    ) -> Floats:
        limits = self.limits(building, level, days) * share_of_limit
        return utilisation(self.measure, limits, level[0])


def extended(daily: Floats, changes: Floats) -> Floats:
    """Return each series' past, and then each path of `changes` from today's value on."""
    past = np.broadcast_to(daily[:, None], (*changes.shape[:2], daily.shape[1]))
    return np.concatenate([past, daily[:, None, -1:] + changes], axis=2)


def size_places(building: DailyBuilding, values: Floats) -> list[Places]:
    """Apply the criteria on sizes to the series' `values`, at the places that these can move."""
    by_quantity: dict[str, dict[str, Values]] = {quantity: {} for quantity in QUANTITIES}
    for series, own in zip(building.series, values, strict=True):
        by_quantity[series.quantity][series.point] = own * series.direction
    # Beside a failed gauge, a building that settles evenly would seem to bend.
    shape_mm = {**building.references_mm, **by_quantity[SETTLEMENT.name]}
    shape_mm = {point: mm for point, mm in shape_mm.items() if point not in building.failed}
    rules, inspections = building.stages[0][1], building.inspections
    state = Building(building.layout, rules, inspections, by_quantity, shape_mm, building.failed)
    return [
        Places(name, [measure.points for measure in measures], _stacked(measures))
        for name, criterion in SIZE_CRITERIA.items()
        if (measures := [m for m in criterion.measures(state) if isinstance(m.size, np.ndarray)])
    ]


def rate_places(
    building: DailyBuilding,
    criteria: Iterable[str],
    rows: Sequence[int],
    values: Floats,
    paths: Indices,
    days: Indices,
) -> list[Places]:
    """Apply criteria on rates to the series in `rows`, whose `values` are from `extended`.

    `paths` and `days` are broadcast together, and give the cases that are judged.
    """
    histories: dict[str, _PathHistory] = {}
    for quantity in {building.series[row].quantity for row in rows}:
        own = [at for at, row in enumerate(rows) if building.series[row].quantity == quantity]
        histories[quantity] = _PathHistory(
            building, [rows[at] for at in own], values[own], paths, days
        )
    return [
        Places(name, [(series.point,) for series in history.series], measure)
        for name in criteria
        if (history := histories.get(RATE_CRITERIA[name].quantity.name))
        and (measure := RATE_CRITERIA[name].measure(history, building.conventions))
    ]


def _stacked(measures: Sequence[Measure]) -> Measure:
    def column(values: list[Values]) -> Floats:
        stacked = np.array(np.broadcast_arrays(*values))
        return stacked if stacked.ndim > 1 else stacked[:, None, None]

    size = np.array([measure.size for measure in measures])
    if all(measure.significance is inf and not measure.conditions for measure in measures):
        return Measure(size, size)
    grades = {*measure.conditions for measure in measures}
    return Measure(
        size,
        size,
        significance=column([measure.significance for measure in measures]),
        conditions={g: column([m.conditions.get(g, inf) for m in measures]) for g in grades},
    )


class _PathHistory:
    """`criteria.criterion.History` of several series on many paths.

    A change over more days than the record has is zero.
    """

    def __init__(
        self,
        building: DailyBuilding,
        rows: list[int],
        values: Floats,
        paths: Indices,
        days: Indices,
    ) -> None:
        self.series = [building.series[row] for row in rows]
        self._conventions = building.conventions
        self._values = values.reshape(len(rows), -1)
        self._at = paths * values.shape[2] + days + building.daily.shape[1] - 1
        self._ages_days = building.ages_days[rows, None, None] + days
        figures = np.array([structs.astuple(series.uncertainty) for series in self.series])
        self.uncertainty = Uncertainty(*figures.T[:, :, None, None])
        self.surveyed = np.array([series.surveyed for series in self.series])[:, None, None]
        self.works = building.works[days.clip(0)]
        self.days_since_works = building.days_since_works[days.clip(0)]

    @cached_property
    def daily_rates(self) -> list[Floats]:
        return [self._change(1, ago) for ago in range(self._conventions.run_days, -1, -1)]

    @property
    def slow_change(self) -> Floats:
        days = self._conventions.slow_days
        return self._change(days) * (self._ages_days >= days)

    @property
    def two_months(self) -> tuple[Floats, Floats]:
        month, shortest = self._conventions.month_days, self._conventions.shortest_month_days
        first_days = (self._ages_days - month).clip(1, month)
        known = first_days >= shortest
        return self._change(month, month) * month / first_days * known, self._change(month) * known

    def rolling_months(self) -> Floats:
        month = self._conventions.month_days
        changes = self._values[:, month:] - self._values[:, :-month]
        return changes[:, self._at[..., None] + np.arange(-2 * month, -month)]

    def _change(self, days: int, ago: int = 0) -> Floats:
        return self._values[:, self._at - ago] - self._values[:, self._at - ago - days]
