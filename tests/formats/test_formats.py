"""Models stored by released formats. Never regenerate these files: they stand for what users have on disk."""

from pathlib import Path

import numpy as np
import pytest

from experiments.inference.model import Model
from tests.making import recording

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("version", "name"),
    [("1", "gru-bert"), ("2", "rapc-dense"), ("3", "rapc"), ("4", "bigru-bert"), ("5", "rapc-dense")],
)
def test_a_model_of_each_format_opens_and_predicts_the_same(version, name):
    model = Model.load(HERE / version / "model")
    aggregate_w, expected_w = np.loadtxt(HERE / version / "expected.csv", delimiter=",", skiprows=1).T
    ((_, watts),) = model.predict([recording(range(len(aggregate_w)), aggregate_w)])
    assert (model.name, model.task.scaling.appliances, model.task.scaling.period_s) == (name, ["fridge"], 8)
    np.testing.assert_allclose(watts[0, :, 0], expected_w, atol=0.05)
    assert expected_w.std() > 5
