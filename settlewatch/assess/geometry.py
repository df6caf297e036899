"""The shape of a settlement: slopes, distortion along walls, and the plane that fits best."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from math import atan2, cos, dist, radians, sqrt

from msgspec import Struct

from settlewatch.assess.robust import mean
from settlewatch.config.structure import Structure

type Position = tuple[float, float]
type Wall = list[tuple[str, float]]  # each point, with its distance along the wall in m

_CORNER_DEG = 30
_MIN_NEIGHBOUR_M = 2.0  # closer points, unless a wall joins them, would turn noise into slope
_MIN_BREADTH_M = 1.0  # the standard deviation of the points across their longest direction


class Bend(Struct, gc=False):
    """The worst segment of a wall that bends one way."""

    distortion_mm_per_m: float
    points: tuple[str, ...]


class WallShape(Struct, gc=False):
    sagging: Bend
    hogging: Bend
    deflection_mm_per_m: float  # positive when sagging


class Plane(Struct, gc=False):
    origin_mm: float
    x_mm_per_m: float
    y_mm_per_m: float
    residual_mm: float  # the largest
    breadth_m: float


def wall_shape(wall: Wall, settlement_mm: Mapping[str, float]) -> WallShape | None:
    """Angular distortion is slope less rigid tilt. It needs three points with a value."""
    known = [(name, at_m, settlement_mm[name]) for name, at_m in wall if name in settlement_mm]
    if len(known) < 3:
        return None
    (first, start_m, start_mm), (last, end_m, end_mm) = known[0], known[-1]
    tilt = (end_mm - start_mm) / (end_m - start_m)
    sagging = hogging = Bend(0.0, (first, last))
    before, before_m, before_mm, deflection_mm = first, start_m, 0.0, 0.0
    for name, at_m, value_mm in known[1:]:
        offset_mm = value_mm - start_mm - tilt * (at_m - start_m)
        distortion = abs(offset_mm - before_mm) / (at_m - before_m)
        if offset_mm + before_mm > 0:
            if distortion > sagging.distortion_mm_per_m:
                sagging = Bend(distortion, (before, name))
        elif distortion > hogging.distortion_mm_per_m:
            hogging = Bend(distortion, (before, name))
        if abs(offset_mm) > abs(deflection_mm):
            deflection_mm = offset_mm
        before, before_m, before_mm = name, at_m, offset_mm
    return WallShape(sagging, hogging, deflection_mm / (end_m - start_m))


class PlaneFitter:
    """Least squares for s = a + b x + c y, solved once for a set of positions."""

    def __init__(self, positions_m: Sequence[Position]) -> None:
        self._centre_m = mean([x for x, _ in positions_m]), mean([y for _, y in positions_m])
        self._offsets_m = [(x - self._centre_m[0], y - self._centre_m[1]) for x, y in positions_m]
        xx = sum(x * x for x, _ in self._offsets_m)
        yy = sum(y * y for _, y in self._offsets_m)
        xy = sum(x * y for x, y in self._offsets_m)
        least = (xx + yy) / 2 - sqrt(((xx - yy) / 2) ** 2 + xy * xy)
        self._breadth_m = sqrt(max(least, 0.0) / len(positions_m))
        self._moments = xx, yy, xy

    def fit(self, settlements_mm: Sequence[float]) -> Plane | None:
        """None where the points are nearly in line."""
        if self._breadth_m < _MIN_BREADTH_M:
            return None
        xx, yy, xy = self._moments
        pairs = list(zip(self._offsets_m, settlements_mm, strict=True))
        xs = ys = 0.0
        for (x, y), value in pairs:
            xs += x * value
            ys += y * value
        determinant = xx * yy - xy * xy
        b, c = (xs * yy - ys * xy) / determinant, (ys * xx - xs * xy) / determinant
        middle = mean(settlements_mm)
        residual_mm = max([abs(value - middle - b * x - c * y) for (x, y), value in pairs])
        origin_mm = middle - b * self._centre_m[0] - c * self._centre_m[1]
        return Plane(origin_mm, b, c, residual_mm, self._breadth_m)


class Layout:
    """Where a structure's settlement points are."""

    def __init__(self, structure: Structure) -> None:
        self.positions_m = {
            point.id: point.position_m
            for point in structure.points
            if point.position_m and point.kind in ("level", "settlement") and not point.tied_to
        }
        placed = [[name for name in wall if name in self.positions_m] for wall in structure.walls]
        self.walls = [wall for names in placed for wall in self._straight_runs(names)]
        self.long_walls = [wall for wall in self.walls if len(wall) > 2]
        self._lines = self.walls + self._nearest_pairs({n for w in self.walls for n, _ in w})
        self._fitter: tuple[list[str], PlaneFitter] | None = None

    def slopes(self, settlement_mm: Mapping[str, float]) -> list[tuple[float, tuple[str, str]]]:
        """In mm/m between neighbours, passing over points without a value."""
        slopes = []
        for wall in self._lines:
            before, before_m = None, 0.0
            for name, at_m in wall:
                if name in settlement_mm:
                    if before is not None:
                        change_mm = abs(settlement_mm[name] - settlement_mm[before])
                        slopes.append((change_mm / (at_m - before_m), (before, name)))
                    before, before_m = name, at_m
        return slopes

    def plane(self, settlement_mm: Mapping[str, float]) -> Plane | None:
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
