"""A training command's plan: everything that its run needs, read and checked before any training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

from data_pipeline import scaling, selection
from data_pipeline.errors import InputError
from data_pipeline.labels import Labelled, label
from data_pipeline.notes import without_repeats
from data_pipeline.recording import Recording
from data_pipeline.sources import data_notes
from data_pipeline.sources.house import House
from data_pipeline.windows import Windows
from experiments.config import Train
from experiments.engine.members import Member
from experiments.engine.task import Task
from experiments.formats import identifying_settings
from experiments.inference.model import MAX_PERIOD_S
from experiments.runs import plan_notes, seen, settings, targets, windowing
from experiments.runs.fine_tuning import Pretrained
from experiments.runs.plug_traces import PlugTraces
from experiments.runs.splits import (
    Splits,
    check_metered,
    fingerprints,
    open_houses,
    read_splits,
    requested_appliances,
    splits_with_targets,
    with_default_houses,
)
from experiments.setting_values import to_json
from experiments.storage.run_folder import scored_split
from experiments.storage.run_metadata import RunIdentity
from experiments.tasks import task_named

MIN_PERIOD_S = 1


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to train, and on which samples. `experiments.runs.training.run_plan` carries it out."""

    config: Train
    """The command, with its default houses filled in."""
    task: Task
    """The model with the command's settings and the training data's statistics."""
    members: list[Member]
    """One member for each seed at each point of the sweep. They all train in the same compiled step."""
    splits: Splits
    fingerprints: dict[str, str]
    """A digest of each split's samples."""
    traces: PlugTraces | None
    """The plug traces that augmentation draws on."""
    unmetered: list[str]
    """The appliances that no training house meters."""
    only_simulated: list[str]
    """The appliances of which the model will have seen no real readings."""
    pretrained: Pretrained | None
    """The model that `--fine-tune` starts from."""
    notes: list[str]
    """What a reader of the results must be told."""
    resuming_notes: tuple[str, ...] = ()
    """What to add if the plan resumes a run that an earlier release began."""
    scored_sample: Sequence[Recording] = ()
    """If given, the run scores only these samples of its scored split."""

    def identity(self) -> RunIdentity:
        """Everything that decides the results. A folder is resumed or reused only if it has the same identity."""
        traces = {"traces": self.traces.fingerprint} if self.traces else {}
        return RunIdentity(
            model=self.config.model_name,
            appliances=list(self.task.scaling.appliances),
            thresholds_w=list(self.task.scaling.threshold_w),
            settings=identifying_settings(self.config.model_name, to_json(self.task.settings())),
            members=[member.to_json() for member in self.members],
            data=self.fingerprints | traces,
            labels=self.config.labels,
            edges=self.config.edges,
            trace_gradients=self.config.trace_gradients,
            fine_tune=self.pretrained.digest() if self.pretrained else None,
        )

    @property
    def validates(self) -> bool:
        """Whether there are validation houses, and they meter any of the appliances."""
        return bool(targets.metered_in(self.splits["val"]))

    def windows(self, split: str, task: Task) -> Windows:
        """The windows of "train" or "val" for a task, which is the plan's own or its pre-training task."""
        traces = self.traces.read() if self.traces and split == "train" else ()
        return windowing.labelled_windows(task, self.splits[split], split, traces, self.config.fridges)

    def without_samples(self) -> Self:
        """The plan without its splits, which may fill gigabytes, so that many plans can wait for their turn."""
        return replace(self, splits={})

    def with_samples(self) -> Self:
        """The plan with its splits read again."""
        splits = read_splits(self.config, open_houses(self.config), self.task.scaling.period_s)
        splits = splits_with_targets(splits, self.task.scaling.appliances)
        if fingerprints(splits) != self.fingerprints:
            raise InputError(
                "The data's files have changed since the command began. Restore them, or run it with a new --out."
            )
        return replace(self, splits=splits)


def plan(config: Train) -> Plan:
    """Read a command's data and settle its settings. Bad input raises an `InputError`, and `out` is not touched."""
    # The flags are checked first, because reading a data set can take minutes.
    config = settings.with_named_model(config)
    default_task = task_named(config.model_name)
    stated_settings = settings.stated(default_task, config)
    settings.check_storable(default_task.with_settings(stated_settings))
    members = settings.members(default_task, config)
    _check_flags(config)

    # Find the houses. Pretrained weights fix the period at which they are read.
    houses = open_houses(config)
    config = with_default_houses(config, houses, needs_validation=not default_task.recipe.fixed_budget)
    pretrained = None
    period_s = config.period_s
    if config.fine_tune:
        is_causal = stated_settings.get("look_ahead_s") is not None
        pretrained = Pretrained.open(config, houses, members, is_causal)
        period_s = pretrained.period_s

    # The task is the model's full recipe for this data set, then the stated settings, then the data's statistics.
    full_task = _full_task(default_task, config, houses, pretrained)
    recipe = full_task.with_settings(stated_settings).recipe

    # Read the traces and the splits, and choose the appliances.
    traces = None
    if config.traces:
        targets.check_traces_are_used(recipe.augmentation)
        traces = PlugTraces.survey(config.traces, config.reading)
    splits = read_splits(config, houses, period_s)
    teachers = targets.Teachers(
        metered=targets.metered_in(splits["train"]),
        traced=traces.kinds if traces else (),
        augmentation=recipe.augmentation,
        pretrained=pretrained.model if pretrained else None,
        keeps_appliances=recipe.takes_new_appliances,
    )
    appliances = teachers.appliances(requested_appliances(config))
    splits = splits_with_targets(splits, appliances)
    if not recipe.fixed_budget:
        check_metered(splits["val"], appliances, "val")

    thresholds_w = settings.thresholds_w(appliances, config.thresholds, teachers.inherited_thresholds_w())
    labelled = {}
    for split in ("train", "val"):
        labelled[split] = [label(part, thresholds_w, full_task.recipe.labels) for part in splits[split]]
    statistics = scaling.measure(labelled["train"], thresholds_w)
    task = full_task.with_settings(stated_settings | {"scaling": statistics})
    if pretrained:
        task = pretrained.adapt(task)
    _check_lengths(config, task, labelled, splits)

    pretrained_notes = pretrained.notes(houses, scored_split(splits)) if pretrained else []
    notes = [
        *data_notes(houses, list(chain.from_iterable(splits.values()))),
        *plan_notes.budget_notes(task.recipe, full_task.recipe),
        *plan_notes.reconstruction_notes(config.model_name, task),
        *pretrained_notes,
        *seen.copied_notes(splits),
        *plan_notes.idle_appliance_notes(task, teachers.metered, labelled),
        *teachers.notes(appliances),
        *(traces.notes if traces else []),
        *(pretrained.credit_notes() if pretrained else []),
    ]
    return Plan(
        config=config,
        task=task,
        members=members,
        splits=splits,
        fingerprints=fingerprints(splits),
        traces=traces,
        unmetered=teachers.unmetered(appliances),
        only_simulated=teachers.only_simulated(appliances),
        pretrained=pretrained,
        notes=without_repeats(notes),
    )


def _check_flags(config: Train) -> None:
    if config.period_s is not None and not MIN_PERIOD_S <= config.period_s <= MAX_PERIOD_S:
        raise InputError(f"--period-s must lie between {MIN_PERIOD_S} and {MAX_PERIOD_S} seconds.")
    if config.members_at_once is not None and config.members_at_once < 1:
        raise InputError("--members-at-once must be 1 or more.")


def _full_task(default_task: Task, config: Train, houses: Sequence[House], pretrained: Pretrained | None) -> Task:
    """The task as it would train if the command stated no settings. The first training house names the data set."""
    first_house, _ = selection.find_house(houses, config.train[0])
    task = replace(default_task, recipe=default_task.recipe.for_dataset(first_house.dataset))
    return pretrained.task_for_fine_tuning(task) if pretrained else task


def _check_lengths(config: Train, task: Task, labelled: dict[str, list[Labelled]], splits: Splits) -> None:
    """Refuse a split that is too short for one window, unless its windows are padded."""
    for split, parts in labelled.items():
        if parts and not task.recipe.padded:
            windowing.check_window_fits(task.training_geometry, [part.recording for part in parts], split)
    if config.edges == "drop" and splits["test"]:
        windowing.check_unpadded(task, splits["test"])
