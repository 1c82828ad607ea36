"""Outputs that stay at about 0 W on the training data, as a softplus or a ReLU does once it has died."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from data_pipeline.labels import label
from data_pipeline.recording import Recording
from data_pipeline.windows import Geometry, in_batches
from experiments.cpu_tuning import call_sizes
from experiments.engine.members import Member, take
from experiments.engine.task import Task
from experiments.engine.types import Variables
from experiments.inference.model import Model, member_label
from experiments.tasks.rapc import Rapc

# An appliance's output is dead if it never reaches this share of the ON threshold, nor this many watts.
DEAD_SHARE = 0.1
DEAD_W = 10.0
# The residual has no threshold. It is looked at where the true residual is at least this much.
RESIDUAL_ON_W = 20.0
RESIDUAL = "residual"
_SEED = 0
_MIN_WINDOWS = 16


def _on_states(task: Task, recording: Recording) -> np.ndarray:
    """[samples, appliances + 1]: where each appliance is ON, and last where there is a residual to predict."""
    labelled = label(recording.with_appliances(task.scaling.appliances), task.scaling.thresholds_w, task.recipe.labels)
    residual_w = recording.aggregate_w - np.nansum(labelled.recording.appliance_w, axis=1)
    return np.column_stack([labelled.on, residual_w >= RESIDUAL_ON_W])


def _window_around(recording: Recording, row: int, geometry: Geometry) -> np.ndarray:
    """The window that predicts `row` in the middle of its span. Edge readings pad it, as they do in predicting."""
    start, stop = recording.segments[np.searchsorted(recording.segments[:, 0], row, "right") - 1]
    rows = row - geometry.before - geometry.span // 2 + np.arange(geometry.length)
    return recording.aggregate_w[np.clip(rows, start, stop - 1)]


def _sample_windows(task: Task, recordings: Sequence[Recording], count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` windows around ON samples of each output that has any, [windows, length], and which outputs those are.

    The outputs take turns, so that the first batch already holds all of them.
    """
    on = np.concatenate([_on_states(task, recording) for recording in recordings])
    runs = np.count_nonzero(on, axis=0) > 0
    rng = np.random.default_rng(_SEED)
    drawn = [rng.choice(np.flatnonzero(column), count) for column in on.T[runs]]
    rows = np.array(drawn, np.int64).T.ravel()
    first_rows = np.cumsum([0, *map(len, recordings)])
    parts = np.searchsorted(first_rows, rows, "right") - 1
    windows_w = [
        _window_around(recordings[part], row - first_rows[part], task.geometry)
        for part, row in zip(parts.tolist(), rows, strict=True)
    ]
    return np.array(windows_w), runs


def _peaks_w(task: Task, variables: Variables, hparams: dict[str, Array], window_w: Array) -> Array:
    """[appliances + 1]: the highest estimate of each appliance in these windows, and of the residual output."""
    task = task.with_settings(hparams)
    with task.execution.tuned_layers(train=False):
        outputs, _ = task.apply(variables, window_w)
    appliance_w = task.estimate(outputs, window_w)["appliances"]
    residual_w = outputs.get(RESIDUAL, jnp.zeros(()))
    return jnp.append(appliance_w.max(axis=(0, 1)), residual_w.max())


def _trains_residual(task: Task, member: Member) -> bool:
    """Whether the network has a residual output, and a loss term with weight asks anything of it."""
    task = task.with_settings(member.hparams)
    return isinstance(task, Rapc) and task.residual_branch and (task.lambda_res > 0 or task.lambda_agg > 0)


def dead_outputs(model: Model, recordings: Sequence[Recording]) -> dict[str, list[Member]]:
    """For each appliance that runs in the recordings, and for the residual, the members in which its output is dead.

    The sample is seeded and has at most a few hundred windows. An output that lives in every member is left out.
    """
    task = model.task
    batch_size = max(call_sizes(task.network()).windows // 2, _MIN_WINDOWS)
    windows_w, runs = _sample_windows(task, recordings, batch_size)
    names = [*task.scaling.appliances, RESIDUAL]
    # The residual output is in units of its deviation, so one that is nearly constant starts out small, not dead.
    thresholds_w = np.array([*task.scaling.threshold_w, min(RESIDUAL_ON_W, task.scaling.residual_std_w)])
    dead_under_w = np.minimum(DEAD_SHARE * thresholds_w, DEAD_W)
    peaks_w = jax.jit(partial(_peaks_w, task))
    dead: dict[str, list[Member]] = {name: [] for name in names}
    for index, member in enumerate(model.members):
        variables, hparams = take(model.weights, index)
        is_dead = runs.copy()
        is_dead[-1] &= _trains_residual(task, member)
        for batch in in_batches(len(windows_w), batch_size):
            if not is_dead.any():
                break
            is_dead &= np.asarray(peaks_w(variables, hparams, windows_w[batch])) < dead_under_w
        for column in np.flatnonzero(is_dead):
            dead[names[column]].append(member)
    return {name: members for name, members in dead.items() if members}


def dead_output_notes(model: Model, recordings: Sequence[Recording]) -> list[str]:
    """One note for each variant that has a dead output on these, its training recordings."""
    seeds: dict[str, dict[str, list[str]]] = {}
    for name, members in dead_outputs(model, recordings).items():
        for member in members:
            seeds.setdefault(member.variant, {}).setdefault(name, []).append(str(member.seed))
    notes = []
    for variant, seeds_by_output in seeds.items():
        listed = ", ".join(
            f"{name} ({'seeds' if len(dead_seeds) > 1 else 'seed'} {', '.join(dead_seeds)})"
            for name, dead_seeds in seeds_by_output.items()
        )
        notes.append(
            f"Dead output in {member_label(model.name, variant)}: {listed}. Such an output stays at about 0 W even "
            "where its load runs in the training data, so its estimates say nothing."
        )
    return notes
