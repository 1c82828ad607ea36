"""`map_windows` against the same function on each window, for networks that it was not written for."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rapc.layers import map_windows

LENGTH = 23


class RandomNet(nn.Module):
    """Convolutions of random sizes and paddings, between operations that can and that cannot be shared."""

    seed: int

    @nn.compact
    def __call__(self, window):
        rng = np.random.default_rng(self.seed)
        between = [nn.gelu, nn.relu, jnp.tanh, lambda x: x * x + 1, lambda x: x - x.mean(axis=1, keepdims=True)]
        x = (window / 2)[..., None]
        for _ in range(3):
            size, stride, dilation = (int(rng.integers(1, most + 1)) for most in (4, 2, 2))
            fits = x.shape[1] > size * dilation
            padding = rng.choice(["SAME", "VALID", "CAUSAL"], p=[0.6, 0.3, 0.1]) if fits else "SAME"
            x = nn.Conv(2, size, stride, str(padding), kernel_dilation=dilation, bias_init=nn.initializers.ones)(x)
            x = between[rng.integers(len(between))](x) + nn.Conv(2, int(rng.integers(1, 5)))(x)
        return {"all": x, "first": x[:, 0]}


@pytest.mark.parametrize("seed", range(12))
def test_any_network_gives_what_it_gives_window_by_window(seed):
    recording = np.random.default_rng(seed).normal(size=LENGTH + 6).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(recording, LENGTH)

    @jax.jit
    def both_ways(recording, windows):
        expected, variables = RandomNet(seed).init_with_output(jax.random.key(0), windows)
        return expected, map_windows(lambda window: RandomNet(seed).apply(variables, window), recording, LENGTH)

    expected, shared = both_ways(recording, windows)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5), expected, shared)
    assert np.ptp(expected["all"], axis=0).max() > 0.01


def test_derivatives_follow_custom_rules():
    """A ReLU's rule gives 0 at 0, where the maximum that it is made of gives a half."""

    def total(recording, scale):
        return map_windows(lambda window: nn.relu(scale * window), recording, 3).sum()

    on_recording, on_scale = jax.grad(total, (0, 1))(jnp.array([0.0, 1, 0, 2, -1]), 1.0)
    assert on_recording.tolist() == [0, 2, 0, 2, 0] and on_scale == 6
