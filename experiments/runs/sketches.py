"""Sketches, by which a meter's readings are recognised under any file name.

A sketch is the mean power of every five minutes, modulo 64 W. Another copy of the same readings has the same sketch,
also if it is only a part of them or was rounded when it was saved. A sketch says next to nothing about what the home
used.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from data_pipeline.recording import Recording
from experiments.storage.table_files import read_parquet, write_parquet

_FILE = "sketches.parquet"

_BLOCK_MS = 300_000
# A block's mean power is counted in steps of `_STEP_W`, and wraps round after `_STEPS` of them.
_STEP_W = 0.25
_STEPS = 256

# Two blocks agree if they lie within this many steps of each other. Unrelated blocks do so in 3.5% of cases.
_TOLERANCE_STEPS = 4
_CHANCE_OF_AGREEING = (2 * _TOLERANCE_STEPS + 1) / _STEPS
_MIN_BLOCKS = 6
# Blocks at the edge of a gap, or on another grid, differ even between copies, so only this share has to agree.
_MIN_AGREEING_SHARE = 0.3
_MAX_P_VALUE = 1e-5


def sketch(time_ms: np.ndarray, aggregate_w: np.ndarray) -> pd.Series:
    """The sketch of some readings. Its index counts the five-minute blocks since 1970."""
    mean_w = pd.Series(aggregate_w, dtype=np.float64).groupby(time_ms // _BLOCK_MS).mean()
    steps = (mean_w / _STEP_W).round() % _STEPS
    return steps.astype(np.uint8)


def _agree(first_steps: np.ndarray, second_steps: np.ndarray) -> np.ndarray:
    apart = (first_steps.astype(int) - second_steps) % _STEPS
    return np.minimum(apart, _STEPS - apart) <= _TOLERANCE_STEPS


def same_readings(first: pd.Series, second: pd.Series) -> bool | None:
    """Whether two sketches are of the same meter. The answer is None if they share too little time to tell."""
    first, second = first.align(second, join="inner")
    first_steps, second_steps = first.to_numpy(), second.to_numpy()
    # Two steady loads can agree for hours by one coincidence, so only the blocks that bring a change count.
    changed = ~_agree(first_steps[1:], first_steps[:-1])
    agrees = _agree(first_steps[1:], second_steps[1:])[changed]
    if len(agrees) < _MIN_BLOCKS:
        return None
    # The binomial probability that at least this many blocks of two unrelated meters agree.
    p_value = bdtrc(agrees.sum() - 1, len(agrees), _CHANCE_OF_AGREEING)
    return bool(agrees.mean() >= _MIN_AGREEING_SHARE and p_value < _MAX_P_VALUE)


def write_sketches(run_path: Path, splits: Mapping[str, Sequence[Recording]]) -> None:
    """Store the sketch of every house in a run's splits."""
    frames = []
    for parts in splits.values():
        for part in parts:
            steps = sketch(part.time_ms, part.aggregate_w)
            frames.append(pd.DataFrame({"house": part.house, "block": steps.index, "steps": steps.to_numpy()}))
    write_parquet(run_path / _FILE, pd.concat(frames).drop_duplicates(["house", "block"]))


def stored_sketch(run_path: Path, house: str) -> pd.Series | None:
    """The sketch that a run stored of one house. It is None for the runs of formats 1 and 2, which stored none."""
    if not (run_path / _FILE).exists():
        return None
    rows = read_parquet(run_path / _FILE)
    return rows[rows["house"] == house].set_index("block")["steps"]
