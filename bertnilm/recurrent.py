"""GRU and LSTM layers (section 3.2), with two bias vectors a gate as in the authors' network."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn.initializers import Initializer

from bertnilm import layers
from rapc.layers import Linear, tuned_for_cpu

Cell = Literal["gru", "lstm"]
State = tuple[Array, ...]
Gates = list[Array]

# One time step is too little work for an accelerator, so a pass of its loop takes this many.
UNROLL = 8


def gru_cell(state: State, from_input: Gates, from_state: Gates) -> State:
    (h,) = state
    (x_reset, x_update, x_new), (h_reset, h_update, h_new) = from_input, from_state
    new = jnp.tanh(x_new + nn.sigmoid(x_reset + h_reset) * h_new)
    return (new + nn.sigmoid(x_update + h_update) * (h - new),)


def lstm_cell(state: State, from_input: Gates, from_state: Gates) -> State:
    admit, forget, new, emit = map(jnp.add, from_input, from_state)
    memory = nn.sigmoid(forget) * state[1] + nn.sigmoid(admit) * jnp.tanh(new)
    return nn.sigmoid(emit) * jnp.tanh(memory), memory


# The step, the number of gates and the number of state vectors.
_CELLS = {"gru": (gru_cell, 3, 1), "lstm": (lstm_cell, 4, 2)}


class Direction(nn.Module):
    """One pass over [time, batch, any]. The input's projection is made outside the loop."""

    width: int
    cell: str
    reverse: bool
    initial: Initializer

    @nn.compact
    def __call__(self, x: Array) -> Array:
        cell, gates, states = _CELLS[self.cell]
        kernel = self.param("state_kernel", self.initial, (self.width, gates * self.width))
        bias = self.param("state_bias", self.initial, (gates * self.width,))

        def step(state: State, from_input: Gates) -> tuple[State, Array]:
            state = cell(state, from_input, jnp.split(state[0] @ kernel + bias[None], gates, -1))
            return state, state[0]

        # Saving the product alone, and working the gates out again, halves what the backward pass stores.
        step = jax.checkpoint(step, prevent_cse=False, policy=jax.checkpoint_policies.dots_saveable)
        start = (jnp.zeros((x.shape[1], self.width), x.dtype),) * states
        # A CPU vectorises the step only if each gate's input is an array of its own.
        projected = Linear(gates * self.width, self.initial, gates, name="input")(x)
        return lax.scan(step, start, projected, reverse=self.reverse, unroll=1 if tuned_for_cpu() else UNROLL)[1]


class Recurrent(nn.Module):
    """Equation 3: [batch, time, any] to [batch, time, width], or twice the width in both directions."""

    width: int
    bidirectional: bool
    cell: Cell = "gru"
    initial: Initializer = layers.initial

    @nn.compact
    def __call__(self, x: Array) -> Array:
        names = ("forward", "backward") if self.bidirectional else ("forward",)
        passes = [
            Direction(self.width, self.cell, name == "backward", self.initial, name=name)(x.swapaxes(0, 1))
            for name in names
        ]
        return jnp.concatenate(passes, axis=-1).swapaxes(0, 1)
