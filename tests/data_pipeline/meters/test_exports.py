import bz2
import gzip
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.errors import InputError
from data_pipeline.hold import ZeroOrderHold
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import read_meter
from data_pipeline.sources import find_houses
from tests.exports import EXPORTS, KWH, PLAIN, TIME_MS, TIMES, WATTS, assert_plain, iso, rows


def timed(form):
    return "time,power\n" + rows(lambda t, w: f"{t:{form}},{w}")


@pytest.mark.parametrize("logger", EXPORTS)
def test_every_loggers_export_gives_the_same_energy_from_the_same_moment(read, logger):
    found = read(EXPORTS[logger])
    bins = ZeroOrderHold(found.period_s, found.hold_s).feed(found.time_ms, found.watts, last=True)
    assert bins.watts.sum() * found.period_s / 3.6e6 == pytest.approx(KWH, rel=1e-4) and found.time_ms[0] == TIME_MS[0]
    assert any("cut this export short" in note for note in found.notes) == (logger == "iotawatt")


SAVED = {
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r",(\d+)\.5", r',"\1,5"', PLAIN),
    "grouped thousands": re.sub(r",(\d)(\d{3}\.5)", r',"\1,\2"', PLAIN),
    "grouped with points": re.sub(r";(\d)(\d{3},5)", r";\1.\2", PLAIN.replace(",", ";").replace(".", ",")),
    "tabs": PLAIN.replace(",", "\t"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN),
    "capitals": PLAIN.upper(),
    "old Mac lines": PLAIN.replace("\n", "\r"),
    "a dated title": "Exported,2015-02-01 10:00:00\nMy house\n\n" + PLAIN,
    "Windows-1252": ("Zähler Küche,\n,\n" + PLAIN).encode("cp1252"),
    "a Windows-1252 footer": (PLAIN + "Zählerstände ohne Gewähr\n").encode("cp1252"),
    "empty rows": PLAIN.replace("\n", "\n\n,\n"),
    "no header, and a closing comma": EXPORTS["emoncms"].replace("\n", ",\n"),
    "headings as words": EXPORTS["home assistant"].replace(
        "entity_id,state,last_changed", "Entity Id,State,Last Changed"
    ),
    "empty columns": PLAIN.replace("\n", ",,\n"),
    "a total": PLAIN + f"Total,{WATTS.sum()}\n",
    "an index": pd.DataFrame({"timestamp": TIMES, "power": WATTS}).to_csv(),
    "columns swapped": "power,timestamp\n" + rows(lambda t, w: f"{w},{iso(t)}"),
    "newest first": "timestamp,power\n" + rows(lambda t, w: f"{iso(t)},{w}", TIMES[::-1], WATTS[::-1]),
    "two exports joined": PLAIN + PLAIN,
    "a line of units": "timestamp,power\n,kW\n" + rows(lambda t, w: f"{iso(t)},{w / 1000}"),
    "stray years": PLAIN + "1970-01-01T00:00:00Z,5\n2099-01-01T00:00:00Z,5\n",
    "an offset": "time,power\n" + rows(lambda t, w: f"{t.tz_convert('Asia/Kolkata').isoformat()},{w}"),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_clean_files_readings(read, way):
    assert_plain(read(SAVED[way]))


def test_compressed_files_parquet_and_pandas(tmp_path):
    for suffix, compress in [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]:
        (tmp_path / f"m.csv.{suffix}").write_bytes(compress(PLAIN.encode()))
    with zipfile.ZipFile(tmp_path / "m.zip", "w") as archive:
        archive.writestr("m.csv", PLAIN)
    series = pd.Series(WATTS, TIMES.tz_convert("Europe/Paris"))
    series.to_frame("power").to_parquet(tmp_path / "m.parquet")
    for source in [*tmp_path.iterdir(), series, pd.DataFrame({"t": TIME_MS // 1000, "kW": WATTS / 1000})]:
        assert_plain(read_meter(source, Reading(), 60))


KILOWATTS = "time,power\n" + rows(lambda t, w: f"{iso(t)},{w / 1000}")
TWO = "time,flat,garage\n" + rows(lambda t, w: f"{iso(t)},{w},7")
JANUARY_2 = timed("02/01/%Y %H:%M:%S")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (KILOWATTS, "--unit"),
        (EXPORTS["counter"].replace(" (kWh)", ""), "only rise.*--unit"),
        (re.sub(r"(\.\d\d)\d{4}", r"\1", EXPORTS["counter"]), "steps of 10 Wh"),
        (TWO, "'flat', 'garage'.*--column"),
        (EXPORTS["home assistant"].replace("mains", "a").replace("voltage", "b"), "--column"),
        (JANUARY_2, "--dates"),
        (JANUARY_2.replace("/", "."), "--dates"),
        (timed("%Y-%m-%d %H:%M"), "seconds were lost"),
        ("time,power\n" + rows(lambda t, w: f"{iso(t)},{w}", TIMES[::90], WATTS[::90]), "every 900 s.*every 60 s"),
        (PLAIN.replace(".5", ",5"), "semicolons"),
        (re.sub(r",(\d)(\d{3}\.5)", r",\1,\2", PLAIN), "more cells than the header.*semicolons"),
        ("time;power\n" + rows(lambda t, w: f"{iso(t)};{1 + w / 1000:.3f}"), "--decimal"),
        (PLAIN.replace(".5\n", ".5 V\n"), "holds a voltage"),
        ("time" + ",a" * 3000 + "\n" + rows(lambda t, w: iso(t) + ",1" * 3000, TIMES[:3], WATTS[:3]), "limit is 2,000"),
        (PLAIN + "9" * 9_000_000, "longer than"),
        ("", "it is empty"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_a_file_leaves_open_gets_a_message_that_names_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"meter.csv: .*{message}"):
        read(text)


def test_flags_settle_it_and_what_is_taken_for_granted_is_said(read):
    assert_plain(read(KILOWATTS, unit="kW"))
    assert_plain(read(TWO, column=("Flat",)))
    assert read(TWO, column=("flat", "garage")).watts[0] == WATTS[0] + 7
    assert read(JANUARY_2, dates="day-first").time_ms[0] == TIME_MS[0] - 12 * 86_400_000
    assert read(timed("%F %T"), timezone="utc+2").time_ms[0] == TIME_MS[0] - 7_200_000
    assert re.search("taken as UTC.*taken as watts", " ".join(read(timed("%F %T")).notes))


@pytest.mark.parametrize("night", ["2015-03-29", "2015-10-25"])
@pytest.mark.parametrize("order", [1, -1])
def test_both_changes_of_the_clocks(read, night, order):
    times, watts = pd.date_range(night, periods=240, freq="min", tz="UTC") - pd.Timedelta("1h"), 100.0 + WATTS[:240]
    text = "time,W\n" + rows(lambda t, w: f"{t.tz_convert('Europe/Berlin'):%F %T},{w}", times[::order], watts[::order])
    found = read(text, timezone="Europe/Berlin")
    assert found.time_ms.tolist() == times.as_unit("ms").asi8.tolist() and found.watts.tolist() == watts.tolist()
    if night == "2015-10-25":
        with pytest.raises(InputError, match="--timezone"):
            read(text)
        by_wall_clock = "".join(sorted(text.splitlines(keepends=True)[1:]))
        assert "120 readings in the hour that autumn repeats" in read(by_wall_clock, timezone="Europe/Berlin").notes[0]


@settings(max_examples=250)
@given(
    st.sampled_from([*EXPORTS.values(), JANUARY_2]),
    st.lists(
        st.tuples(st.integers(0, 1500), st.integers(0, 30), st.text('09.,;:-+eT Z"#\n\0\\(W', max_size=6)), max_size=4
    ),
    st.integers(0, 1500),
)
def test_a_damaged_export_is_read_or_refused_and_never_crashes(read, text, edits, length):
    text = text[: 1500 if length > 300 else length]
    for at, count, new in edits:
        text = text[:at] + new + text[at + count :]
    try:
        found = read(text, appliances=True)
    except InputError as error:
        assert "meter.csv: " in str(error)
    else:
        assert (np.diff(found.time_ms) > 0).all() and len(found.watts) == len(found.time_ms)


@pytest.mark.filterwarnings("error")
def test_a_number_too_large_for_single_precision_is_counted_as_huge(read):
    readings = read(PLAIN.replace(f",{WATTS[0]}\n", ",1e39\n", 1))
    assert_plain(readings, without=[0])
    assert "1 reading over 100 kW was left out." in readings.notes


def test_entities_with_plugs_that_write_on_change_train_like_a_data_set(tmp_path):
    text = "entity_id,state,last_changed\n" + rows(lambda t, w: f"sensor.house_power,{w},{iso(t)}")
    text += rows(lambda t, w: f"sensor.oven_power,{w},{iso(t)}", TIMES[[0, 392, 409]], [0, 2700, 0])
    (tmp_path / "home.csv").write_text(text)
    (house,) = find_houses([tmp_path], reading=Reading(column=("sensor.house_power",)))
    found = house.read(house, None)
    assert found.appliances == ("oven",) and found.aggregate_w.tolist() == WATTS.tolist()
    assert found.appliance_w[:, 0].tolist() == (2700 * (WATTS > 2000)).tolist()
