"""`nilm train MODEL --help`: the settings of one model, with their types, defaults and docstrings."""

from dataclasses import field, is_dataclass, make_dataclass
from functools import cache
from typing import Annotated, Any

import docstring_parser
import tyro

from experiments.engine.settings import holders
from experiments.setting_values import metavar, spelling
from experiments.tasks import task_named


@cache
def _field_docstrings(owner: type) -> dict[str, str]:
    """The docstring under each field, on one line. A class that only changes a default keeps its base's docstring."""
    docstrings = {}
    for cls in filter(is_dataclass, reversed(owner.__mro__)):
        for parameter in docstring_parser.parse_from_object(cls).params:
            if parameter.description:
                docstrings[parameter.arg_name] = " ".join(parameter.description.split())
    return docstrings


def show_settings(command: str, model: str) -> None:
    """Print the model's settings as tyro's help for the words after `--set`. Like all of tyro's help, this exits."""
    task = task_named(model)
    setting_types = task.setting_types()
    owners: dict[str, Any] = {name: type(holder) for name, holder in holders(task).items()}
    traced = task.hparams()

    words: list[tuple[str, Any, Any]] = []
    for name, default in task.settings().items():
        sentences = [_field_docstrings(owners[name]).get(name, "")]
        if name in traced:
            sentences.append("Can be swept.")
        word = tyro.conf.arg(metavar=f"{name}={metavar(setting_types[name])}", help=" ".join(sentences).strip())
        words.append((name, Annotated[tyro.conf.Positional[str], word], field(default=spelling(default))))

    description = (
        f"The settings of {model}. Give any of them after --set. "
        "Those that can be swept also go after --sweep and --variants."
    )
    tyro.cli(
        make_dataclass("Settings", words),
        prog=f"nilm {command} {model} --set",
        description=description,
        args=["--help"],
    )
