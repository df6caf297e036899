"""Criteria on the building's lean."""

from collections.abc import Iterator

from settlewatch.criteria.building import Building
from settlewatch.criteria.criterion import Measure, Requirements, size_criterion
from settlewatch.instruments.tilt import TILT

_SENSOR_OR_PLANE: Requirements = {
    "no-tilt-sensor": lambda at: at.points[TILT.name] or at.plane(dict.fromkeys(at.positions_m, 0))
}


@size_criterion("mm/m", _SENSOR_OR_PLANE)
def tilt_change(building: Building) -> Iterator[Measure]:
    for points, change in building.tilt_changes.items():
        yield Measure(size := abs(change), size, points)


@size_criterion(
    "mm/m", {"no-initial-tilt": lambda at: at.structure.initial_tilt_mm_per_m, **_SENSOR_OR_PLANE}
)
def total_tilt(building: Building) -> Iterator[Measure]:
    """The surveyed lean plus the change, as vectors."""
    for points, tilt in building.total_tilts.items():
        yield Measure(size := abs(tilt), size, points, size_at_baseline=abs(building.initial_tilt))


@size_criterion("mm/m", otherwise="no-inspection")
def tilt_with_cracks(building: Building) -> Iterator[Measure]:
    if building.inspections.severely_cracked(building.structure):
        for points, tilt in building.total_tilts.items():
            yield Measure(size := abs(tilt), size, points)
