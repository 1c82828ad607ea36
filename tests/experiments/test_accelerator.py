"""The code that an accelerator runs, forced on whatever device there is, against the code that is tuned for a CPU."""

import re
from functools import partial

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from data_pipeline import scaling
from data_pipeline.appliances import THRESHOLDS_W
from data_pipeline.labels import label
from data_pipeline.scaling import Scaling
from experiments.engine import loop, state, step
from experiments.engine.members import Member, stack
from experiments.inference.model import Model
from experiments.runs.plan import labelled_windows
from experiments.tasks import task_named
from tests.making import random_batch, random_variables, recording

SMALL = {
    "rapc": {"context": 20, "output_activation": "softplus"},
    "rapc-dense": {"width": 2},
    "bigru-bert": {"width": 8, "window": 16, "dropout_percent": 0},
}


def small(model, **settings):
    return task_named(model).with_settings({"scaling": Scaling.nominal(2)} | SMALL[model] | settings)


@pytest.fixture
def plain_and_tuned(monkeypatch):
    """Calls a function as an accelerator would run it, and then as a CPU does."""

    def run(function):
        monkeypatch.setenv("NILM_CPU_TUNING", "0")
        plain = function()
        monkeypatch.delenv("NILM_CPU_TUNING")
        with jax.default_device(jax.devices("cpu")[0]):
            return plain, function()

    return run


@pytest.mark.parametrize("model", SMALL)
def test_the_plain_loss_and_gradients_equal_the_tuned_ones(plain_and_tuned, model):
    task = small(model)
    variables, batch = random_variables(task), random_batch(task, 8)

    def differentiate():
        objective = jax.value_and_grad(partial(step.loss, task), has_aux=True)
        (loss, _), gradients = jax.jit(objective)(variables["params"], variables, batch, jax.random.key(0))
        return float(loss), np.array(ravel_pytree(gradients)[0])

    (plain_loss, plain), (tuned_loss, tuned) = plain_and_tuned(differentiate)
    assert plain_loss == pytest.approx(tuned_loss, rel=1e-5)
    assert np.linalg.norm(plain - tuned) < 1e-3 * np.linalg.norm(tuned)


@pytest.mark.parametrize("model", ["rapc", "rapc-dense"])
def test_many_rows_a_call_predict_what_one_row_a_call_does(plain_and_tuned, monkeypatch, model):
    task = small(model)
    monkeypatch.setattr(type(task), "windows_joined", 2)
    monkeypatch.setattr(type(task), "windows_per_call", 2)
    variables = stack([random_variables(task, size=0.06 if model == "rapc" else 0.5)])
    bins = np.delete(np.arange(1300), slice(700, 720))
    house = recording(bins, np.random.default_rng(0).gamma(1, 700, len(bins)))
    plain, tuned = plain_and_tuned(lambda: Model(model, task, [Member(0)], variables, []).predict([house])[0])
    assert plain[0].tolist() == tuned[0].tolist() == list(range(len(bins)))
    np.testing.assert_allclose(plain[1], tuned[1], rtol=1e-3, atol=1e-3)
    assert tuned[1].std(axis=1).max() > 0.1


@pytest.mark.parametrize(("precision", "stated"), [("float32", "HIGHEST"), ("tensorfloat32", "DEFAULT")])
def test_three_seeds_lower_for_cuda_with_no_micro_batches_and_a_stated_precision(monkeypatch, precision, stated):
    monkeypatch.setenv("NILM_CPU_TUNING", "0")
    task = small("bigru-bert", recurrence="none", precision=precision)
    hparams = jax.tree.map(np.float32, task.numbers())
    states = jax.eval_shape(jax.vmap(partial(state.start, task)), *stack([(np.uint32(0), hparams)] * 3))
    three_seeds = jax.jit(jax.vmap(partial(step.step, task)))
    text = jax.export.export(three_seeds, platforms=["cuda"])(states, stack([random_batch(task, 8)] * 3)).mlir_module()
    products = re.findall(r"stablehlo.dot_general.*", text)
    assert "stablehlo.while" not in text
    assert len(products) > 30 and all(("HIGHEST" in product) == (stated == "HIGHEST") for product in products)


def test_a_seeds_batches_do_not_depend_on_the_number_of_threads(monkeypatch):
    house = recording(np.arange(3000), np.random.default_rng(0).gamma(1, 700, 3000))
    measured = scaling.measure([label(house, THRESHOLDS_W, "raw")], THRESHOLDS_W)
    task = small("rapc-dense", scaling=measured, steps_per_epoch=30, batch_size=2)
    windows = labelled_windows(task, [house], "train")
    monkeypatch.setattr(loop, "batch_threads", lambda: 4)
    (first, whole), (last, short) = loop.Trainer(task, [Member(3), Member(7)], windows).calls(epoch=2)
    assert (whole, short) == (25, 5)
    for row, seed in enumerate([3, 7]):
        steps = windows.shuffled(seed, 2, 30, 2)[None]
        np.testing.assert_array_equal(first.window_w[row], windows.batch(steps[:, :25]).window_w[0])
        np.testing.assert_array_equal(
            last.window_w[row], windows.batch(steps[:, [25, 26, 27, 28, *[29] * 21]]).window_w[0]
        )
