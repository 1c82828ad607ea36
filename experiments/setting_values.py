"""A setting's value against its declared type: checking it, reading it from text, and storing it as JSON."""

import json
import numbers
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

_BOOLEANS = {"true": True, "false": False}
_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "a string", NoneType: "none"}


class Typed(str):
    """A value as it was typed after `NAME=`. It is read once the setting's type is known.

    The text alone does not say what it means: `none` is a string for `augmentation` and None for `look_ahead_s`.
    """


class WrongTypeError(ValueError):
    """The value is not of the setting's type."""


def _is_union(setting_type: Any) -> bool:
    return get_origin(setting_type) in (Union, UnionType)


def _is_tuple(setting_type: Any) -> bool:
    return setting_type is tuple or get_origin(setting_type) in (tuple, Sequence)


def _choices(setting_type: Any) -> list[Any]:
    """The values of a `Literal` or the members of an `Enum`. Any other type has none."""
    if get_origin(setting_type) is Literal:
        return list(get_args(setting_type))
    if isinstance(setting_type, type) and issubclass(setting_type, Enum):
        return list(setting_type)
    return []


def _item_types(tuple_type: Any, count: int) -> Sequence[Any]:
    """The type of each item. `count` is used where the tuple may have any length."""
    arguments = get_args(tuple_type) or (Any, ...)
    if arguments[-1] is Ellipsis or get_origin(tuple_type) is Sequence:
        return [arguments[0]] * count
    return arguments


def spelling(value: Any) -> str:
    """A value as it is typed after `NAME=`."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, tuple):
        return ",".join(map(spelling, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value)


def describe(setting_type: Any) -> str | None:
    """What a setting of this type takes, in words. None means that it cannot be given as text."""
    if _choices(setting_type):
        return "one of " + ", ".join(map(spelling, _choices(setting_type)))
    if _is_union(setting_type):
        alternatives = [describe(alternative) for alternative in get_args(setting_type)]
        return ", or ".join(filter(None, alternatives)) or None
    if _is_tuple(setting_type):
        item_types = _item_types(setting_type, count=1)
        items = [describe(item_type) for item_type in item_types]
        if None in items:
            return None
        if len(items) == 1:
            return f"a list with commas, in which each item is {items[0]}"
        return f"a list with commas of {' and '.join(filter(None, items))}"
    return _DESCRIPTIONS.get(setting_type)


def metavar(setting_type: Any) -> str:
    """The type as the command line's help writes it, such as `FLOAT`, `INT|none` or `{pad,drop}`."""
    choices = [True, False] if setting_type is bool else _choices(setting_type)
    if choices:
        return "{" + ",".join(map(spelling, choices)) + "}"
    if _is_union(setting_type):
        return "|".join(map(metavar, get_args(setting_type)))
    if _is_tuple(setting_type):
        return ",".join(map(metavar, _item_types(setting_type, count=2)))
    if setting_type is NoneType:
        return "none"
    return getattr(setting_type, "__name__", "value").upper()


def _convert_choice(value: Any, choices: list[Any]) -> Any:
    for choice in choices:
        if isinstance(choice, Enum):
            if value is choice or value == choice.name or value == choice.value:
                return choice
        elif value == choice and isinstance(value, bool) == isinstance(choice, bool):
            return choice
    if isinstance(value, Typed):
        for choice in choices:
            if value.strip().lower() == spelling(choice).lower():
                return choice
    raise WrongTypeError


def _convert_union(value: Any, alternatives: Sequence[Any]) -> Any:
    # Any text is a string, so `str` has the last turn.
    for alternative in sorted(alternatives, key=lambda alternative: alternative is str):
        with suppress(WrongTypeError):
            return convert(value, alternative)
    raise WrongTypeError


def _convert_tuple(value: Any, tuple_type: Any) -> tuple[Any, ...]:
    if isinstance(value, Typed):
        value = [Typed(item) for item in value.split(",")] if value else []
    if not isinstance(value, list | tuple):
        raise WrongTypeError
    item_types = _item_types(tuple_type, len(value))
    if len(item_types) != len(value):
        raise WrongTypeError
    return tuple(convert(item, item_type) for item, item_type in zip(value, item_types, strict=True))


def _read_scalar(text: str, setting_type: Any) -> Any:
    if setting_type is NoneType and text.lower() == "none":
        return None
    if setting_type is bool and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if setting_type in (int, float, str):
        with suppress(ValueError):
            return setting_type(text)
    raise WrongTypeError


def _check_scalar(value: Any, setting_type: Any) -> Any:
    if isinstance(value, bool) != (setting_type is bool):
        raise WrongTypeError
    if setting_type is float and isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, setting_type):
        return value
    raise WrongTypeError


def convert(value: Any, setting_type: Any) -> Any:
    """The value as the setting's type, from `Typed` text or from a Python value. Raises `WrongTypeError`.

    Booleans, numbers, strings, None, `Literal`, `Enum`, and unions and tuples of these are understood. A setting of
    any other type takes a Python value as it is, and no text.
    """
    if hasattr(value, "ndim") and hasattr(value, "tolist"):
        value = value.tolist()  # NumPy's and JAX's scalars and arrays become Python's numbers and lists.
    if _choices(setting_type):
        return _convert_choice(value, _choices(setting_type))
    if _is_union(setting_type):
        return _convert_union(value, get_args(setting_type))
    if _is_tuple(setting_type):
        return _convert_tuple(value, setting_type)
    if isinstance(value, Typed):
        return _read_scalar(value.strip(), setting_type)
    if setting_type in _DESCRIPTIONS:
        return _check_scalar(value, setting_type)
    return value


def _value_to_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, tuple):
        return [_value_to_json(item) for item in value]
    return value


def to_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as they are stored: a tuple as a list, and a member of an `Enum` by its name."""
    return {name: _value_to_json(value) for name, value in settings.items()}


def from_json(stored: Mapping[str, Any], setting_types: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `to_json`. A value that does not fit its declared type comes back as it was stored."""
    settings = dict(stored)
    for name, value in stored.items():
        with suppress(WrongTypeError):
            settings[name] = convert(value, setting_types.get(name, Any))
    return settings


def survives_storage(value: Any, setting_type: Any) -> bool:
    """Whether the value comes back the same from a stored run."""
    try:
        stored = json.loads(json.dumps(_value_to_json(value)))
    except TypeError, ValueError:
        return False
    return from_json({"setting": stored}, {"setting": setting_type})["setting"] == value
