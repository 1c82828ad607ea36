from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from data_pipeline.scaling import Scaling
from experiments.engine.members import Member, stack, take
from experiments.evaluation import formulas
from experiments.inference.model import Model
from experiments.tasks.dense import RapcDense
from rapc.dense import losses
from rapc.dense.features import excess
from rapc.dense.model import INITIAL_LOGIT
from rapc.dense.sharing import share
from tests.making import random_variables, recording

SHARE = jax.jit(share)


def floats(shape, low, high):
    return arrays(np.float32, shape, elements=st.floats(low, high, width=32, allow_subnormal=False))


def model(period_s, look_ahead_s):
    task = RapcDense(replace(Scaling(), period_s=period_s), width=3, look_ahead_s=look_ahead_s)
    variables = random_variables(task, size=0.3)
    # With logits around 0, every probability moves with its input.
    variables["params"]["state"]["bias"] -= INITIAL_LOGIT
    return Model("rapc-dense", task, [Member(0)], stack([variables]), [])


def noise(count, seed=0):
    return (np.random.default_rng(seed).gamma(1, 500, count) + np.arange(count) % 5000 / 10).astype(np.float32)


@given(floats(16, -1e4, 1e9), floats((16, 5), -50, 50), floats((16, 5), 0, 5e4))
def test_any_states_and_levels_give_feasible_watts(aggregate_w, state, level_w):
    outputs = jax.device_get(SHARE(aggregate_w, state, level_w, np.full((1, 5), 20, np.float32)))
    watts, drawn_w = outputs["appliances"].astype(np.float64), np.maximum(aggregate_w, 0)
    assert (watts >= 0).all() and (outputs["residual"] >= 0).all() and (watts.sum(axis=1) <= drawn_w).all()
    np.testing.assert_allclose(watts.sum(axis=1) + outputs["residual"], drawn_w, rtol=1e-6, atol=1e-20)


def test_sharing_by_hand():
    state, level_w = np.array([[3, 1, 0.5, -0.1]] * 2, np.float32), np.array([[900, 5, 50, 700]] * 2, np.float32)
    outputs = SHARE(np.array([2000, 500.0]), state, level_w, np.full((1, 4), 50.0))
    np.testing.assert_allclose(outputs["appliances"], [[900, 50, 50, 0], [450, 25, 25, 0]], rtol=1e-5)
    np.testing.assert_allclose(outputs["residual"], [1000, 0], atol=0.01)
    assert outputs["on"][0, 0] == pytest.approx(1 / (1 + np.exp(-3)))


def test_a_lower_probability_lets_more_run_and_doubt_is_the_chance_of_being_wrong():
    state, level_w = jnp.log(jnp.array([[0.45 / 0.55, 0.1 / 0.9]])), jnp.array([[1000.0, 3000]])
    outputs = SHARE(jnp.array([2000.0]), state, level_w, np.full((1, 2), 50.0), 0.4)
    np.testing.assert_allclose(outputs["appliances"], [[1000, 0]])
    np.testing.assert_allclose(outputs["doubt"], [[0.55 * 1000, 0.1 * 2000]], rtol=1e-5)


def test_two_levels_by_hand():
    high, low_w, high_w = jnp.log(jnp.full(3, 3.0)), jnp.full(3, 100.0), jnp.full(3, 2000.0)
    loss = losses.two_levels(high, low_w, high_w, jnp.array([1800.0, 200, 0]), jnp.array([1, 1, 0]))
    np.testing.assert_allclose(loss, [-np.log(0.75) + 0.2, -np.log(0.25) + 0.5, 0], rtol=1e-6)


def test_the_network_is_feasible_on_wild_input():
    aggregate_w = np.random.default_rng(0).choice([1e-3, 1, 50, 3000, 1e5, 1e12], 3000).astype(np.float32)
    ((_, (watts,)),) = model(60, None).predict([recording(range(3000), aggregate_w, period_s=60)])
    parts = formulas.joint_parts(watts.astype(float), 0 * watts, watts >= 0, aggregate_w.astype(float), 60)
    scores = formulas.joint_scores({name: part.sum() for name, part in parts.items()})
    assert (watts >= 0).all() and watts.max() > 100 and scores["over_ratio"] == scores["violation_wh"] == 0


def test_losses_by_hand():
    np.testing.assert_allclose(losses.state(jnp.log(jnp.full(2, 3.0)), jnp.array([1, 0])), -np.log([0.75, 0.25]), 1e-6)
    np.testing.assert_allclose(losses.level(jnp.full(2, 500.0), jnp.full(2, 200.0), jnp.array([1, 0])), [1.5, 0])


def test_the_base_load_agrees_with_scipy():
    watts = noise(600)
    np.testing.assert_allclose(
        excess(jnp.array(watts[None]), 64, False)[0, 64:-64], (watts - ndimage.grey_opening(watts, 64))[64:-64]
    )
    trailing = ndimage.minimum_filter1d(watts, 64, mode="nearest", origin=31)
    np.testing.assert_allclose(excess(jnp.array(watts[None]), 64, True)[0], watts - trailing)


@pytest.mark.parametrize(("period_s", "look_ahead_s"), [(8, None), (8, 0), (8, 64), (60, None), (60, 60)])
def test_chunks_equal_one_pass_and_lose_no_sample(period_s, look_ahead_s):
    dense = model(period_s, look_ahead_s)
    geometry, margin = dense.task.geometry, 128 * dense.task.network().total_stride
    aggregate_w = noise(dense.task.windows_per_chunk * geometry.span + 777)
    times = np.r_[np.arange(len(aggregate_w)), 10**6]
    blocks = list(dense.estimates(recording(times, np.r_[aggregate_w, 300], period_s=period_s)))
    assert np.concatenate([rows for rows, _ in blocks]).tolist() == list(range(len(times)))
    whole = jax.jit(dense.task.apply)(take(dense.variables, 0), np.pad(aggregate_w, margin, "edge")[None])[0]["state"]
    chances = np.concatenate([outputs["on"][0] for _, outputs in blocks])[:-1]
    np.testing.assert_allclose(chances, jax.nn.sigmoid(whole[0, margin:-margin]), atol=2e-5)
    assert chances.std(axis=0).min() > 0.01


@pytest.mark.parametrize(("period_s", "look_ahead_s", "ahead"), [(8, 0, 0), (8, 20, 2), (8, 64, 8), (60, 60, 1)])
def test_a_causal_model_uses_its_look_ahead_and_no_more(period_s, look_ahead_s, ahead):
    dense = model(period_s, look_ahead_s)
    apply, before_w, first_moved = jax.jit(dense.task.apply), noise(1024), []
    for cut in range(700, 765, 7):
        # One call each, as the rows of one batch may round differently.
        windows_w = (before_w, np.r_[before_w[:cut], noise(1024 - cut, cut)])
        state = [np.array(apply(take(dense.variables, 0), window_w[None])[0]["state"][0]) for window_w in windows_w]
        first_moved.append(cut - (state[0] != state[1]).any(axis=1).argmax())
    assert max(first_moved) == ahead == dense.task.delay


def test_fine_tuning_keeps_the_heads_of_shared_appliances():
    old, scaling = model(8, None), Scaling.nominal(2)
    task = replace(old.task, scaling=scaling)
    adopted = task.recipe.load_pretrained(
        task, random_variables(task, seed=1), take(old.variables, 0) | {"appliance_index": np.array([4, -1])}
    )
    window_w = noise(256)[None]
    new, before = (
        jax.jit(task.apply)(adopted, window_w)[0],
        jax.jit(old.task.apply)(take(old.variables, 0), window_w)[0],
    )
    np.testing.assert_allclose(new["state"][..., 0], before["state"][..., 4], rtol=1e-4, atol=1e-4)
    assert not np.allclose(new["state"][..., 1], before["state"][..., 4], atol=0.1)
