"""Runs that a released version began, and that were stopped after one of two epochs, go on from where they were.

`unfinished/make.py` made the folders, and recorded what the release itself got when it finished them.
"""

import shutil

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.augmentation import Augmented
from data_pipeline.notes import NoteKind, kinds_of
from data_pipeline.windows import Batch, Targets
from experiments.formats import FORMAT
from tests.formats.unfinished import make

# gru-bert has two seeds, rapc has BatchNorm's statistics, rapc-dense has Muon's state, and electricity has a
# finished pre-training stage.
RUNS = [(1, "gru-bert"), (2, "rapc"), (3, "rapc-dense"), (3, "electricity"), (4, "gru-bert"), (5, "gru-bert")]


def replay_recorded_batches(monkeypatch):
    """Augmentation draws other windows since format 5, so the second epoch gets those that the release drew."""
    with np.load(make.HERE / "dense_batches.npz") as arrays:
        targets = Targets(arrays["window_w"], arrays["appliance_w"], arrays["on"], arrays["known"])
    monkeypatch.setattr(Augmented, "batch", lambda *_: Batch(targets.aggregate_w, targets))


def test_every_format_has_a_run():
    assert {stored_format for stored_format, _ in RUNS} >= set(range(1, FORMAT + 1))


@pytest.mark.parametrize(("stored_format", "model"), RUNS)
def test_a_run_of_each_format_resumes(stored_format, model, nilm, tmp_path, monkeypatch):
    stored = make.HERE / str(stored_format) / model
    shutil.copytree(stored / "run", tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    make.write_home()
    if model == "rapc-dense":
        replay_recorded_batches(monkeypatch)

    code, _, errors = nilm(make.command(model))
    assert code == 0, errors

    run = experiments.Run("run")
    history, expected = run.history, pd.read_csv(stored / "finished_history.csv")
    rows = ["stage", "seed", "epoch", "kept"]
    assert history[rows].equals(expected[rows])
    # An epoch that was trained again would not have taken the very same time.
    first_epoch = expected["epoch"] == 1
    np.testing.assert_array_equal(history["seconds"][first_epoch], expected["seconds"][first_epoch])
    for column in ("train_loss", "val_loss", "learning_rate"):
        np.testing.assert_allclose(history[column], expected[column], rtol=1e-3, err_msg=column)

    metrics, expected = run.metrics, pd.read_csv(stored / "finished_metrics.csv")
    np.testing.assert_allclose(
        metrics["value"][metrics["metric"] == "mae"], expected["value"][expected["metric"] == "mae"], rtol=1e-3
    )
    assert (run.config["format"], run.metadata.begun_in_format) == (FORMAT, stored_format)
    assert ("today's augmented windows" in " ".join(run.notes)) == (model == "rapc-dense")
    assert NoteKind.REDUCED_BUDGET in kinds_of(*run.notes)
