"""Resuming work that an earlier release began, under the settings that it had then.

A setting's default may differ from how nilmjax behaved before the setting existed (see `experiments.formats`). The
same command must still find its old folder and finish it in the old way, so it takes the setting's former value.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.assignments import as_text
from experiments.formats import FORMAT, former_settings
from experiments.runs.plan import Plan
from experiments.storage.run_folder import Run, is_run_folder

FormerSettings = dict[str, dict[str, Any]]
"""For each model's name, the former values that take the place of its defaults."""


def find_former_settings(planned: Plan, folder_of: Callable[[Plan], Path]) -> FormerSettings:
    """The former values to keep, if an earlier release began this same command in the folder that `folder_of` gives.

    A table or a cross-validation asks this of all its runs before it trains any. Its rows or folds then share one
    recipe, also those that had not begun.
    """
    model = planned.config.model_name
    for stored_format in range(1, FORMAT):
        former = {model: former_settings(model, stored_format)}
        if not _values_to_change(planned, former):
            continue
        # A table's folders are named after their settings, so each format's run would lie in a different one.
        former_plan = with_former_settings(planned, former)
        folder = folder_of(former_plan)
        if not is_run_folder(folder):
            continue
        metadata = Run(folder).metadata
        if metadata.begun_in_format == stored_format and not metadata.identity.differences(former_plan.identity()):
            return former
    return {}


def with_former_settings(planned: Plan, former: FormerSettings) -> Plan:
    """The plan under its model's former values, with a note that says so. A value that the command states holds."""
    changes = _values_to_change(planned, former)
    if not changes:
        return planned
    defaults = {name: planned.task.settings()[name] for name in changes}
    note = (
        f"An earlier release began this work, so {planned.config.model_name} keeps its {as_text(changes)}. "
        f"For today's defaults ({as_text(defaults)}), give the command a new --out."
    )
    return replace(planned, task=planned.task.with_settings(changes), resuming_notes=(note,))


def _values_to_change(planned: Plan, former: FormerSettings) -> dict[str, Any]:
    """Those of the former values that the command does not state, and that differ from the plan's."""
    current = planned.task.settings()
    changes = {}
    for name, value in former.get(planned.config.model_name, {}).items():
        if name not in planned.config.settings and value != current[name]:
            changes[name] = value
    return changes
