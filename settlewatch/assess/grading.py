"""Measures against their limits: findings, with a dead band so that none flickers."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, structs

from settlewatch.assess.criteria import UNITS, Rule, Rules, Threshold
from settlewatch.domain.assessment import ROUNDING, TRIGGER_RANK, Finding, Trigger

TRIGGERS: tuple[Trigger, ...] = ("green", "amber", "red")
type Rank = tuple[int, int]  # grade, and 0 to 2 for the trigger
SAFE: Rank = (1, 0)


class Measure(Struct, gc=False):
    """One criterion's value at one place."""

    points: tuple[str, ...]
    value: float
    sure: float  # as much of its size as noise and weather cannot explain
    max_grade: int = 4  # where the higher grades have a further condition that is not met
    min_grade: int = 1
    old_grade: int = 1  # at the baseline; only a rise above it turns the trigger red


class Grader:
    """One pass over the criteria. `before` and `reached` hold the places beyond a limit."""

    def __init__(self, rules: Rules, release_share: float, before: dict[str, Rank]) -> None:
        self._rules, self._release_share, self._before = rules, release_share, before
        self._quiet_share = release_share * (1 - 2 * ROUNDING)
        self.reached: dict[str, Rank] = {}
        self.points: dict[str, Rank] = {}

    def findings(self, measures: Mapping[str, list[Measure]]) -> dict[str, Finding]:
        return {
            criterion: finding
            for criterion, places in measures.items()
            if places and (finding := self._worst(criterion, places))
        }

    def _worst(self, criterion: str, measures: Iterable[Measure]) -> Finding | None:
        rules = self._rules
        rule = rules.at(criterion)
        worst, worst_rank, worst_share, worst_trigger = None, SAFE, -1.0, 0
        for measure in measures:
            if rules.vary:
                rule = rules.at(criterion, measure.points)
            if rule is None:
                continue
            rank, first = SAFE, rule.first.value
            if measure.sure > first * self._quiet_share or measure.min_grade > 1:
                rank = self._rank(criterion, measure, rule)
                worst_trigger = max(worst_trigger, rank[1])
            share = abs(measure.value) / first
            if (share > worst_share and rank == worst_rank) or rank > worst_rank:
                worst, worst_rank, worst_share = (measure, rule), rank, share
        if worst is None:
            return None
        finding = _finding(criterion, worst[0], worst[1], worst_rank)
        if worst_trigger > worst_rank[1]:
            return structs.replace(finding, trigger=TRIGGERS[worst_trigger], trigger_limit=None)
        return finding

    def _rank(self, criterion: str, measure: Measure, rule: Rule) -> Rank:
        place = " ".join((criterion, *measure.points))
        grade_before, trigger_before = self._before.get(place, SAFE)
        # Grades 3 and 4 have no dead band, since they stand until a sign-off anyway.
        grade = self._level(rule.grades, measure.sure, min(grade_before, 2), measure.max_grade)
        grade = max(grade, measure.min_grade)
        trigger = self._level(rule.triggers, measure.sure, trigger_before, 2)
        if grade >= 3 and grade > measure.old_grade:
            trigger = 2
        if (grade, trigger) != SAFE:
            self.reached[place] = (grade, trigger)
            for name in measure.points:
                self.points[name] = higher(self.points.get(name, SAFE), (grade, trigger))
        return grade, trigger

    def _level(self, levels: list[tuple[int, Threshold]], size: float, held: int, top: int) -> int:
        reached = 0
        for level, threshold in levels:
            standing = min(level, top) <= held
            if passes(size / self._release_share if standing else size, threshold):
                reached = min(level, top)
        return reached


def passes(size: float, threshold: Threshold) -> bool:
    return size > threshold.value * (1 - ROUNDING if threshold.inclusive else 1 + ROUNDING)


def higher(first: Rank, second: Rank) -> Rank:
    return max(first[0], second[0]), max(first[1], second[1])


def rank_of(finding: Finding) -> Rank:
    return finding.grade, TRIGGER_RANK[finding.trigger]


def severity(finding: Finding) -> tuple[int, int, float]:
    share = abs(finding.value) / finding.limit if finding.limit else 0.0
    return finding.grade, TRIGGER_RANK[finding.trigger], share


def _finding(criterion: str, measure: Measure, rule: Rule, rank: Rank) -> Finding:
    (grade, trigger), threshold = rank, rule.first
    if grade > 1:
        threshold = next((limit for level, limit in rule.grades if level >= grade), threshold)
    elif trigger:
        threshold = dict(rule.triggers)[trigger]
    trigger_limit = None
    if trigger and (own := dict(rule.triggers).get(trigger)) and own.value != threshold.value:
        trigger_limit = own.value if measure.sure > own.value * (1 - ROUNDING) else None
    return Finding(
        criterion=criterion,
        points=measure.points,
        value=measure.value,
        limit=threshold.value,
        unit=UNITS[criterion],
        grade=grade,
        trigger=TRIGGERS[trigger],
        source=threshold.source,
        recalled=threshold.recalled,
        trigger_limit=trigger_limit,
    )
