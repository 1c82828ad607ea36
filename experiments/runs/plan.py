"""Everything that a run needs, read and checked before any training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline import scaling, selection
from data_pipeline.appliances import APPLIANCES, canonical
from data_pipeline.errors import InputError
from data_pipeline.labels import Labelled, label
from data_pipeline.recording import Recording
from data_pipeline.sources import data_notes, find_houses, layouts
from data_pipeline.sources.house import House
from data_pipeline.windows import Windows
from experiments.config import Train
from experiments.engine.members import Member
from experiments.engine.task import Task
from experiments.runs import settings
from experiments.tasks import task_named


@dataclass(frozen=True)
class Plan:
    config: Train
    task: Task
    members: list[Member]
    splits: dict[str, list[Recording]]
    notes: list[str]

    def identity(self) -> dict[str, Any]:
        """All that decides the results. Two commands with one identity are the same run."""
        return {
            "model": self.config.model,
            "appliances": list(self.task.scaling.appliances),
            "thresholds_w": list(self.task.scaling.threshold_w),
            "settings": self.task.settings(),
            "members": [asdict(member) for member in self.members],
            "data": {role: selection.fingerprint(parts) for role, parts in self.splits.items()},
            "labels": self.config.labels,
            "edges": self.config.edges,
            "trace_gradients": self.config.trace_gradients,
        }

    def windows(self, role: str, task: Task) -> Windows:
        stride = task.stride if role == "train" else task.geometry.span * task.val_stride
        return labelled_windows(task, self.splits[role], stride, role)


def open_data(paths: Sequence[Path], appliances: Sequence[str]) -> list[House]:
    return find_houses(paths or [layouts.embedded()], appliances)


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


def too_short(task: Task, parts: Sequence[Recording], role: str) -> InputError:
    longest = max(int(np.diff(part.segments).max()) for part in parts)
    hours = task.geometry.length * parts[0].period_s / 3600
    return InputError(
        f"No labelled segment in --{role} is as long as a window of {task.geometry.length} samples "
        f"({hours:.1f} h). The longest segment has {longest}. Choose more days or other houses."
    )


def _labelled(task: Task, parts: Sequence[Recording], thresholds_w: dict[str, float]) -> list[Labelled]:
    return [label(part, thresholds_w, task.labels) for part in parts]


def labelled_windows(task: Task, parts: Sequence[Recording], stride: int, role: str) -> Windows:
    windows = Windows(_labelled(task, parts, task.scaling.thresholds_w), task.geometry, stride)
    if not len(windows):
        raise too_short(task, parts, role)
    return windows


def _appliances(asked: Sequence[str], training: Sequence[Recording]) -> list[str]:
    metered = list(dict.fromkeys(name for part in training for name in part.metered()))
    if not metered:
        raise InputError("No training house meters any appliance. Training needs appliance readings.")
    if missing := [name for name in asked if name not in metered]:
        raise InputError(f"No training house meters {missing[0]}. They meter: {', '.join(metered)}.")
    return list(asked) or sorted(metered, key=lambda name: (*APPLIANCES, *metered).index(name))


def _idle_notes(task: Task, splits: dict[str, list[Recording]]) -> list[str]:
    consequences = {
        "train": "training data, going by its ON threshold",
        "val": "validation data, which therefore favours epochs that predict it always off",
    }
    notes = []
    for role, consequence in consequences.items():
        on = np.sum([part.on.sum(axis=0) for part in _labelled(task, splits[role], task.scaling.thresholds_w)], 0)
        idle = [name for name, count in zip(task.scaling.appliances, on, strict=True) if not count]
        notes += [f"{name} never runs in the {consequence}." for name in idle]
    return notes


def _complete(config: Train) -> Train:
    if not (config.data or config.train or config.val or config.test):
        return replace(config, train=("2", "3", "5"), val=("9",), test=("20",))
    if not (config.train and config.val):
        raise InputError("Name the houses with --train and --val, such as --train 2 3 5 --val 9 --test 20.")
    return config


def plan(config: Train) -> Plan:
    config, task = _complete(config), task_named(config.model)
    epochs = [] if config.epochs is None else [f"epochs={config.epochs}"]
    changes = settings.parse(task, [*config.settings, *epochs])
    members = settings.members(task, config)
    if config.period_s is not None and not 1 <= config.period_s <= 3600:
        raise InputError("--period-s must lie between 1 and 3600 seconds.")
    if config.members_at_once is not None and config.members_at_once < 1:
        raise InputError("--members-at-once must be 1 or more.")
    asked = list(dict.fromkeys(map(canonical, config.appliances)))
    houses = open_data(config.data, asked)
    training = read_split(houses, config.train, config.period_s)
    splits = {"train": training} | {
        role: read_split(houses, specs, training[0].period_s)
        for role, specs in [("val", config.val), ("test", config.test)]
    }
    selection.check_disjoint(splits)
    appliances = _appliances(asked, training)
    splits = {role: with_targets(parts, appliances, role) for role, parts in splits.items()}
    thresholds_w = settings.thresholds_w(appliances, config.thresholds)
    paper = task.for_dataset(training[0].house.partition("/")[0])
    measured = scaling.measure(_labelled(paper, splits["train"], thresholds_w), thresholds_w)
    task = paper.with_settings(changes | {"scaling": measured})

    notes = data_notes(houses, [part for parts in splits.values() for part in parts])
    if task.epochs < paper.epochs or task.steps_per_epoch:
        steps = f" of at most {task.steps_per_epoch} batches" if task.steps_per_epoch else ""
        notes.append(
            f"Reduced budget: up to {task.epochs} epochs{steps}. The full recipe has {paper.epochs} whole epochs."
        )
    if task.reconstructed:
        notes.append(f"{config.model} is a reconstruction, not its authors' network.")
    result = Plan(config, task, members, splits, notes + _idle_notes(task, splits))
    for role in ("train", "val"):
        result.windows(role, task)
    if config.edges == "drop" and splits["test"]:
        labelled_windows(task, splits["test"], task.geometry.span, "test")
    return result
