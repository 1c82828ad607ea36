"""Commands replace their own earlier output, and nothing else."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from data_pipeline.errors import InputError
from experiments.homes import output, output_check
from experiments.reports import ownership
from experiments.reports.page import Page, Picture, check_out
from experiments.reports.sheet import Sheet

THEIRS = "date,fitted,residual\n2024-01-01,1.5,0.25\n"
BLOCK = {
    "timestamp": np.array([0, 10_000, 20_000]),
    "aggregate": np.float32([100.5, 2100, 90]),
    "kettle": np.float32([0, 2000.25, 1e-7]),
    "residual": np.float32([100.5, 99.75, 90]),
    "kettle_on": np.float32([0.1, 0.9, 0.2]),
}
PAGE_FILES = ["crossval.csv", "crossval.md", "crossval.tex", "crossval.html", "crossval-bars.png", "crossval-bars.pdf"]


def page(value=1.0):
    data = pd.DataFrame({"model": ["a"], "seed": 0, "appliance": "b", "metric": "mae", "value": value, "house": "c"})
    sheet = Sheet("R&D <1>", pd.DataFrame({"Model": ["it's [x]"], "MAE": [f"{value} ± 1"]}))
    return Page("Title", ["A note & more."], [sheet], [Picture("bars", "", Figure((1, 1)))], data)


def estimates(path, with_meter=False):
    table = output.as_table(BLOCK, probabilities=True)
    output.write(path, [table.add_column(0, "meter", [['a,"b".csv'] * 3]) if with_meter else table])
    return path


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "file:a/~b::[c].csv", "~/s3:/x.parquet"])
@pytest.mark.parametrize("with_meter", [False, True])
def test_earlier_estimates_may_be_replaced(name, with_meter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_check.check_out(estimates(Path(name), with_meter), [])
    assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize(
    "change",
    [
        lambda text: THEIRS,
        lambda text: text.replace("kettle_on", "my_notes"),
        lambda text: text.replace("T", " ").replace("Z", "+00:00"),
        lambda text: text.replace("2000.25", "1800"),
        lambda text: text + "total,2290.5,2000.25,290.25,\n",
        lambda text: text.replace("\n", "\r\n"),
    ],
)
def test_another_csv_or_estimates_that_were_worked_on_are_refused(change, tmp_path):
    path = estimates(tmp_path / "out.csv")
    path.write_bytes(change(path.read_text()).encode())
    with pytest.raises(InputError, match="something other than estimates"):
        output_check.check_out(path, [])


def test_a_csv_file_spells_every_number_also_where_it_repeats(tmp_path):
    watts = np.random.default_rng(0).choice(np.float32([0, 0, 0, 1e-7, 99.75, 2000.1]), 500)
    block = {"timestamp": 10_000 * np.arange(500), "aggregate": watts + 1, "kettle": watts, "residual": watts[::-1]}
    output.write(tmp_path / "out.csv", [output.as_table(block, probabilities=False)] * 2)
    written = pd.read_csv(tmp_path / "out.csv")
    for name in ("aggregate", "kettle", "residual"):
        np.testing.assert_array_equal(np.float32(written[name]), np.tile(block[name], 2))


def test_a_parquet_file_that_the_user_saved_is_refused(tmp_path):
    pd.read_parquet(estimates(tmp_path / "ours.parquet")).to_parquet(tmp_path / "theirs.parquet")
    with pytest.raises(InputError, match="something other than estimates"):
        output_check.check_out(tmp_path / "theirs.parquet", [])


@pytest.mark.parametrize("has_receipts", [True, False], ids=["format 3", "format 2"])
def test_a_page_replaces_its_own_files_but_none_that_the_user_wrote(has_receipts, tmp_path):
    page().save(str(tmp_path), "crossval")
    if not has_receipts:
        (tmp_path / ownership.RECEIPTS).unlink()
    for name in PAGE_FILES:
        ours = (tmp_path / name).read_bytes()
        (tmp_path / name).write_text(THEIRS)
        with pytest.raises(InputError, match="nilmjax did not write it"):
            check_out(tmp_path, "crossval", ["bars"])
        with pytest.raises(InputError, match="nilmjax did not write it"):
            page(2.0).save(tmp_path, "crossval")
        assert (tmp_path / name).read_text() == THEIRS
        (tmp_path / name).write_bytes(ours)
    page(2.0).save(tmp_path, "crossval")
    assert pd.read_csv(tmp_path / "crossval.csv")["value"].tolist() == [2.0]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("crossval cnn --houses 2 3 9 --data DATA", "crossval.csv"),
        ("table rapc-7 --data DATA", "rapc-7-traces.png"),
        ("gradients", "plane.md"),
        ("weights --data DATA", "60s/notes.txt"),
        ("train cnn --train 2 --val 9 --data DATA", ".partial-notes.txt"),
        ("simulate", "House_1.csv"),
    ],
)
def test_a_command_refuses_before_any_work(command, name, nilm, refit, tmp_path):
    file = tmp_path / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(THEIRS)
    code, _, err = nilm(command.replace("DATA", str(refit)), "--out", tmp_path)
    assert code == 1 and "--out" in err
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [file] and file.read_text() == THEIRS


def test_a_place_that_cannot_be_written_is_refused_with_the_reason(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Not a directory"):
        output_check.check_out(tmp_path / "file" / "out.csv", [])
