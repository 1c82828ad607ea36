import os
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline import cache, selection
from data_pipeline.errors import InputError
from data_pipeline.resample import resample_as_published
from data_pipeline.sources import channels, data_notes, find_houses, layouts, refit


def read(path, *appliances):
    (house,) = find_houses([path], appliances)
    return house.read(house, None)


def same(a, b):
    return a.appliances == b.appliances and all(
        np.array_equal(getattr(a, name), getattr(b, name), equal_nan=True)
        for name in ("time_ms", "aggregate_w", "appliance_w")
    )


def write_refit(path, plugs=range(1, 10), header="Time,Unix,Aggregate"):
    rows = [f"x,{1420675200 + 8 * n},{500 + n}," + ",".join(map(str, plugs)) for n in range(3)]
    path.write_text("\n".join([header + "".join(f",Appliance{n}" for n in range(1, 10)), *rows]) + "\n")
    return path


def test_the_three_refit_releases_read_alike(tmp_path):
    cleaned, *older = (
        read(layouts.write(tmp_path / name, name, [2], 0.2)) for name in ("refit", "refit-2016", "refit-2015")
    )
    assert len(cleaned) > 1500 and all(same(cleaned, other) for other in older)


@pytest.mark.parametrize(
    ("file", "plugs"),
    [
        ("House_3.csv", {"fridge": 2, "washing_machine": 6, "dishwasher": 5, "microwave": 8, "kettle": 9}),
        ("House_12.csv", {"fridge": 1, "microwave": 3, "kettle": 4}),
        ("CLEAN_House12.csv", {"fridge": 1, "microwave": 3, "kettle": 4}),
        ("CLEAN_House4.csv", {"fridge": 3, "washing_machine": 4 + 5, "microwave": 8, "kettle": 9}),
        ("clean_house15.CSV", {"fridge": 1, "washing_machine": 3, "dishwasher": 4, "microwave": 7, "kettle": 8}),
    ],
)
def test_refit_plugs(tmp_path, file, plugs):
    house = read(write_refit(tmp_path / file))
    assert dict(zip(house.appliances, house.appliance_w[0], strict=True)) == plugs


def test_two_washers_may_together_pass_the_limit_of_one_plug(tmp_path):
    both = read(write_refit(tmp_path / "House_4.csv", [0, 0, 0, 2200, 2300, 0, 0, 0, 0]))
    assert both.with_appliances(["washing_machine"]).appliance_w.tolist() == [[4500]] * 3
    assert not len(read(write_refit(tmp_path / "House_4.csv", [0, 0, 0, 4500, 0, 0, 0, 0, 0])))


@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_every_house_of_every_simulated_layout_reads_back(tmp_path, layout):
    houses = find_houses([layouts.write(tmp_path, layout, days=0.05)])
    assert len(houses) == {"refit": 20, "ukdale": 5, "redd": 6, "table": 5}[houses[0].dataset]
    for house in houses:
        found = house.read(house, None)
        assert house.simulated and 0.02 < found.days < 0.052
        assert (found.appliance_w.sum(axis=1) < found.aggregate_w).all()


def test_simulated_appliances_use_what_real_ones_do(tmp_path):
    houses = [house.read(house, None) for house in find_houses([layouts.write(tmp_path, "refit", [2, 3, 5], days=14)])]
    mean_w = np.mean([house.appliance_w.mean(axis=0) for house in houses], axis=0)
    daily_kwh = dict(zip(houses[0].appliances, mean_w * 0.024, strict=True))
    assert 0.4 < daily_kwh["fridge"] < 1.5 and 0.2 < daily_kwh["kettle"] < 0.8 and 0.4 < daily_kwh["dishwasher"] < 1.5
    for house in houses:
        assert len(house.segments) > 1 and house.appliance_w.sum() < 0.7 * house.aggregate_w.sum()


def write_channels(folder, label, **files):
    folder.mkdir()
    (folder / "labels.dat").write_text(f"1 {label}\n")
    for name, text in files.items():
        (folder / f"{name}.dat").write_text(text)
    return folder


def test_raw_redd_adds_its_mains_and_its_washer_channels_in_time_order(tmp_path):
    files = {f"channel_{n}": f"3 {n}.5\n4 {n + 1}\n0 {n}.5\n" for n in (1, 2, 10, 20)}
    house = read(write_channels(tmp_path / "house_1", "mains", **files), "washing_machine")
    assert (house.house, house.aggregate_w.tolist(), house.appliance_w[:, 0].tolist()) == ("redd/1", [4, 5], [31, 32])


def test_ukdale_gives_active_power_where_it_has_it_and_channel_1_on_request(tmp_path):
    mains = "".join(f"{second}.1 {100 + second}.25 431.04 240.15\n" for second in range(12))
    write_channels(tmp_path / "house_2", "aggregate", channel_1="0 430\n6 440\n", channel_8="0 1\n", mains=mains)
    write_channels(tmp_path / "house_3", "aggregate", channel_1="0 10\n", channel_2="0 1\n")
    for choice, expected_w, expected_notes in [
        ("active", [102.75, 108.75], ["house 2 is the active power of mains.dat", "house 3 is channel 1"]),
        ("channel-1", [430, 440], ["houses 2, 3 is channel 1"]),
    ]:
        houses = find_houses([tmp_path], ["kettle"], ukdale_mains=choice)
        parts = [cache.load(house) for house in houses]
        assert [part.aggregate_w.tolist() for part in parts] == [expected_w, [10]]
        assert all(words in note for words, note in zip(expected_notes, data_notes(houses, parts), strict=True))


def test_a_plug_that_starts_late_is_unknown_until_then(tmp_path):
    folder = write_channels(tmp_path / "house_3", "aggregate", channel_1="0 10\n6 11\n12 12\n", channel_2="13 7 \n")
    np.testing.assert_array_equal(read(folder).appliance_w[:, 0], [np.nan, np.nan, 7])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, r"channel_2.dat is missing"),
        ({"channel_2": "0 1\n\n6 2\n12\n"}, r"channel_2.dat, line 4: expected 2 values"),
        ({"channel_2": "0 1\n6 2x\n"}, r"channel_2.dat, line 2: '2x'"),
        ({"channel_2": "6 2x\n12 3\n"}, r"channel_2.dat, line 1: '2x'"),
        ({"channel_2": ""}, r"channel_2.dat: expected lines of Unix seconds"),
    ],
)
def test_a_bad_channel_names_its_file_and_line(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(write_channels(tmp_path / "house_3", "aggregate", channel_1="0 10\n", **files))


TABLE = "timestamp,aggregate,fridge\n" + "".join(f"2015-01-14 15:00:{n:02},{500 + n}.5,{n}\n" for n in (0, 8, 16))
RESAVED = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "capitals": str.upper,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title": lambda text: "My house\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "remarks": lambda text: text.replace("\n", ",checked\n"),
    "spaces": lambda text: text.replace(",", ", "),
    "day first": lambda text: text.replace("2015-01-14", "14/01/2015"),
    "month first": lambda text: text.replace("2015-01-14", "01/14/2015"),
    "a zone": lambda text: re.sub(r" 15:(..:..)", r"T16:\1+01:00", text),
    "unix seconds": lambda text: re.sub(r"2015-01-14 15:00:(..)", lambda s: str(1421247600 + int(s[1])), text),
    "kilowatts": lambda text: re.sub(r",(5..)\.5", r",0.\g<1>5", text).replace(",fridge", " (kW),fridge (W)"),
}


@given(st.lists(st.sampled_from(sorted(RESAVED)), max_size=1), st.permutations(range(3)))
def test_a_table_reads_alike_in_any_row_order_however_it_was_saved(tmp_path_factory, changes, order):
    header, *rows = TABLE.splitlines(keepends=True)
    text = header + "".join(rows[place] for place in order)
    for change in changes:
        text = RESAVED[change](text)
    path = tmp_path_factory.mktemp("table") / "home.csv"
    path.write_text(text, encoding="utf-8", newline="")
    house = read(path)
    assert house.time_ms.tolist() == [1421247600000, 1421247608000, 1421247616000]
    assert house.aggregate_w == pytest.approx([500.5, 508.5, 516.5])
    assert (house.appliances, house.appliance_w[:, 0].tolist()) == (("fridge",), [0, 8, 16])


@pytest.mark.parametrize("change", RESAVED)
def test_each_way_of_saving_a_table(tmp_path, change):
    (tmp_path / "home.csv").write_text(RESAVED[change](TABLE), encoding="utf-8", newline="")
    house = read(tmp_path)
    assert (house.time_ms[0], house.aggregate_w[0]) == (1421247600000, pytest.approx(500.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE.replace("2015-01-14", "02/01/2015"), "--dates day-first.*--dates month-first"),
        (TABLE.replace(",5", ",0.").replace(".5,", ","), "kilowatts"),
        (TABLE.replace(",", ";").replace(".5", ".500"), "decimal or a thousands mark"),
        (TABLE.replace("fridge", "Mains"), "more than one column"),
        (TABLE.replace("aggregate", "aggregate (kW)"), "read as kW, its median is 508500 W"),
        (re.sub(r",(\d+)\n", r",0.\1\n", TABLE).replace("0.8", "0.2"), "'fridge' could be in W or in kW"),
        (TABLE.replace("508.5", "5x8").replace("516.5", "5x6"), "no readable number. The first is line 3: '5x8'"),
        (TABLE.replace("15:00:08", "16:00:00").replace("15:00:16", "17:00:00"), "every 3600 s"),
        ("timestamp,aggregate\n", "no r"),
        ("a,b\n1,2\n", "no row with a time"),
        ("x" * 200_000, "longer than"),
    ],
    ids=lambda value: value[:24],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "home.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_the_cache_serves_only_an_unchanged_and_undamaged_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("NILM_CACHE", str(tmp_path / "cache"))
    reads, real_read = [], refit.read
    monkeypatch.setattr(refit, "read", lambda *args: reads.append(1) or real_read(*args))
    path = write_refit(tmp_path / "House_2.csv")
    (house,) = find_houses([path])
    assert same(cache.load(house), cache.load(house)) and len(reads) == 1

    (entry,) = (tmp_path / "cache" / "arrays").iterdir()
    entry.write_bytes(entry.read_bytes()[:-200])
    assert cache.load(house).appliance_w[0, 0] == 1 and len(reads) == 2

    before = path.stat()
    write_refit(path, plugs=range(9, 0, -1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.load(house).appliance_w[0, 0] == 9
    assert len(cache.load(house, period_s=4)) == 5


def test_ranges_include_both_days_and_shares_do_not_meet(tmp_path):
    houses = find_houses([layouts.write(tmp_path, "table", [1], days=4)])
    middle = selection.select(houses, "home1:2015-01-02..2015-01-03", None)
    assert selection.available(middle) == "2015-01-02..2015-01-03" and middle.days > 1.8
    assert same(selection.select(houses, "2015-01-02..2015-01-03", None), middle)
    whole, first, last = (selection.select(houses, spec, None) for spec in ("table/home1", "0%..80%", "80%.."))
    np.testing.assert_array_equal(np.r_[first.time_ms, last.time_ms], whole.time_ms)
    selection.check_disjoint({"train": [first], "val": [last]})
    with pytest.raises(InputError, match="in both --train and --val"):
        selection.check_disjoint({"train": [first], "val": [middle]})


def test_real_refit_agrees_with_pandas(real_data):
    house = read(real_data / "refit" / "House_20.csv")
    frame = pd.read_csv(real_data / "refit" / "House_20.csv")
    means = frame.groupby(frame["Unix"] // 8 * 8000)[["Aggregate", "Appliance9"]].mean()
    rows = np.searchsorted(house.time_ms, means.index)
    np.testing.assert_allclose(np.c_[house.aggregate_w, house.appliance_w[:, 4]][rows], means, rtol=1e-6)


@pytest.mark.parametrize("file", ["ukdale/house_1/channel_1.dat", "redd/house_5/channel_18.dat"])
def test_untouched_channel_files_agree_with_numpy(real_data, file):
    seconds, watts = np.loadtxt(real_data / "raw" / file).T
    means = pd.Series(watts).groupby(seconds // 6).mean()
    time_ms, watts = channels.read_channel(real_data / "raw" / file)
    (found,) = resample_as_published(time_ms, [watts], 6, mains=False)
    np.testing.assert_allclose(found.at(means.index.to_numpy(np.int64)), means, rtol=1e-6)


def test_real_redd_segments_are_chosen_by_number(real_data):
    houses = find_houses([real_data / "redd"])
    assert len(selection.select(houses, "2:seg2", None)) == len(pd.read_csv(real_data / "redd" / "redd_house2_2.csv"))
    assert len(selection.select(houses, "2:seg3..", None).segments) == 3
    with pytest.raises(InputError, match="has no dates"):
        selection.select(houses, "2:2011-04-18", None)
