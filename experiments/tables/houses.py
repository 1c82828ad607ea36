"""Which houses a table trains, validates and scores on, under the user's flags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.sources import find_houses
from experiments.config import Table
from experiments.presets.spec import Preset, Row, Split


@dataclass(frozen=True)
class TableHouses:
    """The houses of each role, each written as `--train` takes it."""

    train: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    rescored: tuple[str, ...] = ()
    """The houses whose scores the table shows, where those are not its runs' own test houses."""


def _with_dataset(split: Split, houses: Sequence[str]) -> tuple[str, ...]:
    """`20` as `refit/20`, so that it stays unambiguous where the data hold several data sets."""
    return tuple(house if "/" in house else f"{split.dataset}/{house}" for house in houses)


def _training_houses(split: Split, data: Sequence[Path]) -> tuple[str, ...]:
    houses = _with_dataset(split, split.train)
    if not (split.allows_missing_houses and data):
        return houses
    on_disk = {house.name for house in find_houses(data)}
    present = tuple(house for house in houses if house in on_disk)
    # If none is there, `check_data` names all of them.
    return present or houses


def extra_training_houses(row: Row, data: Sequence[Path]) -> tuple[str, ...]:
    """The training and validation houses of the other splits that the row also trains on."""
    houses: tuple[str, ...] = ()
    for split in row.also_train:
        houses += _training_houses(split, data) + _with_dataset(split, split.val)
    return houses


def choose_houses(preset: Preset, config: Table) -> TableHouses:
    """The preset's houses, with those of `--train`, `--val` and `--test` in their place."""
    split = preset.split
    if split is None:
        return TableHouses()
    houses = TableHouses(
        train=config.train or _training_houses(split, config.data),
        val=config.val or _with_dataset(split, split.val),
        test=_with_dataset(split, split.test),
    )
    if isinstance(preset.scored_on, Split):
        # `--test` chooses the other data set's houses. The runs keep their own, so other tables can share them.
        return replace(houses, rescored=config.test or _with_dataset(preset.scored_on, preset.scored_on.test))

    if config.test and not split.test:
        raise InputError("This table is scored on its validation data, so it takes no --test.")
    houses = replace(houses, test=config.test or houses.test)
    if preset.scored_on == "train":
        return replace(houses, rescored=houses.train)
    return houses


def check_data(preset: Preset, houses: TableHouses, data: Sequence[Path]) -> None:
    """Refuse data that lack any of the houses or dates, and name all that they lack in one message."""
    if not data:
        raise InputError("This table trains models. Give the data set's folder with --data.")
    on_disk = find_houses(data, preset.appliances, ukdale_mains=preset.ukdale_mains)
    faults = []
    for house in dict.fromkeys(houses.train + houses.val + houses.test + houses.rescored):
        try:
            selection.select(on_disk, house, None)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(
            "The data do not hold what this table needs.\n  "
            + "\n  ".join(dict.fromkeys(faults))
            + "\nChoose other houses or dates with --train, --val and --test: HOUSE takes all of a house's rows, "
            "and HOUSE:FIRST..LAST takes those days. `nilm inspect` shows what is there."
        )
