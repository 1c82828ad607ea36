import numpy as np
import pytest
from data_pipeline.loads import invented_loads

from data_pipeline.augmentation import Augmented
from data_pipeline.labels import label
from data_pipeline.windows import Geometry, Windows
from tests.making import recording

THRESHOLDS_W = {"fridge": 50, "kettle": 2000}
TIME = np.arange(6000)
FRIDGE_W, KETTLE_W = 100.0 * (TIME % 400 < 150), 2500.0 * (TIME % 1500 < 20)


def windows(kind, geometry=Geometry(0, 2048, 0), kettle_w=KETTLE_W):
    house = recording(TIME, 200 + FRIDGE_W + KETTLE_W, fridge=FRIDGE_W + 8, kettle=kettle_w)
    return Augmented([label(house, THRESHOLDS_W, "raw")], geometry, 1, True, kind, [50, 2000])


def test_added_activations_are_in_the_aggregate_and_standby_is_not_a_label():
    own = windows("activations")
    window_w, targets = own.batch(own.shuffled(0, 1, 4, 16))
    known = targets.known.all(axis=-1)
    rest_w = (window_w - targets.appliance_w.sum(axis=-1))[known]
    assert (
        150 < np.median(rest_w) < 260 and np.corrcoef(window_w[known], targets.appliance_w[known].sum(1))[0, 1] > 0.95
    )
    assert np.median(targets.appliance_w[known][:, 0]) == 0 and np.array_equal(window_w, targets.aggregate_w)
    peaks_w = targets.appliance_w[..., 1].max(axis=-1)
    assert peaks_w[peaks_w > 0].std() > 100 and (targets.appliance_w[..., 1][targets.on[..., 1]] > 1000).all()


def test_other_loads_change_the_aggregate_and_no_label():
    own = windows("loads")
    window_w, targets = own.batch(own.shuffled(0, 1, 4, 16))
    assert targets.appliance_w.max(axis=(0, 1, 2)) == pytest.approx([100, 2500], rel=0.2)
    assert (window_w - targets.appliance_w.sum(axis=-1)).max() > 3000


def test_an_unmetered_appliance_stays_unknown():
    own = windows("all", kettle_w=np.full(6000, np.nan))
    targets = own.batch(own.shuffled(0, 1, 2, 8)).targets
    assert (
        not targets.known[..., 1].any()
        and targets.known[..., 0].mean() > 0.5
        and np.isfinite(targets.appliance_w).all()
    )


def test_a_seeds_batches_do_not_depend_on_the_other_seeds_and_suit_a_point_model():
    own = windows("all", Geometry(30, 1, 30))
    order = np.stack([own.shuffled(seed, 1, 3, 5) for seed in range(2)])
    both, alone = own.batch(order), own.batch(order[1:])
    assert both.window_w.shape == (2, 3, 5, 61) and both.targets.appliance_w.shape == (2, 3, 5, 1, 2)
    assert np.array_equal(both.window_w[1], alone.window_w[0]) and not np.array_equal(*both.window_w)


def test_invented_loads_hold_the_same_energy_at_any_period():
    fine, coarse = (invented_loads(np.random.default_rng(0), np.array([3, 0]), 12_000 // s, s) for s in (6, 60))
    np.testing.assert_allclose(fine.reshape(2, -1, 10).mean(axis=2), coarse, atol=0.01)
    assert fine[0].max() > 200 and not fine[1].any()


def test_padded_windows_repeat_the_edge_and_know_nothing_past_it():
    parts = [label(recording([1, 2, 3, 10]), {"fridge": 50}, "raw")]
    window_w, targets = Windows(parts, Geometry(1, 2, 0), 2, pad=True).batch(np.arange(3))
    assert window_w.tolist() == [[1, 1, 2], [2, 3, 3], [10, 10, 10]]
    assert targets.known[..., 0].tolist() == [[True, True], [True, False], [True, False]]
