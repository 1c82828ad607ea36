"""Every verb reads one file alike, and the terminal shows it safely."""

import io
import json
import re
import sys

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline import selection
from data_pipeline.sources import data_notes, find_houses, layouts
from experiments.cli import terminal
from tests.browser import browse
from tests.exports import KWH, PLAIN, TIMES, WATTS, table

KETTLE = 2700.0 * (WATTS > 2000)


def test_every_verb_gives_the_same_notes_and_the_cache_keeps_them(nilm, tmp_path, monkeypatch):
    mains = WATTS.astype(object)
    mains[[50, 60, 70]] = ["?", 65535, 0]
    text = table({"mains": mains, "kettle": KETTLE, "Voltage (V)": 236}, times=TIMES.strftime("%F %T"))
    path = tmp_path / "home.csv"
    path.write_text(text.replace("2015-01-14 15:15:00", "2015-01"))
    expected = ["line 52: '?'", "line 62: '65535'", "line 92: '2015-01,", "1 reading of 0 W", "taken as UTC"]
    expected += ["taken as watts", "'Voltage (V)' (a voltage)"]

    tiny = "--seeds 0 --epochs 1 --set steps_per_epoch=1 batch_size=2 context=4 --edges drop"
    commands = [f"inspect {path}", f"inspect {path}", f"disaggregate {path} --out {tmp_path}/out.csv"]
    commands += [f"train cnn --data {path} --train home:..70% --val home:70%.. --out {tmp_path}/run {tiny}"]
    commands += [f"evaluate {tmp_path}/run --test home --out {tmp_path}/scores", "stream"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    for command in commands:
        code, out, err = nilm(command)
        assert code == 0 and [note for note in expected if note not in out + err] == [], (command, err)
    assert any("65535" in note for note in experiments.Run(tmp_path / "run").notes)


def test_notes_name_their_house_where_there_are_several(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(PLAIN)
    houses = find_houses([tmp_path])
    assert data_notes(houses, [selection.select(houses, "b", None)])[0].startswith("table/b: No unit is stated")


def test_inspect_needs_no_flag_for_a_meter_alone(nilm, tmp_path):
    (tmp_path / "meter.csv").write_text(PLAIN)
    code, out, _ = nilm(f"inspect {tmp_path}/meter.csv")
    assert code == 0 and re.search(rf"table/meter .* {KWH:.1f}", out) and "No appliance is metered" in out


@pytest.mark.parametrize(
    ("zone", "day", "name", "hours"),
    [("Etc/GMT+7", "2024-04-23", "UTC-07:00", 24), ("America/Denver", "2024-11-03", "at the stated offsets", 25)],
)
def test_a_report_cuts_days_at_the_stated_offset(nilm, tmp_path, zone, day, name, hours):
    times = pd.date_range(day, periods=60 * hours, freq="min", tz=zone)
    path, report = tmp_path / "meter.csv", tmp_path / "home.html"
    path.write_text(table({"W": np.resize(WATTS, len(times))}, times=[time.isoformat() for time in times]))
    code, out, _ = nilm(f"disaggregate {path} --out {tmp_path}/out.csv --report {report}")
    assert code == 0 and re.search(rf"{day} 00:00 to \S+ 00:00 {name}", out)
    data = json.loads(re.search(r"const data = (.*);", report.read_text())[1])
    assert [row[:2] for row in data["days"]] == [[day, hours]]
    assert re.search(rf">{day} 00:00 to \S+ 00:00 \({name}\)<", browse(report, tmp_path / "profile", "--dump-dom"))


def test_control_characters_never_reach_the_terminal(nilm, tmp_path):
    path = tmp_path / "m\x1b[2J.csv"
    for columns in ({"power\x1b]0;x\x07\u202e": WATTS, "oven\x9b": KETTLE, "mains": WATTS}, {"a\x1b": WATTS, "b": 5}):
        path.write_text(table(columns), encoding="utf-8")
        _, out, err = nilm("inspect", path)
        assert r"m\x1b[2J" in out + err and not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", out + err)


def test_a_terminal_without_a_letter_gets_its_escape(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252"))
    terminal.escape_missing_letters()
    terminal.show(experiments.Page("", ["λ of Kühlschrank"], []))
    assert sys.stdout.buffer.getvalue().decode("cp1252") == "- \\u03bb of Kühlschrank\n"


@pytest.mark.parametrize(("layout", "file"), [("refit", "CLEAN_House2.csv"), ("ukdale", "house_2/channel_8.dat")])
@pytest.mark.parametrize(
    ("damage", "message"), [(b"\xff\x81\xfe", "line 40"), (b"9" * 150_000, "limit of 100,000")], ids=["bytes", "length"]
)
def test_a_damaged_data_set_names_its_line_without_a_traceback(capfd, tmp_path, layout, file, damage, message):
    path = layouts.write(tmp_path, layout, [2], days=0.02) / file
    lines = path.read_bytes().splitlines()
    path.write_bytes(b"\n".join([*lines[:39], damage, *lines[39:]]))
    with pytest.raises(experiments.InputError, match=message):
        experiments.inspect(experiments.Inspect(path=tmp_path))
    assert capfd.readouterr().err == ""
