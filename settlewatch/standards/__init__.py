"""The built-in limits: one file for each standard, and one `[[limit]]` table for each clause."""

import tomllib
from functools import cache
from math import inf
from operator import ne
from pathlib import Path

import msgspec
from msgspec import Struct, structs

LEVELS = ("grade2", "grade3", "grade4", "amber", "red")


class Scope(Struct, frozen=True, forbid_unknown_fields=True):
    """The buildings that a clause is for. The first three are keys of the site file."""

    construction: str | None = None
    compressibility: str | None = None
    criteria: str | None = None
    height_m: tuple[float, float] = (0, inf)  # above the first, up to the second
    storeys: tuple[float, float] = (0, inf)

    @property
    def conditions(self) -> int:
        return sum(map(ne, structs.astuple(self), structs.astuple(Scope()), strict=True))


class SameAs(Struct, frozen=True, forbid_unknown_fields=True):
    """A limit that follows another criterion's, also where the site file changes that one."""

    criterion: str
    level: str


# Text is a gradient such as "1/300", "off", or another level whose built-in value is meant.
type Value = float | str | SameAs | None


class Clause(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Limits of one criterion.

    Of two clauses for one level, that with more conditions holds, or else the later one.
    """

    criterion: str
    source: str
    grade2: Value = None
    grade3: Value = None
    grade4: Value = None
    amber: Value = None
    red: Value = None
    inclusive: bool = False  # reached at the value, rather than above it
    recalled: bool = False  # not read in the standard itself
    when: Scope = Scope()

    @property
    def repeats_a_level(self) -> bool:
        return any(getattr(self, level) in LEVELS for level in LEVELS)


@cache
def clauses() -> tuple[Clause, ...]:
    """Return every file's clauses, in the order in which they are applied."""
    found: list[Clause] = []
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        found += msgspec.convert(tomllib.loads(path.read_text())["limit"], list[Clause])
    return tuple(sorted(found, key=lambda clause: (clause.repeats_a_level, clause.when.conditions)))
