"""Training targets: each appliance's power and whether it is ON.

`raw` labels are the plug's readings as they are, and an appliance is ON from its threshold. `cleaned` labels follow
Table 2 of the GRU+BERT paper, which also caps the power and smooths the ON states.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Int, Real

from data_pipeline.choices import Labels
from data_pipeline.recording import Recording, runs

# In cleaned labels, less power than this is 0 W.
FLOOR_W = 5.0
# The loader behind the published REDD numbers caps every appliance at this power, and not at its own limit.
REDD_CAP_W = 6000.0
_MAX_RUNNING_W = 200


@dataclass(frozen=True)
class Rule:
    """One appliance's row of Table 2 in the GRU+BERT paper. Its threshold is in `appliances.THRESHOLDS_W`."""

    on_weight: float
    """The weight of the loss term for ON samples, which the paper calls C0."""
    limit_w: float
    """The highest power that the appliance is taken to draw."""
    min_on_s: float
    """A shorter activation counts as OFF."""
    min_off_s: float
    """A pause of at most this length does not end an activation."""


UKDALE_RULES = {
    "fridge": Rule(on_weight=1e-6, limit_w=300, min_on_s=60, min_off_s=12),
    "washing_machine": Rule(on_weight=1e-2, limit_w=2500, min_on_s=1800, min_off_s=160),
    "microwave": Rule(on_weight=1, limit_w=3000, min_on_s=12, min_off_s=30),
    "dishwasher": Rule(on_weight=1, limit_w=2500, min_on_s=1800, min_off_s=1800),
    "kettle": Rule(on_weight=1, limit_w=3100, min_on_s=12, min_off_s=0),
}
REDD_RULES = {
    "fridge": Rule(on_weight=1e-6, limit_w=400, min_on_s=60, min_off_s=12),
    # Table 2 has no washing machine for REDD, so this row comes from the paper's released code.
    "washing_machine": Rule(on_weight=1e-3, limit_w=500, min_on_s=300, min_off_s=26),
    "microwave": Rule(on_weight=1, limit_w=1800, min_on_s=12, min_off_s=30),
    "dishwasher": Rule(on_weight=1, limit_w=1200, min_on_s=300, min_off_s=300),
}
# This rule changes nothing. It applies to an appliance that the table does not list.
NO_RULE = Rule(on_weight=1, limit_w=np.inf, min_on_s=0, min_off_s=0)


@dataclass(frozen=True)
class Labelled:
    """A recording whose appliances' power serves as the target, and whether each appliance is ON."""

    recording: Recording
    on: Bool[np.ndarray, "samples appliances"]


def _is_redd(house: str) -> bool:
    return house.startswith("redd/")


def rule(house: str, appliance: str) -> Rule:
    """Return an appliance's rule in a house. REDD has its own rules, and every other data set takes UK-DALE's."""
    rules = REDD_RULES if _is_redd(house) else UKDALE_RULES
    return rules.get(appliance, NO_RULE)


def running_w(threshold_w: Real[np.ndarray, "appliances"]) -> Real[np.ndarray, "appliances"]:
    """Return the power, in watts, from which each appliance with these thresholds is taken to be at work.

    It is the threshold or 200 W, whichever is lower, because many kettles never reach the 2,000 W that scores them.
    """
    return np.minimum(threshold_w, _MAX_RUNNING_W)


def join_runs(
    starts: Real[np.ndarray, "runs"], stops: Real[np.ndarray, "runs"], min_on: float, min_off: float
) -> tuple[Int[np.ndarray, "activations"], Int[np.ndarray, "activations"]]:
    """Join ON runs that are at most `min_off` apart into activations, and drop those shorter than `min_on`.

    All four arguments have the same unit, which may be samples or a unit of time. Returns the index of the first run
    and the index of the last run in each activation.
    """
    pause_before = starts - np.r_[-np.inf, stops[:-1]]
    first_run = np.flatnonzero(pause_before > min_off)
    # Each activation ends just before the next one begins.
    last_run = np.r_[first_run, len(starts)][1:] - 1
    is_long_enough = stops[last_run] - starts[first_run] >= min_on
    return first_run[is_long_enough], last_run[is_long_enough]


def smooth_states(on: Bool[np.ndarray, "samples"], min_on: int, min_off: int) -> Bool[np.ndarray, "samples"]:
    """Fill pauses of at most `min_off` samples, and then switch off runs of fewer than `min_on` samples."""
    starts, stops = runs(on).T
    first_run, last_run = join_runs(starts, stops, min_on, min_off)
    switches = np.zeros(len(on) + 1, np.int8)
    switches[starts[first_run]] = 1
    switches[stops[last_run]] = -1
    return np.cumsum(switches[:-1], dtype=np.int8) > 0


def label(recording: Recording, thresholds_w: Mapping[str, float], labels: Labels) -> Labelled:
    """Make the `raw` or `cleaned` targets of a recording. `thresholds_w` is the power from which an appliance is ON."""
    threshold_w = np.array([thresholds_w[name] for name in recording.appliances], np.float32)
    if labels == "raw":
        return Labelled(recording, on=recording.appliance_w >= threshold_w)

    floor_w = np.minimum(FLOOR_W, threshold_w)
    appliance_w = np.where(recording.appliance_w < floor_w, 0, recording.appliance_w)
    on = appliance_w >= threshold_w

    is_redd = _is_redd(recording.house)
    # The loader behind the published REDD numbers reads the table's seconds as numbers of samples.
    sample_s = 1 if is_redd else recording.period_s
    for column, name in enumerate(recording.appliances):
        appliance_rule = rule(recording.house, name)
        cap_w = REDD_CAP_W if is_redd else appliance_rule.limit_w
        appliance_w[:, column] = np.minimum(appliance_w[:, column], cap_w)

        min_on = math.ceil(appliance_rule.min_on_s / sample_s)
        min_off = int(appliance_rule.min_off_s // sample_s)
        for start, stop in recording.segments:
            on[start:stop, column] = smooth_states(on[start:stop, column], min_on, min_off)

    known = ~np.isnan(appliance_w)
    return Labelled(replace(recording, appliance_w=appliance_w), on=on & known)
