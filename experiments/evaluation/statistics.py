"""Confidence intervals for the scores, over days and over houses.

The spread over seeds shows how much a score depends on the luck of training. It does not show how much the score
depends on the test data. `bootstrap` measures that for other days in the same houses, and `across_houses` for other
houses. Every value and bound has the unit of its metric.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import stats

from experiments.evaluation import metrics
from experiments.storage.predictions import Predictions

LEVEL = 0.95
"""The confidence level of every interval."""
RESAMPLES = 2000
MIN_DAYS = 5
"""With fewer days of samples than this, the bootstrap gives no interval."""
SECONDS_PER_DAY = 86_400

_LOW_QUANTILE = (1 - LEVEL) / 2
_HIGH_QUANTILE = (1 + LEVEL) / 2


class _Estimate(NamedTuple):
    """A score on the data as they are, and the bounds of its confidence interval."""

    value: float
    low: float
    high: float


def days_covered(predictions: Predictions) -> float:
    """The time that the samples cover, in days. Gaps do not count."""
    return len(predictions.samples) * predictions.period_s / SECONDS_PER_DAY


def enough_days(predictions: Predictions) -> bool:
    """Whether the samples cover enough days for `bootstrap` to give intervals."""
    return round(days_covered(predictions)) >= MIN_DAYS


def day_starts(samples: pd.DataFrame) -> Int[np.ndarray, " days"]:
    """The first row of each day, where a day is the samples of one house on one date in UTC."""
    house_and_date = samples[["house"]].assign(date=samples["timestamp"].dt.floor("D"))
    differs_from_row_before = (house_and_date != house_and_date.shift()).any(axis=1)
    return np.flatnonzero(differs_from_row_before)


def _day_counts(days: int, resamples: int, seed: int) -> Float[np.ndarray, "{resamples}+1 {days}"]:
    """How often each day occurs: once each in the first row, which is the data, and at random in every later row.

    A later row is a resample, which draws as many days as there are, with replacement.
    """
    equal_chances = np.full(days, 1 / days)
    drawn = np.random.default_rng(seed).multinomial(days, equal_chances, size=resamples)
    return np.vstack([np.ones(days), drawn])


def _resampled_scores(
    predictions: Predictions, model: str, starts: Int[np.ndarray, " days"], day_counts: Float[np.ndarray, "draws days"]
) -> dict[tuple[str, str], Float[np.ndarray, " draws"]]:
    """One model's scores for each row of `day_counts`, averaged over its seeds and keyed by (appliance, metric)."""
    seed_scores = []
    for (name, _seed), predicted_w in predictions.watts.items():
        if name == model:
            day_sums = metrics.block_sums(predictions, predicted_w, starts)
            resampled_sums = day_sums.weighted(day_counts)
            seed_scores.append(metrics.scores_from_sums(resampled_sums, predictions.appliances))

    means = {}
    for key in seed_scores[0]:
        means[key] = np.mean([scores[key] for scores in seed_scores], axis=0)
    return means


def _percentile_interval(values: Float[np.ndarray, " draws"]) -> _Estimate:
    """The first value is the data's, and the others are the resamples'. Those that are NaN are left out."""
    resampled = values[1:]
    defined = resampled[~np.isnan(resampled)]
    if len(defined) == 0:
        return _Estimate(values[0], np.nan, np.nan)
    low, high = np.quantile(defined, [_LOW_QUANTILE, _HIGH_QUANTILE])
    return _Estimate(values[0], low, high)


def bootstrap(predictions: Predictions, seed: int = 0) -> pd.DataFrame:
    """Percentile intervals for every score, and for its difference from the first model's.

    Neighbouring samples are far from independent, so whole days are resampled. Each resample is scored from its pooled
    samples, and averaged over the model's seeds. The interval is the central `LEVEL` of those scores. Every model is
    scored on the same resamples, so the differences are paired.

    There is a row for each `model`, `appliance` and `metric`. It has the score's `value`, `low` and `high`, and its
    `difference`, `difference_low` and `difference_high`. With fewer than `MIN_DAYS` days, the bounds are NaN.
    """
    starts = day_starts(predictions.samples)
    resamples = RESAMPLES if enough_days(predictions) else 0
    day_counts = _day_counts(len(starts), resamples, seed)
    scores_by_model = {model: _resampled_scores(predictions, model, starts, day_counts) for model in predictions.models}
    reference_scores = scores_by_model[predictions.models[0]]

    rows = []
    for model, scores in scores_by_model.items():
        for (appliance, metric), values in scores.items():
            score = _percentile_interval(values)
            difference = _percentile_interval(values - reference_scores[appliance, metric])
            rows.append(
                {
                    "model": model,
                    "appliance": appliance,
                    "metric": metric,
                    "value": score.value,
                    "low": score.low,
                    "high": score.high,
                    "difference": difference.value,
                    "difference_low": difference.low,
                    "difference_high": difference.high,
                }
            )
    return pd.DataFrame(rows)


def across_houses(folds: pd.DataFrame) -> pd.DataFrame:
    """The mean of each score over the test houses of a cross-validation, with Student's t interval.

    `folds` holds the rows of each fold's metrics.csv, with the fold's test house in a column `house`. Each house counts
    once, with its mean over the seeds. For n houses whose scores have the standard deviation s, the interval is

        mean ± t s / sqrt(n),

    where t is the quantile (1 + LEVEL) / 2 of Student's distribution with n - 1 degrees of freedom. There is a row for
    each `model`, `appliance` and `metric`, with its `value`, `low` and `high`.
    """
    keys = ["model", "appliance", "metric"]
    house_scores = folds.groupby([*keys, "house"], sort=False)["value"].mean()
    over_houses = house_scores.groupby(keys, sort=False)
    mean = over_houses.mean()
    t = stats.t.ppf(_HIGH_QUANTILE, df=over_houses.count() - 1)
    half_width = t * over_houses.sem()
    intervals = pd.DataFrame({"value": mean, "low": mean - half_width, "high": mean + half_width})
    return intervals.reset_index()
