"""`nilm gradients`."""

from dataclasses import replace
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.sources import data_notes
from experiments.assignments import as_text
from experiments.config import Gradients
from experiments.inference.model import Model, member_label
from experiments.progress import Progress, silent
from experiments.reports import gradient_pages
from experiments.reports.page import Page, check_out
from experiments.runs import plan, settings
from experiments.storage.run_folder import Run
from experiments.tasks.rapc import Rapc
from experiments.tracing import plane
from experiments.tracing.probe import Probe

MAX_BATCHES = 1000
_RUN_PICTURES = ("outputs", "layers", "cosines", "time")


def _through_run(run: Run, config: Gradients, progress: Progress) -> Page:
    if not 1 <= config.batches <= MAX_BATCHES:
        raise InputError(f"--batches must lie between 1 and {MAX_BATCHES}.")
    model = Model.load(run.file("model"))
    labels = {member_label(model.name, member.variant) for member in model.members}
    check_out(Path(config.out), "gradients", [f"{label}-{kind}" for label in labels for kind in _RUN_PICTURES])
    numbers, scaling = settings.checked_hparams(model.task, config.settings), model.task.scaling
    houses = plan.open_data(
        config.data or run.metadata.data, scaling.appliances, run.metadata.reading, run.metadata.ukdale_mains
    )
    specs = config.houses or run.metadata.training_houses
    parts = plan.with_targets(plan.read_split(houses, specs, scaling.period_s), scaling.appliances, "houses")
    probe = Probe(model.task, plan.labelled_windows(model.task, parts, "houses"), config.batches)
    members = [replace(member, hparams=member.hparams | numbers) for member in model.members]
    with progress("Tracing gradients", len(members)) as advance:
        rows = probe(model.name, members, model.variables, advance)
    notes = [
        *run.metadata.model_notes,
        *data_notes(houses, parts),
        f"{config.batches} batches of {model.task.recipe.batch_size} windows from {' '.join(specs)}, "
        "at the best weights.",
    ]
    notes += [f"Traced with {as_text(config.settings)}, not as trained."] * bool(numbers)
    return gradient_pages.run_page(rows, run.gradients, list(dict.fromkeys(notes)))


def gradients(config: Gradients, progress: Progress = silent) -> Page:
    """Trace the gradients, write tables and figures to `out`, and return them. `data` holds every number."""
    if config.run is None:
        check_out(Path(config.out), "plane", ["fields"])
        numbers = settings.checked_hparams(Rapc(), config.settings)
        page = gradient_pages.plane_page(plane.plane(numbers), plane.AGGREGATE_W, plane.TRUE_W)
    else:
        page = _through_run(Run(Path(config.run)), config, progress)
    page.save(Path(config.out), "plane" if config.run is None else "gradients")
    return page
