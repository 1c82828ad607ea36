import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline import cache
from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.sources import eco, find_houses, refit, tracebase
from data_pipeline.sources.kinds import kind_of
from data_pipeline.sources.traces import credits_of, find_traces, read_traces

START = pd.Timestamp("2012-06-01")
START_MS = START.value // 10**6


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_table(path, seconds, values, heading="power"):
    rows = [f"{START + pd.Timedelta(seconds=second)},{value}\n" for second, value in zip(seconds, values, strict=True)]
    write(path, f"time,{heading}\n" + "".join(rows))


def write_tracebase(path, watts, day=START):
    times = pd.date_range(day, periods=len(watts), freq="s")
    write(path, "".join(f"{time:%d/%m/%Y %H:%M:%S};{w};7\n" for time, w in zip(times, watts, strict=True)))


def write_eco(path, watts):
    write(path, "".join(f"{w}\n" for w in watts))


@pytest.mark.parametrize(
    ("folder", "kind"),
    [
        ("Dryer", "tumble_dryer"),
        ("LaundryDryer", "tumble_dryer"),
        ("tumble-drier", "tumble_dryer"),
        ("Washer Dryer", "washer_dryer"),
        ("Washingmachine", "washing_machine"),
        ("Fridge Freezer", "fridge"),
        ("Freezers", "freezer"),
        ("WaterKettle", "kettle"),
        ("EV", "car_charger"),
        ("heat pump", "heating_cooling"),
        ("hair dryer", "hair_dryer"),
        ("VacuumCleaner", "vacuum_cleaner"),
        ("TV-LCD", "tv_lcd"),
    ],
)
def test_a_folders_name_gives_its_kind(folder, kind):
    assert kind_of(folder) == kind == kind_of(kind)


def test_a_tables_columns_are_not_renamed_as_folders_are():
    assert [canonical(name) for name in ("Dryer", "washer dryer", "EV")] == ["dryer", "washing_machine", "ev"]


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 3000)), min_size=5, max_size=40))
def test_every_layout_gives_the_means_of_two_seconds(tmp_path_factory, pairs):
    folder, watts = tmp_path_factory.mktemp("traces"), np.r_[np.ravel(pairs), 5]
    write_table(folder / "kettle/mine.csv", range(len(watts)), watts, heading="Kettle (W)")
    write_tracebase(folder / "complete/WaterKettle/dev_11F01E_2012.06.01.csv", watts)
    write_eco(folder / "01/04/2012-06-01.csv", watts)
    traces = read_traces([folder])
    assert [one.house for one in traces] == [f"traces/kettle/{name}" for name in ("eco_1", "mine", "tracebase_11F01E")]
    for one in traces:
        assert one.period_s == 2 and one.appliances == ("kettle",)
        assert one.time_ms.tolist() == [START_MS + 2000 * row for row in range(len(pairs) + 1)]
        assert one.aggregate_w.tolist() == one.appliance_w[:, 0].tolist() == [*np.mean(pairs, axis=1), 5]
        assert np.shares_memory(one.aggregate_w, one.appliance_w)


def test_a_slow_plug_holds_and_keeps_its_zeros_and_a_long_silence_is_a_gap(tmp_path):
    write_table(tmp_path / "lamp/a.csv", [0, 6, 12, 18, 400, 406], [0, 11, 11, 0, 0, 11])
    (lamp,) = read_traces([tmp_path])
    assert ((lamp.time_ms - START_MS) // 1000).tolist() == [*range(0, 20, 2), 400, 402, 404, 406]
    assert lamp.aggregate_w.tolist() == [0] * 3 + [11] * 6 + [0] * 4 + [11]


def test_ecos_missing_readings_never_become_watts_and_unlisted_plugs_are_passed_over(tmp_path):
    write_eco(tmp_path / "04/05/2012-06-01.csv", [80, 80, -1, -1, 90, 90, *[-1] * 200, 0, 0])
    write_eco(tmp_path / "04/01/2012-06-01.csv", [-1] * 10)
    write_eco(tmp_path / "04/02/2012-06-01.csv", [5] * 10)
    (freezer,) = read_traces([tmp_path])
    assert freezer.house == "traces/freezer/eco_4" and len(freezer.segments) == 2
    assert freezer.aggregate_w.tolist() == [80, 80, 90, 0]


def test_a_tracebase_plug_that_moved_is_a_trace_in_each_kind(tmp_path):
    write_tracebase(tmp_path / "complete/Refrigerator/dev_B7E6F4_2012.06.02.csv", [90] * 3, "2012-06-02")
    write_tracebase(tmp_path / "incomplete/Refrigerator/_B7E6F4_2012.06.01.csv", [70] * 3)
    write_tracebase(tmp_path / "complete/Dishwasher/dev_B7E6F4_2012.06.03.csv", [2000] * 3, "2012-06-03")
    write_tracebase(tmp_path / "complete/Dishwasher/Dishwasher_2012.06.03.csv", [1000] * 3, "2012-06-03")
    write(tmp_path / ".git/other.csv", "nothing")
    assert {one.house: one.aggregate_w.tolist() for one in read_traces([tmp_path])} == {
        "traces/dishwasher/tracebase_B7E6F4": [2000, 2000],
        "traces/dishwasher/tracebase_unnumbered": [1000, 1000],
        "traces/fridge/tracebase_B7E6F4": [70, 70, 90, 90],
    }
    assert len(read_traces([tmp_path / "complete"])) == 3


def test_credits_follow_the_names_of_the_plugs(tmp_path):
    for name, expected in (("mine", []), ("eco_1", [eco.CREDIT]), ("tracebase_1", [tracebase.CREDIT, eco.CREDIT])):
        write_table(tmp_path / f"kettle/{name}.csv", [0, 2], [0, 2000])
        assert credits_of(find_traces([tmp_path])) == expected


def test_units_and_the_order_of_dates_are_read_as_in_a_homes_table(tmp_path):
    write(tmp_path / "EV/a.csv", "time;power (kW);voltage\n01/06/2012 00:00:00;7,5;230\n01/06/2012 00:00:02;0;231\n")
    (charger,) = read_traces([tmp_path], Reading(dates="day-first", column=("mains",)))
    assert charger.aggregate_w.tolist() == [7500, 0] and charger.time_ms[0] == START_MS


@pytest.mark.parametrize(
    ("files", "heading", "value", "message"),
    [
        ([], "power", 9, "holds no known plug"),
        (["a.csv"], "power", 9, "KIND/FILE"),
        (["dryer/a.csv", "tumble dryer/a.csv"], "power", 9, "are both the plug tumble_dryer/a"),
        (["kettle/a.csv"], "power", 2.2, "could be in W or in kW"),
        (["kettle/a.csv"], "mains (W),kettle (W)", "9,9", "one plug's column"),
        (["kettle/a.csv"], "voltage", 230, "no column holds readings of power"),
    ],
)
def test_bad_traces_get_one_message(tmp_path, files, heading, value, message):
    for file in files:
        write_table(tmp_path / file, [0, 2, 4], [value] * 3, heading)
    with pytest.raises(InputError, match=message):
        read_traces([tmp_path])


def test_the_published_files_are_read(real_data):
    traces = read_traces([real_data / "raw/tracebase", real_data / "raw/eco"])
    assert {one.house: round(float(one.aggregate_w.max())) for one in traces} == {
        "traces/dishwasher/tracebase_995BAC": 2109,
        "traces/fridge/eco_4": 1095,
        "traces/kettle/tracebase_11F01E": 2501,
    }


@pytest.mark.parametrize(
    ("house", "one_w", "all_w", "dryer_w"), [(7, 1, 1 + 2 + 4, 8), (6, None, 1, None), (9, 1, 1, None)]
)
def test_refit_sums_its_fridges_and_reads_its_dryer_only_when_asked(tmp_path, house, one_w, all_w, dryer_w):
    plugs = ",".join(str(2**plug) for plug in range(9))
    rows = [f"{8 * row},{600 + row},{plugs}" for row in range(3)]
    write(tmp_path / f"House_{house}.csv", "\n".join([",".join(refit.COLUMNS), *rows]))

    def first_w(name, appliances=(), fridges="one"):
        recording = cache.load(find_houses([tmp_path], appliances, fridges=fridges)[0])
        return dict(zip(recording.appliances, recording.appliance_w[0], strict=True)).get(name)

    assert [first_w("fridge"), first_w("fridge", fridges="all"), first_w("fridge")] == [one_w, all_w, one_w]
    assert [first_w("tumble_dryer", ["tumble_dryer"]), first_w("tumble_dryer")] == [dryer_w, None]
