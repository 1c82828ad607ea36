"""Make a half-finished run folder with a released version of nilmjax, and record how that release finishes it.

    PYTHONPATH=PATH_TO_THE_RELEASE python tests/formats/unfinished/make.py FORMAT MODEL

Use this to add a new format. Never make an existing folder again: each stands for what users have on disk.
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd

from experiments.cli.main import main
from experiments.engine import checkpoints
from experiments.engine.task import Task

HERE = Path(__file__).parent

# Dropout is off, because its random stream is not the same in every release. The learning rates are high, so that
# the second epoch's loss depends on the optimiser's state.
TINY_BERT = "width=4 window=16 stride=16 dropout_percent=0 learning_rate=0.03"
FLAGS = {
    "gru-bert": f"--seeds 0 1 --set {TINY_BERT}",
    "electricity": f"--seeds 0 --set {TINY_BERT} pretraining_epochs=1",
    "rapc": "--seeds 0 --set context=8 val_stride=10 learning_rate=0.01",
    "rapc-dense": "--seeds 0 --set width=2 dropout_percent=0 learning_rate=0.5",
}


def command(model):
    """Two epochs of four batches. The command reads `home.csv` and writes `run`, both in the current folder."""
    splits = "--train home:0%..60% --val home:60%..80% --test home:80%..100%"
    return f"train {model} --data home.csv {splits} --epochs 2 --out run {FLAGS[model]} batch_size=8 steps_per_epoch=4"


def write_home():
    """Write `home.csv`: 3,000 readings, 8 s apart, of a fridge that runs for 90 readings in every 200."""
    row = np.arange(3000)
    fridge_w = np.where(row % 200 < 90, 110 + row % 7, 0)
    others_w = 150 + row * 37 % 41 + 900 * (row % 530 < 25)
    columns = {"timestamp": 1_700_000_000 + 8 * row, "aggregate": fridge_w + others_w, "fridge": fridge_w}
    pd.DataFrame(columns).to_csv("home.csv", index=False)


def _with_few_channels(init):
    """RAPC-Net has no setting for its width. All but four channels start at zero and stay there, which compresses."""

    def thin(weights):
        if weights.ndim < 2:
            return weights
        return weights.at[..., 4:].set(0).at[..., 4:, :].set(0)

    return lambda task, key: jax.tree.map(thin, init(task, key))


def _train_one_epoch(model):
    save_epoch = checkpoints.save_epoch

    def save_and_stop(folder, *args):
        save_epoch(folder, *args)
        if folder.name == "training":
            raise KeyboardInterrupt

    init = _with_few_channels(Task.init) if model == "rapc" else Task.init
    with patch.object(checkpoints, "save_epoch", save_and_stop), patch.object(Task, "init", init):
        assert main(command(model).split()) == 130


def _remove_local_paths(run):
    config = json.loads((run / "config.json").read_text())
    config["data"] = ["home.csv"]
    (run / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    for file in run.rglob("commit_success.txt"):
        file.write_text("")
    with suppress(FileNotFoundError):
        (run / ".lock").unlink()


def make(stored_format, model):
    target = HERE.resolve() / stored_format / model
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_home()
        _train_one_epoch(model)
        shutil.copytree("run", target / "run")
        _remove_local_paths(target / "run")
        assert main(command(model).split()) == 0
        shutil.copyfile("run/history.csv", target / "finished_history.csv")
        shutil.copyfile("run/metrics.csv", target / "finished_metrics.csv")


if __name__ == "__main__":
    make(*sys.argv[1:])
