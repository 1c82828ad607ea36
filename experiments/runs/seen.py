"""Whether a run has seen the samples that are about to be scored, under whatever name they come.

A run stores a sketch of each of its houses: every five minutes' mean power, modulo 64 W. Another copy of the same
readings has the same sketch, also if it is only a part of them or was rounded in saving. The sketch says next to
nothing about what the home used.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from data_pipeline import cache, selection
from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.sources import find_houses
from data_pipeline.sources.house import House
from experiments.storage.run_folder import Run
from experiments.storage.table_files import read_parquet, write_parquet

FILE = "sketches.parquet"
NOT_UNSEEN = "Not a test on unseen"
_ROLES = {"train": "training", "val": "validation"}
_BLOCK_MS = 300_000
_STEP_W = 0.25
_STEPS = 256
# Two unrelated blocks come this close in 3.5% of cases.
_TOLERANCE_STEPS = 4
_MIN_BLOCKS = 6
# Blocks at the edge of a gap, or on another grid, differ even between copies.
_MATCHING_SHARE = 0.3
_MAX_CHANCE = 1e-5


def sketch(time_ms: np.ndarray, aggregate_w: np.ndarray) -> pd.Series:
    """Each block's mean power in steps, wrapped round at `_STEPS`, by the block's number since 1970."""
    mean_w = pd.Series(aggregate_w, dtype=np.float64).groupby(time_ms // _BLOCK_MS).mean()
    return ((mean_w / _STEP_W).round() % _STEPS).astype(np.uint8)


def _close(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    apart = (first.astype(int) - second) % _STEPS
    return np.minimum(apart, _STEPS - apart) <= _TOLERANCE_STEPS


def same_readings(first: pd.Series, second: pd.Series) -> bool | None:
    """Whether two sketches are of one meter. It is None if they share too little time to tell."""
    first_steps, second_steps = (each.to_numpy() for each in first.align(second, join="inner"))
    # Two steady loads can agree for hours by one coincidence, so only the blocks that bring a change count.
    changed = ~_close(first_steps[1:], first_steps[:-1])
    agree = _close(first_steps[1:], second_steps[1:])[changed]
    if len(agree) < _MIN_BLOCKS:
        return None
    chance = bdtrc(agree.sum() - 1, len(agree), (2 * _TOLERANCE_STEPS + 1) / _STEPS)
    return bool(agree.mean() >= _MATCHING_SHARE and chance < _MAX_CHANCE)


def write_sketches(out: Path, splits: Mapping[str, Sequence[Recording]]) -> None:
    frames = []
    for parts in splits.values():
        for part in parts:
            steps = sketch(part.time_ms, part.aggregate_w)
            frames.append(pd.DataFrame({"house": part.house, "block": steps.index, "steps": steps.to_numpy()}))
    write_parquet(out / FILE, pd.concat(frames).drop_duplicates(["house", "block"]))


def _scored_sketches(run: Run) -> dict[str, pd.Series]:
    """Of the samples that the run scored, which tell its house apart where it trained on other days of the same."""
    if not run.finished:
        return {}
    samples = run.predictions.samples
    return {
        str(house): sketch(rows["timestamp"].dt.as_unit("ms").astype(np.int64).to_numpy(), rows["aggregate"].to_numpy())
        for house, rows in samples.groupby("house")
    }


def _reread_sketches(run: Run, name: str) -> dict[str, pd.Series]:
    """Of a house that still lies where the run found it, and still has as many samples as the run counted."""
    with suppress(InputError, OSError):
        house, _ = selection.find_house(find_houses(run.data, reading=run.reading), name)
        whole = cache.load(house, run.config["period_s"])
        every_part = chain.from_iterable(run.config["splits"].values())
        parts = [part for part in every_part if part["span"][0] == name]
        if all(math.isclose(len(_within(whole, part["span"])), part["samples"], rel_tol=0.01) for part in parts):
            return {name: sketch(whole.time_ms, whole.aggregate_w)}
    return {}


def _within(recording: Recording, span: Sequence) -> Recording:
    return recording.rows(slice(*np.searchsorted(recording.time_ms, span[1:])))


def _has_fingerprint(run: Run, role: str, whole: Recording) -> bool:
    """Whether all of a split, which the run knows by its digest, can be cut from this recording."""
    identity = run.config["identity"]
    spans = [part["span"] for part in run.config["splits"][role]]
    parts = [replace(_within(whole, span), house=span[0]).with_appliances(identity["appliances"]) for span in spans]
    return selection.fingerprint(parts) == identity["data"][role]


def _is_table(house: str) -> bool:
    return house.startswith("table/")


def _is_same_house(run: Run, role: str, name: str, house: House) -> bool:
    """Whether `house` is the one that the run knows as `name`. A data set's names are trusted, but not a file's."""
    has_tables = _is_table(name) or _is_table(house.name)
    if name == house.name and not has_tables:
        return True
    whole = cache.load(house, run.config["period_s"])
    if (run.path / FILE).exists():
        stored = read_parquet(run.path / FILE)
        sketches = {name: stored[stored["house"] == name].set_index("block")["steps"]}
    elif _has_fingerprint(run, role, whole):
        return True
    else:
        # Formats 1 and 2 stored no sketches.
        sketches = _scored_sketches(run) | (_reread_sketches(run, name) if has_tables else {})
    verdict = same_readings(sketches[name], sketch(whole.time_ms, whole.aggregate_w)) if name in sketches else None
    return name == house.name if verdict is None else verdict


def _has_seen(run: Run, role: str, houses: Sequence[House], parts: Sequence[Recording]) -> bool:
    by_name = {house.name: house for house in houses}
    for part in parts:
        for stored in run.config["splits"][role]:
            name = stored["span"][0]
            if len(_within(part, stored["span"])) and _is_same_house(run, role, name, by_name[part.house]):
                return True
    return False


def seen_notes(run: Run, houses: Sequence[House], parts: Sequence[Recording], whose: str = "the model's") -> list[str]:
    """What to say of scores on these parts of these houses, if the run or one that it was fine-tuned from saw them."""
    notes, visited = [], set()
    while run.path.resolve() not in visited:
        visited.add(run.path.resolve())
        for role, split in _ROLES.items():
            if _has_seen(run, role, houses, parts):
                notes.append(f"{NOT_UNSEEN} data: some of these samples were in {whose} {split} split.")
        earlier = run.config.get("fine_tuned_from")
        if earlier and (Path(earlier) / "config.json").exists():
            run, whose = Run(earlier), "the earlier model's"
    return list(dict.fromkeys(notes))


def copied_notes(splits: Mapping[str, Sequence[Recording]]) -> list[str]:
    """What to say if a run's own test split is a copy, under another name, of samples that it learns from."""
    if not splits["test"]:
        return []
    sketches = {role: [sketch(part.time_ms, part.aggregate_w) for part in parts] for role, parts in splits.items()}
    return [
        f"{NOT_UNSEEN} data: some of the test samples are in the {split} split too, under another name."
        for role, split in _ROLES.items()
        if any(same_readings(seen, scored) for seen in sketches[role] for scored in sketches["test"])
    ]
