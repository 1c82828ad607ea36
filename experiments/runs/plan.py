"""Everything that a run needs, read and checked before any training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data_pipeline import scaling, selection
from data_pipeline.appliances import APPLIANCES, canonical
from data_pipeline.augmentation import Augmented
from data_pipeline.choices import UkdaleMains
from data_pipeline.errors import InputError
from data_pipeline.labels import Labelled, label
from data_pipeline.meters.options import Reading
from data_pipeline.notes import Note, NoteKind
from data_pipeline.recording import Recording
from data_pipeline.sources import data_notes, find_houses, layouts
from data_pipeline.sources.house import House
from data_pipeline.windows import Geometry, Windows
from experiments.config import Train
from experiments.engine.members import Member
from experiments.engine.task import Task
from experiments.formats import identifying_settings
from experiments.runs import seen, settings
from experiments.runs.fine_tuning import Source
from experiments.setting_values import to_json
from experiments.storage.run_folder import scored_split
from experiments.storage.run_metadata import RunIdentity
from experiments.tasks import task_named


@dataclass(frozen=True)
class Plan:
    config: Train
    task: Task
    members: list[Member]
    splits: dict[str, list[Recording]]
    notes: list[str]
    source: Source | None = None
    resuming_notes: tuple[str, ...] = ()
    """What to say where the plan goes on with a run of an earlier release."""

    def identity(self) -> RunIdentity:
        """All that decides the results. Two commands with one identity are the same run."""
        return RunIdentity(
            model=self.config.model_name,
            appliances=list(self.task.scaling.appliances),
            thresholds_w=list(self.task.scaling.threshold_w),
            settings=identifying_settings(self.config.model_name, to_json(self.task.settings())),
            members=[member.to_json() for member in self.members],
            data={role: selection.fingerprint(parts) for role, parts in self.splits.items()},
            labels=self.config.labels,
            edges=self.config.edges,
            trace_gradients=self.config.trace_gradients,
            fine_tune=self.source.digest() if self.source else None,
        )

    def windows(self, role: str, task: Task) -> Windows:
        return labelled_windows(task, self.splits[role], role)


def open_data(
    paths: Sequence[Path], appliances: Sequence[str], reading: Reading = Reading(), ukdale_mains: UkdaleMains = "active"
) -> list[House]:
    return find_houses(paths or [layouts.embedded()], appliances, reading, ukdale_mains)


def read_split(houses: Sequence[House], specs: Sequence[str], period_s: float | None) -> list[Recording]:
    """Without a period, the first house's own serves for all."""
    parts: list[Recording] = []
    for spec in specs:
        parts.append(selection.select(houses, spec, parts[0].period_s if parts else period_s))
    return parts


def with_targets(parts: Sequence[Recording], appliances: Sequence[str], role: str) -> list[Recording]:
    """The parts that meter any of the appliances, with those as their columns."""
    kept = [part for part in (part.with_appliances(appliances) for part in parts) if part.metered()]
    if parts and not kept:
        raise InputError(f"No --{role} house meters {' or '.join(appliances)}. Choose other houses or appliances.")
    return kept


def _check_length(task: Task, parts: Sequence[Recording], role: str, padded: bool) -> None:
    geometry = task.geometry if role == "test" else task.training_geometry
    longest = max(int(np.diff(part.segments).max()) for part in parts)
    if not padded and longest < geometry.length:
        raise _too_short(geometry, parts[0].period_s, role, f" The longest segment has {longest}.")


def _too_short(geometry: Geometry, period_s: float, role: str, longest: str = "") -> InputError:
    return InputError(
        f"No labelled segment in --{role} is as long as a window of {geometry.length} samples "
        f"({geometry.length * period_s / 3600:.1f} h).{longest} Choose more days or other houses."
    )


def check_unpadded(task: Task, parts: Sequence[Recording]) -> None:
    if task.recipe.padded:
        raise InputError("This model predicts every sample, so it takes no --edges drop.")
    _check_length(task, parts, "test", padded=False)


def _labelled(task: Task, parts: Sequence[Recording], thresholds_w: dict[str, float]) -> list[Labelled]:
    return [label(part, thresholds_w, task.recipe.labels) for part in parts]


def labelled_windows(task: Task, parts: Sequence[Recording], role: str) -> Windows:
    """Only the training split is augmented, and from itself alone."""
    geometry, labelled = task.training_geometry, _labelled(task, parts, task.scaling.thresholds_w)
    stride = geometry.span * task.recipe.val_stride if role == "val" else task.recipe.stride
    if role == "train" and task.recipe.augmentation != "none":
        windows: Windows = Augmented(
            labelled, geometry, stride, task.recipe.padded, task.recipe.augmentation, task.scaling.threshold_w
        )
    else:
        windows = Windows(labelled, geometry, stride, task.recipe.padded)
    if not len(windows):
        raise _too_short(geometry, parts[0].period_s, role)
    return windows


def _appliances(asked: Sequence[str], training: Sequence[Recording]) -> list[str]:
    metered = list(dict.fromkeys(name for part in training for name in part.metered()))
    if not metered:
        raise InputError("No training house meters any appliance. Training needs appliance readings.")
    if missing := [name for name in asked if name not in metered]:
        raise InputError(f"No training house meters {missing[0]}. They meter: {', '.join(metered)}.")
    return list(asked) or sorted(metered, key=lambda name: (*APPLIANCES, *metered).index(name))


def _idle_notes(appliances: Sequence[str], labelled: dict[str, list[Labelled]]) -> list[str]:
    consequences = {
        "train": "training data, going by its ON threshold",
        "val": "validation data, which therefore favours epochs that predict it always off",
    }
    notes = []
    for role, parts in labelled.items():
        on = np.sum([part.on.sum(axis=0) for part in parts], 0)
        notes += [
            f"{name} never runs in the {consequences[role]}." for name, n in zip(appliances, on, strict=True) if not n
        ]
    return notes


def _complete(config: Train, task: Task, houses: Sequence[House]) -> Train:
    if not (config.train or config.val or config.test):
        if not config.data:
            return replace(config, train=("2", "3", "5"), val=("9",), test=("20",))
        if task.recipe.fixed_budget:
            return replace(config, train=tuple(house.name for house in houses))
    if not config.train or not (config.val or task.recipe.fixed_budget):
        raise InputError("Name the houses with --train and --val, such as --train 2 3 5 --val 9 --test 20.")
    return config


def _budget_notes(task: Task, full: Task) -> list[str]:
    if task.recipe.epochs >= full.recipe.epochs and (task.recipe.steps_per_epoch or np.inf) >= (
        full.recipe.steps_per_epoch or np.inf
    ):
        return []
    steps = f" of at most {task.recipe.steps_per_epoch} batches" if task.recipe.steps_per_epoch else ""
    whole = f"epochs of {full.recipe.steps_per_epoch} batches" if full.recipe.steps_per_epoch else "whole epochs"
    text = (
        f"Reduced budget: up to {task.recipe.epochs} epochs{steps}. The full recipe has {full.recipe.epochs} {whole}."
    )
    return [Note(text, NoteKind.REDUCED_BUDGET)]


def plan(config: Train) -> Plan:
    config = settings.with_named_model(config)
    task = task_named(config.model_name)
    changes = settings.stated(task, config)
    settings.check_storable(task.with_settings(changes))
    members = settings.members(task, config)
    if config.period_s is not None and not 1 <= config.period_s <= 3600:
        raise InputError("--period-s must lie between 1 and 3600 seconds.")
    if config.members_at_once is not None and config.members_at_once < 1:
        raise InputError("--members-at-once must be 1 or more.")
    asked = list(dict.fromkeys(map(canonical, config.appliances)))
    houses = open_data(config.data, asked, config.reading, config.ukdale_mains)
    config, source, period_s = _complete(config, task, houses), None, config.period_s
    if config.fine_tune:
        own_period_s = selection.select(houses, config.train[0], None).period_s
        source = Source.open(config, members, own_period_s, causal=changes.get("look_ahead_s") is not None)
        period_s = source.model.task.scaling.period_s
    training = read_split(houses, config.train, period_s)
    splits = {"train": training} | {
        role: read_split(houses, specs, training[0].period_s)
        for role, specs in [("val", config.val), ("test", config.test)]
    }
    selection.check_disjoint(splits)
    appliances = _appliances(asked, training)
    splits = {role: with_targets(parts, appliances, role) for role, parts in splits.items()}
    thresholds_w = settings.thresholds_w(appliances, config.thresholds)
    full = replace(task, recipe=task.recipe.for_dataset(training[0].house.partition("/")[0]))
    full = source.task(full) if source else full
    labelled = {role: _labelled(full, splits[role], thresholds_w) for role in ("train", "val") if splits[role]}
    measured = scaling.measure(labelled["train"], thresholds_w)
    task = full.with_settings(changes | {"scaling": source.scaling(measured) if source else measured})
    if source:
        source.check(task)
    for role, parts in labelled.items():
        _check_length(task, [part.recording for part in parts], role, task.recipe.padded)
    if config.edges == "drop" and splits["test"]:
        check_unpadded(task, splits["test"])

    notes = data_notes(houses, [part for parts in splits.values() for part in parts]) + _budget_notes(task, full)
    if task.reconstructed:
        notes.append(
            Note(f"{config.model_name} is a reconstruction, not its authors' network.", NoteKind.RECONSTRUCTION)
        )
    notes += source.notes(houses, scored_split(splits)) if source else []
    notes += seen.copied_notes(splits)
    notes += _idle_notes(appliances, {"train": labelled["train"]} if task.recipe.fixed_budget else labelled)
    return Plan(config, task, members, splits, notes, source)
