"""Estimates are passed on in blocks of rows, so that a long recording is never held in memory whole."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

Block = dict[str, np.ndarray]
"""Columns of one length, by name and in this order:

- `timestamp`, in milliseconds since 1970 in UTC;
- `aggregate` and each appliance, in watts;
- `always_on`, the base load in watts, once a `Breakdown` has split it off;
- `residual`, in watts;
- `NAME_on`, the probability that each appliance is running, if the model gives it;
- `NAME doubt`, the model's doubt about each appliance in watts, if it gives that. It is never written out.
"""

ALWAYS_ON = "always_on"
# No appliance's name holds a space, so no other column can end like this.
_DOUBT_ENDING = " doubt"


def probability_column(appliance: str) -> str:
    """The name of the column that holds the probability that this appliance is running."""
    return f"{appliance}_on"


def doubt_column(appliance: str) -> str:
    """The name of the column that holds the model's doubt about this appliance."""
    return appliance + _DOUBT_ENDING


def output_columns(block: Block, probabilities: bool) -> list[str]:
    """The names of the block's columns that are written out, with or without the probabilities."""
    names = [name for name in block if not name.endswith(_DOUBT_ENDING)]
    return names if probabilities else names[: names.index("residual") + 1]


def unexplained_w(
    aggregate_w: Float[np.ndarray, " rows"], parts_w: Iterable[Float[np.ndarray, " rows"]]
) -> Float[np.ndarray, " rows"]:
    """What these parts leave of the aggregate. It is 0 W where they add up to more."""
    return np.maximum(aggregate_w - sum(parts_w), 0)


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
    watts, and the probabilities `on` and the `doubt` in watts, which are both [rows, appliances].
    """
    estimates = _mean_over_seeds(seed_estimates)
    # This is [appliances, rows]. One copy makes each column contiguous for all the passes over it that follow.
    appliance_w = np.ascontiguousarray(estimates["appliances"].T)

    block = {"timestamp": time_ms, "aggregate": aggregate_w}
    block.update(zip(appliances, appliance_w, strict=True))
    if "residual" in estimates:
        block["residual"] = estimates["residual"]
    else:
        block["residual"] = unexplained_w(aggregate_w, appliance_w)
    for output, column_of in (("on", probability_column), ("doubt", doubt_column)):
        if output in estimates:
            block.update(zip(map(column_of, appliances), estimates[output].T, strict=True))
    return block


def select_rows(block: Block, is_kept: Bool[np.ndarray, " rows"]) -> Iterator[Block]:
    """Yields a block of the rows that are kept, or nothing if there are none, so that no block is ever empty."""
    if not is_kept.any():
        return
    if is_kept.all():
        yield block
    else:
        yield {name: values[is_kept] for name, values in block.items()}
