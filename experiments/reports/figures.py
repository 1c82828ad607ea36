"""The figures of trained models: learning curves, power traces, bars of scores, and error against feasibility.

A `summary` has a row for each `model`, `appliance` and `metric`. Its `value` is the mean over the seeds, and its
`deviation` is their standard deviation. A paper's `published` numbers come in the same form.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.evaluation.metrics import JOINT
from experiments.reports.sheet import heading
from experiments.reports.style import GREY, GRID_COLOUR, colour, grouped_bars, legend, marker, panels, styled
from experiments.reports.trace_panel import draw_trace
from experiments.storage.predictions import ALWAYS_OFF, Predictions

MAX_PANELS = 24
MAX_TRACED_MODELS = 4

_KEPT_EPOCH_STYLE: dict[str, Any] = {"marker": "o", "linestyle": "none", "color": "black", "markerfacecolor": "none"}
_PUBLISHED_STYLE: dict[str, Any] = {"linestyle": "none", "color": "black", "markerfacecolor": "white"}

_HATCHES = ("", "///", "...", "\\\\\\", "xxx")
_ALWAYS_OFF_BAR_COLOUR = "#d0d0d0"
# The width of a bar chart in inches grows with its bars, beside a margin for its labels.
_MIN_BARS_WIDTH = 6.5
_WIDTH_PER_BAR = 0.2
_BARS_MARGIN = 2

# The axis of the Over-ratio is logarithmic above this percentage. Below, it is linear, so that it can show 0.
_LINEAR_OVER_RATIO = 0.01


def _draw_losses(ax: Axes, history: pd.DataFrame) -> None:
    for index, (seed, epochs) in enumerate(history.groupby("seed")):
        seed_style: dict[str, Any] = {"color": colour(index), "markersize": 3}
        ax.plot(epochs["epoch"], epochs["train_loss"], linestyle=":", marker=".", **seed_style)
        ax.plot(epochs["epoch"], epochs["val_loss"], marker=marker(index), label=f"seed {seed}", **seed_style)
        kept = epochs[epochs["kept"]]
        ax.plot(kept["epoch"], kept["val_loss"], markersize=9, **_KEPT_EPOCH_STYLE)

    # These lines have no points. They only explain the styles in the legend.
    ax.plot([], [], linestyle=":", color=GREY, label="training")
    ax.plot([], [], color=GREY, label="validation")
    ax.plot([], [], label="epoch kept", **_KEPT_EPOCH_STYLE)
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.xaxis.set_major_locator(MaxNLocator(nbins=5, integer=True, min_n_ticks=1))


@styled
def curves(histories: Mapping[str, pd.DataFrame]) -> Figure:
    """Each seed's training and validation loss per epoch. `histories` maps a panel's title to rows of history.csv."""
    titles = list(histories)[:MAX_PANELS]
    figure, axes = panels(len(titles), columns=4, width=2.7, height=2.4)
    for ax, title in zip(axes, titles, strict=True):
        _draw_losses(ax, histories[title])
        ax.set_title(title)
    is_narrow = len(axes) < 3
    legend(figure, columns=3 if is_narrow else 6)
    return figure


@styled
def traces(predictions_by_appliance: Mapping[str, Predictions]) -> Figure:
    """A panel of true and predicted power for each appliance, which shows the first `MAX_TRACED_MODELS` models."""
    figure, axes = panels(len(predictions_by_appliance), columns=1, width=9, height=2.1)
    for ax, (appliance, predictions) in zip(axes, predictions_by_appliance.items(), strict=True):
        draw_trace(ax, predictions, appliance, predictions.models[:MAX_TRACED_MODELS])
    legend(figure, columns=3)
    return figure


def _by_appliance(summary: pd.DataFrame, model: str, metric: str, appliances: list[str]) -> pd.DataFrame:
    """One model's rows for one metric, in the order of these appliances. A row that is missing is NaN."""
    rows = summary[(summary["model"] == model) & (summary["metric"] == metric)]
    rows = rows.drop_duplicates("appliance", keep="last")
    return rows.set_index("appliance").reindex(appliances)


def _draw_metric(ax: Axes, metric: str, summary: pd.DataFrame, published: pd.DataFrame | None) -> None:
    models = list(summary["model"].unique())
    appliances = list(summary["appliance"].unique())
    for index, model in enumerate(models):
        ours = _by_appliance(summary, model, metric, appliances)
        bar_colour = _ALWAYS_OFF_BAR_COLOUR if model == ALWAYS_OFF else colour(index)
        x = grouped_bars(ax, ours, index, len(models), fill=0.92, hatches=_HATCHES, color=bar_colour, label=model)
        if published is not None:
            published_values = _by_appliance(published, model, metric, appliances)["value"]
            if published_values.notna().any():
                ax.plot(x, published_values, marker="D", markersize=4, label="published", **_PUBLISHED_STYLE)

    ax.set_xticks(range(len(appliances)), [name.replace("_", "\n") for name in appliances])
    ax.set(ylabel=heading(metric), ylim=(0, None))
    ax.grid(axis="y", color=GRID_COLOUR)


@styled
def bars(summary: pd.DataFrame, metrics: Sequence[str], published: pd.DataFrame | None = None) -> Figure:
    """A panel for each metric, with a group of bars for each appliance and a bar in it for each model.

    The whiskers are the deviations over the seeds, and a hollow diamond marks a published number.
    """
    bar_count = summary["model"].nunique() * summary["appliance"].nunique()
    width = max(_MIN_BARS_WIDTH, _WIDTH_PER_BAR * bar_count + _BARS_MARGIN)
    figure, axes = panels(len(metrics), columns=1, width=width, height=2.3)
    for ax, metric in zip(axes, metrics, strict=True):
        _draw_metric(ax, metric, summary, published)
    legend(figure, columns=4)
    return figure


def _draw_joint_scores(ax: Axes, summary: pd.DataFrame, model: str, **point_style: Any) -> None:
    """Draws one model's point, with its deviations as whiskers. Nothing shows if the summary lacks the model."""
    rows = summary[(summary["model"] == model) & (summary["appliance"] == JOINT)]
    rows = rows.set_index("metric").reindex(["target_sum_mae", "over_ratio"])
    mae_w, over_ratio = rows["value"]
    mae_deviation_w, over_ratio_deviation = rows["deviation"].fillna(0)
    # A whisker stops at 0, because a share of samples cannot be negative.
    whisker_below = min(over_ratio_deviation, over_ratio)
    ax.errorbar(
        mae_w,
        over_ratio,
        xerr=mae_deviation_w,
        yerr=[[whisker_below], [over_ratio_deviation]],
        linestyle="none",
        elinewidth=0.7,
        clip_on=False,
        **point_style,
    )


@styled
def feasibility(summary: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Each model's Over-ratio against its Target-sum MAE, as in RAPC-Net's Figure 5. The lower left is best."""
    figure, (ax,) = panels(1, columns=1, width=6, height=4)
    for index, model in enumerate(summary["model"].unique()):
        model_colour = GREY if model == ALWAYS_OFF else colour(index)
        model_style = {"marker": marker(index), "color": model_colour}
        _draw_joint_scores(ax, summary, model, markerfacecolor=model_colour, label=model, **model_style)
        _draw_joint_scores(ax, published, model, markerfacecolor="white", **model_style)
    ax.plot([], [], marker="o", label="hollow: published", **_PUBLISHED_STYLE)

    ax.set_yscale("symlog", linthresh=_LINEAR_OVER_RATIO)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel=heading("target_sum_mae"), ylabel=heading("over_ratio"), ylim=(0, None))
    ax.grid(color=GRID_COLOUR)
    legend(figure, columns=3)
    return figure
