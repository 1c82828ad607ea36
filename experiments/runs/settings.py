"""`NAME=VALUE` flags to a task's settings, and sweeps to members."""

import math
from collections.abc import Sequence
from dataclasses import fields
from itertools import product
from typing import Any, get_args

from data_pipeline.appliances import DEFAULT_THRESHOLD_W, THRESHOLDS_W, canonical
from data_pipeline.errors import InputError
from experiments.config import Train
from experiments.engine.members import Member
from experiments.engine.task import Task

MAX_MEMBERS = 1024
_POSITIVE = ("epochs", "batch_size", "stride", "val_stride", "learning_rate")


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"Expected NAME=VALUE, not '{text}'.")
    return name.strip().replace("-", "_"), value.strip()


def _number(name: str, text: str, kind: Any, positive: bool) -> Any:
    try:
        value = kind(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (positive and not value):
        what = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {what} {'above 0' if positive else 'of 0 or more'}, not '{text}'.")
    return value


def _value(task: Task, name: str, text: str) -> Any:
    if name not in task.settings():
        raise InputError(f"This model has no setting {name}. It has: {', '.join(task.settings())}.")
    kind = next(field.type for field in fields(task) if field.name == name)
    if kind == int | None:
        return None if text.lower() == "none" else _number(name, text, int, False)
    if kind in (int, float):
        return _number(name, text, kind, name in _POSITIVE)
    choices = {str(choice).lower(): choice for choice in get_args(kind) or (True, False)}
    if text.lower() not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not '{text}'.")
    return choices[text.lower()]


def parse(task: Task, assignments: Sequence[str]) -> dict[str, Any]:
    return {name: _value(task, name, text) for name, text in map(pair, assignments)}


def parse_numbers(task: Task, assignments: Sequence[str]) -> dict[str, float]:
    numbers = parse(task, assignments)
    if fixed := [name for name in numbers if name not in task.numbers()]:
        raise InputError(f"{fixed[0]} is fixed when a run is compiled. These can vary: {', '.join(task.numbers())}.")
    return numbers


def thresholds_w(appliances: Sequence[str], assignments: Sequence[str]) -> dict[str, float]:
    given = {canonical(name): _number(name, text, float, True) for name, text in map(pair, assignments)}
    if stray := [name for name in given if name not in appliances]:
        raise InputError(f"--thresholds names {stray[0]}, but the appliances are {', '.join(appliances)}.")
    return {name: given.get(name, THRESHOLDS_W.get(name, DEFAULT_THRESHOLD_W)) for name in appliances}


def members(task: Task, config: Train) -> list[Member]:
    """Every variant, times every point of the sweep, times every seed."""
    if not config.seeds or len(set(config.seeds)) < len(config.seeds) or not all(0 <= s < 2**32 for s in config.seeds):
        raise InputError("--seeds needs one or more different whole numbers from 0 up, such as 0 1 2.")
    variants = [variant.partition(":") for variant in config.variants or (":",)]
    if bare := [label for label, colon, _ in variants if not colon]:
        raise InputError(f"Expected LABEL:NAME=VALUE,... in --variants, not '{bare[0]}'.")
    axes = [[f"{name}={value}" for value in values.split(",")] for name, values in map(pair, config.sweep)]
    if len(variants) * math.prod(map(len, axes)) * len(config.seeds) > MAX_MEMBERS:
        raise InputError(f"A run holds at most {MAX_MEMBERS} members. Split the sweep over several runs.")
    found = [
        Member(seed, " ".join([label, *point]).strip(), parse_numbers(task, [*filter(None, own.split(",")), *point]))
        for (label, _, own), point, seed in product(variants, product(*axes), config.seeds)
    ]
    distinct, swept = {(member.variant, member.seed) for member in found}, dict(map(pair, config.sweep))
    if len(distinct) < len(found) or len(swept) < len(axes):
        raise InputError("--sweep or --variants names something twice. Give each once.")
    return found
