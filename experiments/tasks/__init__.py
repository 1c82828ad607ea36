"""The models, by name. Each is a `Task` class and the settings that it starts from."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from data_pipeline.errors import InputError

if TYPE_CHECKING:
    from experiments.engine.task import Task

# The classes are named, not imported, so that listing the models does not load JAX.
MODELS: dict[str, tuple["str | type[Task]", dict[str, Any]]] = {
    "rapc-dense": ("experiments.tasks.dense:RapcDense", {}),
    "rapc": ("experiments.tasks.rapc:Rapc", {}),
    "cnn": ("experiments.tasks.point_baselines:Cnn", {}),
    "ma-nilm": ("experiments.tasks.point_baselines:MaNilm", {}),
    "matnilm": ("experiments.tasks.point_baselines:MatNilm", {}),
    "gru-bert": ("experiments.tasks.bert:Bert", {"recurrence": "gru"}),
    "bigru-bert": ("experiments.tasks.bert:Bert", {"recurrence": "bigru"}),
    "bert4nilm": ("experiments.tasks.bert:Bert", {"recurrence": "none"}),
    "electricity": ("experiments.tasks.electricity:Electricity", {}),
    "gru": ("experiments.tasks.sequence_baselines:Gru", {}),
    "lstm": ("experiments.tasks.sequence_baselines:Lstm", {}),
    "seq2seq": ("experiments.tasks.sequence_baselines:Seq2Seq", {}),
}


def task_class(model: str) -> "type[Task]":
    """The class of a model in `MODELS`, where it is given as a class or as `module:Class`."""
    if model not in MODELS:
        raise InputError(
            f"There is no model {model}. Choose from: {', '.join(MODELS)}. "
            f"A model of your own must first be added in Python: nilmjax.MODELS[{model!r}] = (YourTask, {{}})."
        )
    task_type, _ = MODELS[model]
    return resolve_name(task_type) if isinstance(task_type, str) else task_type


def task_named(model: str) -> "Task":
    """A model's task, with its default settings."""
    task_type = task_class(model)
    _, settings = MODELS[model]
    return task_type().with_settings(settings)
