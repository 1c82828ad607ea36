"""The types of the configs' fields: how each looks on the command line, and what Python callers may pass for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from tyro.conf import arg
from tyro.constructors import PrimitiveConstructorSpec

from data_pipeline.meters.options import Reading
from experiments.assignments import Assignments, parse_sweep, parse_values, parse_variants


class Converted[Given, Stored]:
    """The type of a field that accepts `Given`, which `Config` converts to `Stored`.

    At run time `Converted[Given, Stored]` is simply `Stored`. Type checkers see a descriptor, which is how a dataclass
    tells them that its constructor takes a wider type than its attribute has.
    """

    def __class_getitem__(cls, types: tuple[Any, Any]) -> Any:
        _, stored = types
        return stored

    if TYPE_CHECKING:

        def __get__(self, config: object, owner: type) -> Stored: ...
        def __set__(self, config: object, value: Given) -> None: ...


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def config_class[ConfigClass: type](cls: ConfigClass) -> ConfigClass:
    """The same as `dataclass(frozen=True, kw_only=True)`.

    Under that decorator itself, mypy does not apply `Converted` to required fields or to inherited ones.
    """
    dataclass(frozen=True, kw_only=True)(cls)
    return cls


AnyPath = str | PathLike[str]
OnePath = Converted[AnyPath, Path]
OptionalPath = Converted[AnyPath | None, Path | None]
ManyPaths = Converted[AnyPath | Iterable[AnyPath], tuple[Path, ...]]
Strings = Converted[str | Iterable[str], tuple[str, ...]]
Integers = Converted[Iterable[int], tuple[int, ...]]
OptionalIntegers = Converted[Iterable[int] | None, tuple[int, ...] | None]

Edges = Literal["pad", "drop"]
Houses = Annotated[Strings, arg(metavar="HOUSE ...")]
Names = Annotated[Strings, arg(metavar="NAME ...")]
Paths = Annotated[ManyPaths, arg(metavar="PATH ...")]
ReadingFlags = Annotated[Reading, arg(name="")]
TrainedRun = Annotated[OptionalPath, arg(metavar="RUN", help="A run folder, in place of the shipped weights.")]
Cluster = Annotated[
    str | None, arg(metavar="ADDRESS", help="A Dask scheduler to share the work out, such as tcp://10.0.0.1:8786.")
]

if TYPE_CHECKING:
    from experiments.engine.task import Task

    NameOrTask = str | Task
else:
    # The command line can only name a model, and importing `Task` would import JAX.
    NameOrTask = str


def _words(metavar: str) -> PrimitiveConstructorSpec:
    """Has tyro hand a flag's words to the config as they are. The config parses them, as it does for Python."""
    return PrimitiveConstructorSpec(
        nargs="*", metavar=metavar, instance_from_str=tuple, is_instance=lambda _: True, str_from_instance=list
    )


Values = Converted[Assignments, dict[str, Any]]
Settings = Annotated[Values, arg(name="set"), _words("NAME=VALUE ...")]
Thresholds = Annotated[Values, _words("NAME=WATTS ...")]
Sweep = Annotated[Converted[Assignments, dict[str, tuple[Any, ...]]], _words("NAME=A,B ...")]
Variants = Annotated[Converted[Assignments, dict[str, dict[str, Any]]], _words("LABEL:NAME=A,NAME=B ...")]

_PARSERS = {"settings": parse_values, "thresholds": parse_values, "sweep": parse_sweep, "variants": parse_variants}


def _convert(value: Any, field_type: Any) -> Any:
    """A field's value in the form that its type names."""
    if value is None:
        return None
    if field_type in (Path, Path | None):
        return Path(value)
    if field_type == tuple[int, ...] | None:
        return tuple(value)
    if get_origin(field_type) is tuple:
        items = [value] if isinstance(value, str | PathLike) else value
        if get_args(field_type)[0] is Path:
            return tuple(Path(item) for item in items)
        return tuple(items)
    return value


class Config:
    """The base of every command's config.

    From Python, a path may be given as a string, and a tuple as a list or as its only item. The fields that take
    `NAME=VALUE` words on the command line take a mapping or those same words, and always hold a mapping.
    """

    def __post_init__(self) -> None:
        for name, field_type in get_type_hints(type(self)).items():
            given = getattr(self, name)
            value = _PARSERS[name](given) if name in _PARSERS else _convert(given, field_type)
            object.__setattr__(self, name, value)
