"""Labels that a model gives to a home: the activations that it is sure of, and the times when it sees none."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from data_pipeline.activations import ActivationFinder
from data_pipeline.recording import Recording
from experiments.engine.forward import HostOutputs

# An activation becomes a label if the probability that the appliance runs, weighted by power, is at least this.
SURE_ON = 0.75
# A sample is labelled OFF if that probability stays under this within `MARGIN_S` of it.
SURE_OFF = 0.1
MARGIN_S = 120
# An appliance is taken to be in the home if its sure activations are this many, and hold this share of its estimate.
MIN_SURE_ACTIVATIONS = 3
MIN_SURE_SHARE = 0.5


def _sure_activations(
    home: Recording,
    appliance: str,
    threshold_w: float,
    watts: Float[np.ndarray, "samples"],
    on: Float[np.ndarray, "samples"],
) -> tuple[Bool[np.ndarray, "samples"], int]:
    """The samples that lie in an activation of which the model is sure, and how many such activations there are."""
    finder = ActivationFinder(appliance, threshold_w, home.period_s)
    finder.add(home.time_ms, watts)
    is_sure = np.zeros(len(home), bool)
    count = 0
    for start, stop in home.time_ms.searchsorted(finder.activations()[["start_ms", "end_ms"]].to_numpy()):
        if np.average(on[start:stop], weights=watts[start:stop]) >= SURE_ON:
            is_sure[start:stop] = True
            count += 1
    return is_sure, count


def pseudo_labelled(
    home: Recording, estimates: HostOutputs, thresholds_w: Mapping[str, float], present: Collection[str]
) -> Recording:
    """The home with a model's `estimates` as its plugs' readings, which are NaN wherever the model is unsure.

    An appliance that is not among those `present` is 0 W throughout. One that the model sees only now and then, or
    mostly with doubt, gets no ON labels at all, so that false alarms cannot teach more of their kind.
    """
    watts, on = estimates["appliances"], estimates["on"]
    margin_samples = 2 * round(MARGIN_S / home.period_s) + 1
    is_sure_off = ndimage.maximum_filter1d(on, margin_samples, axis=0) < SURE_OFF

    labels_w = np.where(is_sure_off, 0, np.nan).astype(np.float32)
    for column, (name, threshold_w) in enumerate(thresholds_w.items()):
        if name not in present:
            labels_w[:, column] = 0
            continue
        is_sure, count = _sure_activations(home, name, threshold_w, watts[:, column], on[:, column])
        sure_share = watts[is_sure, column].sum() / max(watts[:, column].sum(), 1)
        if count >= MIN_SURE_ACTIVATIONS and sure_share >= MIN_SURE_SHARE:
            # The margins are labelled too, so that a fridge's sure cycles join up into whole stretches of time.
            is_labelled = ndimage.maximum_filter1d(is_sure, 2 * margin_samples + 1)
            labels_w[is_labelled, column] = watts[is_labelled, column]
    return replace(home, appliances=tuple(thresholds_w), appliance_w=labels_w)
