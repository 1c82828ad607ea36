import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.inference_windows import InferenceWindows
from data_pipeline.labels import label
from data_pipeline.prefetch import prefetch
from data_pipeline.windows import Geometry, Windows
from tests.making import recording

bins = st.sets(st.integers(0, 70), min_size=20).map(sorted)
geometries = st.builds(Geometry, st.integers(0, 3), st.integers(1, 4), st.integers(0, 3))


def windows(parts, geometry, stride=1):
    return Windows([label(part, {"fridge": 50}, "raw") for part in parts], geometry, stride)


@given(bins, geometries, st.integers(1, 19))
def test_windows_are_all_the_stretches_that_cross_no_gap_or_split(times, geometry, cut):
    parts = [times[:cut], times[cut:]]
    stretches = [[list(range(t, t + geometry.length)) for t in part] for part in parts]
    expected = [s for part, own in zip(parts, stretches, strict=True) for s in own if set(s) <= set(part)]

    found = windows(map(recording, parts), geometry)

    assert len(found) == len(expected)
    if expected:
        batch = found.batch(np.arange(len(found)))
        assert batch.window_w.tolist() == expected
        centres = batch.window_w[:, geometry.before : geometry.before + geometry.span]
        np.testing.assert_array_equal(batch.targets.appliance_w[..., 0], centres)


@given(bins, geometries, st.booleans(), st.booleans(), st.integers(1, 9))
def test_inference_windows_predict_each_sample_once_from_its_own_segment(times, geometry, pad, aligned, joined):
    house, context = recording(times), geometry.before + 1 + geometry.after
    expected_rows, expected_inputs, expected_places = [], [], []
    for start, stop in house.segments:
        padded = np.pad(house.aggregate_w[start:stop], (geometry.before, geometry.after), "edge")
        first, last = start, stop
        if not pad:
            first += geometry.before
            last = first + max(stop - first - geometry.after, 0) // geometry.span * geometry.span
        for row in range(first, last):
            expected_rows.append(row)
            expected_inputs.append(padded[row - start : row - start + context].tolist())
            expected_places.append((times[row] if pad and aligned else row - first) % geometry.span)

    found = InferenceWindows(house, geometry, pad, aligned, joined)

    rows, inside = found.predicted(slice(None))
    inputs = np.lib.stride_tricks.sliding_window_view(found.inputs(np.arange(len(found))), context, axis=1)
    assert rows.tolist() == expected_rows and inputs[inside].tolist() == expected_inputs
    assert (inside.nonzero()[1] % geometry.span).tolist() == expected_places
    assert inside.any(axis=1).all() and (not pad or expected_rows == list(range(len(times))))


def test_without_padding_samples_that_lack_a_full_window_are_left_out():
    house = recording([*range(1, 8), 20, 21])
    for geometry, rows in [(Geometry(2, 1, 2), [2, 3, 4]), (Geometry(0, 3, 0), [0, 1, 2, 3, 4, 5])]:
        assert InferenceWindows(house, geometry, pad=False, aligned=True).predicted(slice(None))[0].tolist() == rows


def test_unknown_labels_are_masked_and_wholly_unlabelled_windows_dropped():
    found = windows([recording(range(4), fridge=[np.nan, np.nan, np.nan, 60])], Geometry(0, 2, 0))
    targets = found.targets(np.arange(len(found)))
    assert targets.known[..., 0].tolist() == targets.on[..., 0].tolist() == [[False, True]]
    assert targets.appliance_w[..., 0].tolist() == [[0, 60]]


def test_an_epoch_takes_every_window_in_an_order_of_the_seeds_own():
    found = windows([recording(range(50))], Geometry(0, 1, 0))
    orders = [found.shuffled(seed, epoch, 7, 8).ravel().tolist() for seed, epoch in [(0, 1), (0, 1), (1, 1), (0, 2)]]
    assert all(sorted(order[:50]) == list(range(50)) for order in orders)
    assert orders[0] == orders[1] and orders[0] not in orders[2:]


def test_memory_grows_with_samples_and_not_with_the_window():
    house = recording(range(200_000))
    tracemalloc.start()
    windows([house], Geometry(299, 1, 299)).batch(np.arange(128))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * len(house)  # Copies would take 2,396 bytes a sample.


def test_prefetching_is_bounded_and_leaves_no_thread():
    made = []
    batches = prefetch(lambda job: made.append(job) or job, range(1000), depth=2)
    assert [next(batches), next(batches)] == [0, 1]
    batches.close()
    assert made == [0, 1, 2, 3]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("nilm-prefetch")]


def test_prefetching_passes_errors_on():
    with pytest.raises(ZeroDivisionError):
        list(prefetch(lambda job: 1 / job, [1, 0]))
