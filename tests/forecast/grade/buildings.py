"""Buildings read once a day, whose movement is given by a formula."""

from datetime import UTC

import numpy as np

from settlewatch.assess.assessor import Assessor
from settlewatch.config.structure import Point, Structure
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, HOUR_MS
from settlewatch.engine.grade_ahead import grade_outlooks
from settlewatch.engine.timeline import outlooks_of

START_MS = 20_000 * DAY_MS + 9 * HOUR_MS


def wall(count=3, spacing_m=20.0, **settings):
    points = tuple(
        Point(id=f"P{index}", kind="settlement", x_m=index * spacing_m, y_m=0.0)
        for index in range(count)
    )
    settings = {"works": True, "walls": (tuple(point.id for point in points),)} | settings
    return Structure(id="house", storeys=3, points=points, **settings)


def sweeps(structure, days, settlement_mm, noise_mm=0.03):
    """`settlement_mm(day)` gives one value for all the points, or one for each."""
    rng, count = np.random.default_rng(0), len(structure.points)
    for day in range(days + 1):
        values = settlement_mm(day) + rng.normal(0, noise_mm, count)
        pairs = zip(structure.points, values.tolist(), strict=True)
        yield Sweep(
            "house", START_MS + day * DAY_MS, {p.id: {"settlement_mm": v} for p, v in pairs}
        )


def assessed(structure, *arguments, **options):
    assessor = Assessor(structure, UTC)
    for sweep in sweeps(structure, *arguments, **options):
        assessor.step(sweep)
    return assessor


def ahead(assessor, weights=None):
    return grade_outlooks(assessor, outlooks_of(assessor), weights)
