"""A run that an earlier release began keeps the settings that it had, though their defaults have changed since."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from experiments.assignments import as_text
from experiments.formats import FORMAT, former_settings
from experiments.runs.plan import Plan
from experiments.storage.run_folder import Run, is_run_folder

Kept = dict[str, dict[str, Any]]
"""For each model, the former values that stand in for its defaults."""


def _changes(planned: Plan, former: dict[str, Any]) -> dict[str, Any]:
    """Those of the former values that the command does not state, and that differ from the plan's."""
    stated = planned.config.settings
    current = planned.task.settings()
    return {name: value for name, value in former.items() if name not in stated and value != current[name]}


def keeping(planned: Plan, kept: Kept) -> Plan:
    """The plan under its model's kept values, with a note that says so. What the command states still holds."""
    changes = _changes(planned, kept.get(planned.config.model_name, {}))
    if not changes:
        return planned
    defaults = {name: planned.task.settings()[name] for name in changes}
    note = (
        f"An earlier release began this work, so {planned.config.model_name} keeps its {as_text(changes)}. "
        f"For today's defaults ({as_text(defaults)}), give the command a new --out."
    )
    return replace(planned, task=planned.task.with_settings(changes), resuming_notes=(note,))


def kept_settings(planned: Plan, folder_of: Callable[[Plan], Path]) -> Kept:
    """The values to keep if an earlier release, given this same command, left a run where `folder_of` puts it.

    A table or a cross-validation asks this of all its runs before it trains any. Its rows or folds then share one
    recipe, also those that had not begun.
    """
    model = planned.config.model_name
    for stored_format in range(1, FORMAT):
        former = former_settings(model, stored_format)
        if not _changes(planned, former):
            continue
        as_it_was = keeping(planned, {model: former})
        run = Run(folder_of(as_it_was))
        if not is_run_folder(run.path) or run.metadata.begun_in_format != stored_format:
            continue
        if not run.metadata.identity.differences(as_it_was.identity()):
            return {model: former}
    return {}
