"""Scores a run's predictions: for each appliance, as a mean over the appliances, and for all of them together.

Every metric pools all of the scored samples. `experiments.evaluation.formulas` has the equations and the units.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from experiments.evaluation import formulas
from experiments.storage.predictions import Predictions

MEAN = "mean"
"""Stands in place of an appliance's name for the mean of a metric over the appliances."""
JOINT = "all"
"""Stands in place of an appliance's name for the metrics of all appliances together."""


@dataclass(frozen=True)
class Sums:
    """The sums that the metrics are computed from, for each of several sets of samples, such as days or resamples."""

    appliance: Mapping[str, Float[np.ndarray, "sets appliances"]]
    joint: Mapping[str, Float[np.ndarray, " sets"]]

    def weighted(self, weights: Float[np.ndarray, "new_sets sets"]) -> "Sums":
        """The sums of new sets, where new set i holds `weights[i, j]` copies of the samples of set j."""
        return Sums(
            appliance={name: weights @ sums for name, sums in self.appliance.items()},
            joint={name: weights @ sums for name, sums in self.joint.items()},
        )


def block_sums(
    predictions: Predictions, predicted_w: Float[np.ndarray, "samples appliances"], starts: Int[np.ndarray, " blocks"]
) -> Sums:
    """The sums over blocks of consecutive samples, for one seed's predicted watts against the truth in `predictions`.

    Each block runs from its row in `starts` up to the next one. An appliance is predicted ON where its predicted power
    is at least its threshold.
    """
    # Predictions are stored in float32, so a prediction of exactly the threshold must meet it in float32 too.
    thresholds_w = np.array(list(predictions.thresholds_w.values()), np.float32)
    predicted_on = predicted_w >= thresholds_w
    on = predictions.truth("on")

    # A sum over millions of samples needs float64.
    predicted_w = predicted_w.astype(np.float64)
    true_w = predictions.truth("true").astype(np.float64)
    aggregate_w = predictions.samples["aggregate"].to_numpy(np.float64)
    known = ~np.isnan(true_w)

    appliance_sums = {}
    for name, part in formulas.appliance_parts(predicted_w, true_w, predicted_on, on).items():
        known_part = np.where(known, part, 0.0)
        appliance_sums[name] = np.add.reduceat(known_part, starts)

    joint_sums = {}
    for name, part in formulas.joint_parts(predicted_w, true_w, known, aggregate_w, predictions.period_s).items():
        joint_sums[name] = np.add.reduceat(part, starts, dtype=np.float64)
    return Sums(appliance_sums, joint_sums)


def _mean_over_appliances(values: Float[np.ndarray, "sets appliances"]) -> Float[np.ndarray, " sets"]:
    """The mean of the values that are not NaN, or NaN if all of them are. `np.nanmean` would warn of that."""
    defined_count = np.sum(~np.isnan(values), axis=-1)
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / defined_count


def scores_from_sums(sums: Sums, appliances: list[str]) -> dict[tuple[str, str], Float[np.ndarray, " sets"]]:
    """Every score of each set of samples, keyed by (appliance, metric). `MEAN` and `JOINT` are among the appliances.

    An undefined score is NaN, and is left out of the mean.
    """
    scores = {}
    for metric, values in formulas.appliance_scores(sums.appliance).items():
        for column, appliance in enumerate(appliances):
            scores[appliance, metric] = values[:, column]
        scores[MEAN, metric] = _mean_over_appliances(values)
    for metric, values in formulas.joint_scores(sums.joint).items():
        scores[JOINT, metric] = values
    return scores


def score(predictions: Predictions) -> pd.DataFrame:
    """The rows of metrics.csv: a `value` for each `model`, `seed`, `appliance` and `metric`, over all samples.

    The always-off baseline, which predicts 0 W throughout, is scored as one more model.
    """
    one_block = np.array([0])
    rows = []
    for (model, seed), predicted_w in predictions.with_always_off().watts.items():
        sums = block_sums(predictions, predicted_w, one_block)
        for (appliance, metric), values in scores_from_sums(sums, predictions.appliances).items():
            rows.append((model, seed, appliance, metric, values.item()))
    return pd.DataFrame(rows, columns=["model", "seed", "appliance", "metric", "value"])


def _appliances_without(metric: str, scores: pd.DataFrame) -> list[str]:
    """The appliances for which this metric is undefined."""
    rows = scores[(scores["metric"] == metric) & (scores["appliance"] != MEAN)]
    undefined = rows[rows["value"].isna()]
    return list(undefined["appliance"].unique())


def undefined_notes(scores: pd.DataFrame) -> list[str]:
    """A note for each appliance that has undefined scores among the rows of `score`, which says why."""
    unmetered = _appliances_without("mae", scores)
    notes = []
    for name in _appliances_without("f1", scores):
        if name in unmetered:
            note = f"{name} is not metered in the scored houses, so it is left out of every mean."
        else:
            note = f"{name} never runs in the scored data, so its F1 and SAE are undefined and left out of the means."
        notes.append(note)
    return notes
