"""Each criterion once, as a function of a building's quantities.

The quantities are floats when the present is graded, and arrays when many forecast paths are.
"""

from settlewatch.criteria import cracks, rates, shape, tilt
from settlewatch.criteria.criterion import Criterion, RateCriterion, SizeCriterion, size_at_points
from settlewatch.domain.errors import SettlewatchError
from settlewatch.instruments import QUANTITIES
from settlewatch.standards import clauses

_DEFINED: dict[str, Criterion] = {
    name: each
    for module in (shape, tilt, cracks, rates)
    for name, each in vars(module).items()
    if isinstance(each, Criterion)
}
# A quantity with no function of its own is judged by its size at each point.
CRITERIA: frozendict[str, Criterion] = frozendict(
    {q.criterion: size_at_points(q) for q in QUANTITIES.values() if q.criterion not in _DEFINED}
    | _DEFINED
)
SIZE_CRITERIA = frozendict({n: c for n, c in CRITERIA.items() if isinstance(c, SizeCriterion)})
RATE_CRITERIA = frozendict({n: c for n, c in CRITERIA.items() if isinstance(c, RateCriterion)})

# A misspelt name would silently take a limit away.
if _unknown := {clause.criterion for clause in clauses()} - CRITERIA.keys():
    raise SettlewatchError(f"settlewatch/standards names {min(_unknown)!r}, which is no criterion.")
