"""The shape of a settlement: slopes, distortion along walls, and the plane that fits best."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from math import atan2, cos, dist, radians, sqrt
from operator import mul

from msgspec import Struct

from settlewatch.config.structure import Structure
from settlewatch.criteria.elementwise import Values
from settlewatch.instruments import QUANTITIES

type Position = tuple[float, float]
type Wall = list[tuple[str, float]]  # each point, with its distance along the wall in m

_CORNER_DEG = 30
_MIN_NEIGHBOUR_M = 2.0  # closer points, unless a wall joins them, would turn noise into slope
_MIN_BREADTH_M = 1.0  # the standard deviation of the points across their longest direction


class Segment(Struct, gc=False):
    """A wall between two neighbouring points, against the chord between the wall's ends."""

    points: tuple[str, ...]
    distortion_mm_per_m: Values  # angular distortion: its slope less the chord's
    sag_mm: Values  # of its middle below the chord
    deflection_mm_per_m: Values  # of its second point below the chord, over the wall's length


class Plane(Struct):
    tilt_mm_per_m: Values
    breadth_m: float
    offsets_m: Sequence[Position]  # of the points from their centre
    settlements_mm: Sequence[Values]

    def residual_mm(self) -> float:
        """Return the largest departure of a measured point from the plane."""
        b, c = self.tilt_mm_per_m.real, self.tilt_mm_per_m.imag
        middle_mm = sum(self.settlements_mm) / len(self.settlements_mm)
        points = zip(self.offsets_m, self.settlements_mm, strict=True)
        return max([abs(value - middle_mm - b * x - c * y) for (x, y), value in points])


def wall_segments(wall: Wall, settlement_mm: Mapping[str, Values]) -> Iterator[Segment]:
    """Points without a value are passed over. A wall needs three with one."""
    known = [(name, at_m, settlement_mm[name]) for name, at_m in wall if name in settlement_mm]
    if len(known) < 3:
        return
    (before, start_m, start_mm), (_, end_m, end_mm) = known[0], known[-1]
    tilt = (end_mm - start_mm) / (end_m - start_m)
    before_m, before_mm = start_m, 0.0
    for name, at_m, value_mm in known[1:]:
        offset_mm = value_mm - start_mm - tilt * (at_m - start_m)
        distortion = abs(offset_mm - before_mm) / (at_m - before_m)
        sag_mm, deflection = (offset_mm + before_mm) / 2, offset_mm / (end_m - start_m)
        yield Segment((before, name), distortion, sag_mm, deflection)
        before, before_m, before_mm = name, at_m, offset_mm


class PlaneFitter:
    """Least squares for s = a + b x + c y, solved once for a set of positions."""

    def __init__(self, positions_m: Sequence[Position]) -> None:
        centre_m = sum(complex(*at) for at in positions_m) / len(positions_m)
        self._offsets_m = offsets_m = [
            (x - centre_m.real, y - centre_m.imag) for x, y in positions_m
        ]
        xx = sum(x * x for x, _ in offsets_m)
        yy = sum(y * y for _, y in offsets_m)
        xy = sum(x * y for x, y in offsets_m)
        least = (xx + yy) / 2 - sqrt(((xx - yy) / 2) ** 2 + xy * xy)
        self._breadth_m = sqrt(max(least, 0.0) / len(positions_m))
        self._weights = [
            complex(x * yy - y * xy, y * xx - x * xy) / (xx * yy - xy * xy)
            for x, y in offsets_m
            if self._breadth_m >= _MIN_BREADTH_M
        ]

    def fit(self, settlements_mm: Sequence[Values]) -> Plane | None:
        """None where the points are nearly in line."""
        if not self._weights:
            return None
        tilt = sum(map(mul, self._weights, settlements_mm, strict=True))
        return Plane(tilt, self._breadth_m, self._offsets_m, settlements_mm)


class Layout:
    """Which points a structure has, and where its settlement points are."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        # By quantity. A reference is no part of the building.
        self.points: dict[str, list[str]] = {quantity: [] for quantity in QUANTITIES}
        for point in sorted(structure.points, key=lambda point: point.instrument.order):
            if not point.reference:
                self.points[point.instrument.quantity.name].append(point.id)
        self.positions_m = {
            point.id: point.position_m
            for point in structure.points
            if point.position_m and point.settles and not point.tied_to
        }
        placed = [[name for name in wall if name in self.positions_m] for wall in structure.walls]
        self.walls = [wall for names in placed for wall in self._straight_runs(names)]
        self.long_walls = [wall for wall in self.walls if len(wall) > 2]
        self.lines = self.walls + self._nearest_pairs({n for w in self.walls for n, _ in w})
        self._fitter: tuple[list[str], PlaneFitter] | None = None

    def neighbours(self, known: Collection[str]) -> Iterator[tuple[str, str, float]]:
        """Each pair and the metres between them, passing over points that are not known."""
        for line in self.lines:
            before, before_m = None, 0.0
            for name, at_m in line:
                if name in known:
                    if before is not None:
                        yield before, name, at_m - before_m
                    before, before_m = name, at_m

    def segments(self, settlement_mm: Mapping[str, Values]) -> list[Segment]:
        return [*wall_segments(wall, settlement_mm) for wall in self.long_walls]

    def plane(self, settlement_mm: Mapping[str, Values]) -> Plane | None:
        names = [name for name in self.positions_m if name in settlement_mm]
        if len(names) < 3:
            return None
        if self._fitter is None or self._fitter[0] != names:
            self._fitter = names, PlaneFitter([self.positions_m[name] for name in names])
        return self._fitter[1].fit([settlement_mm[name] for name in names])

    def _straight_runs(self, names: list[str]) -> Iterator[Wall]:
        """Split at corners, round which a rigid tilt would look like distortion."""
        run = names[:1]
        for name in names[1:]:
            if self.positions_m[name] == self.positions_m[run[-1]]:
                continue
            if len(run) > 1:
                turn = self._heading(run[-1], name) - self._heading(run[-2], run[-1])
                if cos(turn) < cos(radians(_CORNER_DEG)):
                    yield self._measured(run)
                    run = run[-1:]
            run.append(name)
        if len(run) > 1:
            yield self._measured(run)

    def _heading(self, start: str, end: str) -> float:
        (x0, y0), (x1, y1) = self.positions_m[start], self.positions_m[end]
        return atan2(y1 - y0, x1 - x0)

    def _measured(self, names: Sequence[str]) -> Wall:
        steps_m = (dist(self.positions_m[a], self.positions_m[b]) for a, b in pairwise(names))
        return list(zip(names, accumulate(steps_m, initial=0.0), strict=True))

    def _nearest_pairs(self, on_walls: set[str]) -> list[Wall]:
        """Each point that is on no wall, with its two nearest neighbours."""
        pairs = set()
        for name, here in self.positions_m.items():
            if name not in on_walls:
                others = [(dist(here, there), other) for other, there in self.positions_m.items()]
                near = sorted(pair for pair in others if pair[0] >= _MIN_NEIGHBOUR_M)[:2]
                pairs |= {tuple(sorted((name, other))) for _, other in near}
        return [self._measured(pair) for pair in sorted(pairs)]
