import re
from dataclasses import replace

import pandas as pd
import pytest

import experiments
from data_pipeline.sources import layouts
from experiments.inference import adaptation
from experiments.presets import PRESETS
from experiments.reports.sheet import Sheet
from experiments.storage.table_files import read_csv, write_csv
from experiments.tables.jobs import jobs_of
from experiments.tables.narrowing import narrow
from experiments.tables.published import published
from tests.making import lighten

POINT = "--epochs 1 --set context=8 batch_size=8 steps_per_epoch=1 val_stride=50"
SEQUENCE = "--epochs 1 --set window=16 width=8 batch_size=8 steps_per_epoch=1 val_stride=20"
DENSE = "--seeds 0 --epochs 1 --set width=2 batch_size=2 steps_per_epoch=1 muon=false"
NARROWED = {
    "dense-ukdale": f"--models rapc-dense {DENSE}",
    "dense-redd": f"{DENSE} context=8",
    "dense-refit": f"--models rapc-dense {DENSE}",
    "dense-ablation": f"--models rapc-dense {DENSE}",
    "rapc-3": POINT,
    "rapc-5": POINT,
    "rapc-6": POINT,
    "rapc-7": f"--seeds 0 --appliances fridge kettle {POINT}",
    "rapc-8": f"--models cnn {POINT}",
    "rapc-9": "--models cnn --passes 2",
    "grubert-4": "--models gru-bert --passes 2 --set window=16 width=8",
    "grubert-11": f"--appliances fridge {SEQUENCE}",
    **{f"grubert-{number}": f"--models gru-bert {SEQUENCE}" for number in (5, 6, 7, 8, 9, 10, 12)},
    **{
        f"grubert-{name}": f"--models gru-bert --appliances fridge {SEQUENCE}"
        for name in ("3", "conv-ukdale", "conv-redd", "order-ukdale", "order-redd")
    },
}
# Between them, these build every model and draw every kind of figure.
IN_FULL = ("dense-ukdale", "rapc-7", "rapc-8", "rapc-9", "grubert-4", "grubert-11")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Simulated houses in all three layouts, with some hours at the start of each of Table 2's periods."""
    root = tmp_path_factory.mktemp("data")
    splits = [preset.split for name, preset in PRESETS.items() if name.startswith("rapc") and preset.split]
    starts = {
        tuple(spec.split("..")[0].split(":")) for split in splits for spec in split.train + split.val + split.test
    }
    layouts.write(root / "refit", "refit-2015", [2], days=0.01)
    for house, start in sorted(starts):
        piece = layouts.write(root / f"{house}-{start}", "refit-2015", [int(house)], 0.02, start) / f"House{house}.csv"
        with (root / "refit" / piece.name).open("a") as file:
            file.write(piece.read_text())
    layouts.write(root / "ukdale", "ukdale", days=0.2)
    layouts.write(root / "redd", "redd-segments", [1, 3, 4, 5, 6], days=0.05)
    for file in layouts.write(root / "days", "redd-segments", [2], days=3.1).glob("*.csv"):
        file.rename(root / "redd" / file.name)
    return " ".join(str(root / name) for name in ("refit", "ukdale", "redd"))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_runs_end_to_end(nilm, data, out, name, monkeypatch):
    data = {"dense-refit": data.split()[0], "dense-ukdale": data.split()[1]}.get(name, data)
    monkeypatch.setitem(adaptation.SETTINGS, "steps_per_epoch", 1)
    if name not in IN_FULL:
        lighten(monkeypatch)
    if name == "dense-ablation":
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], rows=PRESETS[name].rows[-2:-1]))
    code, printed, err = nilm(f"table {name} --data {data} --out {out} {NARROWED[name]}")
    assert code == 0, err
    preset, rows = PRESETS[name], read_csv(out / f"{name}.csv")
    ours = rows[rows["source"].str.startswith("ours")]
    assert set(ours["metric"]) == {
        *preset.metrics,
        *(PRESETS[preset.also_scored_as].metrics if preset.also_scored_as else ()),
    }
    assert ("paper" in set(rows["source"])) == (preset.has_published_numbers or bool(preset.also_scored_as))
    assert ours[~ours["metric"].isin(["f1", "sae"])]["value"].notna().all()
    assert ("always-off" in printed and "Simulated data" in printed) == (preset.split is not None)
    if "--models" not in NARROWED[name]:
        assert {row.label for row in preset.rows if not row.uses_traces} <= set(ours["model"])
    for text in (printed, *((out / f"{name}.{suffix}").read_text() for suffix in ("md", "tex", "html"))):
        assert "Departs from the" in text
    if name == "dense-refit":
        (days,) = re.findall(r"Days of data: train ([\d.]+),", printed)
        assert f"an excerpt of {days} training days, in place of about 9,000" in " ".join(printed.split())
    assert (out / f"{name}-traces.pdf").exists() == (preset.split is not None)


def test_tables_share_their_runs_and_the_ablation_is_one_run_of_21(nilm, data, out):
    line = f"--data {data} --out {out} {POINT}"
    nilm(f"table rapc-5 {line}")
    assert re.search(r"rapc-\w{10} +done +21 +1 +0.0", nilm(f"table rapc-6 --dry-run {line}")[1])


def test_the_mean_table_is_the_mean_of_the_appliance_tables_and_trains_nothing_new(nilm, data, out):
    line, each = f"--data {data} --out {out} --models gru-bert {SEQUENCE}", []
    for number in range(5, 11):
        _, _, err = nilm(f"table grubert-{number} {line}")
        rows = read_csv(out / f"grubert-{number}.csv")
        each.append(rows.query("model == 'GRU+BERT' and source == 'ours' and metric == 'mae'")["value"].iloc[-1])
    assert "Running" not in err and each[5] == pytest.approx(sum(each[:5]) / 5)


def test_a_dry_run_lists_the_papers_recipes_and_writes_nothing(data, tmp_path):
    config = experiments.Table(name="grubert-6", data=tuple(data.split()), out=tmp_path / "out", dry_run=True)
    listed = experiments.table(config).data
    assert listed["Epochs"].tolist() == [20, 20, 20, 20, 90, 20, 20, 60, 60] and (listed["Minutes"] > 0).all()
    assert not list(tmp_path.iterdir())


def test_missing_dates_are_all_named_with_the_remedy(nilm, refit, tmp_path):
    code, _, err = nilm(f"table rapc-7 --data {refit} --out {tmp_path / 'out'}")
    assert code == 1 and not list(tmp_path.iterdir())
    for part in ("refit/2 has no data in 2014-09-01..2014-09-30", "no house refit/5", "2014-12-01", "--train"):
        assert part in err


@pytest.mark.parametrize(
    ("name", "model", "appliance", "metric", "value"),
    [
        ("rapc-3", "S4 λ_over=0.2", "mean", "mae", 28.32),
        ("rapc-7", "RAPC-Net", "all", "violation_wh", 9.10),
        ("grubert-11", "GRU+BERT", "microwave", "f1", 0.479),
        ("grubert-12", "BERT4NILM", "fridge", "mae", 54.26),
        ("grubert-7", "GRU+BERT, 60 epochs", "washing_machine", "f1", 0.877),
    ],
)
def test_published_numbers(name, model, appliance, metric, value):
    assert published(name).set_index(["model", "appliance", "metric"])["value"][model, appliance, metric] == value


def test_every_row_of_a_numbered_table_has_published_numbers():
    for name, preset in PRESETS.items():
        if name[-1].isdigit():
            assert {row.label for row in preset.rows} <= set(published(name)["model"]), name


def test_users_text_stays_text_in_markdown_latex_and_csv(tmp_path):
    sheet = Sheet("t", pd.DataFrame({"model": [r"a|<b>\input{x} 5%"]}))
    assert r"a\|\<b\>\\input{x} 5%" in sheet.markdown()
    assert r"a\textbar{}\textless{}b\textgreater{}\textbackslash{}input\{x\} 5\%" in sheet.latex([])
    frame = pd.DataFrame({"model": ["=1+1", "'a", "NA", "007"], "value": [-1.0, 2, 3, 4]})
    write_csv(tmp_path / "t.csv", frame)
    assert "'=1+1,-1.0" in (tmp_path / "t.csv").read_text()
    pd.testing.assert_frame_equal(read_csv(tmp_path / "t.csv"), frame)


@pytest.mark.parametrize(("name", "mains"), [("grubert-5", "channel-1"), ("dense-ukdale", "active")])
def test_the_papers_tables_take_ukdales_channel_1_and_ours_its_active_power(tmp_path, name, mains):
    data = layouts.write(tmp_path, "ukdale", days=0.01)
    assert {job.config.ukdale_mains for job in jobs_of(narrow(experiments.Table(name=name, data=(data,))))} == {mains}
