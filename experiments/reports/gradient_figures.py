"""Figures of traced gradients."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.reports.style import colour, legend, marker, panels, styled

_SHADES = {"shortfall": "#d7e9f5", "surplus": "#fbeec8", "infeasible": "#f1cdb8"}
_MEANINGS = {
    "shortfall": "shortfall: sum + residual ≤ aggregate",
    "surplus": "surplus: sum ≤ aggregate < sum + residual",
    "infeasible": "infeasible: sum > aggregate",
}


def _shade_regions(ax: Axes, aggregate_w: float, true_w: float) -> None:
    x, right, top = aggregate_w, 1.42 * aggregate_w, 1.22 * aggregate_w
    corners = {
        "shortfall": ([0, x, 0], [0, 0, x]),
        "surplus": ([0, x, x, 0], [x, 0, top, top]),
        "infeasible": ([x, right, right, x], [0, 0, top, top]),
    }
    for region, (xs, ys) in corners.items():
        ax.fill(xs, ys, fc=_SHADES[region], ec="#999999", lw=0.6, label=_MEANINGS[region])
    ax.plot(true_w, x - true_w, "*", color="#D55E00", mec="white", ms=13, zorder=5, label="truth")
    ax.set(xlim=(0, right), ylim=(0, top), aspect="equal")
    ax.set(xlabel="Predicted target sum (W)", ylabel="Predicted residual (W)")


@styled
def plane(field: pd.DataFrame, aggregate_w: float, true_w: float) -> Figure:
    terms = dict(iter(field.groupby("term", sort=False)))
    figure, axes = panels(len(terms) + 1, 3, 3.5, 3.2)
    sparse = {axis: field[axis].unique()[2::5] for axis in ("target_sum_w", "residual_w")}
    for ax, (term, dense) in zip(axes, terms.items(), strict=False):
        rows = dense[dense[list(sparse)].isin(sparse).all(axis=1)]
        _shade_regions(ax, aggregate_w, true_w)
        length = np.hypot(rows["d_target_sum"], rows["d_residual"])
        moving, scale = rows[length > 0], max(length.max(), 1e-12) / (0.085 * aggregate_w)
        arrows = moving["target_sum_w"], moving["residual_w"], -moving["d_target_sum"], -moving["d_residual"]
        ax.quiver(*arrows, angles="xy", scale_units="xy", scale=scale, pivot="mid", width=0.005)
        ax.plot(rows["target_sum_w"][length == 0], rows["residual_w"][length == 0], ".", color="#777777", ms=2)
        ax.set_title(f"{term}: longest arrow {length.max():.2f} per W")
    total = terms["total"].pivot(index="residual_w", columns="target_sum_w", values="loss")
    _shade_regions(axes[-1], aggregate_w, true_w)
    axes[-1].clabel(axes[-1].contour(total.columns, total.index, total, 6, colors="black", linewidths=0.7), fontsize=7)
    axes[-1].set_title("total loss (W)")
    legend(figure, 4)
    return figure


def _measure(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    return rows[rows["measure"] == measure]


def _region_labels(rows: pd.DataFrame) -> dict[str, str]:
    shares = _measure(rows, "share").groupby("region", sort=False)["value"].mean()
    return {str(region): f"{region} ({share:.1%})" for region, share in shares.items()}


@styled
def outputs(rows: pd.DataFrame) -> Figure:
    slopes, regions = _measure(rows, "gradient"), _region_labels(rows)
    targets, terms = slopes["target"].unique(), slopes["term"].unique()
    figure, axes = panels(len(targets), 2, 4.8, 3.1)
    for ax, target in zip(axes, targets, strict=True):
        for index, term in enumerate(terms):
            own = slopes[(slopes["target"] == target) & (slopes["term"] == term)]
            stats = own.groupby("region")["value"].agg(["mean", "std"]).reindex(list(regions))
            x = np.arange(len(regions)) + (index + 0.5) * 0.8 / len(terms) - 0.4
            look: dict = {
                "color": colour(index),
                "hatch": ("", "///", "...", "xxx")[index % 4],
                "ec": "white",
                "lw": 0,
            }
            ax.bar(
                x,
                stats["mean"],
                0.72 / len(terms),
                yerr=stats["std"],
                error_kw={"lw": 0.8},
                label=term,
                **look,
            )
        ax.axhline(0, color="black", lw=0.8)
        ax.set_xticks(range(len(regions)), [label.replace(" ", "\n") for label in regions.values()])
        ax.set(
            title=f"{target} output",
            xlabel="Region (share of samples)",
            ylabel="Mean gradient per unit of output",
        )
    legend(figure)
    return figure


@styled
def layers(rows: pd.DataFrame) -> Figure:
    norms, regions = _measure(rows, "norm"), _region_labels(rows)
    names = list(norms["target"].unique())[:-1]
    figure, axes = panels(len(regions), 4, 2.7, 0.22 * len(names) + 1.2, sharex=True, sharey=True)
    for ax, (region, title) in zip(axes, regions.items(), strict=True):
        for index, (term, own) in enumerate(norms[norms["region"] == region].groupby("term", sort=False)):
            mean = own.groupby("target")["value"].mean().reindex(names)
            ax.plot(
                mean.where(mean > 0),
                range(len(names)),
                color=colour(index),
                marker=marker(index),
                ms=4,
                lw=1,
                label=term,
            )
        ax.set(title=title, xlabel="Gradient norm")
        ax.grid(color="#e6e6e6")
    if (norms["value"] > 0).any():
        axes[0].set_xscale("log")
        axes[0].xaxis.set_major_formatter("{x:g}")
        axes[0].xaxis.set_minor_formatter("")
    axes[0].set_yticks(range(len(names)), names)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    legend(figure)
    return figure


@styled
def cosines(rows: pd.DataFrame) -> Figure:
    found, regions = _measure(rows, "cosine"), _region_labels(rows)
    found = found.assign(pair=found["term"] + " – " + found["other"])
    targets, pairs = found["target"].unique(), found["pair"].unique()
    figure, axes = panels(len(targets), 3, 3.5, 0.35 * len(pairs) + 0.9, sharey=True)
    for ax, target in zip(axes, targets, strict=True):
        own = found[found["target"] == target].groupby(["pair", "region"])["value"].mean()
        grid = own.unstack().reindex(index=pairs, columns=list(regions)).to_numpy()
        image = ax.imshow(grid, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
        for (y, x), value in np.ndenumerate(grid):
            text = "–" if np.isnan(value) else f"{value:+.2f}"
            ax.text(x, y, text, ha="center", va="center", color="white" if abs(value) > 0.6 else "black")
        ax.set_xticks(range(len(regions)), list(regions))
        ax.set_yticks(range(len(pairs)), pairs)
        ax.set(title=f"on the {target}" + ("" if target == "weights" else " output"), xlabel="Region")
    figure.colorbar(image, ax=axes, label="Cosine (below 0: opposed)")
    return figure


@styled
def over_time(rows: pd.DataFrame) -> Figure:
    """A row of panels for each of the first five seeds."""
    whole = rows[(rows["region"] == "all") & (rows["target"] == "weights")]
    found = _measure(whole, "cosine").dropna(subset="value")
    shares = _measure(rows[rows["region"] != "all"], "share")
    norms = _measure(whole, "norm")
    views = [
        ("Share of samples (%)", shares.assign(line=shares["region"], value=100 * shares["value"])),
        ("Gradient norm (weights)", norms.assign(line=norms["term"], value=norms["value"].where(norms["value"] > 0))),
        ("Cosine (weights)", found.assign(line=found["term"] + " – " + found["other"])),
    ]
    seeds = rows["seed"].unique()[:5].tolist()
    figure, axes = panels(3 * len(seeds), 3, 3.6, 2.4, sharex=True)
    for place, (ax, (seed, (label, view))) in enumerate(zip(axes, product(seeds, views), strict=True)):
        for index, (line, own) in enumerate(view.groupby("line", sort=False)):
            own = own[own["seed"] == seed]
            ax.plot(own["epoch"], own["value"], color=colour(index), marker=marker(index), ms=3, lw=1, label=line)
        ax.set(xlabel="Epoch" * (seed == seeds[-1]), ylabel=f"Seed {seed}\n" * (place % 3 == 0) + label)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.grid(color="#e6e6e6")
        if place < 3 and len(view):
            ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=8)
    for ax in axes[1::3] if (norms["value"] > 0).any() else []:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter("")
    return figure
