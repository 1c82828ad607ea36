"""Parameters, FLOPs, memory and latency, measured by the protocol of RAPC-Net's section 4.6."""

import math
from functools import cache, partial
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from data_pipeline.windows import Batch, Targets
from experiments.engine.devices import Spread
from experiments.engine.members import stack
from experiments.engine.state import start
from experiments.engine.step import compile_steps
from experiments.engine.task import Task

TRAINING_STEPS = 10
WARM_UP_PASSES = 50
# The share of a large matrix product's speed that RAPC-Net and GRU+BERT reach on a CPU.
_EFFICIENCY = 0.45


def _variable_shapes(task: Task) -> Any:
    return jax.eval_shape(task.init, jax.random.key(0))


def parameters(task: Task) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(_variable_shapes(task)["params"]))


def _multiply_adds(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name == "dot_general":
            left = equation.invars[0].aval.shape
            total += equation.outvars[0].aval.size * math.prod(left[axis] for axis in params["dimension_numbers"][0][0])
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            total += (
                equation.outvars[0].aval.size * kernel.size // kernel.shape[params["dimension_numbers"].rhs_spec[0]]
            )
        inner = sum(map(_multiply_adds, core.jaxprs_in_params(params)))
        total += inner * (params["length"] if name == "scan" else 1)
    return total


def flops(task: Task) -> int:
    """One window's forward pass, at two per multiply-add. XLA's own count takes a loop's body only once."""
    traced = jax.make_jaxpr(task.apply)(_variable_shapes(task), jnp.zeros((1, task.training_geometry.length)))
    return 2 * _multiply_adds(traced.jaxpr)


def _peak_mb(compiled: Any) -> float:
    """XLA lays out all of a call's memory when it compiles, so its plan is the peak."""
    plan = compiled.memory_analysis()
    held = plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
    return (held + plan.temp_size_in_bytes) / 1e6


def training_memory_mb(task: Task) -> float:
    """Weights, optimiser, batches and scratch memory of one seed, over ten steps."""
    numbers = jax.tree.map(np.float32, task.numbers())
    states = jax.eval_shape(jax.vmap(partial(start, task)), *stack([(np.uint32(0), numbers)]))
    lead = (1, TRAINING_STEPS, task.batch_size)
    watts = np.zeros((*lead, task.training_geometry.span, len(task.scaling.appliances)), np.float32)
    batches = Batch(
        np.zeros((*lead, task.training_geometry.length), np.float32),
        Targets(watts[..., 0], watts, watts > 0, watts > 0),
    )
    return _peak_mb(compile_steps(task, 1, Spread([0]), states, batches))


def _milliseconds(function: Any, arguments: tuple, warm_up: int, passes: int) -> float:
    for _ in range(warm_up):
        jax.block_until_ready(function(*arguments))
    began = perf_counter()
    for _ in range(passes):
        jax.block_until_ready(function(*arguments))
    return (perf_counter() - began) / passes * 1000


def inference(task: Task, passes: int) -> dict[str, float]:
    """Memory and mean latency for one window at a time."""
    arguments = jax.jit(task.init)(jax.random.key(0)), jnp.full((1, task.geometry.length), 500.0)
    compiled = (
        jax.jit(lambda variables, window_w: task.estimate(task.apply(variables, window_w)[0], window_w))
        .lower(*arguments)
        .compile()
    )
    latency_ms = _milliseconds(compiled, arguments, min(WARM_UP_PASSES, passes), passes)
    return {"inference_mb": _peak_mb(compiled), "latency_ms": latency_ms}


@cache
def _flops_per_s() -> float:
    square = jnp.ones((1024, 1024))
    return _EFFICIENCY * 2 * 1024**3 / (_milliseconds(jax.jit(jnp.matmul), (square, square), 3, 20) / 1000)


def estimated_s(task: Task, trained_windows: int, predicted_windows: int) -> float:
    """A rough time on this device. A training pass costs three forward passes."""
    return flops(task) * (3 * trained_windows + predicted_windows) / _flops_per_s()
