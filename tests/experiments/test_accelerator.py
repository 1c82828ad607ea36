"""The code that an accelerator runs, forced on whatever device there is, against the code that is tuned for a CPU."""

import re
from functools import partial

import jax
import numpy as np
import pytest

from data_pipeline import scaling
from data_pipeline.appliances import THRESHOLDS_W
from data_pipeline.labels import label
from data_pipeline.windows import Windows
from experiments.cpu_tuning import sizes
from experiments.engine import state, step, trainer
from experiments.engine.members import Member, stack
from experiments.inference.model import Model
from experiments.runs.windowing import labelled_windows
from experiments.tasks import MODELS
from rapc.layers import attention
from tests.making import random_batch, random_variables, recording, small

SEEDS = [Member(0), Member(1), Member(2)]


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


@pytest.mark.parametrize("model", ["rapc", "rapc-dense"])
def test_vmapped_members_and_many_rows_a_call_predict_what_one_of_each_does(plain_and_tuned, monkeypatch, model):
    task = small(model)
    monkeypatch.setattr(type(task), "windows_per_chunk", 2)
    monkeypatch.setitem(sizes.SIZES, type(task.network()), sizes.CallSizes(steps=1, windows=2))
    variables = stack([random_variables(task, seed, size=0.06 if model == "rapc" else 0.5) for seed in (0, 1, 2)])
    bins = np.delete(np.arange(1300), slice(700, 720))
    house = recording(bins, np.random.default_rng(0).gamma(1, 700, len(bins)))
    plain, tuned = plain_and_tuned(lambda: Model(model, task, SEEDS, variables, []).predict([house])[0])
    assert plain[0].tolist() == tuned[0].tolist() == list(range(len(bins)))
    np.testing.assert_allclose(plain[1], tuned[1], rtol=1e-3, atol=1e-3)
    assert tuned[1].std(axis=1).max() > 0.1


def lowered_for_cuda(task):
    """The StableHLO of the engine's call for three vmapped seeds, of up to two steps each."""
    hparams = stack([member.all_hparams(task) for member in SEEDS])
    states = jax.eval_shape(jax.vmap(partial(state.init_state, task)), np.arange(3, dtype=np.uint32), hparams)
    batches = stack([stack([random_batch(task, 8)] * 2)] * 3)
    three_seeds = jax.jit(partial(step.train_members, task, 3))
    exported = jax.export.export(three_seeds, platforms=["cuda"])(states, np.arange(3), batches, np.int32(2))
    return exported.mlir_module()


# One loop is over the steps. Each pass of a recurrent layer has one forwards and one backwards.
RECURRENT_PASSES = {"gru-bert": 1, "bigru-bert": 2, "gru": 4, "lstm": 4}


@pytest.mark.parametrize("model", MODELS)
def test_three_seeds_lower_for_cuda_with_no_micro_batches_and_no_tuning(monkeypatch, model):
    monkeypatch.setenv("NILM_CPU_TUNING", "0")
    text = lowered_for_cuda(small(model, **({"muon": False} if model == "rapc-dense" else {})))
    products = re.findall(r"stablehlo.(?:dot_general|convolution).*", text)
    assert text.count("stablehlo.while") == 1 + 2 * RECURRENT_PASSES.get(model, 0)
    assert "optimization_barrier" not in text
    assert products and all("HIGHEST" in product for product in products)


def test_tensorfloat32_leaves_the_precision_to_the_gpu(monkeypatch):
    monkeypatch.setenv("NILM_CPU_TUNING", "0")
    text = lowered_for_cuda(small("bert4nilm", precision="tensorfloat32"))
    assert "stablehlo.dot_general" in text and "HIGHEST" not in text


def test_vmapped_validation_equals_members_in_turn(plain_and_tuned):
    house = label(recording(np.arange(400), np.random.default_rng(0).gamma(1, 700, 400)), THRESHOLDS_W, "raw")
    task = small("gru-bert", scaling=scaling.measure([house], THRESHOLDS_W))
    windows = Windows([house], task.geometry, 7)
    states = jax.device_get(trainer.Trainer(task, SEEDS, windows).init_states())
    states = states._replace(status=np.array([state.RUNNING, state.STOPPED, state.RUNNING]))
    plain, tuned = plain_and_tuned(lambda: trainer.Trainer(task, SEEDS, windows).validate(states, windows))
    np.testing.assert_allclose(plain, tuned, rtol=1e-5)
    losses, _ = plain
    assert np.isnan(losses[1]) and losses[0] != losses[2]


def test_fused_attention_asks_for_cudnn_on_a_gpu_and_differs_only_by_rounding(monkeypatch):
    exact, fused = small("bert4nilm"), small("bert4nilm", fused_attention=True)
    variables, window_w = random_variables(exact, size=0.3), random_batch(exact, 4).window_w
    attend, asked = jax.nn.dot_product_attention, []

    def without_cudnn(query, key, value, implementation):
        asked.append((implementation, query.dtype.name))
        return attend(query, key, value)

    monkeypatch.setattr(attention, "platform", lambda: "gpu")
    monkeypatch.setattr(jax.nn, "dot_product_attention", without_cudnn)
    exact_w, fused_w = (jax.jit(task.apply)(variables, window_w)[0]["appliances"] for task in (exact, fused))
    assert asked == [("cudnn", "bfloat16")] * 2
    assert 0 < np.linalg.norm(fused_w - exact_w) < 0.01 * np.linalg.norm(exact_w)


def test_a_seeds_batches_do_not_depend_on_the_number_of_threads(monkeypatch):
    house = recording(np.arange(3000), np.random.default_rng(0).gamma(1, 700, 3000))
    measured = scaling.measure([label(house, THRESHOLDS_W, "raw")], THRESHOLDS_W)
    task = small("rapc-dense", scaling=measured, steps_per_epoch=30, batch_size=2)
    windows = labelled_windows(task, [house], "train")
    monkeypatch.setattr(trainer, "batch_threads", lambda: 4)
    (first, whole), (last, short) = trainer.Trainer(task, [Member(3), Member(7)], windows).calls(epoch=2)
    assert (whole, short) == (25, 5)
    for row, seed in enumerate([3, 7]):
        steps = windows.shuffled(seed, 2, 30, 2)[None]
        np.testing.assert_array_equal(first.window_w[row], windows.batch(steps[:, :25]).window_w[0])
        np.testing.assert_array_equal(
            last.window_w[row], windows.batch(steps[:, [25, 26, 27, 28, *[29] * 21]]).window_w[0]
        )
