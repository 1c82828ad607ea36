"""A preset narrowed by the user's flags, and how it then departs from the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.sources import find_houses
from experiments.assignments import as_text
from experiments.config import Table
from experiments.presets import PRESETS
from experiments.presets.spec import Preset, Row, Split
from experiments.tables.houses import TableHouses, choose_houses
from experiments.tasks import task_named


@dataclass(frozen=True)
class Narrowed:
    """A table as the user asked for it."""

    preset: Preset
    """The preset, with only the chosen rows, appliances and seeds."""
    config: Table
    houses: TableHouses
    departures: list[str]
    """A phrase for each way in which the flags changed the preset."""

    def settings_of(self, row: Row) -> dict[str, Any]:
        """The row's settings, overridden by those of the user's that its model has."""
        known = task_named(row.model).settings()
        users = {name: value for name, value in self.config.settings.items() if name in known}
        return {**row.settings, **users}


def _short_name(row: Row) -> str:
    """A row's own name, or else its model or, for a variant, the first word of its label, such as `M7`."""
    return row.name or (row.label.split()[0] if row.is_variant else row.model)


def _is_named(row: Row, name: str) -> bool:
    return name.lower() in (row.model, row.label.lower(), _short_name(row).lower())


def _chosen_rows(preset: Preset, names: Sequence[str]) -> tuple[Row, ...]:
    """The rows that `--models` names, or all of them if it names none."""
    if not names:
        return preset.rows
    for name in names:
        if not any(_is_named(row, name) for row in preset.rows):
            choices = dict.fromkeys(map(_short_name, preset.rows))
            raise InputError(f"This table has no model {name}. Choose from: {', '.join(choices)}.")
    return tuple(row for row in preset.rows if any(_is_named(row, name) for name in names))


def _rows_with_data(rows: tuple[Row, ...], data: Sequence[Path]) -> tuple[Row, ...]:
    """The rows, without those that also train on a data set which is not there."""
    if not any(row.also_train for row in rows):
        return rows
    datasets = {house.dataset for house in find_houses(data)}
    possible = tuple(row for row in rows if all(split.dataset in datasets for split in row.also_train))
    # If the user asked for nothing but such a row, it stays, and the check of its houses says what is missing.
    return possible or rows


def _rows_with_traces(preset: Preset, rows: tuple[Row, ...], traces: Sequence[Path]) -> tuple[Row, ...]:
    """The rows. If there are no plug traces, those that train on them go without, or are left out."""
    if traces and not any(row.uses_traces for row in preset.rows):
        raise InputError("No row of this table trains on plug traces. Leave --traces out.")
    possible = []
    for row in rows:
        if traces or not row.uses_traces:
            possible.append(row)
        elif row.label_without_traces:
            possible.append(replace(row, label=row.label_without_traces, uses_traces=False))
    if not possible:
        raise InputError(f"The row {rows[0].label} needs plug traces. Give their folder with --traces.")
    return tuple(possible)


def _check_setting_names(rows: Sequence[Row], settings: dict[str, Any]) -> None:
    known: set[str] = set()
    for row in rows:
        known.update(task_named(row.model).settings())
    for name, value in settings.items():
        if name not in known:
            raise InputError(f"No model of this table takes {name}={value}. They have: {', '.join(sorted(known))}.")


def _replaced_choices(original: Preset, preset: Preset, config: Table, houses: TableHouses) -> list[str]:
    """A phrase for each of the houses, appliances and counts that the flags replaced."""
    original_houses = choose_houses(original, Table(name=config.name, data=config.data))
    phrases = []

    def compare(what: str, ours: Sequence[object], theirs: Sequence[object]) -> None:
        if set(ours) != set(theirs):
            phrases.append(f"{what} {' '.join(map(str, ours))}, in place of {' '.join(map(str, theirs))}")

    compare("--train", houses.train, original_houses.train)
    compare("--val", houses.val, original_houses.val)
    if isinstance(original.scored_on, Split):
        compare("--test", houses.rescored, original_houses.rescored)
    else:
        compare("--test", houses.test, original_houses.test)
    compare("appliances", preset.appliances, original.appliances)
    compare("number of seeds", [len(preset.seeds)], [len(original.seeds)])
    compare("timed passes", [preset.passes], [original.passes])
    return phrases


def narrow(config: Table) -> Narrowed:
    """Apply the flags to the preset that they name."""
    if config.name not in PRESETS:
        raise InputError(f"There is no table {config.name}. Choose from: {', '.join(PRESETS)}.")
    original = PRESETS[config.name]
    chosen_rows = _chosen_rows(original, config.models)
    possible_rows = _rows_with_traces(original, chosen_rows, config.traces)
    appliances = tuple(dict.fromkeys(map(canonical, config.appliances)))
    preset = replace(
        original,
        rows=_rows_with_data(possible_rows, config.data),
        appliances=appliances or original.appliances,
        seeds=original.seeds if config.seeds is None else config.seeds,
        passes=original.passes if config.passes is None else config.passes,
    )
    _check_setting_names(preset.rows, config.settings)
    if preset.passes < 1:
        raise InputError("--passes must be 1 or more.")
    houses = choose_houses(preset, config)

    departures = _replaced_choices(original, preset, config, houses)
    if len(preset.rows) < len(original.rows):
        departures.append(f"only {len(preset.rows)} of its {len(original.rows)} models")
    if possible_rows != chosen_rows:
        departures.append("no row with plug traces, which needs their folder in --traces")
    if preset.rows != possible_rows:
        departures.append("no row for all three data sets, which needs their three folders in --data")
    if config.epochs is not None:
        departures.append(f"at most {config.epochs} epochs in every row")
    if config.settings:
        departures.append(f"settings {as_text(config.settings)}")
    return Narrowed(preset, config, houses, departures)
