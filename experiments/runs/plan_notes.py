"""What can be said of a run's model and labels before it trains."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from data_pipeline.labels import Labelled
from data_pipeline.notes import Note, NoteKind
from experiments.engine.recipe import Recipe
from experiments.engine.task import Task


def budget_notes(recipe: Recipe, full: Recipe) -> list[str]:
    """A note if the run trains for fewer epochs, or for fewer batches in each, than the model's `full` recipe."""
    # With steps_per_epoch=0, an epoch has no limit.
    has_all_steps = (recipe.steps_per_epoch or math.inf) >= (full.steps_per_epoch or math.inf)
    if recipe.epochs >= full.epochs and has_all_steps:
        return []
    budget = f"up to {recipe.epochs} epochs"
    if recipe.steps_per_epoch:
        budget += f" of at most {recipe.steps_per_epoch} batches"
    if full.steps_per_epoch:
        full_budget = f"{full.epochs} epochs of {full.steps_per_epoch} batches"
    else:
        full_budget = f"{full.epochs} whole epochs"
    return [Note(f"Reduced budget: {budget}. The full recipe has {full_budget}.", NoteKind.REDUCED_BUDGET)]


def reconstruction_notes(model_name: str, task: Task) -> list[str]:
    """A note if the model was rebuilt from a description that leaves its sizes open."""
    if not task.reconstructed:
        return []
    return [Note(f"{model_name} is a reconstruction, not its authors' network.", NoteKind.RECONSTRUCTION)]


def idle_appliance_notes(task: Task, metered: Sequence[str], labelled: Mapping[str, Sequence[Labelled]]) -> list[str]:
    """A note for each `metered` appliance that is never ON in training, or in validation data that choose the epoch."""
    notes = []
    for name in _never_on(task, metered, labelled["train"]):
        notes.append(f"{name} never runs in the training data, going by its ON threshold.")
    if not task.recipe.fixed_budget:
        for name in _never_on(task, metered, labelled["val"]):
            notes.append(
                f"{name} never runs in the validation data, which therefore favours epochs that predict it always off."
            )
    return notes


def _never_on(task: Task, metered: Sequence[str], parts: Sequence[Labelled]) -> list[str]:
    is_ever_on = np.any([part.on.any(axis=0) for part in parts], axis=0)
    return [name for column, name in enumerate(task.scaling.appliances) if name in metered and not is_ever_on[column]]
