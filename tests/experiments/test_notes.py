"""A note's kinds travel with it, and are never guessed from its words."""

import copy
import json
from types import SimpleNamespace

import pytest

from data_pipeline.errors import InputError
from data_pipeline.notes import Note, NoteKind, kinds_of
from experiments.reports import caveats
from experiments.reports.run_page import merged_notes
from experiments.storage.run_folder import Run, add_notes

OLD_NOTES = {
    "Simulated data: these numbers say nothing about real homes.": {NoteKind.SIMULATED},
    "Reduced budget: up to 2 epochs. The full recipe has 50 whole epochs.": {NoteKind.REDUCED_BUDGET},
    "cnn is a reconstruction, not its authors' network.": {NoteKind.RECONSTRUCTION},
    "Not a test on unseen houses: the shipped weights trained on REFIT and UK-DALE.": {NoteKind.NOT_UNSEEN},
    "Dead output in cnn: fridge (seed 0).": {NoteKind.DEAD_OUTPUT},
    "Fine-tuned from runs/Reduced budget on simulated data.": set(),
}


def write_format_1(folder, **changes):
    identity = {
        "model": "cnn",
        "appliances": ["fridge"],
        "thresholds_w": [50.0],
        "settings": {"epochs": 2},
        "members": [{"seed": 0, "variant": "", "numbers": {}}],
        "data": {"train": "a", "val": "b", "test": "c"},
        "labels": "raw",
        "edges": "pad",
        "trace_gradients": False,
    }
    config = {
        "format": 1,
        "versions": {"nilmjax": "0.1.0"},
        "commit": None,
        "command": {"train": ["2"]},
        "identity": identity,
        "period_s": 8.0,
        "splits": {"train": [{"span": ["refit/2", 0, 80_000], "samples": 10, "days": 0.0}], "val": [], "test": []},
        "notes": list(OLD_NOTES),
    }
    (folder / "config.json").write_text(json.dumps(config | changes))
    return config


def test_an_old_config_gets_its_kinds_and_keeps_its_origin_when_it_is_rewritten(tmp_path):
    old = write_format_1(tmp_path)
    assert {note: kinds_of(note) for note in Run(tmp_path).notes} == OLD_NOTES

    add_notes(tmp_path, [Note("Any words at all.", NoteKind.EXCERPT)])
    run = Run(tmp_path)
    assert {note: kinds_of(note) for note in run.notes} == OLD_NOTES | {"Any words at all.": {NoteKind.EXCERPT}}
    assert (run.config["format"], run.metadata.begun_in_format, run.metadata.ukdale_mains) == (5, 1, "channel-1")
    assert run.config["notes"] == [*OLD_NOTES, "Any words at all."]
    assert run.config["settings"] == {"epochs": 2, "augmentation": "none", "precision": "float32"}
    assert all(run.config[entry] == old[entry] for entry in ("identity", "splits", "versions"))


@pytest.mark.parametrize("damage", [{"identity": {}}, {"splits": []}, {"notes": None}, {"format": 4}])
def test_a_config_with_the_wrong_entries_is_called_damaged(damage, tmp_path):
    write_format_1(tmp_path, **damage)
    with pytest.raises(InputError, match="is damaged"):
        _ = Run(tmp_path).notes


def test_a_figure_takes_its_caveats_from_kinds_and_not_from_words():
    assert caveats.among(["table/excerpt: Simulated data and a reduced budget are words in a file's name."]) == []
    short = SimpleNamespace(notes=[copy.deepcopy(Note("Two epochs.", NoteKind.REDUCED_BUDGET))])
    merged = merged_notes({"short": short, "full": SimpleNamespace(notes=[])})
    assert merged == ["short: Two epochs."]
    assert caveats.among(merged) == ["reduced budget"]
