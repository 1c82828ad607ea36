"""The name under which a `Task` that was passed from Python is stored.

A run stores a model's name and its settings, and never code. The name is looked up in `MODELS` when the run is opened.
"""

from dataclasses import MISSING, fields
from typing import Any

from data_pipeline.errors import InputError
from experiments.engine.task import Task
from experiments.tasks import MODELS, task_class, task_named


def _import_path(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def name_of(task: Any) -> str:
    """The name that the task's class has in `MODELS`, or else the name of the class itself.

    Where a class has several names, as `gru-bert` and `bigru-bert` do, the task's settings choose among them.
    """
    if not isinstance(task, Task):
        raise InputError(f"model must be a model's name or an instance of a Task, such as MyTask(), not {task!r}.")
    # Classes are compared by their paths, since a notebook makes a new class each time that its cell is run.
    names = [name for name in MODELS if _import_path(task_class(name)) == _import_path(type(task))]
    for name in names:
        _, named_settings = MODELS[name]
        if named_settings.items() <= task.settings().items():
            return name
    if names:
        return names[0]

    name = type(task).__name__
    if name in MODELS:
        raise InputError(
            f"The name {name} already stands for {_import_path(task_class(name))}. "
            f"Give this class another: MODELS['my-model'] = ({name}, {{}})."
        )
    return name


def register(task: Task) -> str:
    """Make sure that `MODELS` can rebuild the task from its settings in this process, and return its name there."""
    name = name_of(task)
    for field in fields(task):
        if field.default is MISSING and field.default_factory is MISSING:
            raise InputError(f"Every setting of a Task needs a default, and {name}'s {field.name} has none.")
    if name not in MODELS:
        MODELS[name] = (type(task), {})
    elif task_class(name) is not type(task):
        _, named_settings = MODELS[name]
        MODELS[name] = (type(task), named_settings)

    default = task_named(name)
    if type(task.recipe) is not type(default.recipe) or type(task.execution) is not type(default.execution):
        raise InputError(
            f"This {type(task).__name__} has another class of recipe or execution than its default. A run stores "
            "only a model's name and settings, so make that class the default in a subclass of the task."
        )
    return name
