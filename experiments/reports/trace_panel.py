"""Draws one appliance's true and predicted power over its busiest hours, with its ON states as strips below."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from data_pipeline.recording import runs
from experiments.reports.style import colour
from experiments.storage.predictions import Predictions

# A panel spans this many of the appliance's typical activations, within these bounds.
_ACTIVATIONS_SHOWN = 10
_SHORTEST_S = 3600
_LONGEST_S = 4 * 3600
# An unknown sample counts as less than one of 0 W, so that a stretch in which the appliance is metered always wins.
_UNKNOWN_W = -1

_TRUE_POWER_COLOUR = "#c8c8c8"
_TRUE_STATE_COLOUR = "#9a9a9a"
_MIN_TOP_W = 10
_POWER_TICKS = 4
# The strips lie below 0 W. Their sizes are shares of the height from 0 W to the top of the panel.
_STRIP_PITCH = 0.07
_STRIP_HEIGHT = 0.05
_STRIP_LABEL_PITCH = 0.04
# Data that come without dates are placed in years before this one.
_FIRST_REAL_YEAR = 2000


def _segment_rows(predictions: Predictions, row: int) -> np.ndarray:
    """The rows of the unbroken segment of one house's samples that holds this row."""
    samples = predictions.samples
    steps_s = samples["timestamp"].diff().dt.total_seconds()
    follows_gap = steps_s != predictions.period_s
    starts_house = samples["house"] != samples["house"].shift()
    segment_numbers = (follows_gap | starts_house).cumsum()
    return np.flatnonzero(segment_numbers == segment_numbers.iloc[row])


def _busiest_rows(predictions: Predictions, appliance: str) -> slice:
    """The unbroken stretch in which the appliance truly uses the most energy. No prediction affects the choice."""
    on = predictions.samples[f"{appliance}_on"].to_numpy()
    typical_activation = on.sum() / max(len(runs(on)), 1)
    shortest = _SHORTEST_S / predictions.period_s
    longest = _LONGEST_S / predictions.period_s
    length = int(np.clip(_ACTIVATIONS_SHOWN * typical_activation, shortest, longest))

    # A triangular window puts the energy in the middle of the stretch.
    true_w = predictions.samples[f"{appliance}_true"].fillna(_UNKNOWN_W)
    energy = true_w.rolling(length, center=True, min_periods=1, win_type="triang").sum()
    centre = int(energy.argmax())

    segment = _segment_rows(predictions, centre)
    first = max(centre - length // 2, segment[0])
    last = min(centre + length // 2, segment[-1])
    return slice(first, last + 1)


def _first_seed(predictions: Predictions, model: str) -> int:
    return next(seed for name, seed in predictions.watts if name == model)


def _draw_states(ax: Axes, minutes: np.ndarray, states: list[np.ndarray], colours: list[str]) -> None:
    """Draws each ON state as a strip below the power that is already drawn, and sets the y axis to show both."""
    top_w = max(ax.get_ylim()[1], _MIN_TOP_W)
    for number, (on, strip_colour) in enumerate(zip(states, colours, strict=True), start=1):
        lower = -_STRIP_PITCH * number
        upper = lower + _STRIP_HEIGHT
        ax.fill_between(minutes, lower * top_w, upper * top_w, where=on, color=strip_colour, linewidth=0, step="mid")

    ticks_w = [tick for tick in MaxNLocator(_POWER_TICKS).tick_values(0, top_w) if 0 <= tick <= top_w]
    tick_labels = [f"{tick:g}" for tick in ticks_w]
    strips_middle_w = -_STRIP_LABEL_PITCH * (len(states) + 1) * top_w
    ax.set_yticks([strips_middle_w, *ticks_w], ["ON", *tick_labels])
    bottom_w = -_STRIP_PITCH * (len(states) + 0.5) * top_w
    ax.set_ylim(bottom_w, top_w)


def is_dated(time: pd.Timestamp) -> bool:
    """Whether this is a real date, and not one that was made up for data that have none."""
    return time.year >= _FIRST_REAL_YEAR


def _time_label(start: pd.Timestamp) -> str:
    if not is_dated(start):
        return "Minutes"
    return f"Minutes from {start:%Y-%m-%d %H:%M} UTC"


def draw_trace(ax: Axes, predictions: Predictions, appliance: str, models: list[str]) -> None:
    """Draws the appliance's true power as an area, and the first seed of each of these models as a line."""
    rows = _busiest_rows(predictions, appliance)
    column = predictions.appliances.index(appliance)
    samples = predictions.samples.iloc[rows]
    minutes = np.arange(len(samples)) * predictions.period_s / 60

    ax.fill_between(minutes, samples[f"{appliance}_true"], color=_TRUE_POWER_COLOUR, linewidth=0, label="true")
    states = [samples[f"{appliance}_on"].to_numpy()]
    state_colours = [_TRUE_STATE_COLOUR]
    for index, model in enumerate(models):
        seed = _first_seed(predictions, model)
        predicted_w = predictions.watts[model, seed][rows, column]
        ax.plot(minutes, predicted_w, color=colour(index), linewidth=1, label=f"{model}, seed {seed}")
        states.append(predicted_w >= predictions.thresholds_w[appliance])
        state_colours.append(colour(index))
    _draw_states(ax, minutes, states, state_colours)

    first_sample = samples.iloc[0]
    ax.set(xlabel=_time_label(first_sample["timestamp"]), ylabel="Power (W)")
    ax.set_title(f"{appliance}, {first_sample['house']}", loc="left")
