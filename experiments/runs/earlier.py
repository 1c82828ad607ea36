"""Resuming work that an earlier release began, under the defaults that it had then.

A default may differ from how nilmjax behaved before (see `experiments.formats`). The same command must still find its
old folder and finish it in the old way, so it takes the former value.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from data_pipeline.appliances import DEFAULT_THRESHOLD_W, LARGE_THRESHOLDS_W, canonical
from experiments.assignments import as_text
from experiments.config import Train
from experiments.formats import FORMAT, LAST_WITH_FIRST_SIMULATOR, former_settings
from experiments.runs.plan import Plan, plan
from experiments.storage.run_folder import Run, is_run_folder

FormerSettings = dict[str, dict[str, Any]]
"""For each model's name, the former values that take the place of its defaults."""
FolderOf = Callable[[Plan], Path]

# Up to this format, a run predicted only metered appliances, and the large ones had the threshold of any other.
_LAST_WITH_METERED_ONLY = 4


def as_begun(plans: Sequence[Plan], folder_of: FolderOf) -> list[Plan]:
    """The plans, under their former defaults if an earlier release began any of them in the folder of `folder_of`.

    A table or a cross-validation asks this of all its runs before it trains any. Its rows or folds then share one
    recipe, also those that had not begun.
    """
    former_plans = [_with_former_appliances(planned) for planned in plans]
    changed = [former for former, planned in zip(former_plans, plans, strict=True) if former is not planned]
    if any(_was_begun_earlier(former, folder_of) for former in changed):
        plans = former_plans
    former_values: FormerSettings = {}
    for planned in plans:
        former_values |= _find_former_settings(planned, folder_of)
    return [_with_former_settings(planned, former_values) for planned in plans]


def with_note_on_augmentation(planned: Plan, out: Path) -> Plan:
    """The plan with a note, if it goes on with an earlier release's training on windows that are now made otherwise."""
    run = Run(out)
    is_training = planned.task.recipe.augmentation != "none" and not (out / "model").exists()
    if not is_training or run.metadata.begun_in_format > LAST_WITH_FIRST_SIMULATOR:
        return planned
    note = "An earlier release began this run. Its remaining epochs train on today's augmented windows."
    return replace(planned, resuming_notes=(*planned.resuming_notes, note))


def _format_begun_in(planned: Plan, folder_of: FolderOf) -> int | None:
    """The format of the release that began exactly this run, or None if its folder holds no such run."""
    folder = folder_of(planned)
    if not is_run_folder(folder):
        return None
    metadata = Run(folder).metadata
    return None if metadata.identity.differences(planned.identity()) else metadata.begun_in_format


def _was_begun_earlier(planned: Plan, folder_of: FolderOf) -> bool:
    """Whether a release that predicted only metered appliances began this run, under its own settings."""
    planned = _with_former_settings(planned, _find_former_settings(planned, folder_of))
    stored_format = _format_begun_in(planned, folder_of)
    return stored_format is not None and stored_format <= _LAST_WITH_METERED_ONLY


def _former_command(planned: Plan) -> Train:
    """The command with the appliances and the thresholds spelt out that an earlier release would have chosen."""
    config = planned.config
    metered = [name for name in planned.task.scaling.appliances if name not in planned.unmetered]
    if planned.unmetered and not config.appliances:
        config = replace(config, appliances=tuple(metered))
    stated = {canonical(name) for name in config.thresholds}
    thresholds_w = {name: DEFAULT_THRESHOLD_W for name in metered if name in LARGE_THRESHOLDS_W and name not in stated}
    return replace(config, thresholds=config.thresholds | thresholds_w)


def _with_former_appliances(planned: Plan) -> Plan:
    """The plan as an earlier release would have made it. It is the same object if no such run can exist."""
    config = _former_command(planned)
    named = map(canonical, [*config.appliances, *config.thresholds])
    is_new_command = config.traces or any(name in planned.unmetered for name in named)
    if config == planned.config or is_new_command or not config.out.exists():
        return planned
    note = (
        "An earlier release began this work, so it keeps the appliances and thresholds that it had. "
        "For today's defaults, give the command a new --out."
    )
    former = replace(plan(config), resuming_notes=(note,))
    return former if planned.splits else former.without_samples()


def _find_former_settings(planned: Plan, folder_of: FolderOf) -> FormerSettings:
    """The former values to keep, if an earlier release began this same command."""
    model = planned.config.model_name
    for stored_format in range(1, FORMAT):
        former = {model: former_settings(model, stored_format)}
        if not _values_to_change(planned, former):
            continue
        # A table's folders are named after their settings, so each format's run would lie in a different one.
        if _format_begun_in(_with_former_settings(planned, former), folder_of) == stored_format:
            return former
    return {}


def _with_former_settings(planned: Plan, former: FormerSettings) -> Plan:
    """The plan under its model's former values, with a note that says so. A value that the command states holds."""
    changes = _values_to_change(planned, former)
    if not changes:
        return planned
    defaults = {name: planned.task.settings()[name] for name in changes}
    note = (
        f"An earlier release began this work, so {planned.config.model_name} keeps its {as_text(changes)}. "
        f"For today's defaults ({as_text(defaults)}), give the command a new --out."
    )
    return replace(planned, task=planned.task.with_settings(changes), resuming_notes=(*planned.resuming_notes, note))


def _values_to_change(planned: Plan, former: FormerSettings) -> dict[str, Any]:
    """Those of the former values that the command does not state, and that differ from the plan's."""
    current = planned.task.settings()
    changes = {}
    for name, value in former.get(planned.config.model_name, {}).items():
        if name not in planned.config.settings and value != current[name]:
            changes[name] = value
    return changes
