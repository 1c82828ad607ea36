"""A trained model: its task, its members and their best weights."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Float, Int

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.inference_windows import InferenceWindows
from data_pipeline.progress import Progress, silent
from data_pipeline.recording import Recording
from data_pipeline.scaling import Scaling
from experiments.cpu_tuning import default_members_at_once
from experiments.engine import checkpoints, migrations
from experiments.engine.forward import Forward, HostOutputs, Weights, concatenate
from experiments.engine.members import Member, stack, take
from experiments.engine.task import Task
from experiments.engine.types import Variables
from experiments.formats import check_format, former_settings
from experiments.setting_values import from_json, to_json
from experiments.tasks import task_named

MAX_PERIOD_S = 3600
Rows = Int[np.ndarray, "_rows"]
"""Indices into a recording."""


def member_label(model: str, variant: str) -> str:
    """The name under which a member's scores are listed, such as `rapc[lambda_agg=0.1]`."""
    return f"{model}[{variant}]" if variant else model


@dataclass(frozen=True)
class Model:
    """The result of training, which predicts with all of its members."""

    name: str
    task: Task
    members: list[Member]
    variables: Variables
    """Stacked over the members."""
    history: list[dict[str, Any]]
    """One row for each member and epoch."""
    dead_notes: list[str] | None = None
    """Notes on the outputs that are dead on the training data. Formats 1 and 2 did not look for any."""
    stored_variables: Variables | None = field(default=None, repr=False)
    """The variables as they were loaded, before any migration. They identify the model in every release."""
    only_simulated: Sequence[str] = ()
    """The appliances of which the model has seen no real readings."""
    range_scale: float | None = None
    """What `experiments.inference.ranges` calibrated on houses that the model did not train on, if it did."""
    for_any_home: bool = False
    """Whether it was made for homes that it has not seen, as a library's sets are. Such a model gets `always_on`."""
    adapted: bool = False
    """Whether `experiments.inference.adaptation` has fitted the model to one home."""

    def save(self, path: str | Path) -> None:
        """Write a checkpoint. Only an earlier checkpoint is ever replaced."""
        path = Path(path)
        if path.exists() and not checkpoints.is_checkpoint(path):
            raise InputError(f"{path} holds something other than a model. Choose another name.")
        metadata = {
            "model": self.name,
            "settings": to_json(self.task.settings()),
            "scaling": asdict(self.task.scaling),
            "members": [member.to_json() for member in self.members],
            "history": self.history,
            "dead_notes": self.dead_notes,
            "only_simulated": list(self.only_simulated),
            "range_scale": self.range_scale,
            "adapted": self.adapted,
            "for_any_home": self.for_any_home,
        }
        checkpoints.save(path, self.variables, metadata)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a checkpoint of any released format."""
        arrays, metadata = checkpoints.load(Path(path))
        check_format(Path(path), metadata)
        try:
            model = cls._from_stored(arrays, metadata)
            if model._is_sound():
                return model
        except KeyError, TypeError, AttributeError:
            pass
        raise InputError(
            f"The model {path} is damaged: its settings or weights are not a model's. Restore it from a copy."
        )

    @classmethod
    def _from_stored(cls, arrays: dict[str, np.ndarray], metadata: dict[str, Any]) -> Self:
        name, stored_format = metadata["model"], metadata["format"]
        task = task_named(name)
        settings = former_settings(name, stored_format) | from_json(metadata["settings"], task.setting_types())
        task = task.with_settings(settings | {"scaling": Scaling(**metadata["scaling"])})
        arrays = {path: array.astype(np.float32) for path, array in arrays.items()}
        upgraded = migrations.upgrade_variables(arrays, stored_format, task.variable_shapes)
        return cls(
            name=name,
            task=task,
            members=[Member.from_json(member) for member in metadata["members"]],
            variables=unflatten_dict(upgraded, sep="/"),
            history=metadata["history"],
            dead_notes=metadata.get("dead_notes"),
            stored_variables=unflatten_dict(arrays, sep="/"),
            only_simulated=metadata.get("only_simulated", ()),
            range_scale=metadata.get("range_scale"),
            adapted=metadata.get("adapted", False),
            for_any_home=metadata.get("for_any_home", False),
        )

    def _is_sound(self) -> bool:
        """Whether the weights are finite and the scaling makes sense. Appliances' names go into files' names."""
        arrays, scaling = jax.tree.leaves(self.variables), self.task.scaling
        return (
            all(len(array) == len(self.members) and np.isfinite(array).all() for array in arrays)
            and all(appliance == canonical(appliance) for appliance in scaling.appliances)
            and 0 < scaling.period_s <= MAX_PERIOD_S
        )

    @cached_property
    def weights(self) -> Weights:
        """The variables and the traced settings, stacked over the members."""
        return self.variables, stack([member.all_hparams(self.task) for member in self.members])

    @cached_property
    def forward(self) -> Forward:
        """The compiled prediction, vmapped over the members on an accelerator."""
        return Forward.for_prediction(self.task, default_members_at_once(len(self.members)))

    @cached_property
    def gives_probabilities(self) -> bool:
        """Whether the estimates have `on`, the probability that each appliance runs."""
        window_w = jax.ShapeDtypeStruct((1, self.task.geometry.length), np.float32)
        return "on" in jax.eval_shape(self.task.predict, take(self.variables, 0), window_w)

    def estimates(
        self, recording: Recording, pad: bool = True, as_published: bool = False
    ) -> Iterator[tuple[Rows, HostOutputs]]:
        """Rows and their estimates, [members, rows, ...], a few windows at a time so that memory stays bounded.

        Padded windows are aligned to absolute time. With `as_published`, a model that predicts its whole window has
        them counted from each segment's start, as the GRU+BERT paper scores it.
        """
        geometry = self.task.geometry
        from_segment_start = as_published and geometry.span == geometry.length
        windows = InferenceWindows(recording, geometry, pad, not from_segment_start, self.task.windows_per_chunk)
        for index, outputs in self.forward.batches(self.weights, windows.inputs, len(windows)):
            rows, is_predicted = windows.predicted(index)
            by_row = {name: values.reshape(len(values), -1, *values.shape[3:]) for name, values in outputs.items()}
            if not is_predicted.all():
                by_row = take(by_row, (slice(None), np.flatnonzero(is_predicted)))
            yield rows, by_row

    def mean_estimates(self, recording: Recording) -> HostOutputs:
        """Every output for every row of a recording, [rows, ...], as the mean over the members."""
        blocks = [jax.tree.map(lambda values: values.mean(axis=0), outputs) for _, outputs in self.estimates(recording)]
        return concatenate(blocks, axis=0)

    def with_variables(self, variables: Variables, **changes: Any) -> Self:
        """The model with other weights and any `changes` to its metadata. It shares the compiled prediction."""
        model = replace(self, variables=variables, stored_variables=variables, **changes)
        vars(model)["forward"] = self.forward
        return model

    def predict(
        self, recordings: Sequence[Recording], pad: bool = True, progress: Progress = silent, as_published: bool = False
    ) -> list[tuple[Rows, Float[np.ndarray, "members _rows appliances"]]]:
        """For each recording, the rows that are predicted and each appliance's watts there."""
        results = []
        with progress("Predicting", sum(map(len, recordings))) as advance:
            for recording in recordings:
                rows = np.empty(len(recording), np.int64)
                watts = np.empty((len(self.members), len(recording), len(self.task.scaling.appliances)), np.float32)
                done = 0
                for new_rows, outputs in self.estimates(recording, pad, as_published):
                    place = slice(done, done + len(new_rows))
                    rows[place] = new_rows
                    watts[:, place] = outputs["appliances"]
                    done = place.stop
                    advance(len(new_rows))
                results.append((rows[:done], watts[:, :done]))
        return results
