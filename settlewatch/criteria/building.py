"""A building's quantities at one time, and the shape and lean that follow from them."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from settlewatch.criteria.elementwise import Values
from settlewatch.criteria.geometry import Layout
from settlewatch.criteria.inspections import Inspections
from settlewatch.criteria.limits import Rules
from settlewatch.instruments.tilt import TILT


class GaugedCrack(Struct, gc=False):
    width_mm: Values
    growth_mm: Values  # in the last two months
    uncertainty_mm: Values  # what the seasons may do to it


class Building:
    """`values` are changes since the baseline, by quantity and point.

    `shape_mm` holds the settlements that are current enough to be compared with each other.
    `failed` names the points that are silent or faulty.
    """

    def __init__(
        self,
        layout: Layout,
        rules: Rules,
        inspections: Inspections,
        values: Mapping[str, Mapping[str, Values]],
        shape_mm: Mapping[str, Values],
        failed: Collection[str],
        cracks: Mapping[str, GaugedCrack] = frozendict(),
    ) -> None:
        self.structure, self.layout, self.rules = layout.structure, layout, rules
        self.inspections, self.cracks = inspections, cracks
        self.values, self.shape_mm = values, shape_mm
        self.segments = layout.segments(shape_mm)
        self.plane = layout.plane(shape_mm)

        # In mm/m, by the points that give them. The plane stands in for failed tilt sensors.
        sensors = values[TILT.name]
        self.tilt_changes: dict[tuple[str, ...], Values] = {(n,): x for n, x in sensors.items()}
        if self.plane and all(name in failed for name in sensors):
            self.tilt_changes[tuple(layout.positions_m)] = self.plane.tilt_mm_per_m
        initial = self.structure.initial_tilt_mm_per_m
        self.initial_tilt = complex(*initial or (0.0, 0.0))
        self.total_tilts = {at: self.initial_tilt + x for at, x in self.tilt_changes.items()}
        if initial and not self.total_tilts:
            self.total_tilts[()] = self.initial_tilt
