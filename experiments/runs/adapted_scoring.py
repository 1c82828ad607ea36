"""The predictions of `nilm evaluate --adapt`, for which each member adapts to a house before it predicts that house."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from data_pipeline.choices import Fridges
from data_pipeline.errors import InputError
from data_pipeline.progress import Progress
from data_pipeline.recording import Recording
from experiments.engine.members import take
from experiments.inference import adaptation
from experiments.inference.model import Model, Rows
from experiments.tasks.dense import RapcDense

NOTE = (
    "For the adapted scores, each seed trained on the aggregate of each test house, but on none of its labels, "
    "before it was scored there."
)


def check_adaptable(model: Model) -> None:
    """Refuse `--adapt` for any model but RAPC-Dense."""
    if not isinstance(model.task, RapcDense):
        raise InputError(f"Only rapc-dense can adapt to a house, and this run holds {model.name}. Leave --adapt out.")


def _each_member(model: Model) -> list[Model]:
    """A model for each member alone. They share one compiled prediction."""
    variables = [take(model.variables, np.array([index])) for index in range(len(model.members))]
    first = replace(model, members=model.members[:1], variables=variables[0])
    return [first.with_variables(own, members=[member]) for own, member in zip(variables, model.members, strict=True)]


def predict_adapted(
    model: Model, parts: Sequence[Recording], fridges: Fridges, progress: Progress
) -> list[tuple[Rows, Float[np.ndarray, "members _rows appliances"]]]:
    """What `Model.predict` gives, but with each member adapted to each part, however short that is.

    A member learns from its own estimates alone, so that the seeds stay independent.
    """
    members = _each_member(model)
    results = []
    for part in parts:
        members_w = []
        for member in members:
            adapted = adaptation.adapt(member, part, fridges=fridges, progress=progress)
            ((rows, watts),) = adapted.predict([part], progress=progress)
            members_w.append(watts)
        results.append((rows, np.concatenate(members_w)))
    return results
