"""The settings of a task, its recipe and its execution, seen as one flat list of names."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any, ClassVar, Self, get_type_hints

from data_pipeline.errors import InputError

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


class Configurable:
    """The part of `Task` that finds, reads and changes its settings. No model overrides any of it."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        """A task's own field that has the name of a part's setting, such as `epochs`, sets that setting."""
        task_settings = _setting_types(self)
        for part_name in PARTS:
            part = getattr(self, part_name)
            stated = {name: getattr(self, name) for name in _setting_types(part) if name in task_settings}
            if stated:
                object.__setattr__(self, part_name, replace(part, **stated))

    def _holders(self) -> dict[str, Any]:
        """For each setting, the task or the part of it that has that field."""
        parts = [getattr(self, part_name) for part_name in PARTS]
        return {name: holder for holder in [*parts, self] for name in _setting_types(holder)}

    def settings(self) -> dict[str, Any]:
        """The value of every setting."""
        return {name: getattr(holder, name) for name, holder in self._holders().items()}

    def setting_owners(self) -> dict[str, Any]:
        """The dataclass that has each setting as a field."""
        return {name: type(holder) for name, holder in self._holders().items()}

    def setting_types(self) -> dict[str, Any]:
        """The annotated type of every setting."""
        return {name: _type_hints(owner)[name] for name, owner in self.setting_owners().items()}

    def hparams(self) -> dict[str, float]:
        """The settings that are annotated `float`. They are traced in the compiled step, so they can be swept."""
        types = self.setting_types()
        return {name: value for name, value in self.settings().items() if types[name] is float}

    def with_settings(self, settings: Mapping[str, Any]) -> Self:
        """A copy with these settings changed, wherever they lie. It also takes `scaling`."""
        holders = self._holders()
        task_changes = dict(settings)
        for part_name in PARTS:
            part = getattr(self, part_name)
            part_changes = {name: task_changes.pop(name) for name in settings if holders.get(name) is part}
            task_changes[part_name] = replace(part, **part_changes)
        return replace(self, **task_changes)
