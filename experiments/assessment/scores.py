"""Runs every test on one set of weights, and gathers the numbers in one frame."""

from collections.abc import Callable, Iterator, Sequence

import pandas as pd

from data_pipeline.progress import Progress
from data_pipeline.recording import Recording
from experiments.assessment.accuracy import accuracy, always_off, as_means
from experiments.assessment.energy import energy, false_energy
from experiments.assessment.estimates import Estimated, estimate
from experiments.assessment.robustness import is_long_enough, robustness
from experiments.assessment.simulated import simulated_scores
from experiments.inference import adaptation, shipped
from experiments.inference.model import Model
from experiments.storage.predictions import ALWAYS_OFF

COLUMNS = ["set", "test", "houses", "model", "load", "appliance", "metric", "value"]
AS_TRAINED = "as trained"
ADAPTED = "adapted"


def pools(homes: Sequence[Recording]) -> dict[str, list[int]]:
    """The indices of the homes that are scored together, by name: each table alone, and a data set's houses as one."""
    indices_by_key: dict[str, list[int]] = {}
    for index, home in enumerate(homes):
        dataset = home.house.partition("/")[0]
        key = home.house if dataset == "table" else dataset
        indices_by_key.setdefault(key, []).append(index)
    return {_name([homes[index] for index in indices]): indices for indices in indices_by_key.values()}


def _name(homes: Sequence[Recording]) -> str:
    return " ".join(dict.fromkeys(home.house.removeprefix("table/") for home in homes))


def _estimates(
    model: Model, homes: Sequence[Recording], adapts: bool, progress: Progress
) -> Iterator[tuple[str, list[Estimated]]]:
    """The estimates as trained and then, if any home is long enough, those after adapting to each such home."""
    yield AS_TRAINED, [estimate(model, home) for home in homes]
    is_adapted = [adapts and home.days >= adaptation.MIN_DAYS for home in homes]
    if not any(is_adapted):
        return
    estimated = []
    for home, adapts_here in zip(homes, is_adapted, strict=True):
        home_model = adaptation.adapt(model, home, progress=progress) if adapts_here else model
        estimated.append(estimate(home_model, home))
    yield ADAPTED, estimated


def _pool_scores(
    model: Model, homes: Sequence[Recording], slow_homes: Sequence[Recording], adapts: bool, progress: Progress
) -> pd.DataFrame:
    """The accuracy and the energy of one pool. Any `slow_homes` are the same homes at the slow sets' period."""
    thresholds_w = model.task.scaling.thresholds_w
    frames = []
    for label, estimated in _estimates(model, homes, adapts, progress):
        frames.append(accuracy(estimated, thresholds_w).assign(test="accuracy", model=label))
        if slow_homes:
            means = [as_means(home, slow_home) for home, slow_home in zip(estimated, slow_homes, strict=True)]
            means_label = f"{label}, {shipped.SLOW_S:g} s means"
            frames.append(accuracy(means, thresholds_w).assign(test="accuracy", model=means_label))
        frames.append(energy(estimated, thresholds_w).assign(test="energy", model=label))
        frames.append(false_energy(estimated).assign(test="lacked", model=label))
    baseline = accuracy([always_off(home) for home in homes], thresholds_w)
    return pd.concat([*frames, baseline.assign(test="accuracy", model=ALWAYS_OFF)])


def assess(name: str, model: Model, read_homes: Callable[[float], list[Recording]], progress: Progress) -> pd.DataFrame:
    """Every number of the assessment of the set of this name, as rows of `COLUMNS`.

    `read_homes(period_s)` gives the real homes to score, with the model's appliances as their columns.
    """
    period_s, is_causal = shipped.SETS[name]
    homes = read_homes(period_s)
    slow_homes = read_homes(shipped.SLOW_S) if period_s < shipped.SLOW_S else []
    frames = []
    for pool, indices in pools(homes).items():
        pool_homes = [homes[index] for index in indices]
        slow_pool_homes = [slow_homes[index] for index in indices] if slow_homes else []
        frames.append(_pool_scores(model, pool_homes, slow_pool_homes, not is_causal, progress).assign(houses=pool))
    for home in filter(is_long_enough, homes):
        frames.append(robustness(model, home).assign(test="robustness", houses=_name([home]), model=AS_TRAINED))
    frames.append(simulated_scores(model).assign(test="simulated", houses="simulated", model=AS_TRAINED))
    return pd.concat(frames, ignore_index=True).assign(set=name).reindex(columns=COLUMNS)
