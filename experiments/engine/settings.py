"""The settings of a task, its recipe and its execution, seen as one flat list of names."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import TYPE_CHECKING, Any, get_type_hints

from data_pipeline.errors import InputError

if TYPE_CHECKING:
    from experiments.engine.task import Task


# A task's fields that hold more settings, and the one field that is no setting at all.
PARTS = ("recipe", "execution")
NOT_SETTINGS = ("scaling", *PARTS)


@cache
def _type_hints(owner: Hashable) -> dict[str, Any]:
    try:
        return get_type_hints(owner)
    except NameError as error:
        raise InputError(
            f"The types of the settings of {owner} cannot be resolved: {error}. "
            "Define or import that name at the top level of the class's module."
        ) from None


def _setting_types(holder: Any) -> dict[str, Any]:
    """The resolved type of each of a dataclass's own settings, also under `from __future__ import annotations`."""
    owner: Any = type(holder)
    return {field.name: _type_hints(owner)[field.name] for field in fields(owner) if field.name not in NOT_SETTINGS}


def holders(task: "Task") -> dict[str, Any]:
    """For each setting, the task or the part of it that has that field."""
    parts = [getattr(task, part_name) for part_name in PARTS]
    return {name: holder for holder in [*parts, task] for name in _setting_types(holder)}


def types(task: "Task") -> dict[str, Any]:
    """The annotated type of every setting."""
    return {name: _setting_types(holder)[name] for name, holder in holders(task).items()}


def pass_down(task: "Task") -> None:
    """Let a new task's own field that has the name of a part's setting, such as `epochs`, set that setting."""
    task_settings = _setting_types(task)
    for part_name in PARTS:
        part = getattr(task, part_name)
        stated = {name: getattr(task, name) for name in _setting_types(part) if name in task_settings}
        if stated:
            object.__setattr__(task, part_name, replace(part, **stated))


def changed[AnyTask: "Task"](task: AnyTask, settings: Mapping[str, Any]) -> AnyTask:
    """A copy of the task with these settings changed, in whichever part each lies."""
    task_changes = dict(settings)
    task_settings = _setting_types(task)
    for part_name in PARTS:
        part = settings.get(part_name, getattr(task, part_name))
        names = [name for name in _setting_types(part) if name in settings and name not in task_settings]
        task_changes[part_name] = replace(part, **{name: task_changes.pop(name) for name in names})
    copy = replace(task, **task_changes)
    # A subclass's own `__post_init__` may not have called that of `Task`.
    pass_down(copy)
    return copy
