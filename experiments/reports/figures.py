"""Learning curves, power traces, score bars and the accuracy-feasibility plane."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from experiments.evaluation.metrics import JOINT
from experiments.reports.sheet import heading
from experiments.reports.style import GREY, colour, legend, marker, panels, styled
from experiments.storage.predictions import ALWAYS_OFF, Predictions

MAX_PANELS = 24


@styled
def curves(histories: Mapping[str, pd.DataFrame]) -> Figure:
    """One panel per history, with each seed's training and validation loss."""
    figure, axes = panels(min(len(histories), MAX_PANELS), 4, 2.7, 2.4)
    for ax, (title, history) in zip(axes, histories.items(), strict=False):
        for index, (seed, rows) in enumerate(history.groupby("seed")):
            ax.plot(rows["epoch"], rows["train_loss"], ":.", color=colour(index), ms=3)
            ax.plot(
                rows["epoch"],
                rows["val_loss"],
                color=colour(index),
                marker=marker(index),
                ms=3,
                label=f"seed {seed}",
            )
            kept = rows[rows["kept"]]
            ax.plot(kept["epoch"], kept["val_loss"], "o", mfc="none", color="black", ms=9)
        ax.plot([], [], ":", color=GREY, label="training")
        ax.plot([], [], color=GREY, label="validation")
        ax.plot([], [], "o", mfc="none", color="black", label="epoch kept")
        ax.set(title=title, xlabel="Epoch", ylabel="Loss")
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    legend(figure, 3 if len(axes) < 3 else 6)
    return figure


def _busiest(predictions: Predictions, appliance: str) -> slice:
    """The unbroken stretch with the most true energy. Predictions play no part in the choice."""
    samples = predictions.samples
    on = samples[f"{appliance}_on"].to_numpy()
    typical = on.sum() / max(np.count_nonzero(np.diff(on.astype(int), prepend=0) == 1), 1)
    length = int(np.clip(10 * typical, 3600 / predictions.period_s, 4 * 3600 / predictions.period_s))
    energy = samples[f"{appliance}_true"].fillna(-1).rolling(length, center=True, min_periods=1, win_type="triang")
    centre = int(energy.sum().argmax())
    steps_s = samples["timestamp"].diff().dt.total_seconds()
    segment = ((steps_s != predictions.period_s) | (samples["house"] != samples["house"].shift())).cumsum()
    rows = np.flatnonzero(segment == segment.iloc[centre])
    return slice(max(centre - length // 2, rows[0]), min(centre + length // 2, rows[-1]) + 1)


def _trace(ax: Axes, predictions: Predictions, appliance: str, models: list[str]) -> None:
    rows, column = _busiest(predictions, appliance), predictions.appliances.index(appliance)
    samples = predictions.samples.iloc[rows]
    minutes = np.arange(len(samples)) * predictions.period_s / 60
    ax.fill_between(minutes, samples[f"{appliance}_true"], color="#c8c8c8", lw=0, label="true")
    states = [("#9a9a9a", samples[f"{appliance}_on"].to_numpy())]
    for index, model in enumerate(models):
        seed, watts = next((seed, watts) for (name, seed), watts in predictions.watts.items() if name == model)
        ax.plot(minutes, watts[rows, column], color=colour(index), lw=1, label=f"{model}, seed {seed}")
        states.append((colour(index), watts[rows, column] >= predictions.thresholds_w[appliance]))
    top = max(ax.get_ylim()[1], 10)
    for index, (shade, on) in enumerate(states, 1):
        ax.fill_between(
            minutes, -0.07 * index * top, (0.05 - 0.07 * index) * top, where=on, color=shade, lw=0, step="mid"
        )
    ticks = [tick for tick in MaxNLocator(4).tick_values(0, top) if 0 <= tick <= top]
    ax.set_yticks([-0.04 * (len(states) + 1) * top, *ticks], ["ON", *(f"{tick:g}" for tick in ticks)])
    first = samples.iloc[0]
    since = f" from {first['timestamp']:%Y-%m-%d %H:%M} UTC" if first["timestamp"].year > 1999 else ""
    ax.set(xlabel=f"Minutes{since}", ylabel="Power (W)", ylim=(-0.07 * (len(states) + 0.5) * top, top))
    ax.set_title(f"{appliance}, {first['house']}", loc="left")


@styled
def traces(each: Mapping[str, Predictions]) -> Figure:
    """True and predicted power, with ON states as strips below, for the first seed of up to four models."""
    figure, axes = panels(len(each), 1, 9, 2.1)
    for ax, (appliance, predictions) in zip(axes, each.items(), strict=True):
        _trace(ax, predictions, appliance, predictions.models[:4])
    legend(figure, 3)
    return figure


@styled
def bars(summary: pd.DataFrame, metrics: Sequence[str], published: pd.DataFrame | None = None) -> Figure:
    """A panel per metric, with a group of bars per appliance. Whiskers are deviations over seeds."""
    models, appliances = summary["model"].unique(), summary["appliance"].unique()
    figure, axes = panels(len(metrics), 1, max(6.5, 0.2 * len(models) * len(appliances) + 2), 2.3)
    width = 0.8 / len(models)
    for ax, metric in zip(axes, metrics, strict=True):
        for index, model in enumerate(models):
            x = np.arange(len(appliances)) + (index + 0.5) * width - 0.4

            def own(frame: pd.DataFrame, model: str = model, metric: str = metric) -> pd.DataFrame:
                rows = frame[(frame["model"] == model) & (frame["metric"] == metric)]
                return rows.drop_duplicates("appliance", keep="last").set_index("appliance").reindex(appliances)

            look: dict = {"color": "#d0d0d0"} if model == ALWAYS_OFF else {"color": colour(index)}
            look |= {"hatch": ("", "///", "...", "\\\\\\", "xxx")[index % 5], "edgecolor": "white", "lw": 0}
            rows = own(summary)
            ax.bar(
                x,
                rows["value"],
                0.92 * width,
                yerr=rows["deviation"],
                error_kw={"lw": 0.8},
                label=model,
                **look,
            )
            if published is not None and own(published)["value"].notna().any():
                ax.plot(x, own(published)["value"], "D", color="black", mfc="white", ms=4, label="published")
        ax.set_xticks(range(len(appliances)), [name.replace("_", "\n") for name in appliances])
        ax.set(ylabel=heading(metric), ylim=(0, None))
        ax.grid(axis="y", color="#e6e6e6")
    legend(figure, 4)
    return figure


@styled
def feasibility(summary: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """RAPC-Net's Figure 5: Target-sum MAE against Over-ratio. Lower left is better."""
    figure, (ax,) = panels(1, 1, 6, 4)
    for index, model in enumerate(summary["model"].unique()):
        shade = GREY if model == ALWAYS_OFF else colour(index)
        for frame, fill, label in [(summary, shade, model), (published, "white", None)]:
            rows = frame[(frame["model"] == model) & (frame["appliance"] == JOINT)]
            rows = rows.set_index("metric").reindex(["target_sum_mae", "over_ratio"])
            (x, y), (dx, dy) = rows["value"], rows["deviation"].fillna(0)
            look = {"marker": marker(index), "color": shade, "mfc": fill, "ls": "", "elinewidth": 0.7}
            ax.errorbar(x, y, [[min(dy, y)], [dy]], dx, label=label, clip_on=False, **look)  # type: ignore[arg-type]
    ax.plot([], [], "o", color="black", mfc="white", label="hollow: published")
    ax.set_yscale("symlog", linthresh=0.01)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.set(xlabel=heading("target_sum_mae"), ylabel=heading("over_ratio"), ylim=(0, None))
    ax.grid(color="#e6e6e6")
    legend(figure, 3)
    return figure
