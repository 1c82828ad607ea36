"""Draws the gradients that were traced through a network.

Every function takes one model's rows of gradients.csv. Each row has a `seed`, a `region`, a `measure`, a `target`, a
loss `term`, perhaps an `other` term, and a `value`. docs/gradients.md explains them.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.reports.style import (
    GRID_COLOUR,
    colour,
    grouped_bars,
    legend,
    marker,
    panels,
    plain_log_ticks,
    styled,
)

ALL_WEIGHTS = "weights"
"""The `target` of a gradient with respect to all of the network's weights."""
ALL_REGIONS = "all"
"""The `region` that covers every sample."""
MAX_SEEDS_OVER_TIME = 5

_HATCHES = ("", "///", "...", "xxx")
# A panel's height in inches grows with its rows, beside a margin for its title and labels.
_HEIGHT_PER_LAYER = 0.22
_LAYERS_MARGIN = 1.2
_HEIGHT_PER_PAIR = 0.35
_PAIRS_MARGIN = 0.9
# A cell whose cosine is further from 0 than this is so dark that its number is written in white.
_DARK_COSINE = 0.6


def with_measure(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The rows that hold one measure, such as `norm`."""
    return rows[rows["measure"] == measure]


def pair_names(rows: pd.DataFrame) -> pd.Series:
    """A name for each row's pair of terms."""
    return rows["term"] + " – " + rows["other"]


def _region_labels(rows: pd.DataFrame) -> dict[str, str]:
    """Maps each region to a label that gives its share of the samples, such as "surplus (12.5%)"."""
    shares = with_measure(rows, "share").groupby("region", sort=False)["value"].mean()
    return {str(region): f"{region} ({share:.1%})" for region, share in shares.items()}


def _positive(norms: pd.Series) -> pd.Series:
    """The norms with NaN in place of 0, which a logarithmic axis cannot show."""
    return norms.where(norms > 0)


def _line_style(index: int) -> dict[str, Any]:
    return {"color": colour(index), "marker": marker(index), "linewidth": 1}


@styled
def outputs(rows: pd.DataFrame) -> Figure:
    """A panel for each output, with a bar for each term's mean gradient on that output in each region."""
    gradients = with_measure(rows, "gradient")
    region_labels = _region_labels(rows)
    targets = gradients["target"].unique()
    terms = gradients["term"].unique()

    figure, axes = panels(len(targets), columns=2, width=4.8, height=3.1)
    for ax, target in zip(axes, targets, strict=True):
        for index, term in enumerate(terms):
            term_rows = gradients[(gradients["target"] == target) & (gradients["term"] == term)]
            over_seeds = term_rows.groupby("region")["value"].agg(value="mean", deviation="std")
            over_seeds = over_seeds.reindex(list(region_labels))
            grouped_bars(ax, over_seeds, index, len(terms), fill=0.9, hatches=_HATCHES, color=colour(index), label=term)
        ax.axhline(0, color="black", linewidth=0.8)
        ax.set_xticks(range(len(region_labels)), [label.replace(" ", "\n") for label in region_labels.values()])
        ax.set(title=f"{target} output", xlabel="Region (share of samples)", ylabel="Mean gradient per unit of output")
    legend(figure)
    return figure


@styled
def layers(rows: pd.DataFrame) -> Figure:
    """A panel for each region, with a line for each term's gradient norm from the first layer down to the last."""
    norms = with_measure(rows, "norm")
    region_labels = _region_labels(rows)
    layer_names = [target for target in norms["target"].unique() if target != ALL_WEIGHTS]
    layer_places = range(len(layer_names))

    height = _HEIGHT_PER_LAYER * len(layer_names) + _LAYERS_MARGIN
    figure, axes = panels(len(region_labels), columns=4, width=2.7, height=height, sharex=True, sharey=True)
    for ax, (region, label) in zip(axes, region_labels.items(), strict=True):
        region_rows = norms[norms["region"] == region]
        for index, (term, term_rows) in enumerate(region_rows.groupby("term", sort=False)):
            mean_norms = term_rows.groupby("target")["value"].mean().reindex(layer_names)
            ax.plot(_positive(mean_norms), layer_places, markersize=4, label=term, **_line_style(index))
        ax.set(title=label, xlabel="Gradient norm")
        ax.grid(color=GRID_COLOUR)

    # The panels share their axes, so these settings reach all of them.
    first_ax = axes[0]
    if (norms["value"] > 0).any():
        first_ax.set_xscale("log")
        plain_log_ticks(first_ax.xaxis)
    first_ax.set_yticks(layer_places, layer_names)
    first_ax.set_ylim(len(layer_names) - 0.5, -0.5)
    legend(figure)
    return figure


def _write_cosines(ax: Axes, grid: np.ndarray) -> None:
    for (y, x), cosine in np.ndenumerate(grid):
        text = "–" if np.isnan(cosine) else f"{cosine:+.2f}"
        text_colour = "white" if abs(cosine) > _DARK_COSINE else "black"
        ax.text(x, y, text, horizontalalignment="center", verticalalignment="center", color=text_colour)


@styled
def cosines(rows: pd.DataFrame) -> Figure:
    """A heat map for each output and for the weights, of the cosine between each pair of terms in each region."""
    cosine_rows = with_measure(rows, "cosine").assign(pair=pair_names)
    regions = list(_region_labels(rows))
    targets = cosine_rows["target"].unique()
    pairs = cosine_rows["pair"].unique()

    height = _HEIGHT_PER_PAIR * len(pairs) + _PAIRS_MARGIN
    figure, axes = panels(len(targets), columns=3, width=3.5, height=height, sharey=True)
    for ax, target in zip(axes, targets, strict=True):
        target_rows = cosine_rows[cosine_rows["target"] == target]
        means = target_rows.groupby(["pair", "region"])["value"].mean()
        grid = means.unstack().reindex(index=pairs, columns=regions).to_numpy()
        image = ax.imshow(grid, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
        _write_cosines(ax, grid)
        ax.set_xticks(range(len(regions)), regions)
        ax.set_yticks(range(len(pairs)), pairs)
        title = "on the weights" if target == ALL_WEIGHTS else f"on the {target} output"
        ax.set(title=title, xlabel="Region")
    figure.colorbar(image, ax=axes, label="Cosine (below 0: opposed)")
    return figure


def _draw_epochs(ax: Axes, rows: pd.DataFrame, seed: int) -> None:
    """Draws one seed's `value` per epoch, with a line for each name in the column `line`."""
    # The lines are numbered before the seed is chosen, so that each has the same colour for every seed.
    for index, (line, line_rows) in enumerate(rows.groupby("line", sort=False)):
        seed_rows = line_rows[line_rows["seed"] == seed]
        ax.plot(seed_rows["epoch"], seed_rows["value"], markersize=3, label=line, **_line_style(index))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(color=GRID_COLOUR)


@styled
def over_time(rows: pd.DataFrame) -> Figure:
    """How the regions' shares, the terms' gradient norms and their cosines change over the rows' `epoch`.

    There is a row of these three panels for each seed, up to `MAX_SEEDS_OVER_TIME`.
    """
    shares = with_measure(rows[rows["region"] != ALL_REGIONS], "share")
    on_weights = rows[(rows["region"] == ALL_REGIONS) & (rows["target"] == ALL_WEIGHTS)]
    norms = with_measure(on_weights, "norm")
    cosine_rows = with_measure(on_weights, "cosine").dropna(subset="value")
    lines_by_label = {
        "Share of samples (%)": shares.assign(line=shares["region"], value=100 * shares["value"]),
        "Gradient norm (weights)": norms.assign(line=norms["term"], value=_positive(norms["value"])),
        "Cosine (weights)": cosine_rows.assign(line=pair_names),
    }
    seeds = rows["seed"].unique()[:MAX_SEEDS_OVER_TIME].tolist()

    columns = len(lines_by_label)
    figure, axes = panels(columns * len(seeds), columns=columns, width=3.6, height=2.4, sharex=True)
    for row, seed in enumerate(seeds):
        row_axes = axes[row * columns : (row + 1) * columns]
        for ax, (label, lines) in zip(row_axes, lines_by_label.items(), strict=True):
            _draw_epochs(ax, lines, seed)
            ax.set_ylabel(label)
            if seed == seeds[0] and not lines.empty:
                ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=8)
            if seed == seeds[-1]:
                ax.set_xlabel("Epoch")

        share_ax, norm_ax, _cosine_ax = row_axes
        share_ax.set_ylabel(f"Seed {seed}\n{share_ax.get_ylabel()}")
        if (norms["value"] > 0).any():
            norm_ax.set_yscale("log")
            plain_log_ticks(norm_ax.yaxis)
    return figure
