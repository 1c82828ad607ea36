import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.meters.options import Reading
from experiments.homes.meter import Meter
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.runs.plan import plan
from tests.browser import browse
from tests.exports import EXPORTS, KWH, PLAIN, TIMES, WATTS, iso, rows

APPLIANCES = list(shipped.open_any_model(None).task.scaling.appliances)


@pytest.fixture
def meter(tmp_path):
    (tmp_path / "meter.csv").write_text(PLAIN)
    return tmp_path / "meter.csv"


def test_one_command_finds_the_kettle_and_says_what_it_understood(nilm, meter, tmp_path):
    code, printed, _ = nilm(f"disaggregate {meter} --out {tmp_path / 'out.csv'}")
    found = pd.read_csv(tmp_path / "out.csv", parse_dates=["timestamp"])
    assert code == 0 and list(found) == ["timestamp", "aggregate", *APPLIANCES, "always_on", "residual"]
    assert found["timestamp"].tolist() == TIMES.tolist() and found["aggregate"].tolist() == WATTS.tolist()
    np.testing.assert_allclose(found.iloc[:, 2:].sum(axis=1), WATTS, rtol=1e-5)
    assert found["kettle"].sum() == pytest.approx(2700 * 17, rel=0.15)
    for words in ("power", "10 s", "taken as watts", rf"total +{KWH:.2f}", r"kettle +0\.1\d? .*% +1\s", "2.0 h, 100%"):
        assert re.search(words, printed), words


def test_pandas_in_and_out_equals_the_file_and_slow_readings_get_their_own_weights(meter, tmp_path):
    page = experiments.disaggregate(experiments.Disaggregate(files=(meter,), out=tmp_path / "out.parquet", price=0.5))
    frame = experiments.disaggregate(pd.Series(WATTS / 1000, TIMES), unit="kW", probabilities=True)
    stored = pd.read_parquet(tmp_path / "out.parquet").set_index("timestamp")
    pd.testing.assert_frame_equal(frame[stored.columns], stored, atol=0.5)
    assert frame["kettle_on"].iloc[400] > 0.5 > frame["kettle_on"].iloc[100]
    totals = page.data.set_index("appliance")
    assert totals["cost"]["aggregate"] == pytest.approx(KWH / 2) and totals["share"].sum() == pytest.approx(2)
    assert experiments.disaggregate(pd.Series(WATTS, TIMES).resample("40s").mean()).attrs["period_s"] == 60


def test_gaps_stay_gaps_and_export_is_counted(nilm, meter, tmp_path):
    watts = np.where(np.arange(720) < 60, -WATTS, WATTS)
    kept = np.r_[0:200, 320:720]
    meter.write_text("time,W\n" + rows(lambda t, w: f"{iso(t)},{w}", TIMES[kept], watts[kept]))
    printed = nilm(f"disaggregate {meter} --out {tmp_path / 'out.parquet'}")[1]
    assert pd.read_parquet(tmp_path / "out.parquet")["timestamp"].tolist() == TIMES[kept[60:]].tolist()
    assert "60 readings were negative" in printed and "1, 20.0 min in all" in printed and "1.5 h, 81.8%" in printed


def test_two_lost_readings_leave_the_other_estimates_as_they_were():
    whole = experiments.disaggregate(pd.Series(WATTS, TIMES), probabilities=True)
    holed = experiments.disaggregate(pd.Series(WATTS, TIMES).mask(TIMES.isin(TIMES[100:102])), probabilities=True)
    columns = [f"{name}_on" for name in APPLIANCES]
    pd.testing.assert_frame_equal(holed[columns], whole[columns].drop(TIMES[100:102]), atol=0.02)


def test_no_output_replaces_an_input_or_another_file(nilm, meter, tmp_path):
    (tmp_path / "link.csv").symlink_to(meter)
    (tmp_path / "notes.html").write_text("mine")
    (tmp_path / "other.csv").write_text(PLAIN)
    for flags in ("meter.csv", "link.csv", "other.csv", "out.txt", f"out.csv --report {tmp_path}/notes.html"):
        assert nilm(f"disaggregate {meter} --out {tmp_path}/{flags}")[0] == 1
    assert meter.read_text() == (tmp_path / "other.csv").read_text() == PLAIN and len(list(tmp_path.iterdir())) == 4
    assert [nilm(f"disaggregate {meter} --out {tmp_path}/out.csv")[0] for _ in range(2)] == [0, 0]


def test_one_bad_file_costs_only_itself(nilm, meter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("=slow.csv").write_text(EXPORTS["shelly"])
    Path("bad.csv").write_text("nothing")
    code, _, err = nilm("disaggregate meter.csv bad.csv =slow.csv --out out.csv")
    assert code == 1 and "Error: bad.csv" in err
    assert pd.read_csv("out.csv")["meter"].value_counts().to_dict() == {"meter.csv": 720, "'=slow.csv": 120}


def test_any_trained_model_serves(nilm, meter, tmp_path):
    model = Path(__file__).parents[1] / "formats" / "1" / "model"
    assert nilm(f"disaggregate {meter} --model {model} --out {tmp_path / 'out.csv'}")[0] == 0
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found) == ["timestamp", "aggregate", "fridge", "residual"] and len(found) == 900
    assert found["aggregate"].sum() * 8 / 3.6e6 == pytest.approx(KWH, rel=1e-5)


def test_the_report_draws_and_zooms_in_a_browser_and_a_files_name_stays_text(nilm, tmp_path):
    meter, report = tmp_path / "<img src=x>.csv", tmp_path / "home.html"
    meter.write_text(PLAIN)
    assert nilm(f"disaggregate --out {tmp_path / 'out.csv'} --report {report} --price 0.3", meter)[0] == 0
    html = report.read_text()
    assert "<img" not in html and not re.search(r"https?:|src=\"", html)
    probe = """<script>[...document.querySelectorAll("#list tbody tr")].find((r) => /kettle/.test(r.innerText)).click();
    const { data: pixels } = byId("trace").getContext("2d").getImageData(0, 0, 1000, 300);
    document.title = `painted ${pixels.filter((value, at) => at % 4 == 3 && value).length}`;</script>"""
    report.write_text(html.replace("</body>", probe))
    shown = browse(report, tmp_path / "profile", "--dump-dom")
    assert int(re.search(r"<title>painted (\d+)", shown)[1]) > 20_000
    assert re.search(r">2015-01-14 15:55 to 2015-01-14 16:18 \(UTC\)<", shown)


def test_fine_tuning_is_one_flag_and_takes_a_new_appliance(nilm, tmp_path):
    table = pd.DataFrame(
        {"time": TIMES, "mains": WATTS, "Kettle": 2700 * (WATTS > 2000), "Fish tank": 90 * (WATTS > 390)}
    )
    table.to_parquet(tmp_path / "plugs.parquet")
    flags = "--seeds 0 --epochs 1 --set steps_per_epoch=2 batch_size=2 muon=false --thresholds fish_tank=40"
    code, printed, err = nilm(
        f"train rapc-dense --data {tmp_path}/plugs.parquet --fine-tune shipped --out {tmp_path}/run {flags}"
    )
    assert code == 0 and "which flatter the model" in printed, err
    found = experiments.disaggregate(table, model=tmp_path / "run")
    kept = Model.load(shipped.FOLDER / "10s").task.scaling.appliances
    assert list(found) == ["aggregate", *kept, "fish_tank", "residual"] and found["kettle"].iloc[400] > 2000
    for step, is_too_slow in ((3, False), (6, True)):
        notes = Meter.open(table[::step], Reading(), tmp_path / "run", causal=False).notes
        assert any("will do badly" in note for note in notes) == is_too_slow


def test_fine_tuning_on_30_s_readings_starts_from_the_10_s_weights(tmp_path):
    table = pd.DataFrame({"time": TIMES, "mains": WATTS, "Kettle": 2700 * (WATTS > 2000)})[::3]
    table.to_parquet(tmp_path / "plugs.parquet")
    config = experiments.Train(
        model="rapc-dense", data=(tmp_path / "plugs.parquet",), fine_tune="shipped", out=tmp_path
    )
    (recording,) = plan(config).splits["train"]
    assert recording.period_s == 10 and len(recording.segments) == 1


def test_the_shipped_sets_are_small_and_are_what_their_names_say():
    assert APPLIANCES[:5] == ["fridge", "washing_machine", "dishwasher", "microwave", "kettle"]
    assert sum(file.stat().st_size for file in shipped.FOLDER.rglob("*") if file.is_file()) < 10e6
    for name, (period_s, causal) in shipped.SETS.items():
        task = Model.load(shipped.FOLDER / name).task
        assert (task.scaling.period_s, task.look_ahead_s is not None, task.scaling.appliances) == (
            period_s,
            causal,
            APPLIANCES,
        )
