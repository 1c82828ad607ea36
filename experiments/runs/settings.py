"""A config's settings checked against its task, and its seeds, sweep and variants turned into members."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from data_pipeline.appliances import canonical, default_threshold_w
from data_pipeline.errors import InputError
from experiments.assignments import as_text
from experiments.config import Train
from experiments.engine.members import Member
from experiments.engine.task import Task
from experiments.setting_values import Typed, WrongTypeError, convert, describe, survives_storage
from experiments.tasks.naming import register

MAX_MEMBERS = 1024
MAX_SEED = 2**32 - 1
_POSITIVE_SETTINGS = ("epochs", "batch_size", "stride", "val_stride", "learning_rate")
_STORABLE_TYPES = "booleans, numbers, strings, None, Literal, Enum and tuples of these"


def _checked_value(name: str, value: Any, setting_type: Any, signed: bool = False, positive: bool = False) -> Any:
    """The value as its type. A number must be finite, and above 0 if `positive`, or else 0 or more unless `signed`."""
    expected = describe(setting_type)
    if expected is None and isinstance(value, Typed):
        raise InputError(f"{name} has the type {setting_type}, which cannot be given as text. Set it from Python.")
    try:
        converted = convert(value, setting_type)
    except WrongTypeError:
        converted = math.nan
    if not isinstance(converted, int | float):
        return converted

    if positive:
        is_allowed, limit = 0 < converted < math.inf, " above 0"
    elif signed:
        is_allowed, limit = -math.inf < converted < math.inf, ""
    else:
        is_allowed, limit = 0 <= converted < math.inf, " of 0 or more"
    if is_allowed:
        return converted
    raise InputError(f"{name} must be {(expected or 'valid').replace('number', 'number' + limit)}, not {value!r}.")


def _is_users_setting(task: Task, name: str) -> bool:
    """Whether no class of nilmjax declares the setting. Those that it declares are never negative."""
    packages_classes = [cls for cls in type(task).__mro__ if cls.__module__.startswith("experiments.")]
    return name not in packages_classes[0]().settings()


def checked(task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings, each as the type that the task declares. Raises `InputError` for a wrong name or value."""
    current = task.settings()
    setting_types = task.setting_types()
    settings = {}
    for name, value in given.items():
        if name not in current:
            raise InputError(f"This model has no setting {name}. It has: {', '.join(current)}.")
        if value is current[name]:
            # A task's default is its author's choice, and may be infinite, for example.
            settings[name] = value
            continue
        signed = _is_users_setting(task, name)
        settings[name] = _checked_value(name, value, setting_types[name], signed, name in _POSITIVE_SETTINGS)
    return settings


def checked_hparams(task: Task, given: Mapping[str, Any]) -> dict[str, float]:
    """The same as `checked`, for settings that have to be traced, since they differ between the members of a run."""
    hparams = checked(task, given)
    traced = task.hparams()
    for name in hparams:
        if name not in traced:
            raise InputError(f"{name} is fixed when a run is compiled. These can vary: {', '.join(traced)}.")
    # A task checks its own limits as it is made, which it cannot do later, when these values are traced.
    task.with_settings(hparams)
    return hparams


def check_storable(task: Task) -> None:
    """Refuse a task that would not come back the same from its run folder, where settings are stored as JSON."""
    setting_types = task.setting_types()
    for name, value in task.settings().items():
        if not survives_storage(value, setting_types[name]):
            raise InputError(
                f"The setting {name} is {value!r}, which a run cannot store. A run stores {_STORABLE_TYPES}. "
                f"Choose among such values by name, or declare {name} as a ClassVar so that it is no setting."
            )


def with_named_model(config: Train) -> Train:
    """The config with a `Task` in `model` replaced by a name, and by all of that task's settings."""
    if isinstance(config.model, str):
        return config
    task = config.model
    return replace(config, model=register(task), settings=task.settings() | config.settings)


def stated(task: Task, config: Train) -> dict[str, Any]:
    """The settings that the config states, checked. `epochs` has a flag of its own."""
    given = dict(config.settings)
    if config.epochs is not None:
        given["epochs"] = config.epochs
    return checked(task, given)


def thresholds_w(
    appliances: Sequence[str], given: Mapping[str, Any], inherited: Mapping[str, float]
) -> dict[str, float]:
    """The power from which each appliance counts as ON: the given one, or else the inherited or the default one."""
    thresholds = {name: inherited.get(name, default_threshold_w(name)) for name in appliances}
    for name, value in given.items():
        appliance = canonical(name)
        if appliance not in appliances:
            raise InputError(f"--thresholds names {appliance}, but the appliances are {', '.join(appliances)}.")
        thresholds[appliance] = _checked_value(name, value, float, positive=True)
    return thresholds


def _checked_seeds(given: Sequence[int]) -> tuple[int, ...]:
    try:
        seeds = convert(given, tuple[int, ...])
    except WrongTypeError:
        seeds = ()
    if not seeds or len(set(seeds)) < len(seeds) or min(seeds) < 0 or max(seeds) > MAX_SEED:
        raise InputError("--seeds needs one or more different whole numbers from 0 up, such as 0 1 2.")
    return seeds


def members(task: Task, config: Train) -> list[Member]:
    """One member for every variant, every point of the sweep and every seed."""
    seeds = _checked_seeds(config.seeds)
    variants = config.variants or {"": {}}
    sweep_points = math.prod(len(values) for values in config.sweep.values())
    if len(variants) * sweep_points * len(seeds) > MAX_MEMBERS:
        raise InputError(f"A run holds at most {MAX_MEMBERS} members. Split the sweep over several runs.")

    hparams_by_label = {}
    for variant, variant_settings in variants.items():
        for values in product(*config.sweep.values()):
            point = dict(zip(config.sweep, values, strict=True))
            # The label is part of a run's identity, and keeps each value as it was written.
            label = f"{variant} {as_text(point)}".strip()
            if label in hparams_by_label:
                raise InputError(f"--sweep or --variants names {label} twice. Give each once.")
            hparams_by_label[label] = checked_hparams(task, variant_settings | point)
    return [Member(seed, label, hparams) for label, hparams in hparams_by_label.items() for seed in seeds]
