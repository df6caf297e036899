"""Criteria on cracks and on sliding, which people log or crack gauges measure."""

from collections.abc import Iterator

from settlewatch.criteria.building import Building
from settlewatch.criteria.criterion import Measure, size_criterion
from settlewatch.criteria.elementwise import maximum, only_if, where
from settlewatch.instruments.crack import OPENING


@size_criterion("mm", {"no-inspection": lambda layout: layout.points[OPENING.name]})
def cracks(building: Building) -> Iterator[Measure]:
    """A crack gives more than grade 2 only while it grows, and then by its whole width."""
    for place, logged in building.inspections.cracks.items():
        yield Measure(
            logged.width_mm,
            logged.width_mm if logged.growing or logged.new else 0.0,
            (place,) if place else (),
            conditions={3: only_if(logged.growing)},
            min_grade=2 if logged.growing else 1,
        )
    for point, crack in building.cracks.items():
        if rule := building.rules.at("cracks", (point,)):
            opening_mm = building.values[OPENING.name][point]
            growing = rule.first.is_passed_by(crack.growth_mm - crack.uncertainty_mm)
            grown_mm = maximum(crack.width_mm, crack.growth_mm)
            yield Measure(
                where(growing, crack.width_mm, opening_mm),
                where(growing, grown_mm, opening_mm - crack.uncertainty_mm),
                (point,),
                conditions={3: only_if(growing)},
            )


@size_criterion("mm", otherwise="no-inspection")
def sliding(building: Building) -> Iterator[Measure]:
    for place, (size_mm, continuing) in building.inspections.sliding.items():
        points = (place,) if place else ()
        yield Measure(size_mm, size_mm, points, conditions={4: only_if(continuing)})
