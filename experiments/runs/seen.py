"""Whether a model has already seen the samples that are about to be scored, under whatever name they come."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np
import pandas as pd

from data_pipeline import cache, selection
from data_pipeline.errors import InputError
from data_pipeline.notes import Note, NoteKind, without_repeats
from data_pipeline.recording import Recording
from data_pipeline.sources import find_houses
from data_pipeline.sources.house import House
from experiments.runs.sketches import same_readings, sketch, stored_sketch
from experiments.storage.run_folder import Run, is_run_folder
from experiments.storage.run_metadata import HouseSpan

# The splits that a model learns from, and what a note calls them.
_SEEN_SPLITS = {"train": "training", "val": "validation"}
# A newer release may keep slightly more or fewer of a file's readings than the one that counted them.
_SAMPLE_COUNT_TOLERANCE = 0.01


def seen_notes(run: Run, houses: Sequence[House], parts: Sequence[Recording], whose: str = "the model's") -> list[str]:
    """Notes for scores on `parts`, if the run, or any run that it was fine-tuned from, learnt from some of them.

    `houses` are the houses that the parts were cut from, and `whose` is what the notes call the run's model.
    """
    notes = []
    for ancestor in _lineage(run):
        owner = whose if ancestor is run else "the earlier model's"
        for split, split_name in _SEEN_SPLITS.items():
            if _has_seen(ancestor, split, houses, parts):
                text = f"Not a test on unseen data: some of these samples were in {owner} {split_name} split."
                notes.append(Note(text, NoteKind.NOT_UNSEEN))
    return without_repeats(notes)


def copied_notes(splits: Mapping[str, Sequence[Recording]]) -> list[str]:
    """Notes for a run whose own test split is a copy, under another name, of samples that it learns from."""
    if not splits["test"]:
        return []
    test_sketches = [sketch(part.time_ms, part.aggregate_w) for part in splits["test"]]
    notes: list[str] = []
    for split, split_name in _SEEN_SPLITS.items():
        seen_sketches = [sketch(part.time_ms, part.aggregate_w) for part in splits[split]]
        if any(same_readings(seen, scored) for seen, scored in product(seen_sketches, test_sketches)):
            text = (
                f"Not a test on unseen data: some of the test samples are in the {split_name} split too, "
                "under another name."
            )
            notes.append(Note(text, NoteKind.NOT_UNSEEN))
    return notes


def _lineage(run: Run) -> Iterator[Run]:
    """The run, then the run that it was fine-tuned from, and so on for as long as their folders exist."""
    visited = set()
    while run.path.resolve() not in visited:
        visited.add(run.path.resolve())
        yield run
        parent = run.metadata.fine_tuned_from
        if parent is None or not is_run_folder(parent):
            return
        run = Run(parent)


def _has_seen(run: Run, split: str, houses: Sequence[House], parts: Sequence[Recording]) -> bool:
    """Whether one of the run's splits shares both a house and some time with any of the parts."""
    houses_by_name = {house.name: house for house in houses}
    for part, span in product(parts, run.metadata.splits[split]):
        shares_time = len(_within(part, span)) > 0
        if shares_time and _is_same_house(run, split, span.house, houses_by_name[part.house]):
            return True
    return False


def _within(recording: Recording, span: HouseSpan) -> Recording:
    start, stop = np.searchsorted(recording.time_ms, [span.first_ms, span.end_ms])
    return recording.rows(slice(start, stop))


def _is_same_house(run: Run, split: str, name: str, house: House) -> bool:
    """Whether `house` is the one that the run knows as `name`.

    A public data set's house names are trusted. A user's table is named after its file, so its readings decide.
    """
    involves_table = name.startswith("table/") or house.name.startswith("table/")
    if name == house.name and not involves_table:
        return True

    recording = cache.load(house, run.metadata.period_s)
    known = stored_sketch(run.path, name)
    # A run of format 1 or 2 stored no sketches, so it is recognised by whatever else it left.
    if known is None and _has_fingerprint(run, split, recording):
        return True
    if known is None and involves_table:
        known = _sketch_of_original_file(run, name)
    if known is None:
        known = _sketch_of_scored_samples(run, name)

    if known is not None:
        is_same = same_readings(known, sketch(recording.time_ms, recording.aggregate_w))
        if is_same is not None:
            return is_same
    return name == house.name


def _has_fingerprint(run: Run, split: str, recording: Recording) -> bool:
    """Whether cutting the split's times from this recording gives exactly the samples that the run had."""
    identity = run.metadata.identity
    parts = []
    for span in run.metadata.splits[split]:
        part = replace(_within(recording, span), house=span.house)
        parts.append(part.with_appliances(identity.appliances))
    return selection.fingerprint(parts) == identity.data[split]


def _sketch_of_original_file(run: Run, name: str) -> pd.Series | None:
    """The house's sketch, if it still lies where the run found it and has as many samples as the run counted."""
    metadata = run.metadata
    try:
        house, _ = selection.find_house(find_houses(metadata.data, reading=metadata.reading), name)
        recording = cache.load(house, metadata.period_s)
    except InputError, OSError:
        return None
    for span in chain.from_iterable(metadata.splits.values()):
        samples = len(_within(recording, span))
        if span.house == name and not math.isclose(samples, span.samples, rel_tol=_SAMPLE_COUNT_TOLERANCE):
            return None
    return sketch(recording.time_ms, recording.aggregate_w)


def _sketch_of_scored_samples(run: Run, name: str) -> pd.Series | None:
    """The sketch of what the run scored in this house. That identifies it if the run trained on its other days."""
    if not run.finished:
        return None
    samples = run.predictions.samples
    rows = samples[samples["house"] == name]
    if rows.empty:
        return None
    time_ms = rows["timestamp"].dt.as_unit("ms").astype(np.int64).to_numpy()
    return sketch(time_ms, rows["aggregate"].to_numpy())
