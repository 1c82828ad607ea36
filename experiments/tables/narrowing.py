"""A preset under a user's flags: the runs that it needs, and how they depart from the paper."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from data_pipeline import selection
from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.sources import find_houses
from experiments.config import Table, Train
from experiments.presets import PRESETS
from experiments.presets.spec import Preset, Row, Split
from experiments.runs import settings
from experiments.tasks import task_named


@dataclass(frozen=True)
class Job:
    """One run, and the table's rows that come from it."""

    rows: tuple[Row, ...]
    config: Train


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise InputError(f"There is no table {name}. Choose from: {', '.join(PRESETS)}.")
    return PRESETS[name]


def _rows(preset: Preset, wanted: Sequence[str]) -> tuple[Row, ...]:
    def names(row: Row) -> set[str]:
        return {row.model, row.label.lower()} | ({row.label.split()[0].lower()} if row.numbers is not None else set())

    if unknown := [name for name in wanted if not any(name.lower() in names(row) for row in preset.rows)]:
        choices = dict.fromkeys(row.model if row.numbers is None else row.label.split()[0] for row in preset.rows)
        raise InputError(f"This table has no model {unknown[0]}. Choose from: {', '.join(choices)}.")
    return tuple(row for row in preset.rows if not wanted or names(row) & {name.lower() for name in wanted})


def _qualified(split: Split, role: str, data: Sequence[Path] = ()) -> tuple[str, ...]:
    specs = tuple(spec if "/" in spec else f"{split.dataset}/{spec}" for spec in getattr(split, role))
    if not (split.partial and data and role == "train"):
        return specs
    held = {house.name for house in find_houses(data)}
    return tuple(spec for spec in specs if spec in held) or specs


def _also(row: Row, data: Sequence[Path]) -> tuple[str, ...]:
    return tuple(
        spec for split in row.also_train for role in ("train", "val") for spec in _qualified(split, role, data)
    )


def _with_data(rows: tuple[Row, ...], config: Table) -> tuple[Row, ...]:
    """The rows whose other data sets are there."""
    held = {house.dataset for house in find_houses(config.data)} if any(row.also_train for row in rows) else set()
    return tuple(row for row in rows if all(split.dataset in held for split in row.also_train)) or rows


def _houses(preset: Preset, config: Table) -> dict[str, tuple[str, ...]]:
    """The houses of each role. `scored` is set where they are not the runs' own test houses."""
    if preset.split is None:
        return {}
    houses = {
        role: getattr(config, role) or _qualified(preset.split, role, config.data) for role in ("train", "val", "test")
    }
    if isinstance(preset.scored_on, Split):
        return houses | {
            "test": _qualified(preset.split, "test"),
            "scored": config.test or _qualified(preset.scored_on, "test"),
        }
    if not preset.split.test and config.test:
        raise InputError("This table is scored on its validation data, so it takes no --test.")
    return houses | ({"scored": houses["train"]} if preset.scored_on == "train" else {})


@dataclass(frozen=True)
class Narrowed:
    preset: Preset
    config: Table
    houses: dict[str, tuple[str, ...]]
    departures: list[str]

    def own_settings(self, row: Row) -> tuple[str, ...]:
        """The row's settings, then those of the user's that its model has."""
        has = task_named(row.model).settings()
        return (*row.settings, *(text for text in self.config.settings if settings.pair(text)[0] in has))

    def jobs(self) -> list[Job]:
        preset, config = self.preset, self.config
        groups = [(name,) for name in preset.appliances] if preset.separately else [preset.appliances]
        sweeps = groupby(preset.rows, lambda row: (row.model, row.settings, row.epochs, row.also_train))
        return [
            Job(
                rows,
                Train(
                    model=rows[0].model,
                    out=Path(config.out),
                    data=config.data,
                    train=self.houses["train"] + self.houses["val"] * rows[0].whole + _also(rows[0], config.data),
                    val=() if rows[0].whole else self.houses["val"],
                    test=self.houses["test"],
                    appliances=appliances,
                    seeds=preset.seeds,
                    epochs=rows[0].epochs if config.epochs is None else config.epochs,
                    settings=self.own_settings(rows[0]),
                    variants=tuple(f"{row.label}:{row.numbers}" for row in rows if row.numbers is not None),
                    labels=preset.labels,
                    edges=preset.edges,
                    ukdale_mains=preset.ukdale_mains,
                    members_at_once=config.members_at_once,
                ),
            )
            for rows in [tuple(rows) for _, rows in sweeps]
            for appliances in groups
        ]

    def check_data(self) -> None:
        """Name everything that the data lack at once."""
        if not self.config.data:
            raise InputError("This table trains models. Give the data set's folder with --data.")
        on_disk = find_houses(self.config.data, self.preset.appliances, ukdale_mains=self.preset.ukdale_mains)
        faults = []
        for spec in dict.fromkeys(spec for specs in self.houses.values() for spec in specs):
            try:
                selection.select(on_disk, spec, None)
            except InputError as error:
                faults.append(str(error))
        if faults:
            raise InputError(
                "The data do not hold what this table needs.\n  "
                + "\n  ".join(dict.fromkeys(faults))
                + "\nChoose other houses or dates with --train, --val and --test: HOUSE takes all of a house's rows, "
                "and HOUSE:FIRST..LAST takes those days. `nilm inspect` shows what is there."
            )


def narrow(config: Table) -> Narrowed:
    paper = preset_named(config.name)
    preset = replace(
        paper,
        rows=_with_data(_rows(paper, config.models), config),
        appliances=tuple(dict.fromkeys(map(canonical, config.appliances))) or paper.appliances,
        seeds=paper.seeds if config.seeds is None else config.seeds,
        passes=paper.passes if config.passes is None else config.passes,
    )
    known = {name for row in preset.rows for name in task_named(row.model).settings()}
    if stray := [text for text in config.settings if settings.pair(text)[0] not in known]:
        raise InputError(f"No model of this table takes {stray[0]}. They have: {', '.join(sorted(known))}.")
    if preset.passes < 1:
        raise InputError("--passes must be 1 or more.")
    houses, papers = _houses(preset, config), _houses(paper, Table(name=config.name, data=config.data))
    changes: dict[str, tuple[tuple, tuple]] = {
        f"--{role}": (houses[role], papers[role]) for role in ("train", "val", "test") if role in houses
    }
    if isinstance(paper.scored_on, Split):
        changes["--test"] = houses["scored"], papers["scored"]
    changes |= {
        "appliances": (preset.appliances, paper.appliances),
        "number of seeds": ((len(preset.seeds),), (len(paper.seeds),)),
        "timed passes": ((preset.passes,), (paper.passes,)),
    }
    departures = [
        f"{what} {' '.join(map(str, ours))}, in place of {' '.join(map(str, theirs))}"
        for what, (ours, theirs) in changes.items()
        if set(ours) != set(theirs)
    ]
    departures += [f"only {len(preset.rows)} of its {len(paper.rows)} models"] * (preset.rows != paper.rows)
    if any(row.also_train and row not in preset.rows for row in _rows(paper, config.models)):
        departures.append("no row for all three data sets, which needs their three folders in --data")
    departures += [f"at most {config.epochs} epochs in every row"] * (config.epochs is not None)
    departures += [f"settings {' '.join(config.settings)}"] * bool(config.settings)
    return Narrowed(preset, config, houses, departures)
