"""Each appliance's MAE and F1 against raw labels, pooled over some homes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import jax
import numpy as np
import pandas as pd

from data_pipeline.appliances import APPLIANCES
from data_pipeline.recording import Recording, pieces
from data_pipeline.resample import resample
from experiments.assessment.estimates import Estimated
from experiments.evaluation import metrics
from experiments.runs.scoring import true_samples
from experiments.runs.targets import metered_in
from experiments.storage.predictions import Predictions

METRICS = ("mae", "f1")


def always_off(home: Recording) -> Estimated:
    """The baseline, which estimates 0 W throughout."""
    zeros_w = np.broadcast_to(np.float32(0), home.appliance_w.shape)
    return Estimated(home, zeros_w, zeros_w)


def as_means(home: Estimated, slower: Recording) -> Estimated:
    """The estimates as means over the samples of `slower`, which is the same home at a longer period."""
    bins = slower.time_ms // slower.period_ms

    def means_w(watts: np.ndarray) -> np.ndarray:
        channels = resample(home.truth.time_ms, list(watts.T), slower.period_s)
        return np.column_stack([channel.at(bins) for channel in channels])

    appliance_w, doubt_w = means_w(home.appliance_w), means_w(home.doubt_w)
    # At the edge of a gap, a slow sample may have too few fast ones.
    is_estimated = ~np.isnan(appliance_w).any(axis=1)
    truth = slower.rows(is_estimated)
    return replace(home, truth=truth, appliance_w=appliance_w[is_estimated], doubt_w=doubt_w[is_estimated])


def _sums_of_pieces(home: Estimated, thresholds_w: dict[str, float]) -> Iterator[metrics.Sums]:
    """The sums for these appliances, a piece of the home at a time so that memory stays bounded."""
    names = list(thresholds_w)
    columns = [home.truth.appliances.index(name) for name in names]
    for rows in pieces(len(home.truth)):
        piece = home.truth.rows(rows).with_appliances(names)
        samples = true_samples(piece, np.arange(len(piece)), thresholds_w, "raw")
        predictions = Predictions(samples, {}, thresholds_w, piece.period_s)
        yield metrics.block_sums(predictions, home.appliance_w[rows][:, columns], starts=np.array([0]))


def accuracy(homes: Sequence[Estimated], thresholds_w: Mapping[str, float]) -> pd.DataFrame:
    """Rows of `appliance`, `metric` and `value` for the metered appliances, and for their mean among the papers'."""
    metered = metered_in([home.truth for home in homes])
    metered_thresholds_w = {name: watts for name, watts in thresholds_w.items() if name in metered}
    names = list(metered_thresholds_w)
    sums = [(piece.appliance, piece.joint) for home in homes for piece in _sums_of_pieces(home, metered_thresholds_w)]
    pooled = metrics.Sums(*jax.tree.map(lambda *each_piece: sum(each_piece), *sums))
    scores = metrics.scores_from_sums(pooled, names)

    table = pd.DataFrame({metric: [scores[name, metric].item() for name in names] for metric in METRICS}, index=names)
    table.loc[metrics.MEAN] = table[table.index.isin(APPLIANCES)].mean()
    return table.rename_axis("appliance").reset_index().melt("appliance", var_name="metric")
