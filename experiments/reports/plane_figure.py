"""Draws each of RAPC-Net's loss terms as arrows over the plane of predicted target sum and predicted residual."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.reports.style import legend, panels, styled

_REGION_COLOURS = {"shortfall": "#d7e9f5", "surplus": "#fbeec8", "infeasible": "#f1cdb8"}
_REGION_LABELS = {
    "shortfall": "shortfall: sum + residual ≤ aggregate",
    "surplus": "surplus: sum ≤ aggregate < sum + residual",
    "infeasible": "infeasible: sum > aggregate",
}
_BORDER_COLOUR = "#999999"
_TRUTH_COLOUR = "#D55E00"
_NO_GRADIENT_COLOUR = "#777777"

# The ends of the axes and the length of a panel's longest arrow, as multiples of the aggregate.
_RIGHT_EDGE = 1.42
_TOP_EDGE = 1.22
_LONGEST_ARROW = 0.085
# Along each axis, every fifth point of the grid gets an arrow.
_ARROW_POINTS = slice(2, None, 5)
# The arrows' scale is finite even for a term whose gradient is 0 everywhere.
_MIN_GRADIENT = 1e-12
_CONTOUR_LEVELS = 6


def _draw_regions(ax: Axes, aggregate_w: float, true_w: float) -> None:
    """Shades the three regions, marks the correct prediction, and sets the axes."""
    right_w = _RIGHT_EDGE * aggregate_w
    top_w = _TOP_EDGE * aggregate_w
    corners_w = {
        "shortfall": [(0, 0), (aggregate_w, 0), (0, aggregate_w)],
        "surplus": [(0, aggregate_w), (aggregate_w, 0), (aggregate_w, top_w), (0, top_w)],
        "infeasible": [(aggregate_w, 0), (right_w, 0), (right_w, top_w), (aggregate_w, top_w)],
    }
    for region, corners in corners_w.items():
        x, y = np.transpose(corners)
        shade = _REGION_COLOURS[region]
        ax.fill(x, y, facecolor=shade, edgecolor=_BORDER_COLOUR, linewidth=0.6, label=_REGION_LABELS[region])

    true_residual_w = aggregate_w - true_w
    ax.plot(
        true_w,
        true_residual_w,
        "*",
        color=_TRUTH_COLOUR,
        markeredgecolor="white",
        markersize=13,
        zorder=5,
        label="truth",
    )
    ax.set(xlim=(0, right_w), ylim=(0, top_w), aspect="equal")
    ax.set(xlabel="Predicted target sum (W)", ylabel="Predicted residual (W)")


def _draw_arrows(ax: Axes, term: str, grid: pd.DataFrame, aggregate_w: float) -> None:
    """Draws arrows that point downhill, against the term's gradient, and a dot wherever the gradient is 0."""
    arrow_sums_w = grid["target_sum_w"].unique()[_ARROW_POINTS]
    arrow_residuals_w = grid["residual_w"].unique()[_ARROW_POINTS]
    points = grid[grid["target_sum_w"].isin(arrow_sums_w) & grid["residual_w"].isin(arrow_residuals_w)]
    gradient_norm = np.hypot(points["d_target_sum"], points["d_residual"])
    sloping = points[gradient_norm > 0]
    flat = points[gradient_norm == 0]

    longest_arrow_w = _LONGEST_ARROW * aggregate_w
    ax.quiver(
        sloping["target_sum_w"],
        sloping["residual_w"],
        -sloping["d_target_sum"],
        -sloping["d_residual"],
        angles="xy",
        scale_units="xy",
        scale=max(gradient_norm.max(), _MIN_GRADIENT) / longest_arrow_w,
        pivot="mid",
        width=0.005,
    )
    ax.plot(flat["target_sum_w"], flat["residual_w"], ".", color=_NO_GRADIENT_COLOUR, markersize=2)
    ax.set_title(f"{term}: longest arrow {gradient_norm.max():.2f} per W")


def _draw_total_loss(ax: Axes, grid: pd.DataFrame) -> None:
    loss = grid.pivot(index="residual_w", columns="target_sum_w", values="loss")
    contours = ax.contour(loss.columns, loss.index, loss, levels=_CONTOUR_LEVELS, colors="black", linewidths=0.7)
    ax.clabel(contours, fontsize=7)
    ax.set_title("total loss (W)")


@styled
def plane(field: pd.DataFrame, aggregate_w: float, true_w: float) -> Figure:
    """A panel of arrows for each term, and a last one with the contours of the total loss.

    `field` has a row for each `term` and each point (`target_sum_w`, `residual_w`) of a grid. The row holds the term's
    `loss` there, and its gradient (`d_target_sum`, `d_residual`). `true_w` is the true target sum.
    """
    terms = field["term"].unique()
    figure, axes = panels(len(terms) + 1, columns=3, width=3.5, height=3.2)
    for ax in axes:
        _draw_regions(ax, aggregate_w, true_w)
    *term_axes, total_ax = axes
    for ax, term in zip(term_axes, terms, strict=True):
        _draw_arrows(ax, term, field[field["term"] == term], aggregate_w)
    _draw_total_loss(total_ax, field[field["term"] == "total"])
    legend(figure, columns=4)
    return figure
