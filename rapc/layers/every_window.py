"""A function of windows, evaluated on every window of a recording without repeating the work that they share.

The function is traced to a jaxpr, which is then evaluated on `Sliding` values. Convolutions and elementwise operations
keep the sharing. Any other operation gets the windows as an ordinary array, so the result is right for every network,
and a network need not be written twice.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.core import eval_jaxpr
from jax.extend import core
from jaxtyping import Float, PyTree

from rapc.layers.sliding import Sliding, map_positions

ELEMENTWISE = frozenset(
    {"add", "sub", "mul", "div", "neg", "max", "min", "integer_pow", "exp", "tanh", "logistic", "convert_element_type"}
)
RESHAPES = frozenset({"reshape", "broadcast_in_dim"})
# For each primitive that only calls another jaxpr, the parameter that holds it.
CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
CHANNELS_LAST = lax.ConvDimensionNumbers(lhs_spec=(0, 2, 1), rhs_spec=(2, 1, 0), out_spec=(0, 2, 1))


def map_windows(function: Callable[[Array], PyTree], recording: Float[Array, "time"], length: int) -> PyTree:
    """`function(windows)`, where `windows[w]` is `recording[w : w + length]` for every `w` that fits."""
    count = len(recording) - length + 1
    if count == 1:
        return function(recording[None])
    all_windows = jax.ShapeDtypeStruct((count, length), recording.dtype)
    traced, output_shapes = jax.make_jaxpr(function, return_shape=True)(all_windows)
    jaxpr = traced.jaxpr

    def window_by_window(constants: list[Array], recording: Array) -> list[Array]:
        windows = recording[np.add.outer(np.arange(count), np.arange(length))]
        return eval_jaxpr(jaxpr, constants, windows)

    @jax.custom_jvp
    def shared(constants: list[Array], recording: Array) -> list[Array]:
        outputs = _evaluate(jaxpr, constants, [Sliding.over(recording[:, None], length)])
        return list(map(_as_array, outputs, jaxpr.outvars, strict=True))

    # The evaluation below does not follow custom derivative rules, such as a ReLU's, so derivatives do not use it.
    shared.defjvp(partial(jax.jvp, window_by_window))
    outputs = shared(list(traced.consts), recording)
    return jax.tree.unflatten(jax.tree.structure(output_shapes), outputs)


def _evaluate(jaxpr: Any, constants: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    """The outputs of a jaxpr, some of whose arguments are `Sliding`."""
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, core.Literal) else values[variable]

    for equation in jaxpr.eqns:
        results = _evaluate_equation(equation, [read(variable) for variable in equation.invars])
        values.update(zip(equation.outvars, results, strict=True))
    return [read(variable) for variable in jaxpr.outvars]


def _evaluate_equation(equation: Any, operands: list[Any]) -> list[Any]:
    name, params = equation.primitive.name, equation.params
    bind = partial(equation.primitive.bind, **params)
    if name in CALLS:
        called = params[CALLS[name]]
        return _evaluate(called.jaxpr, called.consts, operands)
    if name in ELEMENTWISE and _line_up(operands):
        return [map_positions(bind, *operands)]
    if name in RESHAPES and _adds_channel_axis(equation, operands[0]):
        return [operands[0]]
    if name == "conv_general_dilated" and _is_plain_convolution(params, *operands):
        windows, kernel = operands
        (stride,), (dilation,), (padding,) = params["window_strides"], params["rhs_dilation"], params["padding"]
        return [windows.conv(kernel, stride, dilation, (int(padding[0]), int(padding[1])), params["precision"])]
    result = bind(*map(_as_array, operands, equation.invars, strict=True))
    return result if equation.primitive.multiple_results else [result]


def _as_array(value: Any, variable: Any) -> Any:
    if isinstance(value, Sliding):
        return value.positions(0, value.length).reshape(variable.aval.shape)
    return value


def _line_up(operands: list[Any]) -> bool:
    """Whether the operands are windows of one length and stride, and values that depend on the channel at most."""
    layouts = {(operand.length, operand.total_stride) for operand in operands if isinstance(operand, Sliding)}
    other_shapes = [np.shape(operand) for operand in operands if not isinstance(operand, Sliding)]
    return len(layouts) == 1 and all(shape == () or shape[:-1] == (1, 1) for shape in other_shapes)


def _adds_channel_axis(equation: Any, operand: Any) -> bool:
    """Whether this is `windows[..., None]`. A `Sliding` has that axis from the start."""
    keeps_order = equation.params.get("dimensions") is None
    return isinstance(operand, Sliding) and keeps_order and equation.outvars[0].aval.shape == operand.shape


def _is_plain_convolution(params: dict[str, Any], windows: Any, kernel: Any) -> bool:
    return (
        isinstance(windows, Sliding)
        and not isinstance(kernel, Sliding)
        and params["dimension_numbers"] == CHANNELS_LAST
        and params["lhs_dilation"] == (1,)
        and params["feature_group_count"] == params["batch_group_count"] == 1
        and params["preferred_element_type"] is None
        and min(params["padding"][0]) >= 0
    )
