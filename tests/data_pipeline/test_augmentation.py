from dataclasses import replace

import numpy as np
import pytest

from data_pipeline.augmentation import Augmented
from data_pipeline.augmentation.decomposition import decompose
from data_pipeline.augmentation.donors import read_plug
from data_pipeline.labels import label
from data_pipeline.windows import Geometry, Windows
from tests.making import recording

TIME = np.arange(6000)
FRIDGE_W, KETTLE_W = 100.0 * (TIME % 400 < 150), 2500.0 * (TIME % 1500 < 20)
UNMETERED = np.full(6000, np.nan)
HOUSE = recording(TIME, 200 + FRIDGE_W + KETTLE_W, fridge=FRIDGE_W + 8, kettle=KETTLE_W)
THRESHOLDS_W = {"fridge": 50, "kettle": 2000, "car_charger": 200, "sauna": 20}


def windows(kind, house=HOUSE, geometry=Geometry(0, 2048, 0), **options):
    thresholds_w = [THRESHOLDS_W[name] for name in house.appliances]
    return Augmented([label(house, THRESHOLDS_W, "raw")], geometry, 1, True, kind, thresholds_w, **options)


def draw(own, steps=4):
    return own.batch(own.shuffled(0, 1, steps, 16))


def test_added_activations_are_in_the_aggregate_and_standby_is_not_a_label():
    window_w, targets = draw(windows("activations"))
    known = targets.known.all(axis=-1)
    rest_w = (window_w - targets.appliance_w.sum(axis=-1))[known]
    assert 150 < np.median(rest_w) < 260
    assert np.corrcoef(window_w[known], targets.appliance_w[known].sum(1))[0, 1] > 0.95
    assert np.median(targets.appliance_w[known][:, 0]) == 0 and np.array_equal(window_w, targets.aggregate_w)
    peaks_w = targets.appliance_w[..., 1].max(axis=-1)
    assert peaks_w[peaks_w > 0].std() > 100 and np.array_equal(targets.on[..., 1], targets.appliance_w[..., 1] >= 2000)


def test_other_loads_change_the_aggregate_and_no_label():
    window_w, targets = draw(windows("loads"))
    assert targets.appliance_w.max(axis=(0, 1, 2)) == pytest.approx([100, 2500])
    assert (window_w - targets.appliance_w.sum(axis=-1)).max() > 3000


def test_an_unmetered_appliance_is_unknown_wherever_it_could_be_running():
    house = recording(TIME, HOUSE.aggregate_w, fridge=UNMETERED, kettle=UNMETERED, sauna=UNMETERED)
    fridge, kettle, sauna = decompose(house, np.array([50, 2000, 20])).known
    assert not fridge.any() and not sauna.any()
    # The kettle runs in rows 1500 to 1519, and a minute is 7 rows.
    assert np.flatnonzero(~kettle[1000:2000])[[0, -1]].tolist() == [500 - 7, 519 + 7]


def test_the_simulator_teaches_an_appliance_that_no_house_meters():
    house = HOUSE.with_appliances(["car_charger"])
    window_w, targets = draw(windows("all", house), steps=12)
    charging = targets.appliance_w[..., 0] > 3000
    assert charging.any() and np.median(window_w[charging] - targets.appliance_w[charging][:, 0]) > 0


def test_a_trace_teaches_its_own_kind_and_is_another_load_to_a_model_without_it():
    sauna_w = 40_000.0 * (TIME % 3000 < 100)
    traces = [replace(recording(TIME, sauna_w, sauna=sauna_w), house="traces/sauna/1")]
    _, targets = draw(windows("all", HOUSE.with_appliances(["kettle", "sauna"]), traces=traces))
    assert targets.appliance_w[..., 1].max() > 35_000
    window_w, targets = draw(windows("all", traces=traces), steps=12)
    assert window_w.max() > 35_000 and targets.appliance_w.max() < 5000


def test_a_plug_gives_its_uses_with_their_energy_and_without_its_standby():
    plug = read_plug(recording(TIME, KETTLE_W, kettle=KETTLE_W + 3), 0, "kettle", 2000, period_s=60)
    assert [(use.seconds * use.watts).sum() for use in plug.uses] == [2500 * 20 * 8] * 4
    assert not plug.runs_all_day and read_plug(HOUSE, 0, "fridge", 50, period_s=8).runs_all_day
    assert read_plug(recording(TIME, kettle=0 * KETTLE_W), 0, "kettle", 2000, period_s=8) is None


def test_all_fridges_make_a_home_with_several():
    one, several = (draw(windows("activations", fridges=fridges), steps=8).targets for fridges in ("one", "all"))
    assert several.appliance_w[..., 0].mean() > 1.15 * one.appliance_w[..., 0].mean()


def test_a_window_depends_on_its_number_alone_and_suits_a_point_model():
    own = windows("all", geometry=Geometry(30, 1, 30))
    order = np.stack([own.shuffled(seed, 1, 3, 5) for seed in range(2)])
    both, alone = own.batch(order), own.batch(order[1:, 2:])
    assert both.window_w.shape == (2, 3, 5, 61) and both.targets.appliance_w.shape == (2, 3, 5, 1, 2)
    assert np.array_equal(both.window_w[1, 2], alone.window_w[0, 0]) and not np.array_equal(*both.window_w)


def test_padded_windows_repeat_the_edge_and_know_nothing_past_it():
    parts = [label(recording([1, 2, 3, 10]), {"fridge": 50}, "raw")]
    window_w, targets = Windows(parts, Geometry(1, 2, 0), 2, pad=True).batch(np.arange(3))
    assert window_w.tolist() == [[1, 1, 2], [2, 3, 3], [10, 10, 10]]
    assert targets.known[..., 0].tolist() == [[True, True], [True, False], [True, False]]
