"""Cross-validated scores of the models and rules, side by side."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec

import msgspec
import numpy as np

from settlewatch.domain.arrays import Floats, Indices
from settlewatch.domain.errors import InputError
from settlewatch.offline.columns import knn, logistic, rules
from settlewatch.offline.columns.model import Model, Tests, require_every_mode
from settlewatch.offline.columns.ratios import MODES, SHAPES, Columns
from settlewatch.offline.folds import group_numbers, split

type Classified = tuple[Indices, Floats | None]


class Score(msgspec.Struct, frozen=True):
    """Percentages. `confusion[observed][predicted]` counts columns, as a mean over the repeats."""

    method: str
    shape: str
    accuracy: float
    recall: dict[str, float]
    precision: dict[str, float]
    shear_called_flexure: float
    confusion: list[list[float]]
    brier: float | None
    # For bands of the chance of a shear-type failure: (mean predicted, observed, columns).
    reliability: list[tuple[float, float, float]]


class Evaluation(msgspec.Struct, frozen=True):
    protocol: str
    count: int
    left_out: int
    scores: list[Score]


def evaluate(tests: Tests, *, folds: int = 10, repeats: int = 5, seed: int = 0) -> Evaluation:
    """Cross-validate. Scaling, resampling and the choice of ratios happen inside each fold."""
    require_every_mode(tests.modes)
    groups = group_numbers(tests.groups)
    kind = "grouped" if any(tests.groups) else "stratified"
    folds = min(folds, int(groups.max()) + 1)
    protocol = f"{folds} {kind} folds, {repeats} repeat{'s' * (repeats > 1)}, resampled inside them"
    scores = _cross_validate(tests.columns, tests.modes, groups, folds, range(seed, seed + repeats))
    return Evaluation(protocol, len(tests.modes), tests.left_out, scores)


def evaluate_as_paper(tests: Tests, *, folds: int = 10, seed: int = 0) -> Evaluation:
    """Cross-validate as the paper does, with copies of held-out rows among the training rows."""
    require_every_mode(tests.modes)
    columns, modes = knn.oversample(tests.columns, tests.modes, seed)
    scores = _cross_validate(columns, modes, np.arange(len(modes)), folds, range(seed, seed + 1))
    on_itself = knn.fit(columns, modes, seed=seed).classify(columns)
    scores += _scores("two-stage KNN on its own training rows", columns, modes, [on_itself])
    protocol = "The paper's protocol, which overstates accuracy: SMOTE before the split"
    return Evaluation(protocol, len(modes), tests.left_out, scores)


def score_model(tests: Tests, model: Model) -> Evaluation:
    """Score a fitted model, which is fair only if it was not trained on these tests."""
    results = [("model", model.classify(tests.columns)), *_fixed_rules(tests.columns)]
    scores = [s for name, c in results for s in _scores(name, tests.columns, tests.modes, [c])]
    protocol = "A fitted model, with no refitting; fair only on tests that it was not trained on"
    return Evaluation(protocol, len(tests.modes), tests.left_out, scores)


def _fixed_rules(columns: Columns) -> Iterator[tuple[str, Classified]]:
    yield "rule: Vp/Vn 0.6 and 1", (rules.by_strength(columns), None)
    yield "rule: a/D 4 and 2", (rules.by_span(columns), None)
    yield "always flexure", (np.zeros(len(columns), np.intp), None)


def _methods(
    columns: Columns, modes: Indices, held_out: Columns, seed: int
) -> Iterator[tuple[str, Classified]]:
    if len(set(modes)) < 3:
        raise InputError("One group holds every test of a mode. Add tests, or leave out --group.")
    default = logistic.fit(columns, modes)
    yield "logistic (default)", default.classify(held_out)
    yield "logistic, four ratios", default.classify(held_out.without_detail())
    if not (columns.detailed.all() and held_out.detailed.all()):
        columns = columns.without_detail()
    if find_spec("imblearn"):
        yield "two-stage KNN", knn.fit(columns, modes, seed=seed).classify(held_out)
    votes = knn.fit_plain(columns, modes).votes(held_out)
    yield "plain KNN", (votes.argmax(axis=1), votes)
    if columns.detailed.all():
        yield "rule: Vp/Vn, fitted", (rules.fit_strength(columns, modes)(held_out), None)
    yield "rule: four-ratio index, fitted", (rules.fit_index(columns, modes)(held_out), None)
    yield from _fixed_rules(held_out)


def _cross_validate(
    columns: Columns, modes: Indices, groups: Indices, folds: int, seeds: range
) -> list[Score]:
    repeats: dict[str, list[Classified]] = defaultdict(list)
    for seed in seeds:
        parts: dict[str, list[Classified]] = defaultdict(list)
        splits = split(groups, folds, seed, modes)
        for training, held_out in splits:
            methods = _methods(columns[training], modes[training], columns[held_out], seed)
            for name, results in methods:
                parts[name].append(results)
        order = np.argsort(np.concatenate([held_out for _, held_out in splits]))
        for name, found in parts.items():
            predicted, chances = _joined(found)
            repeats[name].append((predicted[order], None if chances is None else chances[order]))
    return [s for name, results in repeats.items() for s in _scores(name, columns, modes, results)]


def _joined(results: list[Classified]) -> Classified:
    chances = [part for _, part in results if part is not None]
    return np.concatenate([part for part, _ in results]), np.vstack(chances) if chances else None


def _scores(
    method: str, columns: Columns, modes: Indices, repeats: list[Classified]
) -> Iterator[Score]:
    """One score for each shape, unless the method could not call every column of it."""
    predicted, chances = _joined(repeats)
    observed, circular = np.tile(modes, len(repeats)), np.tile(columns.circular, len(repeats))
    for shape, rows in zip(SHAPES, (circular, ~circular), strict=True):
        if rows.any() and predicted[rows].min() >= 0:
            results = predicted[rows], None if chances is None else chances[rows]
            yield _score(method, shape, observed[rows], results, len(repeats))


def _score(method: str, shape: str, observed: Indices, results: Classified, repeats: int) -> Score:
    predicted, chances = results
    confusion = np.bincount(3 * observed + predicted, minlength=9).reshape(3, 3) / repeats
    correct = 100 * confusion.diagonal()
    with np.errstate(invalid="ignore"):
        recall, precision = correct / confusion.sum(axis=1), correct / confusion.sum(axis=0)
        dangerous = 100 * confusion[1:, 0].sum() / confusion[1:].sum()
    brier, reliability = None, []
    if chances is not None:
        brier = float(((chances - np.eye(3)[observed]) ** 2).sum(axis=1).mean())
        risk = 1 - chances[:, 0]
        band = np.digitize(risk, [0.1, 0.3, 0.6, 0.9])
        for rows in (band == k for k in np.unique(band)):
            failed = float((observed[rows] > 0).mean())
            reliability.append((float(risk[rows].mean()), failed, int(rows.sum()) / repeats))
    return Score(
        method=method,
        shape=shape,
        accuracy=float(correct.sum() / confusion.sum()),
        recall=dict(zip(MODES, recall.tolist(), strict=True)),
        precision=dict(zip(MODES, precision.tolist(), strict=True)),
        shear_called_flexure=float(dangerous),
        confusion=confusion.tolist(),
        brier=brier,
        reliability=reliability,
    )
