"""Puts several runs' predictions on the samples that they share, so that their scores can be compared."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from experiments.storage.predictions import Predictions


def _sample_keys(predictions: Predictions) -> pd.MultiIndex:
    """What identifies each sample: its house and its time."""
    return pd.MultiIndex.from_frame(predictions.samples[["house", "timestamp"]])


def _truth(predictions: Predictions, rows: np.ndarray, appliances: list[str]) -> pd.DataFrame:
    """These rows of the samples, with the true power and state of these appliances alone."""
    columns = ["house", "timestamp", "aggregate"]
    for name in appliances:
        columns += [f"{name}_true", f"{name}_on"]
    return predictions.samples.iloc[rows][columns].reset_index(drop=True)


def join(prefixed_runs: Sequence[tuple[str, Predictions]]) -> Predictions:
    """The predictions of all the runs, for the samples and appliances that every one of them has.

    Each run comes as a pair of a prefix and its predictions. The prefix goes before the names of its models, to tell
    them from another run's. Runs that differ in their period, their truth or their ON thresholds are refused.
    """
    first, *others = [predictions for _prefix, predictions in prefixed_runs]
    appliances = first.appliances
    shared_keys = _sample_keys(first)
    for other in others:
        appliances = [name for name in appliances if name in other.appliances]
        shared_keys = shared_keys[shared_keys.isin(_sample_keys(other))]
    has_one_period = all(other.period_s == first.period_s for other in others)
    if not appliances or shared_keys.empty or not has_one_period:
        raise InputError(
            "These runs share no appliance, or no scored samples at one period. "
            "Score them on the same houses with `nilm evaluate` first."
        )

    thresholds_w = {name: first.thresholds_w[name] for name in appliances}
    samples = _truth(first, _sample_keys(first).get_indexer(shared_keys), appliances)
    watts = {}
    for prefix, predictions in prefixed_runs:
        rows = _sample_keys(predictions).get_indexer(shared_keys)
        has_same_truth = samples.equals(_truth(predictions, rows, appliances))
        has_same_thresholds = all(predictions.thresholds_w[name] == thresholds_w[name] for name in appliances)
        if not (has_same_truth and has_same_thresholds):
            raise InputError(
                "These runs were scored against different data, labels or thresholds, so they do not compare."
            )
        columns = [predictions.appliances.index(name) for name in appliances]
        for (model, seed), predicted_w in predictions.watts.items():
            watts[prefix + model, seed] = predicted_w[np.ix_(rows, columns)]
    return Predictions(samples, watts, thresholds_w, first.period_s)
