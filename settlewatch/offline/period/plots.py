"""Plots of predicted periods, their accuracy, features' importance and identified modes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from settlewatch.offline.figures import BLUE, GREY, ORANGE, RED, plain_log_ticks, saved_figure
from settlewatch.offline.period.codes import CodePeriod
from settlewatch.offline.period.evaluation import Evaluation, Importance
from settlewatch.offline.period.model import Prediction
from settlewatch.offline.period.modes import Identified


def plot_codes(periods: Sequence[CodePeriod], path: Path) -> None:
    with saved_figure(path, 6, 2.6) as figure:
        axes = figure.subplots()
        bars = axes.barh(
            [p.source for p in periods], [p.period_s or 0 for p in periods], color=BLUE
        )
        labels = [f"{p.period_s:.2f}" if p.period_s else p.remark for p in periods]
        axes.bar_label(bars, labels, padding=3)
        axes.invert_yaxis()
        axes.set_xlabel("Period (s)")


def plot_predictions(predictions: Sequence[Prediction], path: Path) -> None:
    period_s, lower_s, upper_s = np.array(
        [(p.period_s, p.lower_s, p.upper_s) for p in predictions]
    ).T
    outside = np.array([bool(p.outside_training_range) for p in predictions])
    place = np.arange(1, len(predictions) + 1)
    with saved_figure(path, 8, 4) as figure:
        axes = figure.subplots()
        for rows, colour, side in ((~outside, BLUE, "within"), (outside, RED, "outside")):
            if rows.any():
                axes.vlines(place[rows], lower_s[rows], upper_s[rows], color=colour, alpha=0.4)
                label = f"{side} the training range"
                axes.plot(place[rows], period_s[rows], ".", color=colour, label=label)
        axes.set(xlabel="Building", ylabel="Period (s), with its 90 % interval", ylim=(0, None))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        figure.legend(loc="outside upper center", ncols=2)


def plot_evaluation(evaluation: Evaluation, path: Path) -> None:
    with saved_figure(path, 10, 4.5) as figure:
        points, bars = figure.subplots(1, 2)
        ends = [min(evaluation.observed_s), max(evaluation.observed_s)]
        points.loglog(evaluation.observed_s, evaluation.predicted_s, ".", color=BLUE, alpha=0.5)
        points.plot(ends, ends, color=GREY, linestyle=":")
        plain_log_ticks(points.xaxis)
        plain_log_ticks(points.yaxis)
        points.set(xlabel="Observed period (s)", ylabel="Predicted (s)", title="Held-out buildings")
        scores = {"stack": evaluation, **evaluation.baselines}
        colours = [BLUE] + [GREY] * len(evaluation.baselines)
        drawn = bars.barh(list(scores), [s.mape_percent for s in scores.values()], color=colours)
        bars.bar_label(drawn, fmt="%.1f", padding=3)
        bars.invert_yaxis()
        bars.set_title("Mean absolute percentage error")


def plot_importance(features: Sequence[Importance], path: Path) -> None:
    with saved_figure(path, 7, 1.2 + 0.3 * len(features)) as figure:
        axes = figure.subplots()
        axes.barh(
            [each.feature for each in features],
            [each.mape_rise_percent for each in features],
            xerr=[1.96 * each.mape_rise_error for each in features],
            color=[BLUE if each.p_value < 0.05 else GREY for each in features],
        )
        axes.invert_yaxis()
        axes.set_xlabel("Rise of MAPE when shuffled (points, 95 % interval); blue: p < 0.05")


def plot_modes(now: Identified, earlier: Identified | None, path: Path) -> None:
    with saved_figure(path, 10, 6) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        frequency_hz, power_db = now.spectrum.frequency_hz, now.spectrum.power_db
        top.plot(frequency_hz, power_db[:, 0], color=BLUE, lw=1, label="this record")
        top.plot(frequency_hz, power_db[:, 1:2], color=BLUE, lw=0.7, alpha=0.3)
        if earlier:
            frequency_hz, power_db = earlier.spectrum.frequency_hz, earlier.spectrum.power_db
            top.plot(frequency_hz, power_db[:, 0], color=ORANGE, lw=1, label="earlier")
            top.legend()
        for mode in now.modes:
            for axes in (top, bottom):
                axes.axvline(mode.frequency_hz, color=GREY, linestyle=":", lw=1)
            label = f"{mode.frequency_hz:.3f} Hz"
            top.text(mode.frequency_hz, 1, label, rotation=60, transform=top.get_xaxis_transform())
        top.set_ylabel("Singular values of the spectra (dB)")
        bottom.plot(now.poles.frequency_hz, now.poles.order, ".", color=BLUE, markersize=3)
        bottom.set(
            xlabel="Frequency (Hz)", ylabel="Poles, by model order", xlim=(0, now.highest_hz)
        )
