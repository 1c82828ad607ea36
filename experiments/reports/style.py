"""What all figures share: Okabe and Ito's colour-blind safe palette, with a second cue beside each colour."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
MARKERS = "osD^vPX*<>p"
GREY = "#8c8c8c"

styled = matplotlib.rc_context(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "legend.frameon": False,
        "text.parse_math": False,
    }
)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def panels(count: int, columns: int, width: float, height: float, **shared: bool) -> tuple[Figure, list[Axes]]:
    """`count` axes of about `width` by `height` inches, in rows of `columns`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure((max(width * columns, 5.5), height * rows + 0.5), layout="constrained")
    axes = list(np.ravel(figure.subplots(rows, columns, **shared)))  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure, columns: int = 5) -> None:
    """One legend above all panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    place: Any = "outside upper center"
    figure.legend(entries.values(), entries.keys(), loc=place, ncols=columns)
