"""`nilm weights`: train, calibrate and assess the sets of weights that ship with the package."""

import logging
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.notes import without_repeats
from data_pipeline.progress import Progress, silent
from data_pipeline.sources import data_notes
from experiments.assessment import calibration, sheets
from experiments.assessment.scores import assess
from experiments.config import Weights
from experiments.engine import checkpoints
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.reports.ownership import check_folder
from experiments.reports.page import Page, check_out
from experiments.runs import seen, weight_sets
from experiments.runs.plan import Plan, plan
from experiments.runs.weight_sets import SetHouses
from experiments.storage.run_folder import Run, check_same

# This folder in `out` has each set's assessment under the set's name, so that processes for other sets can share it.
ASSESSMENT = "assessment"

log = logging.getLogger("nilmjax")


def weights(config: Weights, progress: Progress = silent) -> Page:
    """Train each set of weights, calibrate its ranges, write it to `out` in half precision, and assess it.

    The page's `data` holds every number of the assessments.
    """
    check_folder(config.out)
    for name in config.sets:
        if name not in shipped.SETS:
            raise InputError(f"There is no set {name}. Choose from: {', '.join(shipped.SETS)}.")
    houses = SetHouses.find(config)
    # Training takes hours, so every set is checked before the first one trains.
    plans = {name: _checked_plan(config, name, houses) for name in dict.fromkeys(config.sets or shipped.SETS)}

    pages = []
    for name, (planned, house_notes) in plans.items():
        run = weight_sets.train_set(planned, progress)
        model = _write_set(run, houses, config.out / name)
        page = _assessment_page(name, model, houses, [*house_notes, *run.metadata.model_notes], progress)
        page.save(config.out / ASSESSMENT, name)
        pages.append(page)
    return Page(
        title="Weights",
        notes=without_repeats([note for page in pages for note in page.notes]),
        sheets=[sheet for page in pages for sheet in page.sheets],
        data=pd.concat([page.data for page in pages], ignore_index=True),
    )


def _checked_plan(config: Weights, name: str, houses: SetHouses) -> tuple[Plan, list[str]]:
    """A set's plan without its samples, and the notes on the houses that it does not train on."""
    _check_replaceable(config.out / name)
    check_out(config.out / ASSESSMENT, name)
    planned = plan(weight_sets.train_config(config, name, houses))
    check_same(planned.config.out, weight_sets.without_val_in_identity(planned).identity())

    period_s = planned.task.scaling.period_s
    not_trained_on = houses.read_val(period_s) + houses.read_left_out(period_s)
    # A table may hold the readings of a training house under another name.
    copied_notes = seen.copied_notes({"train": planned.splits["train"], "val": [], "test": not_trained_on})
    for note in copied_notes:
        log.warning("%s Name that house in --val or --leave-out too.", note)
    return planned.without_samples(), copied_notes + data_notes(houses.found, not_trained_on)


def _check_replaceable(path: Path) -> None:
    """Refuse to replace anything but an earlier set. A set is known by its half precision, which no run's model has."""
    if not path.exists():
        return
    if checkpoints.is_checkpoint(path):
        arrays, _ = checkpoints.load(path)
        if all(array.dtype == np.float16 for array in arrays.values()):
            return
    raise InputError(f"{path} holds something other than a set of weights. Choose another --out, or move it.")


def _write_set(run: Run, houses: SetHouses, path: Path) -> Model:
    """Round a run's weights to half precision, calibrate their ranges, and save them. Returns the set as it loads."""
    trained = Model.load(run.path / "model")
    half_precision = jax.tree.map(np.float16, trained.variables)
    rounded = trained.with_variables(jax.tree.map(np.float32, half_precision))
    range_scale = calibration.range_scale(rounded, houses.read_val(trained.task.scaling.period_s))
    model = rounded.with_variables(rounded.variables, range_scale=range_scale, for_any_home=True)
    # Something may have been put there while the run trained.
    _check_replaceable(path)
    replace(model, variables=half_precision).save(path)
    return model


def _assessment_page(name: str, model: Model, houses: SetHouses, run_notes: list[str], progress: Progress) -> Page:
    """A set's assessment on the houses that are left out or, if there are none, on the validation houses."""
    log.info("Assessing %s", name)
    if houses.left_out:
        read_homes, which_houses = houses.read_left_out, "the houses left out"
    else:
        read_homes, which_houses = houses.read_val, "the validation houses, which calibrated its ranges"
    scores = assess(name, model, read_homes, progress)

    if model.range_scale is None:
        range_note = f"{name} has no ranges. They need --val houses that meter an appliance learnt from real readings."
    else:
        range_note = f"{name} has a range scale of {model.range_scale:.2f}, calibrated on {' '.join(houses.val)}."
    notes = without_repeats([f"Trained on {len(houses.train)} houses.", range_note, *sheets.notes(scores), *run_notes])
    return Page(f"The set {name}", notes, sheets.sheets(name, which_houses, scores), data=scores)
