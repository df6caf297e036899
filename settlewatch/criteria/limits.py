"""The limits in force: the standards' for a kind of building, and the site file's changes."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from msgspec import Struct, structs

from settlewatch.config.limits import Levels, Limits, Stage
from settlewatch.config.structure import Structure
from settlewatch.criteria.elementwise import Values
from settlewatch.domain.assessment import ROUNDING
from settlewatch.standards import LEVELS, Clause, SameAs, Scope, clauses

GRADE_LEVELS = {"grade2": 2, "grade3": 3, "grade4": 4}
TRIGGER_LEVELS = {"amber": 1, "red": 2}
_USUAL_STOREYS, _STOREY_M = 3, 3.0


class Threshold(Struct, frozen=True, order=True):
    value: float
    source: str = ""
    recalled: bool = False  # not read in the standard itself
    inclusive: bool = False  # reached at the value, rather than above it
    stated: bool = False  # by the site file

    @property
    def least_passing(self) -> float:
        """A size that was rounded to the limit is neither above nor below it."""
        return self.value * (1 - ROUNDING if self.inclusive else 1 + ROUNDING)

    def is_passed_by(self, size: Values) -> Values:
        return size >= self.least_passing


class Rule(Struct, frozen=True):
    """One criterion's limits at one place. Both lists are (grade or trigger rank, threshold)."""

    grades: list[tuple[int, Threshold]]
    triggers: list[tuple[int, Threshold]]
    first: Threshold

    def threshold_of(self, grade: int, trigger: int) -> Threshold | None:
        """Return the trigger's limit, or else the least that gives this grade or a worse one."""
        if trigger:
            return dict(self.triggers).get(trigger)
        return min((limit for level, limit in self.grades if level >= grade), default=None)


type _Table = dict[str, Threshold | None]  # by level; None where it is switched off


class Rules:
    """The limits in force. A point's own outrank the building's, and later stages earlier ones."""

    def __init__(self, structure: Structure, stages: Sequence[Stage]) -> None:
        self._clauses = [clause for clause in clauses() if _applies(clause.when, structure)]
        self._amber_share = structure.conventions.amber_share
        self._general = [structure.limits, *(s.limits for s in stages if not s.points)]
        self._own = {
            point.id: [point.limits, *(s.limits for s in stages if point.id in s.points)]
            for point in structure.points
        }
        self._own = {name: changes for name, changes in self._own.items() if any(changes)}
        self.vary = bool(self._own)  # from point to point
        self._known: dict[tuple[str, tuple[str, ...]], Rule | None] = {}

    def at(self, criterion: str, points: tuple[str, ...] = ()) -> Rule | None:
        """None where the criterion has no limit. Between points, the strictest rule holds."""
        key = criterion, points if self.vary else ()
        if key not in self._known:
            changes = [self._own[name] for name in points if name in self._own]
            changes = [own for own in changes if any(getattr(c, criterion, None) for c in own)]
            tables = [self._table(criterion, [*self._general, *own]) for own in changes or [[]]]
            rules = filter(None, map(_rule, tables))
            self._known[key] = min(rules, key=lambda rule: rule.first.value, default=None)
        return self._known[key]

    def _table(self, criterion: str, changes: list[Limits | None]) -> _Table:
        table: _Table = {}
        for clause in self._clauses:
            if clause.criterion == criterion:
                table |= self._thresholds(clause, table, changes)
        for change in changes:
            if levels := getattr(change, criterion, None):
                table |= _stated(levels, table)
        if red := table.get("red"):
            amber = structs.replace(red, value=round(red.value * self._amber_share, 9))
            table.setdefault("amber", amber)
        return table

    def _thresholds(
        self, clause: Clause, table: _Table, changes: list[Limits | None]
    ) -> Iterator[tuple[str, Threshold | None]]:
        def at(value: float) -> Threshold:
            return Threshold(value, clause.source, clause.recalled, clause.inclusive)

        for level in LEVELS:
            match getattr(clause, level):
                case float(value):
                    yield level, at(value)
                case "off":
                    yield level, None
                case str(other) if known := table.get(other):
                    yield level, at(known.value)
                case str(gradient):
                    yield level, at(float(1000 * Fraction(gradient)))
                case SameAs(criterion, other):
                    followed = self._table(criterion, changes).get(other)
                    yield (
                        level,
                        at(followed.value) if followed and not followed.stated else followed,
                    )


def _applies(scope: Scope, structure: Structure) -> bool:
    storeys = structure.storeys or _USUAL_STOREYS
    height_m = structure.height_m or storeys * _STOREY_M
    return (
        scope.construction in (None, structure.construction)
        and scope.compressibility in (None, structure.compressibility)
        and scope.criteria in (None, structure.criteria)
        and scope.height_m[0] < height_m <= scope.height_m[1]
        and scope.storeys[0] < storeys <= scope.storeys[1]
    )


def _rule(table: _Table) -> Rule | None:
    limits = {level: threshold for level, threshold in table.items() if threshold}
    if not limits:
        return None
    return Rule(
        [(rank, limits[level]) for level, rank in GRADE_LEVELS.items() if level in limits],
        [(rank, limits[level]) for level, rank in TRIGGER_LEVELS.items() if level in limits],
        min(limits.values()),
    )


def _stated(levels: Levels, before: _Table) -> _Table:
    stated: _Table = {}
    for level, value in structs.asdict(levels).items():
        if level != "source" and value is not None:
            old = before.get(level)
            source, inclusive = levels.source or "site file", old.inclusive if old else True
            threshold = Threshold(value, source, inclusive=inclusive, stated=True)
            stated[level] = None if value == "off" else threshold
    return stated
