import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import filelock
import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.sources import layouts
from experiments.engine import checkpoints
from experiments.runs.plan import plan
from tests.browser import browse

TINY = ("context=10", "batch_size=16", "steps_per_epoch=4", "val_stride=50")


@pytest.fixture(scope="module")
def config(refit, tmp_path_factory):
    houses = {"train": ("1", "2"), "val": ("9",), "test": ("20",)}
    out = tmp_path_factory.mktemp("runs") / "first"
    return experiments.Train(model="rapc", data=(refit,), **houses, seeds=(0, 1), epochs=2, settings=TINY, out=out)


@pytest.fixture(scope="module")
def run(config):
    return experiments.train(config)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_the_run_folder(run):
    files = {"config.json", "history.csv", "metrics.csv", "model", "predictions.parquet", "report.html"}
    assert {path.name for path in run.path.iterdir()} - {".lock"} == files | {"sketches.parquet"}
    assert run.config["format"] == 5 and {"versions", "commit"} <= set(run.config)
    assert list(run.metrics) == ["model", "seed", "appliance", "metric", "value"]
    assert run.history.groupby("seed")["kept"].sum().tolist() == [1, 1]
    assert [note.split(":")[0] for note in run.notes[:2]] == ["Simulated data", "Reduced budget"]
    frame, scores = pd.read_parquet(run.path / "predictions.parquet"), run.metrics.set_index(list(run.metrics)[:4])
    assert list(frame)[:6] == ["seed", "house", "timestamp", "aggregate", "fridge", "fridge_true"]
    own = frame[frame["seed"] == 1]
    assert len(own) == run.config["splits"]["test"][0]["samples"]
    assert scores.loc["rapc", 1, "kettle", "mae"].item() == pytest.approx((own.kettle - own.kettle_true).abs().mean())
    assert scores.loc["always-off", 0, "fridge", "mae"].item() == pytest.approx(own.fridge_true.mean())


def test_the_same_command_again_prints_the_scores_and_changes_nothing(run, refit, nilm, tmp_path):
    before, moved = contents(run.path), shutil.copytree(refit, tmp_path / "moved")
    line = f"train rapc --data {moved} --train 1 2 --val 9 --test 20 --seeds 0 1 --epochs 2 --out {run.path} --set"
    code, out, _ = nilm(line, *TINY)
    assert code == 0 and "always-off" in out and "±" in out and "Simulated data" in out
    assert contents(run.path) == before


def test_an_interrupted_run_resumes_to_the_same_result(run, config, tmp_path, monkeypatch):
    again, save_epoch = replace(config, out=tmp_path / "again"), checkpoints.save_epoch

    def save_and_stop(*args):
        save_epoch(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "save_epoch", save_and_stop)
        experiments.train(again)
    with pytest.raises(experiments.InputError, match="run its command again"):
        experiments.Run(again.out).file("metrics.csv")
    pd.testing.assert_frame_equal(experiments.train(again).metrics, run.metrics)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data nowhere", "no file or folder nowhere"),
        ("--test 14", "no house 14 in the data. Choose from: 1, 2, 3, 9, 20"),
        ("--test 20:2016-01-01..2016-01-02", "no data in 2016-01-01..2016-01-02. It has 2015-01-01..2015-01-01"),
        ("--test 20:2015-13-01", "is no date"),
        ("--train 1 --appliances kettle", "No training house meters kettle"),
        ("--val 1 --appliances kettle", "No --val house meters kettle"),
        ("--val 2:50%..", "in both --train and --val"),
        ("--train 2 2", "twice in --train"),
        ("--train 2:0%..3%", "is as long as a window of 599"),
        ("--test 20:0%..3% --edges drop", "in --test is as long as a window"),
        ("--val", "--train and --val"),
        ("--seeds", "--seeds needs"),
        ("--epochs 0", "epochs must be a whole number above 0"),
        ("--set lambda_agg=nan", "lambda_agg must be a number"),
        ("--set colour=red", "no setting colour"),
        ("--sweep batch_size=8,16", "batch_size is fixed"),
        ("--sweep lambda_agg=0.1,0.1", "twice"),
        ("--thresholds oven=5", "--thresholds names oven"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(nilm, refit, tmp_path, flags, message):
    code, out, err = nilm(f"train rapc --data {refit} --train 2 --val 9 --out {tmp_path / 'run'} {flags}")
    assert (code, out, err.count("\n")) == (1, "", 1) and message in err
    assert not list(tmp_path.iterdir())


def test_a_folder_that_holds_something_else_is_left_alone(run, config, tmp_path):
    before = contents(run.path)
    other_data = layouts.write(tmp_path / "other", "refit", (1, 2, 9, 20), days=0.2, seed=1)
    for changed, message in [
        (replace(config, epochs=3), "differs in settings"),
        (replace(config, data=(other_data,)), "differs in data"),
        (replace(config, out=other_data), "holds other files"),
        (replace(config, out=run.path / "metrics.csv"), "is a file"),
    ]:
        with pytest.raises(experiments.InputError, match=message):
            experiments.train(changed)
    with pytest.raises(experiments.InputError, match="different run"):
        experiments.evaluate(experiments.Evaluate(run=run.path, test=("3",), out=run.path))
    with filelock.FileLock(run.path / ".lock"), pytest.raises(experiments.InputError, match="Another process"):
        experiments.train(config)
    assert contents(run.path) == before


def test_evaluating_repeats_the_runs_scores_and_flags_seen_data(run, tmp_path):
    same = experiments.evaluate(experiments.Evaluate(run=run.path, test=("20",), out=tmp_path / "same"))
    pd.testing.assert_frame_equal(same.metrics, run.metrics)
    seen = experiments.evaluate(experiments.Evaluate(run=run.path, test=("1",), edges="drop", out=tmp_path / "seen"))
    assert "in the model's training split" in " ".join(seen.notes) and "kettle is not metered" in " ".join(seen.notes)


def test_fine_tuning_flags_houses_that_its_weights_have_seen(run, config):
    def flagged(**changes):
        return any(note.startswith("Not a test") for note in plan(replace(config, **changes)).notes)

    assert flagged(fine_tune=run.path, train=("3",), test=("1",)) and not flagged(fine_tune=run.path)
    assert flagged(fine_tune="shipped", model="rapc-dense", settings=())


def test_evaluating_on_another_data_set_takes_the_models_period_unless_told_not_to(run, tmp_path):
    redd = layouts.write(tmp_path / "redd", "redd-segments", [1], days=0.1)
    for resample, period_s in [(True, 8), (False, 3.5)]:
        config = experiments.Evaluate(
            run=run.path, data=(redd,), test=("1",), resample=resample, out=tmp_path / f"{resample}"
        )
        samples = experiments.evaluate(config).predictions.samples
        assert samples["timestamp"].diff().median().total_seconds() == period_s


def test_a_newer_or_damaged_run_gets_a_message(run, nilm, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "copy")
    shutil.rmtree(copy / "model" / "state")
    assert "is damaged" in nilm(f"evaluate {copy} --test 20 --out {tmp_path / 'out'}")[2]
    (copy / "config.json").write_text(json.dumps(run.config | {"format": 6}))
    assert "Upgrade nilmjax" in nilm(f"evaluate {copy} --test 20 --out {tmp_path / 'out'}")[2]


def test_a_diverged_member_is_reported_and_users_text_stays_text(config, tmp_path):
    data = layouts.write(tmp_path / "data", "table", [1], days=0.2) / "home1.csv"
    data = data.rename(data.with_name("<i>$home$.csv"))
    houses = {"train": ("0%..60%",), "val": ("60%..80%",), "test": ("80%..100%",)}
    variants = ("=<b>x:", "wild:learning_rate=1e37")
    run = experiments.train(
        replace(config, data=(data,), **houses, seeds=(0,), variants=variants, out=tmp_path / "run")
    )
    assert list(run.metrics["model"].unique()) == ["rapc[=<b>x]", "always-off"]
    assert any(note.startswith("rapc[wild], seed 0: the loss was not finite") for note in run.notes)
    html = (run.path / "report.html").read_text()
    assert "&lt;b&gt;x" in html and "<b>" not in html and "<i>" not in html


def test_the_report_shows_its_figures_in_a_browser_and_needs_no_other_file(run, tmp_path):
    html = (run.path / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{10})', html) == ["data:image"] * 2
    browse(run.path / "report.html", tmp_path, f"--screenshot={tmp_path / 'page.png'}")
    from matplotlib.image import imread

    is_line_blue = np.abs(imread(tmp_path / "page.png")[..., :3] - np.array([0, 0x72, 0xB2]) / 255).max(axis=2) < 0.2
    assert is_line_blue.sum() > 300


def test_comparing_runs_uses_the_samples_that_they_share(run, tmp_path):
    part = experiments.evaluate(experiments.Evaluate(run=run.path, test=("20:0%..50%",), out=tmp_path / "half"))
    page = experiments.report(experiments.Report(runs=(run.path, part.path), out=tmp_path / "both.html"))
    rows = page.data.set_index(["model", "appliance", "metric"])
    own = part.metrics.query("model == 'rapc' and appliance == 'fridge' and metric == 'mae'")["value"].mean()
    assert rows.loc["half: rapc", "fridge", "mae"]["value"] == pytest.approx(own)
    assert abs(rows.loc["half: rapc", "fridge", "mae"]["difference"]) < 0.05
    assert "Too few days" in (tmp_path / "both.html").read_text() and rows["low"].isna().all()
    other = experiments.evaluate(experiments.Evaluate(run=run.path, test=("3:0%..9%",), out=tmp_path / "other"))
    with pytest.raises(experiments.InputError, match="no scored samples"):
        experiments.report(experiments.Report(runs=(run.path, other.path), out=tmp_path / "none.html"))


def test_leaving_one_house_out(nilm, refit, tmp_path):
    line = f"crossval cnn --data {refit} --houses 2 3 9 --appliances fridge --seeds 0 --epochs 1 --out {tmp_path} --set"
    code, out, _ = nilm(line, *TINY)
    assert code == 0 and "Student's 95% intervals" in out and "cnn is a reconstruction" in out
    for test, val, train in [(2, 3, 9), (3, 9, 2), (9, 2, 3)]:
        splits = experiments.Run(tmp_path / f"without-refit-{test}").config["splits"]
        assert [part["span"][0] for parts in splits.values() for part in parts] == [
            f"refit/{n}" for n in (train, val, test)
        ]


def test_inspecting(nilm, tmp_path):
    watts = [0] * 200 + [3000] * 15 + [0] * 200 + [3000] * 15 + [0] * 20
    rows = [f"{1420675200 + 8 * n + 86400 * (n >= 300)},{w + 199 + 2 * (n % 2)},{w}\n" for n, w in enumerate(watts)]
    (tmp_path / "home.csv").write_text("time,mains,kettle\n" + "".join(rows))
    code, out, _ = nilm(f"inspect {tmp_path}")
    assert code == 0 and re.search(r"2015-01-08..2015-01-09 +8 +0.0 +1 +1.0 +0.4\b", out)
    assert re.search(r"kettle +0.20 +50.0% +2 +6.7%", out)


def test_help_lists_every_table_without_importing_jax():
    script = "import sys\nfrom experiments.cli.main import main\ntry: main(['table', '--help'])\n"
    script += "finally: print('jax' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    from experiments.presets import PRESETS

    assert all(f"{name}:" in out for name in PRESETS) and out.endswith("False\n")
