from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from data_pipeline.scaling import Scaling
from experiments.engine.step import loss_fn
from experiments.evaluation import complexity
from experiments.tasks import task_named
from experiments.tasks.rapc import Rapc
from rapc.model import RapcNet
from tests.making import random_batch, random_variables


def test_size_for_five_appliances_and_for_two():
    assert complexity.parameters(Rapc()) == 314_022
    assert complexity.parameters(Rapc(Scaling.nominal(2))) == 314_022 - 3 * 257
    assert complexity.flops(Rapc()) == pytest.approx(23.48e6, abs=5e3)


@pytest.mark.parametrize(
    ("model", "parameters", "flops"),
    [("cnn", 0.203e6, 13.30e6), ("ma-nilm", 0.996e6, 45.68e6), ("matnilm", 0.230e6, 114.54e6)],
)
def test_baselines_have_the_sizes_of_table_9(model, parameters, flops):
    assert complexity.parameters(task_named(model)) == pytest.approx(parameters, rel=0.05)
    assert complexity.flops(task_named(model)) == pytest.approx(flops, rel=0.10)


@pytest.mark.parametrize("context", [299, 150, 3])
def test_windows_that_share_their_convolutions_equal_each_window_alone(context):
    """A softplus lets no output hide at 0 W."""
    task = Rapc(context=context, output_activation="softplus")
    network, variables, length = task.network(), random_variables(task, size=0.06), task.geometry.length
    recordings = np.random.default_rng(0).normal(size=(2, length + 36)).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(recordings, length, axis=1).reshape(-1, length)
    alone = jax.jit(partial(network.apply, train=False))(variables, windows)
    together = jax.jit(partial(network.apply, method="predict_recording"))(variables, recordings)
    for name, shared in together.items():
        np.testing.assert_allclose(shared, alone[name].reshape(2, 37, *shared.shape[2:]), rtol=1e-5)
        assert np.ptp(shared, axis=1).min() > 1e-4 * shared.max()


def test_sharing_takes_under_half_of_the_arithmetic():
    task = Rapc()
    traced = jax.make_jaxpr(task.predict)(random_variables(task), jnp.zeros((1, 599 + 511)))
    assert 2 * complexity._multiply_adds(traced.jaxpr) < 0.5 * 512 * complexity.flops(task)


def test_a_window_of_another_length_is_an_error():
    network, variables = RapcNet(5), random_variables(Rapc())
    with pytest.raises(ValueError, match=r"\[batch, 599\], not \[2, 610\].*predict_recording"):
        network.apply(variables, jnp.zeros((2, 610)), False)
    with pytest.raises(ValueError, match="599 or more"):
        network.apply(variables, jnp.zeros((2, 598)), method="predict_recording")


@pytest.mark.parametrize(
    ("output_activation", "loss_units"), [("softplus", "standardised"), ("abs", "watts"), ("straight-through", "mixed")]
)
def test_forward_pass_loss_and_gradients_agree_with_the_twin(output_activation, loss_units):
    torch = pytest.importorskip("torch")
    from tests.reference.rapc_twin import Twin, as_torch

    task = Rapc(output_activation=output_activation, loss_units=loss_units)
    variables, batch = random_variables(task, size=0.06), random_batch(task, 8)
    # An output near 0 is a difference of large sums, whose relative error depends on the processor.
    variables["params"]["appliance_branch"]["out"]["bias"] += np.float32([0.5, -0.5, 0.5, -0.5, 0.5])
    twin = Twin(task)
    twin.load_state_dict(
        as_torch({k: v for part in variables.values() for k, v in flatten_dict(part, sep=".").items()})
    )
    window_w, aggregate_w, true_w = map(torch.tensor, (batch.window_w, *(a[:, 0] for a in batch.targets[:2])))

    outputs, _ = jax.jit(task.apply)(variables, batch.window_w)
    for ours, theirs in zip((outputs["appliances"], outputs["residual"]), twin.eval()(window_w), strict=True):
        np.testing.assert_allclose(ours[:, 0], theirs.detach(), rtol=1e-4)

    differentiate = jax.jit(jax.value_and_grad(lambda *args: loss_fn(task, *args), has_aux=True))
    (value, updated), gradients = differentiate(variables["params"], variables, batch, jax.random.key(0))
    expected = twin.train().loss(window_w, aggregate_w, true_w)
    expected.backward()
    assert value == pytest.approx(expected.item(), rel=1e-5)
    np.testing.assert_allclose(updated["batch_stats"]["stem"]["norm"]["mean"], twin.stem.norm.running_mean, atol=1e-6)
    gradients = as_torch(flatten_dict(gradients, sep="."))
    for name, parameter in twin.named_parameters():
        assert (gradients[name] - parameter.grad).norm() < 5e-3 * parameter.grad.norm(), name
