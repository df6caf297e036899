"""Labelled days for the grade model: a history goes through the real assessor."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC
from itertools import groupby

import numpy as np

from settlewatch.assess.assessor import Assessor
from settlewatch.domain.journal import Entry
from settlewatch.domain.record import sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import to_datetime
from settlewatch.engine.daily_building import daily_building
from settlewatch.engine.timeline import Timeline
from settlewatch.forecast.daily_building import DailyBuilding
from settlewatch.forecast.grade.examples import UNKNOWN, Examples
from settlewatch.forecast.grade.inputs import inputs_of
from settlewatch.forecast.grade.required_rates import HORIZONS_DAYS
from settlewatch.simulation.population import draw_member

# Seeds of simulated buildings. No set reaches into the next.
PRETRAINING, REHEARSAL, CHECKING, SCORING = 0, 1_000_000, 2_000_000, 3_000_000
SIMULATED_EVERY_DAYS = 2  # successive days are nearly alike

type Watcher = Callable[[Assessor], None]


def examples_of(
    assessor: Assessor,
    sweeps: Iterable[Sweep],
    entries: Sequence[Entry] = (),
    *,
    every_days: int = 1,
    watch: Watcher | None = None,
) -> Examples | None:
    """Each day's inputs come from the readings up to that day. `watch` sees each example's day."""
    grades: dict[int, int] = {}
    buildings: dict[int, DailyBuilding] = {}
    due = 0
    for day in _days(assessor, sweeps, entries):
        now = assessor.latest()
        if now.grade is None or now.data == "unknown":
            continue
        grades[day] = now.grade
        if day >= due and (building := daily_building(assessor)):
            buildings[day], due = building, day + every_days
            if watch:
                watch(assessor)
    return labelled(buildings, grades) if buildings else None


def simulated_examples(
    seed: int, every_days: int = SIMULATED_EVERY_DAYS, watch: Watcher | None = None
) -> Examples | None:
    member = draw_member(seed)
    structure = member.world.structure
    sweeps = sweeps_of(structure.id, member.world.record(member.times_ms))
    return examples_of(Assessor(structure, UTC), sweeps, every_days=every_days, watch=watch)


def labelled(buildings: dict[int, DailyBuilding], grades: dict[int, int]) -> Examples:
    days = list(grades)

    def coming(day: int, ahead: int) -> int:
        """Between surveys, the last one's grade stands."""
        read = days[bisect_right(days, day + ahead) - 1]
        return grades[read] if read > day and day + ahead <= days[-1] else UNKNOWN

    sequences, summaries = zip(*map(inputs_of, buildings.values()), strict=True)
    return Examples(
        sequence=np.array(sequences, np.float16),
        summary=np.array(summaries, np.float16),
        day=np.array(list(buildings)),
        grade=np.array([building.grade for building in buildings.values()]),
        floor=np.array([building.floor for building in buildings.values()]),
        coming=np.array([[coming(day, ahead) for ahead in HORIZONS_DAYS] for day in buildings]),
    )


def _days(assessor: Assessor, sweeps: Iterable[Sweep], entries: Sequence[Entry]) -> Iterator[int]:
    """Stops after the last sweep of each local day that has a usable reading."""
    timeline, reading_ms = Timeline(assessor, entries, None), None
    for day, group in groupby(sweeps, lambda s: to_datetime(s.time_ms, assessor.zone).toordinal()):
        *_, (_, assessment) = timeline.through(group)
        if assessment.reading_ms != reading_ms:
            reading_ms = assessment.reading_ms
            yield day
