"""Plots of failure-mode predictions and of their scores."""

from pathlib import Path
from typing import Any

import numpy as np

from settlewatch.offline.columns.evaluation import Evaluation, Score
from settlewatch.offline.columns.logistic import FLEXURE_THRESHOLD
from settlewatch.offline.columns.model import Prediction
from settlewatch.offline.columns.ratios import MODES
from settlewatch.offline.figures import BLUE, GREY, ORANGE, RED, saved_figure

MAX_BARS = 40


def plot_predictions(predictions: list[Prediction], path: Path) -> None:
    """Each column's probabilities; of a long table, those most likely to fail in shear."""
    shown, title = predictions, "Probability of each failure mode"
    if len(shown) > MAX_BARS:
        shown = sorted(shown, key=lambda each: each.probabilities["flexure"])[:MAX_BARS]
        title += f": the {MAX_BARS} of {len(predictions)} columns most at risk"
    with saved_figure(path, 8, 1.6 + 0.22 * len(shown)) as figure:
        axes, left = figure.subplots(), np.zeros(len(shown))
        for mode, colour in zip(MODES, (BLUE, ORANGE, RED), strict=True):
            chances = np.array([each.probabilities[mode] for each in shown])
            axes.barh(range(len(shown)), chances, left=left, color=colour, label=mode)
            left += chances
        axes.axvline(
            FLEXURE_THRESHOLD, color="black", linestyle=":", label="needed to call flexure"
        )
        names = [each.name[:40] + " *" * bool(each.outside_training_range) for each in shown]
        axes.set_yticks(range(len(shown)), names)
        axes.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5), title=title)
        if any(each.outside_training_range for each in shown):
            axes.set_xlabel("* outside the training range")
        figure.legend(loc="outside lower center", ncols=4)


def plot_evaluation(evaluation: Evaluation, path: Path) -> None:
    shapes = list(dict.fromkeys(score.shape for score in evaluation.scores))
    with saved_figure(path, 13, 4.2 * len(shapes)) as figure:
        figure.suptitle(evaluation.protocol)
        rows = figure.subplots(len(shapes), 3, squeeze=False, width_ratios=(3, 2, 2))
        for shape, (bars, matrix, reliability) in zip(shapes, rows, strict=True):
            scores = [score for score in evaluation.scores if score.shape == shape]
            _bars(bars, scores)
            _confusion(matrix, scores[0])
            _reliability(reliability, scores[0])


def _bars(axes: Any, scores: list[Score]) -> None:
    places = np.arange(len(scores))
    series = (
        ("accuracy", BLUE, [score.accuracy for score in scores]),
        ("flexure-shear recall", ORANGE, [score.recall["flexure-shear"] for score in scores]),
        ("shear-type called flexure", RED, [score.shear_called_flexure for score in scores]),
    )
    for step, (label, colour, values) in enumerate(series, start=-1):
        axes.barh(places + 0.27 * step, values, 0.27, color=colour, label=label)
    axes.set_yticks(places, [score.method for score in scores])
    axes.invert_yaxis()
    axes.set(xlim=(0, 100), title=f"{scores[0].shape.capitalize()} columns (%)")
    axes.legend(loc="upper center", bbox_to_anchor=(0.4, -0.07), ncols=3)


def _confusion(axes: Any, score: Score) -> None:
    counts = np.array(score.confusion)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if fractions[row, column] > 0.6 else "black"
        axes.text(column, row, f"{round(count, 1):g}", ha="center", va="center", color=colour)
    axes.set_xticks(range(3), MODES)
    axes.set_yticks(range(3), MODES)
    axes.set(xlabel="Predicted", ylabel="Observed", title=score.method)


def _reliability(axes: Any, score: Score) -> None:
    predicted, observed, counts = np.array(score.reliability).T
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
    axes.scatter(predicted, observed, 20 + 300 * counts / counts.sum(), color=BLUE)
    axes.set(xlabel="Predicted chance of a shear-type failure", ylabel="Share that had one")
    axes.set_title("Calibration (area: columns)")
