from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from data_pipeline.scaling import Scaling
from data_pipeline.windows import Targets
from experiments.tasks.rapc import Rapc
from rapc import losses, weighting
from rapc.activations import OUTPUT_ACTIVATIONS

BOTH = jnp.array([True, True])


def test_weights_by_hand():
    ratios = jnp.array([0.8, 0.05, 0.0001])
    assert weighting.base_weight(ratios, 3.5) == pytest.approx(np.array([1, 2, 3.5]))
    assert weighting.on_weight(ratios, 20) == pytest.approx(np.array([1, 19**0.5, 20]))
    on = jnp.array([[True, False, True]])
    assert weighting.sample_weights(on, ratios, 3.5, 20)[0] == pytest.approx(np.array([2, 2, 73.5]))
    assert weighting.sample_weights(on, ratios, 1, 0).tolist() == [[1, 1, 1]]


def test_terms_by_hand():
    predicted_w, true_w = jnp.array([100.5, 300.0]), jnp.array([100.0, 200.0])
    assert losses.power(predicted_w, true_w, BOTH, jnp.array([2.0, 1.0])) == (2 * 0.125 + 99.5) / 2
    assert (
        losses.residual_label(jnp.array(350.0), true_w, BOTH) == 50
        and losses.residual_label(jnp.array(250.0), true_w, BOTH) == 0
    )
    assert losses.residual(predicted_w, jnp.array(20.0), jnp.array(350.0), true_w, BOTH) == 29.5
    assert losses.reconstruction(predicted_w, jnp.array(20.0), jnp.array(350.0)) == 70.5
    assert (
        losses.overestimation(predicted_w, jnp.array(350.0)) == 50.5
        and losses.overestimation(predicted_w, jnp.array(500.0)) == 0
    )


def test_an_unmetered_appliance_is_unknown_and_joins_the_residual():
    predicted_w, true_w, known = jnp.array([100.0, 200.0]), jnp.array([100.0, 0.0]), jnp.array([True, False])
    assert losses.power(predicted_w, true_w, known, jnp.ones(2)) == 0
    assert losses.residual(predicted_w, jnp.array(50.0), jnp.array(350.0), true_w, known) == 0


@pytest.mark.parametrize(
    ("loss_units", "expected"),
    [
        ("watts", {"power": (49.5 + 599.5) / 2, "res": 0.2 * 249.5, "agg": 0.3 * 900, "over": 0.1 * 150}),
        ("mixed", {"power": (0.125 + 2.5) / 2, "res": 0.2 * 0.125, "agg": 0.3 * 900, "over": 0.1 * 150}),
        ("standardised", {"power": (0.125 + 2.5) / 2, "res": 0.2 * 0.125, "agg": 0.3 * 1.5, "over": 0.1 * 0.25}),
    ],
)
def test_each_reading_of_the_units_by_hand(loss_units, expected):
    """The appliances are 50 W and 600 W too high, the residual 250 W, and all three together 900 W."""
    scaling = replace(Scaling.nominal(2), std_w=[100.0, 200.0], residual_std_w=500.0, aggregate_std_w=600.0)
    task, known = Rapc(scaling, alpha_max=1, beta_max=0, loss_units=loss_units), jnp.ones((1, 1, 2), bool)
    targets = Targets(jnp.array([[1000.0]]), jnp.array([[[100.0, 400.0]]]), known, known)
    outputs = {"appliances": jnp.array([[[150.0, 1000.0]]]), "residual": jnp.array([[750.0]])}
    assert jax.tree.map(float, task.terms(outputs, targets)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "values", "gradients"),
    [("softplus", [0, 20], [0, 1]), ("abs", [20, 20], [-1, 1]), ("straight-through", [0, 20], [1, 1])],
)
def test_output_activations_far_from_zero(name, values, gradients):
    value, gradient = jax.vmap(jax.value_and_grad(OUTPUT_ACTIVATIONS[name]))(jnp.array([-20.0, 20.0]))
    np.testing.assert_allclose([value, gradient], [values, gradients], atol=1e-8)


def slopes(target_sum_w, residual_w):
    """The region, and each term's derivative on (an appliance, the residual), for x = 1000 W and r = 400 W."""
    task, known = Rapc(Scaling.nominal(2), loss_units="watts"), jnp.ones((1, 1, 2), bool)
    targets = Targets(jnp.array([[1000.0]]), jnp.array([[[300.0, 300.0]]]), ~known, known)
    outputs = {"appliances": jnp.full((1, 1, 2), target_sum_w / 2), "residual": jnp.array([[float(residual_w)]])}
    found = jax.jacrev(task.terms)(outputs, targets)
    pairs = {term: (float(d["appliances"][0, 0, 0]), float(d["residual"][0, 0])) for term, d in found.items()}
    return task.region_names[int(task.region(outputs, targets)[0, 0])], pairs


@pytest.mark.parametrize(
    ("target_sum_w", "residual_w", "region", "agg", "over"),
    [
        (500, 100, "shortfall", -0.3, 0),
        (100, 800, "shortfall", -0.3, 0),
        (600, 400, "shortfall", 0, 0),
        (900, 200, "surplus", 0.3, 0),
        (1000, 700, "surplus", 0.3, 0),
        (1200, 0, "infeasible", 0.3, 0.1),
        (1200, 900, "infeasible", 0.3, 0.1),
    ],
)
def test_the_claims_of_section_3_4(target_sum_w, residual_w, region, agg, over):
    found, terms = slopes(target_sum_w, residual_w)
    assert found == region
    assert terms["agg"] == pytest.approx((agg, agg)), "L_agg acts both ways, and through both branches"
    assert terms["over"][0] == pytest.approx(over), "L_over acts on appliances only where infeasible"
    assert terms["over"][1] == 0, "L_over never reaches the residual output, and no residual lessens it"
    assert terms["res"] == pytest.approx((0, 0.2 * np.sign(residual_w - 400))), "L_res anchors the residual alone"
    assert terms["power"][1] == 0


@pytest.mark.parametrize(
    ("target_sum_w", "residual_w", "agree"),
    [(500, 100, True), (100, 800, False), (900, 700, True), (900, 200, False), (1200, 900, True), (1200, 0, False)],
)
def test_the_residual_term_reinforces_or_opposes_the_aggregate_term_in_every_region(target_sum_w, residual_w, agree):
    _, terms = slopes(target_sum_w, residual_w)
    assert np.sign(terms["res"][1] * terms["agg"][1]) == (1 if agree else -1)
