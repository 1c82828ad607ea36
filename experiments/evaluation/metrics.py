"""Scores pooled over all samples, per appliance, averaged and joint."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.evaluation import formulas
from experiments.storage.predictions import Predictions

MEAN = "mean"
JOINT = "all"


class Sums(NamedTuple):
    """The sums behind every metric: [..., appliances] for each appliance, and [...] for them together."""

    appliance: Mapping[str, np.ndarray]
    joint: Mapping[str, np.ndarray]


def block_sums(predictions: Predictions, predicted_w: np.ndarray, starts: np.ndarray) -> Sums:
    """Sums over each block of consecutive samples, for blocks that begin at `starts`."""
    true_w, on = predictions.truth("true").astype(np.float64), predictions.truth("on")
    predicted_on = predicted_w >= np.array(list(predictions.thresholds_w.values()), np.float32)
    known, predicted_w = ~np.isnan(true_w), predicted_w.astype(np.float64)
    aggregate_w = predictions.samples["aggregate"].to_numpy(np.float64)
    each = formulas.appliance_parts(predicted_w, true_w, predicted_on, on)
    joint = formulas.joint_parts(predicted_w, true_w, known, aggregate_w, predictions.period_s)
    return Sums(
        {name: np.add.reduceat(np.where(known, part, 0.0), starts) for name, part in each.items()},
        {name: np.add.reduceat(part, starts, dtype=np.float64) for name, part in joint.items()},
    )


def mean_of_defined(values: np.ndarray, axis: int) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmean(values, axis)


def scores(sums: Sums, appliances: list[str]) -> dict[tuple[str, str], np.ndarray]:
    """(appliance, metric) to its values. An undefined score is NaN, and is left out of the mean."""
    found: dict[tuple[str, str], np.ndarray] = {}
    for metric, values in formulas.appliance_scores(sums.appliance).items():
        found |= {(name, metric): values[..., column] for column, name in enumerate(appliances)}
        found[MEAN, metric] = mean_of_defined(values, -1)
    return found | {(JOINT, metric): values for metric, values in formulas.joint_scores(sums.joint).items()}


def score(predictions: Predictions) -> pd.DataFrame:
    """The rows of metrics.csv, always-off among them."""
    rows = [
        (model, seed, appliance, metric, float(values[0]))
        for (model, seed), watts in predictions.with_always_off().watts.items()
        for (appliance, metric), values in scores(
            block_sums(predictions, watts, np.array([0])), predictions.appliances
        ).items()
    ]
    return pd.DataFrame(rows, columns=["model", "seed", "appliance", "metric", "value"])


def undefined_notes(metrics: pd.DataFrame) -> list[str]:
    def undefined(metric: str) -> list[str]:
        rows = metrics[(metrics["metric"] == metric) & metrics["value"].isna() & (metrics["appliance"] != MEAN)]
        return list(rows["appliance"].unique())

    return [
        f"{name} is not metered in the scored houses, so it is left out of every mean."
        if name in undefined("mae")
        else f"{name} never runs in the scored data, so its F1 and SAE are undefined and left out of the means."
        for name in undefined("f1")
    ]
