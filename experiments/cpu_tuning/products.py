"""Matrix products with fast gradients. XLA's fast CPU kernel does not take a transposed left operand."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

# A matrix of at most this many columns is transposed faster by a product with the identity than by a copy.
NARROW_COLUMNS = 128


def transposed(matrix: Float[Array, "rows columns"]) -> Float[Array, "columns rows"]:
    """`matrix.T`, laid out anew in memory, in a way that XLA cannot merge into the next product."""
    columns = matrix.shape[1]
    if columns > NARROW_COLUMNS:
        return lax.optimization_barrier(matrix.T)
    identity = jnp.eye(columns, dtype=matrix.dtype)
    return lax.dot_general(identity, matrix, dimension_numbers=(((1,), (1,)), ((), ())))


def transposed_product(left: Float[Array, "rows m"], right: Float[Array, "rows n"]) -> Float[Array, "m n"]:
    """`left.T @ right`, computed by transposing whichever of the two is narrower."""
    if left.shape[1] <= right.shape[1]:
        return transposed(left) @ right
    return lax.optimization_barrier(transposed(right) @ left).T


@jax.custom_vjp
def product(rows: Float[Array, "rows inputs"], kernel: Float[Array, "inputs outputs"]) -> Float[Array, "rows outputs"]:
    """`rows @ kernel`."""
    return rows @ kernel


def _product_forward(rows: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return rows @ kernel, (rows, kernel)


def _product_backward(residuals: tuple[Array, Array], output_grad: Array) -> tuple[Array, Array]:
    rows, kernel = residuals
    return output_grad @ kernel.T, transposed_product(rows, output_grad)


product.defvjp(_product_forward, _product_backward)


def _dot_general(rows: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    return product(rows, kernel)


def dense_with_fast_gradients(layer: nn.Dense, plain: Callable[..., Array], inputs: Array) -> Array:
    """A dense layer over every time step, as one product of matrices. Any other use stays as it is."""
    if inputs.ndim < 3 or layer.dot_general or layer.dot_general_cls:
        return plain(inputs)
    unbound, variables = layer.unbind()
    rows = inputs.reshape(-1, inputs.shape[-1])
    outputs: Any = unbound.clone(dot_general=_dot_general).apply(variables, rows)
    return outputs.reshape(*inputs.shape[:-1], layer.features)
