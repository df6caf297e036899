"""Plots of Sobol indices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from settlewatch.offline.figures import BLUE, GREEN, ORANGE, RED, saved_figure
from settlewatch.offline.sensitivity.analysis import Analysis

MAX_INPUTS_SHOWN = 20


def plot_indices(by_output: Sequence[Sequence[Analysis]], path: Path) -> None:
    """A panel for each output: first-order and total indices, or each method's totals."""
    shown = min(len(by_output[0][0].total), MAX_INPUTS_SHOWN)
    with saved_figure(path, 1 + 5 * len(by_output), 1.8 + 0.42 * shown) as figure:
        panels = figure.subplots(1, len(by_output), squeeze=False)[0]
        for axes, analyses in zip(panels, by_output, strict=True):
            _panel(axes, analyses)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)


def _panel(axes: Any, analyses: Sequence[Analysis]) -> None:
    lead = analyses[0]
    names = lead.ranking[:MAX_INPUTS_SHOWN]
    series = [(f"total, {each.method}", each.total, each.total_interval) for each in analyses]
    if len(analyses) == 1:
        series.append(("first order", lead.first_order, lead.first_order_interval))
    height = 0.8 / len(series)
    for step, (label, indices, intervals) in enumerate(series):
        places = np.arange(len(names)) - 0.4 + (step + 0.5) * height
        colour = (BLUE, ORANGE, GREEN, RED)[step]
        axes.barh(places, [indices[name] for name in names], height, color=colour, label=label)
        if intervals:
            axes.hlines(
                places, *np.array([intervals[name] for name in names]).T, color="black", lw=1
            )
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set(
        title=f"{lead.output} (trust: {lead.trust})", xlabel="Share of the variance", xlim=(0, None)
    )
