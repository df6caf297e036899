"""Pretrain the grade model on simulated buildings, and fine-tune it on a site's history."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np

from settlewatch.assess.assessor import Assessor
from settlewatch.config.site import Site
from settlewatch.config.structure import Structure
from settlewatch.domain.errors import InputError
from settlewatch.domain.record import Series, sweeps_of
from settlewatch.domain.sweeps import Sweep
from settlewatch.domain.times import DAY_MS, MINUTE_MS, now_ms
from settlewatch.engine.examples import (
    CHECKING,
    PRETRAINING,
    REHEARSAL,
    examples_of,
    simulated_examples,
)
from settlewatch.forecast.grade import weights as stored
from settlewatch.forecast.grade.examples import Examples, join, score
from settlewatch.forecast.grade.model import Weights, chances
from settlewatch.forecast.grade.verdict import Comparison, objection
from settlewatch.store.base import Store
from settlewatch.store.documents import read_summaries
from settlewatch.store.windows import windows
from settlewatch.workers.training.site_weights import weights_path
lazy from settlewatch.forecast.grade import fitting
lazy from settlewatch.forecast.grade.fitting import fine_tune

type Optimiser = Literal["adam", "adagrad"]
type Progress = Callable[[str], None]

LEAST_HISTORY_DAYS = 75

_TRAINING_SHARE = 0.7
_LEAST_TRAINING, _LEAST_VALIDATION = 20, 10  # days whose outcome is known
# The model reads daily values, which denser readings hardly change.
_SPACING_MS = 30 * MINUTE_MS


@dataclass(frozen=True)
class Decision:
    outcome: Literal["replaced", "kept", "too-little-history"]
    reason: str
    path: str | None = None  # of the site's weights, if it has any
    validated_from: date | None = None
    site: Comparison | None = None  # the weights in use, and the new ones
    simulated: Comparison | None = None  # the shipped weights, and the new ones


def pretrain(path: Path, buildings: int, optimiser: Optimiser, progress: Progress) -> int:
    """Write new weights to `path`; return how many days they learnt from."""
    examples = population(PRETRAINING, buildings, progress)
    weights = fitting.pretrain(
        fitting.build(examples),
        examples,
        optimiser=optimiser,
        progress=lambda epoch, loss: progress(f"Epoch {epoch}: loss {loss:.4f}"),
    )
    stored.save(weights, path)
    return len(examples)


def population(first_seed: int, buildings: int, progress: Progress) -> Examples:
    parts = []
    for index in range(buildings):
        if index % 50 == 0:
            progress(f"Simulating building {index + 1} of {buildings}")
        if found := simulated_examples(first_seed + index):
            parts.append(found)
    return join(parts)


def tune(
    site: Site,
    store: Store,
    *,
    buildings: int,
    simulated: int,
    optimiser: Optimiser,
    progress: Progress,
) -> Decision:
    """Always starts from the shipped weights, so that errors cannot build up from run to run."""
    path = weights_path(site)
    in_use = _own_weights(path, progress)
    own_path = str(path) if in_use else None
    history = _history(site, store, buildings, progress)
    if history is None:
        reason = f"Fine-tuning needs a building with {LEAST_HISTORY_DAYS} days of readings."
        return Decision("too-little-history", reason, own_path)
    cut = int(np.quantile(history.day, _TRAINING_SHARE))
    early, late = history.before(cut), history.where(history.day >= cut)
    counts = [int(part.asked.any(axis=(1, 2)).sum()) for part in (early, late)]
    if counts[0] < _LEAST_TRAINING or counts[1] < _LEAST_VALIDATION:
        reason = (
            f"Fine-tuning needs {_LEAST_TRAINING} days to learn from and {_LEAST_VALIDATION} later "
            f"ones to validate on, each below grade 4 and with readings a week later. "
            f"There are {counts[0]} and {counts[1]}."
        )
        return Decision("too-little-history", reason, own_path)

    shipped = stored.shipped()
    new = fine_tune(shipped, early, population(REHEARSAL, simulated // 2, progress), optimiser)
    on_site = _compare(in_use or shipped, new, late)
    on_simulated = _compare(shipped, new, population(CHECKING, simulated // 2, progress))
    evidence = date.fromordinal(cut), on_site, on_simulated
    if refusal := objection(on_site, on_simulated):
        return Decision("kept", f"The new weights {refusal}.", own_path, *evidence)
    path.parent.mkdir(parents=True, exist_ok=True)
    stored.save(new, path)
    reason = "The new weights do better on the site's latest days, and still see simulated rises."
    return Decision("replaced", reason, str(path), *evidence)


def _compare(before: Weights, after: Weights, examples: Examples) -> Comparison:
    return Comparison(*(score(examples, chances(each, examples)) for each in (before, after)))


def _own_weights(path: Path, progress: Progress) -> Weights | None:
    try:
        return stored.decode(path.read_bytes(), str(path))
    except FileNotFoundError:
        return None
    except stored.NewerWeights as error:
        raise InputError(str(error)) from None
    except stored.UnusableWeights:
        progress(f"{path} cannot be used, so the shipped weights stand in for it.")
        return None


def _history(site: Site, store: Store, buildings: int, progress: Progress) -> Examples | None:
    """Of the buildings with the worst grades, since those have the rises to learn from."""
    grades = {name: summary.grade or 0 for name, summary in read_summaries(store).items()}
    parts: list[Examples] = []
    for structure in sorted(site.structures, key=lambda each: -grades.get(each.id, 0)):
        span_ms = store.span_ms(structure.id)
        if not span_ms or span_ms[1] - span_ms[0] < (LEAST_HISTORY_DAYS - 1) * DAY_MS:
            continue
        progress(f"Grading the history of {structure.id}")
        sweeps, entries = _sweeps(store, structure), store.entries(structure.id)
        if found := examples_of(Assessor(structure, site.zone), sweeps, entries):
            parts.append(found)
        if len(parts) == buildings:
            break
    return join(parts) if parts else None


def _sweeps(store: Store, structure: Structure) -> Iterator[Sweep]:
    for record in windows(store, structure.id, None, None, now_ms()):
        yield from sweeps_of(structure.id, {key: _thinned(each) for key, each in record.items()})


def _thinned(series: Series) -> Series:
    _, first = np.unique(series.time_ms // _SPACING_MS, return_index=True)
    return Series(series.time_ms[first], series.value[first])
