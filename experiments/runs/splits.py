"""From a command's flags to the samples of its training, validation and test splits.

A *spec* names a house and perhaps a range of it, such as `20` or `refit/20:0%..80%`. The recording that it selects is
one *part* of a split.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from data_pipeline import selection
from data_pipeline.appliances import canonical
from data_pipeline.choices import Fridges, UkdaleMains
from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.recording import Recording
from data_pipeline.sources import find_houses, layouts
from data_pipeline.sources.house import House
from experiments.config import Train
from experiments.formats import LAST_WITH_FIRST_SIMULATOR
from experiments.storage.run_folder import Run, is_run_folder

Splits = dict[str, list[Recording]]
"""The parts of "train", "val" and "test". The last two may have none."""


def open_data(
    paths: Sequence[Path],
    appliances: Sequence[str],
    reading: Reading = Reading(),
    ukdale_mains: UkdaleMains = "active",
    fridges: Fridges = "one",
) -> list[House]:
    """The houses under `paths` or, without any paths, the embedded simulated houses. No samples are read yet."""
    return find_houses(paths or [layouts.embedded()], appliances, reading, ukdale_mains, fridges)


def default_data_of(run: Path) -> list[Path]:
    """The simulated houses of the earlier release that began this run, if the cache still has them. Else nothing."""
    former = layouts.former_embedded()
    if former.is_dir() and is_run_folder(run) and Run(run).metadata.begun_in_format <= LAST_WITH_FIRST_SIMULATOR:
        return [former]
    return []


def open_houses(config: Train) -> list[House]:
    """The houses that a training command can choose from."""
    paths = config.data or default_data_of(config.out)
    return open_data(paths, requested_appliances(config), config.reading, config.ukdale_mains, config.fridges)


def with_default_houses(config: Train, houses: Sequence[House], needs_validation: bool) -> Train:
    """The command with its splits filled in, if it names no houses and there is an obvious choice."""
    names_no_houses = not (config.train or config.val or config.test)
    if names_no_houses and not config.data:
        # The simulated houses are numbered like those of REFIT that the RAPC-Net paper uses.
        return replace(config, train=("2", "3", "5"), val=("9",), test=("20",))
    if names_no_houses and not needs_validation:
        return replace(config, train=tuple(house.name for house in houses))
    if not config.train or (needs_validation and not config.val):
        raise InputError("Name the houses with --train and --val, such as --train 2 3 5 --val 9 --test 20.")
    return config


def read_splits(config: Train, houses: Sequence[House], period_s: float | None) -> Splits:
    """Read the three splits, and check that no two share a sample.

    All parts have the same period. Without `period_s`, it is that of the first training house.
    """
    training = read_split(houses, config.train, period_s)
    splits = {
        "train": training,
        "val": read_split(houses, config.val, training[0].period_s),
        "test": read_split(houses, config.test, training[0].period_s),
    }
    selection.check_disjoint(splits)
    return splits


def splits_with_targets(splits: Splits, appliances: Sequence[str]) -> Splits:
    """The splits with these appliances as their columns, and without the parts that meter none of them.

    If no training house meters any, the houses only supply the other loads, so all of them stay.
    """
    if any(set(part.metered()) & set(appliances) for part in splits["train"]):
        return {split: with_targets(parts, appliances, split) for split, parts in splits.items()}
    return {split: [part.with_appliances(appliances) for part in parts] for split, parts in splits.items()}


def read_split(houses: Sequence[House], specs: Sequence[str], period_s: float | None) -> list[Recording]:
    """One part for each spec. Without `period_s`, all take the period of the first."""
    parts = []
    for spec in specs:
        parts.append(selection.select(houses, spec, period_s))
        period_s = parts[0].period_s
    return parts


def with_targets(parts: Sequence[Recording], appliances: Sequence[str], flag: str) -> list[Recording]:
    """The parts that meter any of the appliances, with those as their columns. `flag` names them in an error."""
    with_columns = [part.with_appliances(appliances) for part in parts]
    check_metered(with_columns, appliances, flag)
    return [part for part in with_columns if part.metered()]


def check_metered(parts: Sequence[Recording], appliances: Sequence[str], flag: str) -> None:
    """Refuse parts whose columns, which are these appliances, are all unknown throughout."""
    if parts and not any(part.metered() for part in parts):
        raise InputError(f"No --{flag} house meters {' or '.join(appliances)}. Choose other houses or appliances.")


def fingerprints(splits: Splits) -> dict[str, str]:
    """A digest of each split's samples."""
    return {split: selection.fingerprint(parts) for split, parts in splits.items()}


def requested_appliances(config: Train) -> list[str]:
    """The appliances of `--appliances`, in our spelling and each once."""
    return list(dict.fromkeys(canonical(name) for name in config.appliances))
