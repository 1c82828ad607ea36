"""Estimates are passed on in blocks of rows, so that a long recording is never held in memory whole."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

Block = dict[str, np.ndarray]
"""Columns of one length, by name and in this order:

- `timestamp`, in milliseconds since 1970 in UTC;
- `aggregate`, each appliance and `residual`, in watts;
- `NAME_on`, the probability that each appliance is running, if the model gives it.
"""


def probability_column(appliance: str) -> str:
    """The name of the column that holds the probability that this appliance is running."""
    return f"{appliance}_on"


def _mean_over_seeds(seed_estimates: Sequence[Mapping[str, np.ndarray]]) -> Mapping[str, np.ndarray]:
    if len(seed_estimates) == 1:
        return seed_estimates[0]
    means = {}
    for name in seed_estimates[0]:
        means[name] = np.mean([estimates[name] for estimates in seed_estimates], axis=0)
    return means


def make_block(
    appliances: Sequence[str],
    time_ms: Int[np.ndarray, " rows"],
    aggregate_w: Float[np.ndarray, " rows"],
    seed_estimates: Sequence[Mapping[str, np.ndarray]],
) -> Block:
    """The block for these samples, which averages the estimates of a model's seeds.

    Each seed gives `appliances`, which is [rows, appliances] in watts. It may also give `residual`, which is [rows] in
    watts, and the probabilities `on`, which are [rows, appliances].
    """
    estimates = _mean_over_seeds(seed_estimates)
    appliance_w = estimates["appliances"]

    block = {"timestamp": time_ms, "aggregate": aggregate_w}
    for column, name in enumerate(appliances):
        block[name] = appliance_w[:, column]
    if "residual" in estimates:
        block["residual"] = estimates["residual"]
    else:
        block["residual"] = np.maximum(aggregate_w - appliance_w.sum(axis=1), 0)
    if "on" in estimates:
        for column, name in enumerate(appliances):
            block[probability_column(name)] = estimates["on"][:, column]
    return block


def select_rows(block: Block, is_kept: Bool[np.ndarray, " rows"]) -> Iterator[Block]:
    """Yields a block of the rows that are kept, or nothing if there are none, so that no block is ever empty."""
    if not is_kept.any():
        return
    if is_kept.all():
        yield block
    else:
        yield {name: values[is_kept] for name, values in block.items()}
