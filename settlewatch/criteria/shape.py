"""Criteria on the shape of the settlement."""

from collections.abc import Iterator

from settlewatch.criteria.building import Building
from settlewatch.criteria.criterion import (
    SETTLEMENT_POINTS,
    Measure,
    Requirements,
    size_criterion,
)

_NEIGHBOURS: Requirements = {**SETTLEMENT_POINTS, "no-coordinates": lambda at: at.lines}
_WALLS: Requirements = {**_NEIGHBOURS, "no-walls": lambda layout: layout.long_walls}


@size_criterion("mm/m", _NEIGHBOURS)
def slope(building: Building) -> Iterator[Measure]:
    """The difference of settlement between neighbours, over the distance between them."""
    settlement_mm = building.shape_mm
    for first, second, distance_m in building.layout.neighbours(settlement_mm):
        size = abs(settlement_mm[second] - settlement_mm[first]) / distance_m
        yield Measure(size, size, (first, second))


@size_criterion("mm/m", _WALLS)
def sagging(building: Building) -> Iterator[Measure]:
    """The angular distortion of each segment that lies below its wall's chord."""
    for segment in building.segments:
        size = segment.distortion_mm_per_m * (segment.sag_mm > 0)
        yield Measure(size, size, segment.points)


@size_criterion("mm/m", _WALLS)
def hogging(building: Building) -> Iterator[Measure]:
    """The angular distortion of each segment that lies above its wall's chord."""
    for segment in building.segments:
        size = segment.distortion_mm_per_m * (segment.sag_mm <= 0)
        yield Measure(size, size, segment.points)
