"""The look that all figures share.

The colours are Okabe and Ito's palette, which colour-blind readers can tell apart. A marker or a hatching usually
repeats what the colour says, so that a figure also works in black and white.
"""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
MARKERS = "osD^vPX*<>p"
GREY = "#8c8c8c"
GRID_COLOUR = "#e6e6e6"

# Sizes are in inches. A figure is at least wide enough for its legend, and has some room above its panels for it.
_MIN_FIGURE_WIDTH = 5.5
_LEGEND_HEIGHT = 0.5
# Groups of bars stand 1 apart, and each takes this much of that.
_GROUP_WIDTH = 0.8
_WHISKER_LINE_WIDTH = 0.8

styled = matplotlib.rc_context(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "legend.frameon": False,
        # A dollar sign in a user's name for something must stay a dollar sign.
        "text.parse_math": False,
    }
)
"""A decorator for every function that draws a figure. It leaves matplotlib's own settings as they were."""


def colour(index: int) -> str:
    """The colour of the series with this index. The colours repeat once they run out."""
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    """The marker of the series with this index. The markers repeat once they run out."""
    return MARKERS[index % len(MARKERS)]


def panels(
    count: int, *, columns: int, width: float, height: float, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels in rows of up to `columns`. Each panel is about `width` by `height` inches."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure_width = max(width * columns, _MIN_FIGURE_WIDTH)
    figure_height = height * rows + _LEGEND_HEIGHT
    figure = Figure((figure_width, figure_height), layout="constrained")
    axes = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend(figure: Figure, columns: int = 5) -> None:
    """Adds one legend above all the panels, in which each label appears once."""
    handle_by_label: dict[str, Any] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        handle_by_label.update(zip(labels, handles, strict=True))
    # matplotlib's type stubs lack the locations outside the panels.
    location: Any = "outside upper center"
    figure.legend(handle_by_label.values(), handle_by_label.keys(), loc=location, ncols=columns)


def grouped_bars(
    ax: Axes, series: pd.DataFrame, index: int, count: int, *, fill: float, hatches: Sequence[str], **bar_style: Any
) -> np.ndarray:
    """Draws one series of a grouped bar chart, with whiskers, and returns the x of its bars.

    `series` has a row for each group, with a `value` and its `deviation`. The groups stand at x = 0, 1, 2 and so on.
    Each has `count` places for bars, and this series takes place `index`, which also chooses among the `hatches`. A bar
    fills the share `fill` of its place. `bar_style` goes to `Axes.bar`.
    """
    place_width = _GROUP_WIDTH / count
    x = np.arange(len(series)) + (index + 0.5) * place_width - _GROUP_WIDTH / 2
    ax.bar(
        x,
        series["value"],
        width=fill * place_width,
        yerr=series["deviation"],
        error_kw={"linewidth": _WHISKER_LINE_WIDTH},
        hatch=hatches[index % len(hatches)],
        # The edge's colour is also the hatching's.
        edgecolor="white",
        linewidth=0,
        **bar_style,
    )
    return x


def plain_log_ticks(axis: Axis) -> None:
    """Labels a logarithmic axis with plain numbers, because `styled` turns off the typesetting of powers of ten."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
