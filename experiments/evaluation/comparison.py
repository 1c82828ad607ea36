"""Several runs' predictions on the samples that they share."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from experiments.storage.predictions import Predictions


def _keys(predictions: Predictions) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(predictions.samples[["house", "timestamp"]])


def join(named: Sequence[tuple[str, Predictions]]) -> Predictions:
    """The samples and appliances that all have. A model's name gains its prefix."""
    each = [predictions for _, predictions in named]
    appliances = [name for name in each[0].appliances if all(name in other.appliances for other in each)]
    keys = reduce(lambda a, b: a[a.isin(b)], map(_keys, each))
    if not appliances or keys.empty or len({other.period_s for other in each}) > 1:
        raise InputError(
            "These runs share no appliance, or no scored samples at one period. "
            "Score them on the same houses with `nilm evaluate` first."
        )
    columns = [
        "house",
        "timestamp",
        "aggregate",
        *(f"{name}_{kind}" for name in appliances for kind in ("true", "on")),
    ]
    thresholds_w = {name: each[0].thresholds_w[name] for name in appliances}
    samples = each[0].samples.iloc[_keys(each[0]).get_indexer(keys)][columns].reset_index(drop=True)
    watts: dict[tuple[str, int], np.ndarray] = {}
    for prefix, other in named:
        rows = _keys(other).get_indexer(keys)
        same_truth = samples.equals(other.samples.iloc[rows][columns].reset_index(drop=True))
        if not same_truth or not thresholds_w.items() <= other.thresholds_w.items():
            raise InputError(
                "These runs were scored against different data, labels or thresholds, so they do not compare."
            )
        index = np.ix_(rows, [other.appliances.index(name) for name in appliances])
        watts |= {(prefix + model, seed): values[index] for (model, seed), values in other.watts.items()}
    return Predictions(samples, watts, thresholds_w, each[0].period_s)
