"""The types of the configs' fields: how each looks on the command line, and what Python callers may pass for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    Literal,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from tyro.conf import arg

from data_pipeline.meters.options import Reading

Given = TypeVar("Given")
Stored = TypeVar("Stored")
ConfigClass = TypeVar("ConfigClass", bound=type)


class Converted(Generic[Given, Stored]):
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
def config_class(cls: ConfigClass) -> ConfigClass:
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
Settings = Annotated[Strings, arg(name="set", metavar="NAME=VALUE ...")]
ReadingFlags = Annotated[Reading, arg(name="")]
TrainedRun = Annotated[OptionalPath, arg(metavar="RUN", help="A run folder, in place of the shipped weights.")]
Cluster = Annotated[
    str | None, arg(metavar="ADDRESS", help="A Dask scheduler to share the work out, such as tcp://10.0.0.1:8786.")
]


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

    From Python, a path may be given as a string, and a tuple as a list or as its only item.
    """

    def __post_init__(self) -> None:
        for name, field_type in get_type_hints(type(self)).items():
            object.__setattr__(self, name, _convert(getattr(self, name), field_type))
