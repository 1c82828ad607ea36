import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from data_pipeline.scaling import Scaling
from experiments.engine.step import loss
from experiments.evaluation import complexity
from experiments.tasks import task_named
from experiments.tasks.rapc import Rapc
from rapc import layers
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


@pytest.mark.parametrize(
    ("length", "channels", "taps", "stride", "dilation"),
    [(11, 3, 7, 2, 1), (12, 3, 8, 2, 1), (9, 2, 3, 1, 4), (10, 1, 4, 1, 1), (10, 3, 1, 2, 1), (12, 2, 2, 4, 1)],
)
def test_the_convolution_and_its_gradients_equal_jaxs_own(length, channels, taps, stride, dilation):
    def plain(x, kernel, stride, dilation):
        return jax.lax.conv_general_dilated(x, kernel, (stride,), "SAME", None, (dilation,), ("NWC", "WIO", "NWC"))

    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2, length, channels)), rng.normal(size=(taps, channels, 4))
    ours, theirs = (
        jax.jit(jax.value_and_grad(lambda x, w, f=f: jnp.sin(f(x, w, stride, dilation)).sum(), (0, 1)))(*inputs)
        for f in (layers.conv, plain)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, theirs)


@pytest.mark.parametrize("context", [299, 150, 3])
def test_windows_that_share_their_convolutions_equal_each_window_alone(context):
    """A softplus lets no output hide at 0 W."""
    task = Rapc(context=context, output_activation="softplus")
    apply, variables = jax.jit(task.apply), random_variables(task, size=0.06)
    row_w = np.random.default_rng(0).gamma(1, 700, task.geometry.length + 36).astype(np.float32)
    alone = apply(variables, np.lib.stride_tricks.sliding_window_view(row_w, task.geometry.length))[0]
    for name, shared in apply(variables, row_w[None])[0].items():
        np.testing.assert_allclose(shared[0], alone[name][:, 0], rtol=1e-5)
        assert np.ptp(shared[0], axis=0).min() > 1e-4 * shared.max()


def test_dropout_drops_its_share_with_no_pattern():
    first, second = (np.array(layers.dropout(jnp.ones((500, 512)), 0.1, jax.random.key(k))) for k in (0, 1))
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.003) and first.mean() == pytest.approx(1, abs=0.003)
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01


@pytest.mark.parametrize(
    ("output_activation", "loss_units"), [("softplus", "standardised"), ("abs", "watts"), ("straight-through", "mixed")]
)
def test_forward_pass_loss_and_gradients_agree_with_the_twin(output_activation, loss_units):
    torch = pytest.importorskip("torch")
    from tests.reference.rapc_twin import Twin, as_torch

    task = Rapc(output_activation=output_activation, loss_units=loss_units)
    variables, batch = random_variables(task, size=0.06), random_batch(task, 8)
    twin = Twin(task)
    twin.load_state_dict(
        as_torch({k: v for part in variables.values() for k, v in flatten_dict(part, sep=".").items()})
    )
    window_w, aggregate_w, true_w = map(torch.tensor, (batch.window_w, *(a[:, 0] for a in batch.targets[:2])))

    outputs, _ = jax.jit(task.apply)(variables, batch.window_w)
    for ours, theirs in zip((outputs["appliances"], outputs["residual"]), twin.eval()(window_w), strict=True):
        np.testing.assert_allclose(ours[:, 0], theirs.detach(), rtol=1e-4)

    differentiate = jax.jit(jax.value_and_grad(lambda *args: loss(task, *args), has_aux=True))
    (value, updated), gradients = differentiate(variables["params"], variables, batch, jax.random.key(0))
    expected = twin.train().loss(window_w, aggregate_w, true_w)
    expected.backward()
    assert value == pytest.approx(expected.item(), rel=1e-5)
    np.testing.assert_allclose(updated["batch_stats"]["stem"]["norm"]["mean"], twin.stem.norm.running_mean, atol=1e-6)
    gradients = as_torch(flatten_dict(gradients, sep="."))
    for name, parameter in twin.named_parameters():
        assert (gradients[name] - parameter.grad).norm() < 5e-3 * parameter.grad.norm(), name
