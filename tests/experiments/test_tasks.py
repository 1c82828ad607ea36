"""Every model as a researcher gets it from Python: a pure function that JAX's transformations work through."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import TypeCheckError

from data_pipeline.errors import InputError
from experiments.engine import migrations
from experiments.engine.members import Member, stack
from experiments.engine.recipe import Recipe
from experiments.engine.state import init_state
from experiments.engine.step import loss_fn, train_step
from experiments.engine.task import Task
from experiments.tasks import MODELS
from rapc import losses
from tests.making import random_batch, random_variables, small

KEY = jax.random.key(0)
# The others have the network of one of these, under other settings.
NETWORKS = ["rapc", "rapc-dense", "cnn", "ma-nilm", "matnilm", "gru-bert", "lstm", "seq2seq"]


@pytest.mark.parametrize("model", NETWORKS)
def test_forward_mode_and_the_hessian_agree_with_reverse_mode(model):
    """The loss is a function of two factors, one on the last of the parameters and one on the input."""
    task = small(model)
    variables, batch = random_variables(task), jax.device_put(random_batch(task, 2))
    leaves, structure = jax.tree.flatten(variables["params"])

    def loss(factors):
        params = jax.tree.unflatten(structure, [*leaves[:-1], factors[0] * leaves[-1]])
        return loss_fn(task, params, variables, batch._replace(window_w=factors[1] * batch.window_w), KEY)[0]

    def derivatives(factors):
        return jax.jacfwd(loss)(factors), jax.grad(loss)(factors), jax.hessian(loss)(factors)

    forward, reverse, hessian = jax.jit(derivatives)(jnp.ones(2))
    np.testing.assert_allclose(forward, reverse, rtol=1e-3, atol=1e-4 * abs(reverse).max())
    np.testing.assert_allclose(hessian, hessian.T, atol=1e-3 * abs(hessian).max())
    assert abs(reverse).max() > 0 and np.isfinite(hessian).all()


@pytest.mark.parametrize("model", MODELS)
def test_the_output_appliances_is_in_watts(model):
    """Where `estimate` changes nothing, as it does not for a plausible power, users get that output as it is."""
    task = small(model)
    window_w = jnp.zeros((1, task.geometry.length))
    outputs = jax.eval_shape(task.apply, random_variables(task), window_w)[0]
    if model == "rapc-dense":
        assert set(outputs) == {"state", "level_w", "high", "low_w", "high_w"}
    else:
        estimates = task.estimate({"appliances": jnp.full(outputs["appliances"].shape, 120.0)}, window_w)
        np.testing.assert_allclose(estimates["appliances"], 120, rtol=1e-6)


@pytest.mark.parametrize("make_key", [jax.random.PRNGKey, partial(jax.random.key, impl="rbg")], ids=["raw", "rbg"])
@pytest.mark.parametrize("model", ["rapc-dense", "bert4nilm"])
def test_any_kind_of_key_drives_dropout(model, make_key):
    task = small(model, dropout_percent=50)
    variables, window_w = random_variables(task), jnp.array(random_batch(task, 2).window_w)
    apply = jax.jit(lambda key: jax.tree.leaves(task.apply(variables, window_w, key)[0])[0])
    first, again, other = (apply(make_key(seed)) for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_a_swept_dropout_rate_equals_that_rate_alone():
    task, rates = small("bert4nilm"), (0.0, 40.0)
    hparams = stack([Member(0, hparams={"dropout_percent": rate}).all_hparams(task) for rate in rates])
    batch = jax.device_put(random_batch(task, 4))

    def first_loss(task, hparams):
        return train_step(task, init_state(task, np.uint32(0), hparams), batch)[1]

    swept = np.array(jax.jit(jax.vmap(partial(first_loss, task)))(hparams))
    alone = task.with_settings({"dropout_percent": 40.0})
    assert swept[1] == pytest.approx(float(jax.jit(partial(first_loss, alone))(Member(0).all_hparams(alone))), rel=1e-6)
    assert swept[0] != swept[1]
    with pytest.raises(InputError, match="under 100"):
        task.with_settings({"dropout_percent": 100.0})


@dataclass(frozen=True)
class Postponed(Task):
    lambda_l1: float = 2.0
    depth: int = 3
    epochs: int = 7


@dataclass(frozen=True)
class WithItsOwnCheck(Postponed):
    def __post_init__(self):
        assert self.depth > 0


def test_settings_are_flat_and_typed_under_postponed_annotations():
    task = Postponed()
    assert task.hparams() == {"learning_rate": 3e-4, "lambda_l1": 2.0} and task.recipe.epochs == 7
    changed = task.with_settings({"depth": 4, "batch_size": 5, "precision": "bfloat16", "epochs": 1})
    assert (changed.depth, changed.recipe.batch_size, changed.recipe.epochs) == (4, 5, 1)
    assert changed.execution.dtype == jnp.bfloat16


def test_a_tasks_own_field_reaches_its_recipe_even_if_it_has_a_post_init():
    assert WithItsOwnCheck().with_settings({}).recipe.epochs == 7
    assert WithItsOwnCheck().with_settings({"recipe": Recipe(batch_size=3), "epochs": 2}).recipe == Recipe(3e-4, 2, 3)


@pytest.mark.parametrize(("name", "place"), [("watts", "rescale"), ("optimiser", "recipe"), ("fixed_budget", "recipe")])
def test_a_hook_that_nothing_would_call_is_refused(name, place):
    with pytest.raises(TypeError, match=f"Mine.{name} would have no effect.*{place}"):
        type("Mine", (Task,), {name: lambda self: None})


def test_only_arrays_that_todays_network_lacks_are_migrated():
    kernel = np.arange(12.0).reshape(1, 2, 6)
    arrays = {"params/ours/query_key_value/kernel": kernel, "params/theirs/query_key_value/kernel": kernel}
    part = {"kernel": np.zeros((2, 2))}
    today = {"ours": {"query": part, "key": part, "value": part}, "theirs": {"query_key_value": {"kernel": kernel[0]}}}
    upgraded = migrations.upgrade_variables(arrays, 3, lambda: {"params": today})
    assert upgraded["params/ours/key/kernel"].tolist() == [[[2, 3], [8, 9]]]
    assert upgraded["params/theirs/query_key_value/kernel"] is kernel and len(upgraded) == 4


def test_the_tests_check_shapes():
    with pytest.raises(TypeCheckError):
        losses.overestimation(jnp.zeros((4, 2)), jnp.zeros(3))
