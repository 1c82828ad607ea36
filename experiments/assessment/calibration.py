"""Calibrates the ranges of a model's energy on houses that it did not train on."""

from collections.abc import Sequence

import pandas as pd

from data_pipeline.recording import Recording
from experiments.assessment.estimates import estimate
from experiments.assessment.totals import totals
from experiments.inference import ranges
from experiments.inference.model import Model

# A long house gives a total for about each month, which is what a user's export typically spans.
STRETCH_DAYS = 30


def range_scale(model: Model, homes: Sequence[Recording]) -> float | None:
    """The scale from one total for each house, metered appliance and stretch, or None if there is no such total.

    An appliance that the model knows only from simulation gives no total.
    """
    if not homes:
        return None
    thresholds_w = model.task.scaling.thresholds_w
    rows = pd.concat([totals(estimate(model, home), thresholds_w, STRETCH_DAYS) for home in homes])
    rows = rows[~rows["appliance"].isin(model.only_simulated)]
    if rows.empty:
        return None
    true_kwh, kwh, doubt_kwh, days = rows[["true_kwh", "kwh", "doubt_kwh", "days"]].to_numpy().T
    return ranges.calibrate(true_kwh, kwh, doubt_kwh, days)
