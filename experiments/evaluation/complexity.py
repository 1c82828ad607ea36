"""A model's parameters, FLOPs, memory and latency, measured by the protocol of RAPC-Net's section 4.6."""

import math
from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from data_pipeline.windows import Batch, Targets
from experiments.engine.forward import Weights, estimates
from experiments.engine.members import Member, stack
from experiments.engine.sharding import MemberSharding
from experiments.engine.state import init_state
from experiments.engine.task import Task
from experiments.engine.trainer import compile_steps

TRAINING_STEPS = 10
WARM_UP_PASSES = 50
FLOPS_PER_MULTIPLY_ADD = 2
# A training pass costs about as much as this many forward passes.
TRAINING_COST = 3
# RAPC-Net and GRU+BERT reach about this share of a large matrix product's speed on a CPU.
EFFICIENCY = 0.45
LARGE_MATRIX_SIZE = 1024


def parameters(task: Task) -> int:
    """The number of trainable parameters."""
    return sum(leaf.size for leaf in jax.tree.leaves(task.variable_shapes()["params"]))


def _own_multiply_adds(equation: Any) -> int:
    """The multiply-adds of one product or convolution, and 0 for any other operation."""
    if equation.primitive.name == "dot_general":
        left, (output,) = equation.invars[0], equation.outvars
        (summed_axes, _), _ = equation.params["dimension_numbers"]
        return output.aval.size * math.prod(left.aval.shape[axis] for axis in summed_axes)
    if equation.primitive.name == "conv_general_dilated":
        kernel, (output,) = equation.invars[1], equation.outvars
        features = kernel.aval.shape[equation.params["dimension_numbers"].rhs_spec[0]]
        # A transposed convolution spreads its input out with zeros, which do not count.
        spread = math.prod(equation.params["lhs_dilation"])
        return output.aval.size * kernel.aval.size // (features * spread)
    return 0


def _multiply_adds(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        repeats = equation.params["length"] if equation.primitive.name == "scan" else 1
        inner = sum(_multiply_adds(inner_jaxpr) for inner_jaxpr in core.jaxprs_in_params(equation.params))
        total += _own_multiply_adds(equation) + repeats * inner
    return total


def flops(task: Task) -> int:
    """The FLOPs of one window's forward pass through the plain network. XLA's own count takes a loop's body once."""
    window_w = jnp.zeros((1, task.training_geometry.length))
    traced = jax.make_jaxpr(task.apply)(task.variable_shapes(), window_w)
    return FLOPS_PER_MULTIPLY_ADD * _multiply_adds(traced.jaxpr)


def _peak_mb(compiled: Any) -> float:
    """XLA lays out all of a call's memory when it compiles, so its plan gives the peak."""
    plan = compiled.memory_analysis()
    held_bytes = plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
    return (held_bytes + plan.temp_size_in_bytes) / 1e6


def training_memory_mb(task: Task) -> float:
    """The weights, optimiser, batches and scratch memory of one seed, over ten steps."""
    seeds, hparams = np.zeros(1, np.uint32), stack([Member(0).all_hparams(task)])
    states = jax.eval_shape(jax.vmap(partial(init_state, task)), seeds, hparams)

    geometry = task.training_geometry
    batch_shape = (1, TRAINING_STEPS, task.recipe.batch_size)
    window_w = np.zeros((*batch_shape, geometry.length), np.float32)
    appliance_w = np.zeros((*batch_shape, geometry.span, len(task.scaling.appliances)), np.float32)
    flags = np.zeros(appliance_w.shape, bool)
    batches = Batch(window_w, Targets(appliance_w[..., 0], appliance_w, on=flags, known=flags))
    return _peak_mb(compile_steps(task, 1, MemberSharding([0]), states, batches))


def _mean_s(call: Callable[[], Any], warm_up: int, passes: int) -> float:
    for _ in range(warm_up):
        jax.block_until_ready(call())
    began = perf_counter()
    for _ in range(passes):
        jax.block_until_ready(call())
    return (perf_counter() - began) / passes


def inference(task: Task, passes: int) -> dict[str, float]:
    """The memory and the mean latency of predicting one window at a time."""
    weights: Weights = (jax.jit(task.init)(jax.random.key(0)), {})
    window_w = jnp.full((1, task.geometry.length), task.scaling.aggregate_mean_w)
    compiled = jax.jit(partial(estimates, task)).lower(weights, window_w).compile()
    latency_s = _mean_s(partial(compiled, weights, window_w), min(WARM_UP_PASSES, passes), passes)
    return {"inference_mb": _peak_mb(compiled), "latency_ms": 1000 * latency_s}


@cache
def _flops_per_s() -> float:
    matrix = jnp.ones((LARGE_MATRIX_SIZE, LARGE_MATRIX_SIZE))
    product_s = _mean_s(partial(jax.jit(jnp.matmul), matrix, matrix), warm_up=3, passes=20)
    return EFFICIENCY * FLOPS_PER_MULTIPLY_ADD * LARGE_MATRIX_SIZE**3 / product_s


def estimated_s(task: Task, trained_windows: int, predicted_windows: int) -> float:
    """A rough time on this device for training on some windows and predicting others."""
    return flops(task) * (TRAINING_COST * trained_windows + predicted_windows) / _flops_per_s()
