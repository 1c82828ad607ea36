from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from bertnilm import losses, masking
from bertnilm.recurrent import Recurrent
from data_pipeline.scaling import Scaling
from experiments.engine.step import loss_fn
from experiments.evaluation import complexity
from experiments.tasks import task_named
from experiments.tasks.bert import Bert
from tests.making import random_batch, random_variables

FRIDGE = replace(Scaling.nominal(1), on_weight=[0.7])
SMALL = Bert(FRIDGE, width=16, window=24, dropout_percent=0)
KEY = jax.random.key(0)


def loss_and_gradients(task, variables, batch):
    differentiate = jax.value_and_grad(lambda params, batch: loss_fn(task, params, variables, batch, KEY)[0])
    with task.execution.tuned_layers(train=True):
        return jax.jit(differentiate)(variables["params"], batch)


@pytest.mark.parametrize(
    ("model", "count"), [("bert4nilm", 1_938_433), ("gru-bert", 2_333_185), ("bigru-bert", 7_715_329)]
)
def test_parameter_counts_are_those_of_the_authors_code(model, count):
    assert complexity.parameters(replace(task_named(model), scaling=FRIDGE)) == count


def test_flops_count_every_step_of_a_loop():
    with_gru, without = (complexity.flops(Bert(FRIDGE, recurrence=kind)) for kind in ("gru", "none"))
    assert with_gru - without == 2 * 240 * 6 * 256 * 256


@pytest.mark.parametrize(
    "changes",
    [
        {"recurrence": "none"},
        {"recurrence": "gru", "loss_form": "paper"},
        {"recurrence": "bigru"},
        {"recurrence": "bigru", "recurrence_last": True},
        {"recurrence": "gru", "convolution": False},
    ],
    ids=str,
)
def test_forward_pass_loss_and_gradients_agree_with_the_twin(changes):
    """The twin takes the batch whole, so this also shows that micro-batches leave the gradient unchanged."""
    torch = pytest.importorskip("torch")
    from tests.reference.bert_twin import Twin, as_torch

    task = replace(SMALL, **changes)
    variables, batch, twin = random_variables(task, size=0.2), random_batch(task, 12), Twin(task)
    twin.load_state_dict(as_torch(flatten_dict(variables["params"], sep=".")))
    outputs, _ = jax.jit(task.apply)(variables, batch.window_w)
    expected = twin(twin.standardise(torch.tensor(batch.window_w))).detach()
    np.testing.assert_allclose(outputs["appliances"][..., 0] / FRIDGE.limit_w[0], expected, atol=2e-5)

    value, gradients = loss_and_gradients(task, variables, batch)
    masked = task.recipe.mask_batch(task, jax.device_put(batch), jax.random.split(KEY)[0])
    true_w, on, chosen = (torch.tensor(np.array(array[..., 0])) for array in masked.targets[1:])
    expected = twin.loss(twin.standardise(torch.tensor(np.array(masked.window_w))), true_w, on, chosen)
    expected.backward()
    assert value == pytest.approx(expected.item(), rel=1e-5)
    if task.loss_form == "code":
        fixed = twin.fixed_shape_loss(twin.standardise(torch.tensor(np.array(masked.window_w))), true_w, on, chosen)
        assert fixed.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = as_torch(flatten_dict(gradients, sep="."))
    for name, parameter in twin.named_parameters():
        assert (gradients[name] - parameter.grad).norm() < 2e-3 * parameter.grad.norm() + 1e-7, name


def test_the_lstm_agrees_with_pytorchs():
    torch = pytest.importorskip("torch")
    from tests.reference.bert_twin import as_torch

    x = np.random.default_rng(0).normal(size=(2, 9, 3)).astype(np.float32)
    layer = Recurrent(5, True, "lstm", jax.nn.initializers.normal(0.5))
    outputs, variables = jax.jit(layer.init_with_output)(KEY, x)
    twin = torch.nn.ModuleDict({"gru": torch.nn.LSTM(3, 5, batch_first=True, bidirectional=True)})
    twin.load_state_dict(as_torch(flatten_dict({"gru": variables["params"]}, sep=".")))
    np.testing.assert_allclose(outputs, twin["gru"](torch.tensor(x))[0].detach(), atol=1e-5)


def test_micro_batches_leave_the_whole_batchs_gradient_unchanged():
    variables, batch = random_variables(SMALL), random_batch(SMALL, 8)
    whole, pieces = (
        loss_and_gradients(SMALL.with_settings({"micro_batch": size}), variables, batch) for size in (0, 2)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-6), whole, pieces)


@pytest.mark.parametrize("convolution", [True, False])
def test_gradients_are_finite_on_an_all_zero_window(convolution):
    """With zero weights too, both the pool and LayerNorm take the root of an exact 0."""
    task = replace(SMALL, scaling=replace(FRIDGE, aggregate_mean_w=0.0), convolution=convolution)
    task = task.with_settings({"mask_share": 0.01})
    batch = jax.tree.map(np.zeros_like, random_batch(task, 16))
    batch = batch._replace(targets=batch.targets._replace(known=~batch.targets.known))
    differentiate = jax.jit(lambda variables: loss_and_gradients(task, variables, batch))
    for variables in (random_variables(task), jax.tree.map(np.zeros_like, random_variables(task))):
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(differentiate(variables)))


def test_three_seeds_of_the_largest_network_fit_in_8_gb():
    """On a CPU the seeds take turns in one scratch buffer, so two more seeds add only their own state."""
    task = Bert(FRIDGE, recurrence="bigru")
    state_mb = 4 * 4 * complexity.parameters(task) / 1e6
    assert complexity.training_memory_mb(task) + 2 * state_mb < 5000


def test_masking_shares():
    masked, chosen = map(np.array, masking.mask(jnp.full((400, 480), 7.0), KEY, 0.25))
    assert chosen.mean() == pytest.approx(0.25, abs=0.005) and (masked[~chosen] == 7).all()
    shares = [(masked[chosen] == value).mean() for value in (-1, 7)]
    assert shares == pytest.approx([0.8, 0.1], abs=0.01)
    assert masked[(masked != -1) & (masked != 7)].std() == pytest.approx(1, abs=0.05)


def test_terms_and_clamping_by_hand():
    def row(*values):
        return jnp.array(values)[None, :, None]

    predicted, true = row(0.1, 0.1, 9.0), row(0.1 + 0.1 * np.log(3), 0.1, 0.0)
    counted, on, predicted_on = row(True, True, False), row(True, False, True), row(False, False, False)
    divergence, error = 0.75 * np.log(1.5) + 0.25 * np.log(0.5), 0.1 * np.log(3)
    for form, kl, l1 in [("paper", divergence, error), ("code", divergence / 2, error / 3)]:
        assert losses.kl(predicted, true, counted, form)[0] == pytest.approx(kl, rel=1e-5)
        assert losses.on_error(predicted, true, predicted_on, on, counted, form)[0] == pytest.approx(l1, rel=1e-5)
    assert losses.squared_error(predicted, true, counted)[0] == pytest.approx(error**2 / 2, rel=1e-5)
    assert losses.margin(predicted_on, on, counted)[0] == pytest.approx(np.log((1 + np.e) * (1 + 1 / np.e)) / 2)
    watts, states = losses.clamp(jnp.array([-0.5, 0.1, 0.125, 1.5]), 400.0, 50.0)
    assert (watts.tolist(), states.tolist()) == ([0, 0, 50, 400], [False, False, True, True])


def test_electricity_pretrains_without_labels_and_hands_over_its_discriminator():
    task = replace(task_named("electricity"), scaling=FRIDGE, width=8, window=24)
    first, batch = task.recipe.pretraining(task), random_batch(task, 4)
    pretrained, fresh = random_variables(first), random_variables(task, seed=1)
    value = jax.jit(lambda batch: loss_fn(first, pretrained["params"], pretrained, batch, KEY)[0])
    assert value(batch) == value(batch._replace(targets=random_batch(task, 4, seed=1).targets))
    assert (first.recipe.epochs, task.recipe.epochs) == (10, 90) and task.recipe.mask_batch(task, batch, KEY) is batch
    adopted = task.recipe.load_pretrained(task, fresh, pretrained)["params"]
    assert adopted["block1"] is pretrained["params"]["discriminator"]["block1"]
    assert adopted["decoder"]["out"] is fresh["params"]["decoder"]["out"]
