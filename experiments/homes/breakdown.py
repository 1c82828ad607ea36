"""Turns a model's estimates into what a householder sees: the home's appliances, its base load and the rest."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from experiments.homes.base_load import BaseLoad
from experiments.homes.blocks import ALWAYS_ON, Block, doubt_column, probability_column, unexplained_w
from experiments.inference import shipped
from experiments.inference.model import Model


def chosen_appliances(model: Model, names: Sequence[str]) -> list[str]:
    """The model's appliances that the user named, in the model's order. To name none is to choose them all."""
    known = list(model.task.scaling.appliances)
    for name in names:
        if canonical(name) not in known:
            raise InputError(f"--appliances: the model knows no {name!r}. Choose from: {', '.join(known)}.")
    chosen = {canonical(name) for name in names}
    return [name for name in known if name in chosen or not names]


def check_appliances(model_path: Path | None, names: Sequence[str]) -> None:
    """Raises an `InputError` if the model lacks one of these appliances. Call it before any readings are read."""
    if names:
        chosen_appliances(shipped.open_any_model(model_path), names)


class Breakdown:
    """Keeps the home's appliances in each block of a model's estimates, and splits the base load from the residual."""

    def __init__(self, model: Model, names: Sequence[str], base_load: BaseLoad) -> None:
        """`names` are the appliances that the home has. `base_load` is used only if the model is for any home."""
        self._appliances = chosen_appliances(model, names)
        self._keeps_all = len(self._appliances) == len(model.task.scaling.appliances)
        self._base_load = base_load if model.for_any_home else None

    def __call__(self, block: Block) -> Block:
        """Takes the next block of measured samples, and returns it with the columns that the home gets."""
        parts = {name: block[name] for name in ("timestamp", "aggregate", *self._appliances)}
        residual_w = block["residual"]
        if not self._keeps_all:
            residual_w = unexplained_w(block["aggregate"], [block[name] for name in self._appliances])
        if self._base_load is not None:
            level_w = self._base_load.levels_w(block["timestamp"], block["aggregate"])
            parts[ALWAYS_ON] = np.minimum(level_w, residual_w)
            residual_w = residual_w - parts[ALWAYS_ON]
        parts["residual"] = residual_w

        for column_of in (probability_column, doubt_column):
            parts |= {column: block[column] for column in map(column_of, self._appliances) if column in block}
        return parts
