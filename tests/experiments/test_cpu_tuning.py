"""The CPU's faster layers against the plain ones."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from experiments.cpu_tuning import tuned_layers
from experiments.engine.step import loss_fn
from rapc.layers import Dropout
from tests.making import random_batch, random_variables, small

KEY = jax.random.key(0)


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.delenv("NILM_CPU_TUNING", raising=False)
    with jax.default_device(jax.devices("cpu")[0]):
        yield


def plain_and_tuned(function, *arguments, micro_batch=0):
    """A function's results, flattened, without and with the tuning, and whether that changed what was traced."""
    plain = jax.jit(lambda *arguments: function(*arguments)).trace(*arguments)
    with tuned_layers(True, micro_batch):
        tuned = jax.jit(lambda *arguments: function(*arguments)).trace(*arguments)
    results = [traced.lower().compile()(*arguments) for traced in (plain, tuned)]
    return *results, str(plain.jaxpr) != str(tuned.jaxpr)


def distance(a, b):
    a, b = (np.array(ravel_pytree(tree)[0]) for tree in (a, b))
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("model", ["rapc", "rapc-dense", "ma-nilm", "matnilm", "bigru-bert", "lstm", "seq2seq"])
def test_tuned_outputs_statistics_and_gradients_equal_the_plain_ones(model):
    task = small(model)
    variables, batch = random_variables(task), random_batch(task, 8)

    def everything(variables, batch):
        grad_fn = jax.value_and_grad(partial(loss_fn, task), has_aux=True)
        (loss, updated), grads = grad_fn(variables["params"], variables, batch, KEY)
        return loss, task.apply(variables, batch.window_w)[0], updated, grads

    plain, tuned, was_changed = plain_and_tuned(everything, variables, batch, micro_batch=2)
    loss, outputs, updated, grads = map(distance, plain, tuned, strict=True)
    assert was_changed and loss < 1e-5 and outputs < 1e-5 and updated < 1e-5 and grads < 1e-3


@pytest.mark.parametrize(
    ("shape", "layer", "is_tuned"),
    [
        ((2, 11, 3), nn.Conv(4, 7, 2), True),
        ((2, 12, 3), nn.Conv(4, 8, 2), True),
        ((2, 9, 2), nn.Conv(4, 3, kernel_dilation=4), True),
        ((2, 10, 1), nn.Conv(4, 4), True),
        ((2, 10, 3), nn.Conv(4, 1, 2), True),
        ((2, 12, 2), nn.Conv(4, 2, 4), True),
        ((2, 14, 2), nn.Conv(4, 3, 3, padding="VALID"), True),
        ((2, 14, 2), nn.Conv(4, 3, 2, padding=[(3, 0)], kernel_dilation=2), True),
        ((2, 9, 2), nn.Conv(4, 3, padding="CAUSAL", kernel_dilation=2), True),
        ((9, 2), nn.Conv(4, 3, padding="CIRCULAR"), True),
        ((2, 9, 2), nn.Conv(4, 1, padding=[(-1, -2)]), True),
        ((2, 9, 2), nn.Conv(4, 3, 2, padding=[(-1, 3)]), True),
        ((2, 9, 2), nn.Conv(4, 3, 2, padding=[(4, -2)]), True),
        ((2, 9, 2), nn.Conv(4, 3, kernel_init=nn.with_partitioning(nn.initializers.normal(), (None,) * 3)), True),
        ((2, 9, 3), nn.BatchNorm(False, scale_init=nn.with_partitioning(nn.initializers.ones, (None,))), True),
        ((2, 9, 4), nn.Conv(4, 3, feature_group_count=2), False),
        ((2, 5, 5, 2), nn.Conv(4, (3, 3)), False),
        ((2, 5, 3, 130), nn.Dense(140), True),
        ((2, 9, 3), nn.BatchNorm(False), True),
        ((2, 9, 3), nn.BatchNorm(False, use_scale=False), False),
    ],
)
def test_any_of_flaxs_layers_keeps_its_outputs_and_gradients(shape, layer, is_tuned):
    """A user's own network is tuned too, so its layers may have any options."""
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    variables = jax.jit(layer.init)(KEY, x)

    def total(variables, x):
        return jnp.sin(layer.apply(variables, x, mutable=["batch_stats"])[0] + 1).sum()

    plain, tuned, was_changed = plain_and_tuned(jax.value_and_grad(total, (0, 1)), variables, x)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), plain, tuned)
    assert was_changed == is_tuned


@pytest.mark.parametrize("kind", ["threefry2x32", "rbg"])
def test_both_dropouts_drop_a_traced_share_with_no_pattern(kind):
    def drop(rate, key):
        return Dropout(rate).apply({}, jnp.ones((500, 512)), True, rngs={"dropout": key})

    keys = jax.random.split(jax.random.key(0, impl=kind), 3)
    *both, _ = plain_and_tuned(jax.vmap(drop), np.float32([0.1, 0.1, 0]), keys)
    for first, second, undropped in map(np.array, both):
        assert (first == 0).mean() == pytest.approx(0.1, abs=0.003) and first.mean() == pytest.approx(1, abs=0.003)
        assert (undropped == 1).all()
        for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
            assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01


def test_the_switch_turns_all_of_it_off(monkeypatch):
    monkeypatch.setenv("NILM_CPU_TUNING", "0")
    task = small("bigru-bert")
    *_, was_changed = plain_and_tuned(task.apply, random_variables(task), random_batch(task, 8).window_w, micro_batch=2)
    assert not was_changed


def test_a_jitted_function_is_plain_again_outside_the_context():
    layer, x = nn.Conv(2, 3), jnp.ones((1, 5, 2))
    apply = jax.jit(partial(layer.apply, layer.init(KEY, x)))
    with tuned_layers(train=True):
        outputs = apply(x)
    np.testing.assert_allclose(jax.jvp(apply, (x,), (x,))[1], outputs, rtol=1e-6)
