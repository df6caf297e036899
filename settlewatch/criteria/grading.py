"""Measures against their limits: how near each is, and the findings that follow."""

from collections.abc import Iterable, Mapping
from math import inf

from msgspec import structs

from settlewatch.criteria import CRITERIA
from settlewatch.criteria.criterion import Measure
from settlewatch.criteria.elementwise import Values, minimum
from settlewatch.criteria.limits import Rule, Rules, Threshold
from settlewatch.domain.assessment import (
    LATCHED_FROM,
    ROUNDING,
    TRIGGER_RANK,
    Finding,
    Rank,
    Trigger,
)

TRIGGERS: tuple[Trigger, ...] = ("green", "amber", "red")
SAFE: Rank = (1, 0)


def utilisation(measure: Measure, limit: Values, grade: int = 1) -> Values:
    """Return how near a measure is to passing a limit: 1 or more means that it has.

    It is the least of the size over the limit, the significance, and the conditions of the
    `grade` that the limit gives. `limit` is a threshold's `least_passing`.
    """
    least = measure.size / limit
    if measure.significance is not inf:
        least = minimum(least, measure.significance)
    for lowest, ratio in measure.conditions.items():
        if grade >= lowest:
            least = minimum(least, ratio)
    return least


class Grader:
    """One pass over the criteria at the present time.

    `before` and `reached` hold the places that were and are beyond a limit. Such a place keeps its
    level until it is back under `release_share` of the limit, so that no finding flickers.
    """

    def __init__(self, rules: Rules, release_share: float, before: dict[str, Rank]) -> None:
        self.rules, self._release_share, self._before = rules, release_share, before
        self._quiet_share = release_share * (1 - 2 * ROUNDING)
        self.reached: dict[str, Rank] = {}
        self.points: dict[str, Rank] = {}

    def continued(self, before: dict[str, Rank]) -> Grader:
        """Return a grader for further criteria, which starts with what this one has reached."""
        grader = Grader(self.rules, self._release_share, before)
        grader.reached, grader.points = self.reached.copy(), self.points.copy()
        return grader

    def findings(self, measures: Mapping[str, Iterable[Measure]]) -> dict[str, Finding]:
        """Return each criterion's worst place."""
        return {
            criterion: finding
            for criterion, places in measures.items()
            if (finding := self._worst(criterion, places))
        }

    def _worst(self, criterion: str, measures: Iterable[Measure]) -> Finding | None:
        rules, vary, quiet_share = self.rules, self.rules.vary, self._quiet_share
        rule = rules.at(criterion)
        worst, worst_rank, worst_ratio, worst_trigger = None, SAFE, -1.0, 0
        for measure in measures:
            if vary:
                rule = rules.at(criterion, measure.points)
            if rule is None:
                continue
            first = rule.first.value
            ratio = abs(measure.value) / first
            if measure.size > first * quiet_share or measure.min_grade > 1:
                rank = self._rank(criterion, measure, rule)
                worst_trigger = max(worst_trigger, rank[1])
                if (rank, ratio) > (worst_rank, worst_ratio):
                    worst, worst_rank, worst_ratio = (measure, rule), rank, ratio
            elif ratio > worst_ratio and worst_rank == SAFE:
                worst, worst_ratio = (measure, rule), ratio
        if worst is None:
            return None
        finding = _finding(criterion, worst[0], worst[1], worst_rank)
        if worst_trigger > worst_rank[1]:
            return structs.replace(finding, trigger=TRIGGERS[worst_trigger], trigger_limit=None)
        return finding

    def _rank(self, criterion: str, measure: Measure, rule: Rule) -> Rank:
        place = " ".join((criterion, *measure.points))
        grade_before, trigger_before = self._before.get(place, SAFE)
        unmet = [lowest for lowest, ratio in measure.conditions.items() if ratio < 1]
        grade, trigger, highest = measure.min_grade, 0, min(unmet, default=5) - 1
        for level, threshold in rule.grades:
            level = min(level, highest)
            # A grade that latches needs no dead band.
            if self._passes(
                measure, threshold, level <= min(grade_before, LATCHED_FROM - 1), level
            ):
                grade = max(grade, level)
        for level, threshold in rule.triggers:
            if self._passes(measure, threshold, level <= trigger_before):
                trigger = level
        if grade >= LATCHED_FROM and grade > _grade_at_baseline(measure, rule):
            trigger = TRIGGER_RANK["red"]
        if (grade, trigger) != SAFE:
            self.reached[place] = (grade, trigger)
            for name in measure.points:
                self.points[name] = higher(self.points.get(name, SAFE), (grade, trigger))
        return grade, trigger

    def _passes(self, measure: Measure, threshold: Threshold, held: bool, grade: int = 1) -> bool:
        limit = threshold.least_passing * (self._release_share if held else 1)
        return measure.size >= limit and utilisation(measure, limit, grade) >= 1


def higher(first: Rank, second: Rank) -> Rank:
    return max(first[0], second[0]), max(first[1], second[1])


def severity(finding: Finding) -> tuple[int, int, float]:
    ratio = abs(finding.value) / finding.limit if finding.limit else 0.0
    return finding.grade, TRIGGER_RANK[finding.trigger], ratio


def _grade_at_baseline(measure: Measure, rule: Rule) -> int:
    size = measure.size_at_baseline
    return max((grade for grade, limit in rule.grades if limit.is_passed_by(size)), default=1)


def _finding(criterion: str, measure: Measure, rule: Rule, rank: Rank) -> Finding:
    (grade, trigger), threshold = rank, rule.first
    own = rule.threshold_of(grade, trigger) if trigger else None
    if grade > 1:
        threshold = next((limit for level, limit in rule.grades if level >= grade), threshold)
    elif own:
        threshold = own
    trigger_limit = None
    if own and own.value != threshold.value:
        trigger_limit = own.value if measure.size > own.value * (1 - ROUNDING) else None
    return Finding(
        criterion=criterion,
        points=measure.points,
        value=measure.value,
        limit=threshold.value,
        unit=CRITERIA[criterion].unit,
        grade=grade,
        trigger=TRIGGERS[trigger],
        source=threshold.source,
        recalled=threshold.recalled,
        trigger_limit=trigger_limit,
    )
