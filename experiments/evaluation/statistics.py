"""Uncertainty over days and houses, which the spread over seeds does not show."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from experiments.evaluation import metrics
from experiments.evaluation.metrics import Sums
from experiments.storage.predictions import Predictions

MIN_DAYS = 5
RESAMPLES = 2000
LEVEL = 0.95


def day_starts(samples: pd.DataFrame) -> np.ndarray:
    """The first row of each block: one house's samples on one UTC day."""
    blocks = samples[["house"]].assign(day=samples["timestamp"].dt.floor("D"))
    return np.flatnonzero((blocks != blocks.shift()).any(axis=1))


def days_covered(predictions: Predictions) -> float:
    return len(predictions.samples) * predictions.period_s / 86_400


def enough_days(predictions: Predictions) -> bool:
    return round(days_covered(predictions)) >= MIN_DAYS


def _resampled(predictions: Predictions, model: str, starts: np.ndarray, weights: np.ndarray) -> dict:
    """Each score, averaged over the model's seeds, under each row of weights on the days."""
    per_seed = []
    for watts in (watts for (name, _), watts in predictions.watts.items() if name == model):
        days = metrics.block_sums(predictions, watts, starts)
        sums = Sums(*({name: weights @ part for name, part in group.items()} for group in days))
        per_seed.append(metrics.scores(sums, predictions.appliances))
    return {key: np.mean([scores[key] for scores in per_seed], axis=0) for key in per_seed[0]}


def _estimate(values: np.ndarray) -> tuple[float, float, float]:
    """The first value is the data's own, and the rest are resamples."""
    if len(values) == 1:
        return values[0], np.nan, np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        low, high = np.nanquantile(values[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return values[0], low, high


def bootstrap(predictions: Predictions, seed: int = 0) -> pd.DataFrame:
    """Percentile intervals from resampling whole days, for each score and its difference from the first model's.

    Every model sees the same resamples, so differences are paired. With too few days the bounds are NaN.
    """
    starts = day_starts(predictions.samples)
    chances = np.full(len(starts), 1 / len(starts))
    draws = np.random.default_rng(seed).multinomial(len(starts), chances, RESAMPLES * enough_days(predictions))
    weights = np.vstack([np.ones(len(starts)), draws])
    resampled = {model: _resampled(predictions, model, starts, weights) for model in predictions.models}
    first = resampled[predictions.models[0]]
    rows = [
        (model, *key, *_estimate(values), *_estimate(values - first[key]))
        for model, scores in resampled.items()
        for key, values in scores.items()
    ]
    estimates = ["value", "low", "high", "difference", "difference_low", "difference_high"]
    return pd.DataFrame(rows, columns=["model", "appliance", "metric", *estimates])


def across_houses(folds: pd.DataFrame) -> pd.DataFrame:
    """The mean over houses of each house's mean over seeds, with Student's interval."""
    keys = ["model", "appliance", "metric"]
    per_house = folds.groupby([*keys, "house"], sort=False)["value"].mean()
    summary = per_house.groupby(keys, sort=False).agg(["mean", "sem", "count"])
    reach = stats.t.ppf((1 + LEVEL) / 2, summary["count"] - 1) * summary["sem"]
    mean = summary["mean"]
    return pd.DataFrame({"value": mean, "low": mean - reach, "high": mean + reach}).reset_index()
