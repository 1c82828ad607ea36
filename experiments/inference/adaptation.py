"""Adapts a model to one home from its aggregate alone, by self-training.

The model labels the activations that it is sure of. Training on those, moved to other times of the same home, teaches
it what this home's appliances look like, and so it finds more of their other uses.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import jax
import numpy as np
from jaxtyping import Float
from scipy.special import logit

from data_pipeline.augmentation import Augmented
from data_pipeline.choices import Fridges
from data_pipeline.conversions import WATT_SECONDS_PER_KWH
from data_pipeline.labels import label
from data_pipeline.progress import Progress, silent
from data_pipeline.recording import Recording
from experiments.engine.forward import HostOutputs
from experiments.engine.state import RUNNING
from experiments.engine.trainer import Trainer
from experiments.inference import ranges
from experiments.inference.model import Model
from experiments.inference.pseudo_labels import pseudo_labelled

# A shorter recording holds too few washes to gain from, so it is not adapted to. A fortnight with gaps is enough.
MIN_DAYS = 13
# A longer recording gives this many weeks, evenly spread, so the time taken does not depend on its length.
MAX_WEEKS = 9
# An appliance that is held back keeps this share of its earlier energy, which leaves room for rounding.
HELD_SHARE = 0.98
MAX_PROBABILITY = 1 - 1e-7
SETTINGS = {"epochs": 1, "steps_per_epoch": 300, "batch_size": 8, "learning_rate": 1.5e-3}


def _spreads_kwh(estimates: HostOutputs, home: Recording) -> Float[np.ndarray, "appliances"]:
    kwh, doubt_kwh = (
        estimates[name].sum(axis=0, dtype=np.float64) * home.period_s / WATT_SECONDS_PER_KWH
        for name in ("appliances", "doubt")
    )
    return ranges.spread_kwh(kwh, doubt_kwh, home.days)


def _held_back(model: Model, before: HostOutputs, after: HostOutputs, is_held: Sequence[bool]) -> Model:
    """The model with the logits of the held appliances lowered, until each gets no more energy than it did `before`."""
    drops = np.zeros(len(is_held), np.float32)
    for column in np.flatnonzero(is_held):
        surest_first = np.argsort(-after["on"][:, column], kind="stable")
        summed_w = np.cumsum(after["appliances"][surest_first, column], dtype=np.float64)
        allowed_w = before["appliances"][:, column].sum(dtype=np.float64)
        if summed_w[-1] > allowed_w:
            first_excess = surest_first[summed_w.searchsorted(HELD_SHARE * allowed_w, "right")]
            probability = min(float(after["on"][first_excess, column]), MAX_PROBABILITY)
            drops[column] = logit(probability) - logit(model.task.settings()["on_probability"])
    params = model.variables["params"]
    # The head's features are [the samples of one time step, appliances].
    bias = params["state"]["bias"]
    state = params["state"] | {"bias": bias - np.resize(drops, bias.shape)}
    return model.with_variables({"params": params | {"state": state}})


def adapt(
    model: Model,
    home: Recording,
    present: Collection[str] | None = None,
    teacher: Model | None = None,
    fridges: Fridges = "all",
    progress: Progress = silent,
) -> Model:
    """A copy of a RAPC-Dense model that has trained on this home. The same home always gives the same weights.

    If the loss stops being finite, `model` itself is returned.

    Args:
        model: The model to start from.
        home: The readings, at the model's period. Only their aggregate is used.
        present: The appliances that the home has, if the user said so.
        teacher: The model that gives the labels, by default `model` itself. A causal model learns more from one that
            sees ahead.
        fridges: What the model's `fridge` stands for.
        progress: Shows the training steps.
    """
    task = model.task.with_settings(SETTINGS)
    thresholds_w = task.scaling.thresholds_w
    present = present or thresholds_w
    with progress("Adapting to this home", task.recipe.steps_per_epoch) as advance:
        # Neither any plugs' readings nor what is known of a data set's houses may reach the training.
        home = replace(home.spread_weeks(MAX_WEEKS).with_appliances(()), house="")
        before = model.mean_estimates(home)
        taught = before if teacher is None else teacher.mean_estimates(home)
        labelled = label(pseudo_labelled(home, taught, thresholds_w, present), thresholds_w, "raw")
        windows = Augmented(
            [labelled],
            task.training_geometry,
            stride=1,
            pad=True,
            kind="gentle",
            thresholds_w=task.scaling.threshold_w,
            fridges=fridges,
        )
        # In a sweep, a member has a learning rate of its own.
        rate = {"learning_rate": task.recipe.learning_rate}
        members = [replace(member, hparams=member.hparams | rate) for member in model.members]
        same_appliances = np.tile(np.arange(len(thresholds_w)), (len(members), 1))
        trainer = Trainer(task, members, windows)
        states = trainer.init_states(model.variables | {"appliance_index": same_appliances})
        states, _ = trainer.train_epoch(states, epoch=1, advance=advance)
    if (np.asarray(states.status) != RUNNING).any():
        return model

    adapted = model.with_variables(jax.device_get(states.variables))
    after = adapted.mean_estimates(home)
    # Nothing real has confirmed these appliances, so any growth of theirs is likely a false alarm's.
    has_on_labels = (labelled.recording.appliance_w > 0).any(axis=0)
    is_held = ~has_on_labels | np.isin(list(thresholds_w), list(model.only_simulated))
    adapted = _held_back(adapted, before, after, is_held.tolist())

    range_scale = model.range_scale
    if range_scale is not None:
        # Self-training removes doubt faster than it removes error, so the ranges keep the width that was calibrated.
        shrinkage = _spreads_kwh(before, home) / _spreads_kwh(after, home)
        has_range = [name in present and name not in model.only_simulated for name in thresholds_w]
        range_scale *= max(float(np.median(shrinkage[has_range])), 1) if any(has_range) else 1
    return model.with_variables(adapted.variables, adapted=True, range_scale=range_scale)
