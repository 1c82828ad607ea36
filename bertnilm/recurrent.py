"""GRU and LSTM layers (section 3.2).

Each gate has two bias vectors, one for the input and one for the hidden state, as in PyTorch and so in the authors'
network. Flax's own cells have fewer.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn.initializers import Initializer
from jaxtyping import Float

from bertnilm.layers import WEIGHT_INIT

CellName = Literal["gru", "lstm"]
Carry = tuple[Float[Array, "batch width"], ...]
"""The hidden state and, for an LSTM, the cell state."""
Gates = list[Float[Array, "batch width"]]
"""One affine projection for each gate, before its activation."""


def gru_step(carry: Carry, from_input: Gates, from_hidden: Gates) -> Carry:
    """h' = (1 - z) n + z h, with the reset gate r, the update gate z and the candidate n = tanh(Wx + r Uh)."""
    (hidden,) = carry
    input_reset, input_update, input_candidate = from_input
    hidden_reset, hidden_update, hidden_candidate = from_hidden
    reset_gate = nn.sigmoid(input_reset + hidden_reset)
    update_gate = nn.sigmoid(input_update + hidden_update)
    candidate = jnp.tanh(input_candidate + reset_gate * hidden_candidate)
    return (candidate + update_gate * (hidden - candidate),)


def lstm_step(carry: Carry, from_input: Gates, from_hidden: Gates) -> Carry:
    """c' = f c + i g and h' = o tanh(c'), with the input, forget, cell and output gates i, f, g and o."""
    _, cell_state = carry
    input_gate, forget_gate, cell_gate, output_gate = map(jnp.add, from_input, from_hidden, strict=True)
    cell_state = nn.sigmoid(forget_gate) * cell_state + nn.sigmoid(input_gate) * jnp.tanh(cell_gate)
    hidden = nn.sigmoid(output_gate) * jnp.tanh(cell_state)
    return hidden, cell_state


class Cell(NamedTuple):
    step: Callable[[Carry, Gates, Gates], Carry]
    gates: int
    carried_states: int


CELLS = {"gru": Cell(gru_step, gates=3, carried_states=1), "lstm": Cell(lstm_step, gates=4, carried_states=2)}


class RecurrentPass(nn.Module):
    """One pass through time, forwards or in reverse, which returns the hidden state at every step."""

    width: int
    cell: CellName
    reverse: bool
    weight_init: Initializer
    remat: bool = False
    """Keep only each step's matrix product for the backward pass, and compute its gates again."""

    @nn.compact
    def __call__(self, x: Float[Array, "time batch channels"]) -> Float[Array, "time batch width"]:
        cell = CELLS[self.cell]
        features = cell.gates * self.width
        kernel = self.param("state_kernel", self.weight_init, (self.width, features))
        bias = self.param("state_bias", self.weight_init, (features,))

        def step(carry: Carry, from_input: Gates) -> tuple[Carry, Array]:
            from_hidden = jnp.split(carry[0] @ kernel + bias[None], cell.gates, axis=-1)
            carry = cell.step(carry, from_input, from_hidden)
            return carry, carry[0]

        if self.remat:
            step = jax.checkpoint(step, prevent_cse=False, policy=jax.checkpoint_policies.dots_saveable)

        # The input's projection does not depend on the hidden state, so it is computed for all time steps at once.
        projected = nn.Dense(features, kernel_init=self.weight_init, bias_init=self.weight_init, name="input")(x)
        from_inputs = jnp.split(projected, cell.gates, axis=-1)
        zeros = jnp.zeros((x.shape[1], self.width), x.dtype)
        _, hidden = lax.scan(step, (zeros,) * cell.carried_states, from_inputs, reverse=self.reverse)
        return hidden


class Recurrent(nn.Module):
    """Equation 3: a GRU or an LSTM. A bidirectional one joins its two passes, and so gives twice the width."""

    width: int
    bidirectional: bool
    cell: CellName = "gru"
    weight_init: Initializer = WEIGHT_INIT

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch time features"]:
        x = x.swapaxes(0, 1)
        hidden = RecurrentPass(self.width, self.cell, reverse=False, weight_init=self.weight_init, name="forward")(x)
        if self.bidirectional:
            backward = RecurrentPass(self.width, self.cell, reverse=True, weight_init=self.weight_init, name="backward")
            hidden = jnp.concatenate([hidden, backward(x)], axis=-1)
        return hidden.swapaxes(0, 1)
