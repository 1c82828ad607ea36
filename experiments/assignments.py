"""The parser for `NAME=VALUE` text, as `--set`, `--thresholds`, `--sweep` and `--variants` take it.

A config calls these functions as it is made, so the code below it sees only mappings. Each function also takes the
mapping that a Python caller passes in place of text.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from data_pipeline.errors import InputError
from experiments.setting_values import Typed

Assignments = Mapping[str, Any] | str | Iterable[str]
"""A mapping, or the words that would follow the flag on the command line."""


def _words(given: Any) -> list[str]:
    if isinstance(given, str):
        return [given]
    words = list(given) if isinstance(given, Iterable) else [given]
    for word in words:
        if not isinstance(word, str):
            raise InputError(f"Expected a mapping from names to values, or NAME=VALUE strings, not {word!r}.")
    return words


def _split(assignment: str) -> tuple[str, str]:
    name, equals_sign, value = assignment.partition("=")
    if not equals_sign:
        raise InputError(f"Expected NAME=VALUE, not '{assignment}'.")
    return name.strip().replace("-", "_"), value.strip()


def _copy(mapping: Mapping[str, Any]) -> dict[str, Any]:
    for name in mapping:
        if not isinstance(name, str):
            raise InputError(f"A name must be a string, not {name!r}.")
    return dict(mapping)


def parse_values(given: Assignments) -> dict[str, Any]:
    """`a=1 b=2` as a mapping from each name to its value. Of two values for one name, the later holds."""
    if isinstance(given, Mapping):
        return _copy(given)
    return {name: Typed(value) for name, value in map(_split, _words(given))}


def parse_sweep(given: Assignments) -> dict[str, tuple[Any, ...]]:
    """`a=1,2 b=3,4` as a mapping from each name to its values."""
    sweep: dict[str, tuple[Any, ...]] = {}
    if isinstance(given, Mapping):
        for name, values in _copy(given).items():
            is_collection = isinstance(values, Iterable) and not isinstance(values, str)
            sweep[name] = tuple(values) if is_collection else ()
            if not sweep[name]:
                raise InputError(f"The sweep over {name} needs a list of values, such as [0.1, 0.3], not {values!r}.")
        return sweep
    for name, values in map(_split, _words(given)):
        if name in sweep:
            raise InputError(f"--sweep names {name} twice. Give each once.")
        sweep[name] = tuple(Typed(value) for value in values.split(","))
    return sweep


def parse_variants(given: Assignments) -> dict[str, dict[str, Any]]:
    """`full: plain:a=1,b=0` as a mapping from each label to its settings."""
    if isinstance(given, Mapping):
        return {label: parse_values(settings) for label, settings in _copy(given).items()}
    variants: dict[str, dict[str, Any]] = {}
    for word in _words(given):
        label, colon, assignments = word.partition(":")
        if not colon:
            raise InputError(f"Expected LABEL:NAME=VALUE,... in --variants, not '{word}'.")
        if label in variants:
            raise InputError(f"--variants names {label} twice. Give each once.")
        variants[label] = parse_values([assignment for assignment in assignments.split(",") if assignment])
    return variants


def as_text(values: Mapping[str, Any]) -> str:
    """A mapping as `a=1 b=2`, for labels, notes and messages."""
    return " ".join(f"{name}={value!s}" for name, value in values.items())
