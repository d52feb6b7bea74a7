"""Plots of scores against a numeric condition, such as a noise level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qufg_lightning.reports.scores import Scores

MARKERS = "osD^vP*X<>h"
MAX_COLUMNS = 3


@dataclass
class Panel:
    """The data of one subplot.

    Args:
        title: The subplot's title.
        curves: For each model, its scores by x.
        constants: Scores that do not depend on x, drawn as horizontal lines for models without a curve.
    """

    title: str
    curves: dict[str, dict[float, Scores]] = field(default_factory=dict)
    constants: dict[str, Scores] = field(default_factory=dict)


@matplotlib.rc_context({"text.parse_math": False})  # names may contain dollar signs
def plot_curves(panels: Sequence[Panel], x_label: str, y_label: str, allow_log: bool = False) -> Figure:
    """Plot means with bands of one standard deviation. A point with a failed run is omitted.

    Args:
        panels: The subplots.
        x_label: The label of the x axes.
        y_label: The label of the y axes.
        allow_log: Whether to use a logarithmic y axis if the means span more than a factor of 100.

    Returns:
        The figure.
    """
    column_count = min(len(panels), MAX_COLUMNS)
    row_count = math.ceil(len(panels) / column_count)
    figure = Figure(figsize=(2.6 + max(5.2, 3.8 * column_count), 0.3 + 3.7 * row_count), layout="constrained")
    models = list(dict.fromkeys(model for panel in panels for model in (*panel.curves, *panel.constants)))
    lines = {}
    for index, panel in enumerate(panels, 1):
        axes = figure.add_subplot(row_count, column_count, index)
        x_values = sorted({x for curve in panel.curves.values() for x in curve})
        for model in panel.curves | panel.constants:
            curve = panel.curves.get(model) or dict.fromkeys(x_values, panel.constants[model])
            lines[model] = _draw_curve(axes, curve, models.index(model), model not in panel.curves)
        axes.set(title=panel.title, xlabel=x_label, ylabel=y_label)
        if len(x_values) <= 10:
            axes.set_xticks(x_values, [f"{x:g}" for x in x_values])
        means = [scores.mean for curve in panel.curves.values() for scores in curve.values()]
        if allow_log and 0 < 100 * min(means) < max(means):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)
    handles = [lines[model] for model in models]
    figure.legend(handles, models, loc="outside right upper", frameon=False, title="mean ± 1 deviation")
    return figure


def _draw_curve(axes: Axes, curve: dict[float, Scores], style_index: int, is_constant: bool) -> Any:
    x_values, color = sorted(curve), f"C{style_index % 10}"
    means, deviations = np.array([(curve[x].mean, curve[x].deviation) for x in x_values]).T
    axes.fill_between(x_values, means - deviations, means + deviations, color=color, alpha=0.15, linewidth=0)
    line_format = "--" if is_constant else f"{MARKERS[style_index % len(MARKERS)]}-"
    return axes.plot(x_values, means, line_format, color=color, markersize=4)[0]
