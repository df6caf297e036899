"""The criteria as data: built-in limits for a kind of building, and the site file's changes."""

from collections.abc import Sequence

from msgspec import Struct, structs

from settlewatch.config.limits import Levels, Limits, Stage
from settlewatch.config.structure import Structure

GRADE_LEVELS = {"grade2": 2, "grade3": 3, "grade4": 4}
TRIGGER_LEVELS = {"amber": 1, "red": 2}
STOREY_M = 3.0

# GB 50007 table 5.3.4, in mm/m, on soil of low or medium and of high compressibility.
_ALLOWED_SLOPE = {"infill": (0.7, 1.0), "flexible": (5.0, 5.0)}
_USUAL_SLOPE = (2.0, 3.0)


class Threshold(Struct, frozen=True, order=True):
    value: float
    source: str
    recalled: bool = False  # not read in the standard itself
    inclusive: bool = False  # reached at the value, rather than above it


type Thresholds = dict[str, Threshold]  # by level


class Rule(Struct, frozen=True):
    """One criterion's limits at one place. Both lists are (grade or trigger rank, threshold)."""

    grades: list[tuple[int, Threshold]]
    triggers: list[tuple[int, Threshold]]
    first: Threshold


UNITS = {
    "total_tilt": "mm/m",
    "tilt_with_cracks": "mm/m",
    "tilt_change": "mm/m",
    "tilt_rate": "mm/m/day",
    "tilt_growth": "mm/m/month",
    "settlement": "mm",
    "slope": "mm/m",
    "sagging": "mm/m",
    "hogging": "mm/m",
    "daily_rate": "mm/day",
    "sustained_rate": "mm/day",
    "slow_rate": "mm/day",
    "monthly_rate": "mm/month",
    "sliding": "mm",
    "cracks": "mm",
}
_OWN = "Settlewatch"
_RANKIN = "Rankin 1988"
_JGJ_125 = "JGJ 125-2016 4.2"
_GB_50007 = "GB 50007-2011 5.3.4"
_GB_50292 = "GB 50292-2015 7.2.3"
_GB_50497 = "GB 50497-2019 8.0.5"
_GB_50911 = "GB 50911-2013 9.3.1"
_EUROCODE = "Eurocode 7 annex H"
_SKEMPTON = "Skempton and MacDonald"


def built_in(structure: Structure) -> dict[str, Thresholds]:
    slope = _ALLOWED_SLOPE.get(structure.construction, _USUAL_SLOPE)
    allowed = Threshold(slope[structure.compressibility == "high"], _GB_50007)
    damage = {
        "grade3": Threshold(1000 / 300, _SKEMPTON),
        "grade4": Threshold(1000 / 150, _EUROCODE),
    }
    table = {
        "total_tilt": _total_tilt(structure),
        "tilt_with_cracks": {"grade4": Threshold(10.0, _JGJ_125, recalled=True)},
        "tilt_change": {
            "grade2": Threshold(2.0, _GB_50497, inclusive=True),
            "grade3": Threshold(5.0, _RANKIN, recalled=True, inclusive=True),
            "red": Threshold(2.0, _GB_50497, inclusive=True),
        },
        "tilt_rate": {"grade2": Threshold(0.1, _GB_50497), "red": Threshold(0.1, _GB_50497)},
        "tilt_growth": {},
        "settlement": {
            "grade2": Threshold(10.0, _RANKIN, recalled=True, inclusive=True),
            "grade3": Threshold(50.0, _RANKIN, recalled=True, inclusive=True),
            "red": Threshold(20.0, _GB_50911, inclusive=True),
        },
        "slope": {"grade2": allowed, "red": structs.replace(allowed, inclusive=True)},
        "sagging": {"grade2": Threshold(2.0, _EUROCODE), **damage},
        "hogging": {"grade2": Threshold(1.0, _EUROCODE), **damage},
        "daily_rate": {
            "grade2": Threshold(1.0, _GB_50911),
            "grade3": Threshold(2.0, _JGJ_125, recalled=True),
            "red": Threshold(2.0, _GB_50911, inclusive=True),
        },
        "sustained_rate": {"grade4": Threshold(2.0, _JGJ_125, recalled=True)},
        "slow_rate": {"grade2": Threshold(0.04, "JGJ 8-2016", recalled=True)},
        "monthly_rate": {
            "grade3": Threshold(2.0, _GB_50292, recalled=True),
            "grade4": Threshold(4.0, _JGJ_125, recalled=True),
        },
        "sliding": dict.fromkeys(("grade3", "grade4"), Threshold(10.0, _JGJ_125, recalled=True)),
        "cracks": {
            "grade2": Threshold(0.2, _GB_50497, inclusive=True),
            "grade3": Threshold(5.0, _GB_50292, recalled=True),
        },
    }
    if _height_m(structure) > 24 or (structure.storeys or 0) > 6:
        table["tilt_growth"] = {"grade4": Threshold(0.5, _JGJ_125, recalled=True)}
    if structure.criteria == "strict":
        table["slope"]["grade3"] = Threshold(allowed.value, _GB_50292, recalled=True)
        table["hogging"]["grade3"] = Threshold(1000 / 600, _OWN)
        table["hogging"]["grade4"] = Threshold(1000 / 300, _EUROCODE)
    return table


def _height_m(structure: Structure) -> float:
    return structure.height_m or (structure.storeys or 3) * STOREY_M


def _total_tilt(structure: Structure) -> Thresholds:
    height_m = _height_m(structure)
    grade3 = Threshold(10.0, "BRE Digest 475", recalled=True)
    if height_m <= 24:
        # Without a count of storeys, the stricter limit.
        allowed, dangerous = 4.0, 30.0 if structure.storeys in (1, 2) else 20.0
    elif height_m <= 60:
        allowed, grade3, dangerous = 3.0, Threshold(5.0, _OWN), 7.0
    else:
        allowed, grade3, dangerous = 2.5 if height_m <= 100 else 2.0, Threshold(3.5, _OWN), 5.0
    return {
        "grade2": Threshold(allowed, _GB_50007),
        "grade3": grade3,
        "grade4": Threshold(dangerous, _JGJ_125, recalled=True),
    }


class Rules:
    """The limits in force. A point's own outrank the building's, and later stages earlier ones."""

    def __init__(self, structure: Structure, stages: Sequence[Stage]) -> None:
        self._built_in = built_in(structure)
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
            rules = [self._rule(criterion, [*self._general, *own]) for own in changes or [[]]]
            self._known[key] = min(filter(None, rules), key=lambda r: r.first.value, default=None)
        return self._known[key]

    def _rule(self, criterion: str, changes: list[Limits | None]) -> Rule | None:
        table: dict[str, Threshold | None] = dict(self._built_in[criterion])
        if criterion == "sustained_rate":
            table |= self._follow_daily_rate(changes)
        for change in changes:
            if levels := getattr(change, criterion, None):
                table |= _stated(levels, table)
        if red := table.get("red"):
            amber = structs.replace(red, value=round(red.value * self._amber_share, 9))
            table.setdefault("amber", amber)
        limits = {level: threshold for level, threshold in table.items() if threshold}
        if not limits:
            return None
        return Rule(
            [(rank, limits[level]) for level, rank in GRADE_LEVELS.items() if level in limits],
            [(rank, limits[level]) for level, rank in TRIGGER_LEVELS.items() if level in limits],
            min(limits.values()),
        )

    def _follow_daily_rate(self, changes: list[Limits | None]) -> dict[str, Threshold | None]:
        """Several days at the daily rate's amber level are red, and at its grade 3 are grade 4."""
        daily = self._rule("daily_rate", changes)
        amber = dict(daily.triggers).get(1) if daily else None
        if amber and amber.source == _GB_50911:
            amber = Threshold(amber.value, "GB 50497-2019 8.0.4", recalled=True)
        return {"grade4": dict(daily.grades).get(3) if daily else None, "red": amber, "amber": None}


def _stated(levels: Levels, before: dict[str, Threshold | None]) -> dict[str, Threshold | None]:
    stated: dict[str, Threshold | None] = {}
    for level, value in structs.asdict(levels).items():
        if level != "source" and value is not None:
            old = before.get(level)
            source, inclusive = levels.source or "site file", old.inclusive if old else True
            stated[level] = None if value == "off" else Threshold(value, source, False, inclusive)
    return stated
