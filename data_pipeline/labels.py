"""Target watts and ON states, raw or by the rules of GRU+BERT's Table 2."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from data_pipeline.recording import Recording, runs

Labels = Literal["raw", "cleaned"]
FLOOR_W = 5.0
REDD_CAP_W = 6000.0


@dataclass(frozen=True)
class Rule:
    """A row of Table 2, less the threshold. `on_weight` is the paper's C0."""

    on_weight: float
    limit_w: float
    min_on_s: float
    min_off_s: float


UKDALE_RULES = {
    "fridge": Rule(1e-6, 300, 60, 12),
    "washing_machine": Rule(1e-2, 2500, 1800, 160),
    "microwave": Rule(1, 3000, 12, 30),
    "dishwasher": Rule(1, 2500, 1800, 1800),
    "kettle": Rule(1, 3100, 12, 0),
}
REDD_RULES = {
    "fridge": Rule(1e-6, 400, 60, 12),
    "washing_machine": Rule(1e-3, 500, 300, 26),  # From the released code: Table 2 has no washer for REDD.
    "microwave": Rule(1, 1800, 12, 30),
    "dishwasher": Rule(1, 1200, 300, 300),
}
NO_RULE = Rule(1, np.inf, 0, 0)


@dataclass(frozen=True)
class Labelled:
    """A recording and its ON states, [samples, appliances]."""

    recording: Recording
    on: np.ndarray


def _is_redd(house: str) -> bool:
    return house.startswith("redd/")


def rule(house: str, appliance: str) -> Rule:
    """REDD has rules of its own. Every other data set takes UK-DALE's."""
    return (REDD_RULES if _is_redd(house) else UKDALE_RULES).get(appliance, NO_RULE)


def join_runs(starts: np.ndarray, stops: np.ndarray, min_on: float, min_off: float) -> tuple[np.ndarray, np.ndarray]:
    """Join runs that are at most `min_off` apart, then drop what lasts less than `min_on`. Any one unit serves.

    Returns the numbers of the first run and of the last run in each activation that is left.
    """
    first = np.flatnonzero(starts - np.r_[-np.inf, stops[:-1]] > min_off)
    last = np.r_[first, len(starts)][1:] - 1
    long_enough = stops[last] - starts[first] >= min_on
    return first[long_enough], last[long_enough]


def settle(on: np.ndarray, min_on: int, min_off: int) -> np.ndarray:
    """Bridge OFF gaps of at most `min_off` rows, then drop runs of fewer than `min_on` rows."""
    starts, stops = runs(on).T
    first, last = join_runs(starts, stops, min_on, min_off)
    edges = np.zeros(len(on) + 1, np.int8)
    edges[starts[first]] = 1
    edges[stops[last]] = -1
    return np.cumsum(edges[:-1], dtype=np.int8) > 0


def label(recording: Recording, thresholds_w: Mapping[str, float], labels: Labels) -> Labelled:
    thresholds = np.array([thresholds_w[name] for name in recording.appliances], np.float32)
    if labels == "raw":
        return Labelled(recording, recording.appliance_w >= thresholds)
    watts = np.where(recording.appliance_w < np.minimum(FLOOR_W, thresholds), 0, recording.appliance_w)
    on = watts >= thresholds
    # The loader behind the published REDD numbers clips every appliance at one cap, and counts durations in rows.
    row_s = 1 if _is_redd(recording.house) else recording.period_s
    for column, name in enumerate(recording.appliances):
        limits = rule(recording.house, name)
        watts[:, column] = np.minimum(watts[:, column], REDD_CAP_W if _is_redd(recording.house) else limits.limit_w)
        min_on, min_off = int(np.ceil(limits.min_on_s / row_s)), int(limits.min_off_s // row_s)
        for start, stop in recording.segments:
            on[start:stop, column] = settle(on[start:stop, column], min_on, min_off)
    return Labelled(replace(recording, appliance_w=watts), on & ~np.isnan(watts))
