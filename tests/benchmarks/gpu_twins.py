"""The PyTorch twins' train step at its fastest on a GPU: compiled, with fused Adam, replayed as one CUDA graph."""

from functools import partial

import torch

from tests.benchmarks.timing import race
from tests.making import random_batch
from tests.reference import bert_twin, rapc_twin

WARM_UP_STEPS = 3
TIMED_STEPS = 20
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def _twin_and_loss(task):
    """A new twin, and its loss on one batch that lies on the device."""
    batch = random_batch(task, task.recipe.batch_size)
    window_w, aggregate_w, true_w, on = (torch.tensor(a, device=DEVICE) for a in (batch.window_w, *batch.targets[:3]))
    if task.geometry.span == 1:
        twin = rapc_twin.Twin(task).to(DEVICE)
        return twin, lambda: twin.loss(window_w, aggregate_w[:, 0], true_w[:, 0])
    twin = bert_twin.Twin(task).to(DEVICE)

    def masked_loss():
        masked, chosen = bert_twin.mask(twin.standardise(window_w))
        return twin.fixed_shape_loss(masked, true_w[..., 0], on[..., 0], chosen)

    return twin, masked_loss


def _train_step(task, compiled):
    twin, loss = _twin_and_loss(task)
    loss = torch.compile(loss) if compiled else loss
    optimiser = torch.optim.Adam(twin.parameters(), task.recipe.learning_rate, fused=True, capturable=DEVICE == "cuda")

    def step():
        optimiser.zero_grad()
        with torch.autocast(
            DEVICE, torch.bfloat16, enabled=task.execution.precision == "bfloat16", cache_enabled=False
        ):
            value = loss()
        value.backward()
        optimiser.step()

    return step


def _warm_up(step):
    """PyTorch asks that a step runs on a side stream before it is captured."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def _step_s(step, rounds):
    if DEVICE == "cpu":
        return race([step], rounds)[0]
    # cuDNN chooses its kernels now, while this process has the device to itself.
    torch.backends.cudnn.benchmark = True
    _warm_up(step)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay():
        for _ in range(TIMED_STEPS):
            graph.replay()
        torch.cuda.synchronize()

    return race([replay], rounds)[0] / TIMED_STEPS


def prepare(model, task, rounds, compile):
    """One seed's step, with and without `torch.compile`."""
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = task.execution.precision != "float32"
    torch.backends.cudnn.benchmark = True
    steps = {"eager": _train_step(task, compiled=False)}
    if compile:
        steps["compiled"] = _train_step(task, compiled=True)
        if DEVICE == "cuda":
            _warm_up(steps["compiled"])
    return {
        (model, task.execution.precision, f"PyTorch, {way}"): partial(_step_s, step, rounds)
        for way, step in steps.items()
    }
