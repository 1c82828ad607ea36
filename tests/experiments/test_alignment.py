"""Estimates depend on the readings around them, and not on where a file or a segment starts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.hold import Channel
from experiments.homes.stream_predictor import StreamPredictor
from experiments.inference import shipped
from experiments.inference.model import Model
from tests.exports import WATTS
from tests.making import recording

FIRST_BIN = 142_000_003
WHOLE_WINDOW_MODEL = Path(__file__).parents[1] / "formats" / "1" / "model"


@pytest.fixture(scope="module", params=["shipped", "causal", "gru-bert"])
def model(request):
    if request.param == "gru-bert":
        return Model.load(WHOLE_WINDOW_MODEL)
    return shipped.open_model(None, 10, causal=request.param == "causal")


def home(model, rows):
    """These rows of one endless series."""
    aggregate_w = WATTS[rows % len(WATTS)] + rows % 7
    return recording(FIRST_BIN + rows, aggregate_w, period_s=model.task.scaling.period_s)


def watts(model, rows, **flags):
    ((_, estimates_w),) = model.predict([home(model, rows)], **flags)
    return estimates_w.mean(axis=0)


def test_dropped_rows_and_gaps_change_nothing_beyond_the_receptive_field(model):
    rows = np.arange(2 * model.task.geometry.length + 1100)
    whole_w = watts(model, rows)
    for kept in (rows[2:], rows[37:], np.r_[rows[:20], rows[25:]]):
        np.testing.assert_allclose(watts(model, kept)[-1000:], whole_w[-1000:], atol=0.01)
    assert whole_w[-1000:].std() > 1


def test_a_stream_equals_the_whole_recording_after_each_gap(model):
    house = home(model, np.r_[0:700, 2001:2300])
    samples = Channel(house.time_ms // round(house.period_s * 1000), house.aggregate_w)
    predictor, blocks = StreamPredictor(model), []
    for piece in np.array_split(np.arange(len(house)), 7):
        blocks += predictor.feed(Channel(samples.bins[piece], samples.watts[piece]))
    blocks += predictor.finish()
    streamed_w = [np.concatenate([block[name] for block in blocks]) for name in model.task.scaling.appliances]
    np.testing.assert_allclose(np.transpose(streamed_w), watts(model, np.r_[0:700, 2001:2300]), atol=0.05)


def test_the_papers_protocol_counts_whole_windows_from_a_segments_start():
    model = Model.load(WHOLE_WINDOW_MODEL)
    late = home(model, np.arange(3 * model.task.geometry.span))
    assert FIRST_BIN % model.task.geometry.span
    ((_, expected_w),) = model.predict([recording(range(len(late)), late.aggregate_w)])
    for flags in ({"as_published": True}, {"pad": False}):
        np.testing.assert_allclose(model.predict([late], **flags)[0][1], expected_w, atol=1e-3)


def test_an_export_with_two_rows_less_gets_the_same_estimates():
    readings = pd.Series(np.resize(WATTS, 4000), pd.date_range("2015-01-14 00:00:03", periods=4000, freq="8s"))
    whole, shorter = (experiments.disaggregate(part)[-1000:] for part in (readings, readings[2:]))
    pd.testing.assert_frame_equal(shorter, whole, atol=0.01)
    assert whole["kettle"].max() > 2000
