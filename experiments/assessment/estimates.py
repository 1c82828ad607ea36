"""A model's estimates for one home, beside what the home's plugs measured."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from data_pipeline.recording import Recording
from experiments.inference.model import Model


@dataclass(frozen=True)
class Estimated:
    """A home and a model's estimates for it, with the same rows and the same columns."""

    truth: Recording
    appliance_w: Float[np.ndarray, "samples appliances"]
    doubt_w: Float[np.ndarray, "samples appliances"]
    """The model's `doubt` output, from which the ranges of energy are made."""
    range_scale: float | None = None
    """The model's scale for those ranges, if it has one."""


def estimate(model: Model, home: Recording) -> Estimated:
    """Estimate every sample of a home whose columns are the model's appliances. Only two of the outputs are kept."""
    appliance_w = np.empty(home.appliance_w.shape, np.float32)
    doubt_w = np.empty_like(appliance_w)
    for rows, outputs in model.estimates(home):
        appliance_w[rows] = outputs["appliances"].mean(axis=0)
        doubt_w[rows] = outputs["doubt"].mean(axis=0)
    return Estimated(home, appliance_w, doubt_w, model.range_scale)
