"""`nilm gradients`: what each loss term's gradient does, over a plane of predictions or through a trained run."""

from dataclasses import replace
from itertools import product

from data_pipeline.errors import InputError
from data_pipeline.notes import without_repeats
from data_pipeline.progress import Progress, silent
from data_pipeline.sources import data_notes
from experiments.assignments import as_text
from experiments.config import Gradients
from experiments.inference.model import Model, member_label
from experiments.reports import gradient_pages
from experiments.reports.page import Page, check_out
from experiments.runs import settings
from experiments.runs.splits import default_data_of, open_data, read_split, with_targets
from experiments.runs.windowing import labelled_windows
from experiments.storage.run_folder import Run
from experiments.tasks.rapc import Rapc
from experiments.tracing import plane
from experiments.tracing.probe import Probe

MAX_BATCHES = 1000
# A run's page has these figures for each of its variants.
_RUN_PICTURES = ("outputs", "layers", "cosines", "time")


def gradients(config: Gradients, progress: Progress = silent) -> Page:
    """Trace the gradients, write tables and figures to `out`, and return them. `data` holds every number."""
    if config.run is None:
        return _over_plane(config)
    return _through_run(Run(config.run), config, progress)


def _over_plane(config: Gradients) -> Page:
    """The gradients of RAPC-Net's loss terms with respect to its predictions. No network is needed for these."""
    check_out(config.out, "plane", pictures=["fields"])
    hparams = settings.checked_hparams(Rapc(), config.settings)
    page = gradient_pages.plane_page(plane.plane(hparams), plane.AGGREGATE_W, plane.TRUE_W)
    page.save(config.out, "plane")
    return page


def _through_run(run: Run, config: Gradients, progress: Progress) -> Page:
    """The gradients with respect to a trained model's outputs and weights, on some batches of windows."""
    if not 1 <= config.batches <= MAX_BATCHES:
        raise InputError(f"--batches must lie between 1 and {MAX_BATCHES}.")
    model = Model.load(run.file("model"))
    task, trained = model.task, run.metadata
    check_out(config.out, "gradients", pictures=_picture_names(model))
    hparams = settings.checked_hparams(task, config.settings)

    appliances = task.scaling.appliances
    paths = config.data or trained.data or default_data_of(run.path)
    houses = open_data(paths, appliances, trained.reading, trained.ukdale_mains, trained.fridges)
    specs = config.houses or trained.training_houses
    parts = with_targets(read_split(houses, specs, task.scaling.period_s), appliances, flag="houses")

    probe = Probe(task, labelled_windows(task, parts, "houses"), config.batches)
    members = [replace(member, hparams=member.hparams | hparams) for member in model.members]
    with progress("Tracing gradients", len(members)) as advance:
        rows = probe(model.name, members, model.variables, advance)

    notes = [
        *trained.model_notes,
        *data_notes(houses, parts),
        f"{config.batches} batches of {task.recipe.batch_size} windows from {' '.join(specs)}, at the best weights.",
    ]
    if hparams:
        notes.append(f"Traced with {as_text(config.settings)}, not as trained.")
    page = gradient_pages.run_page(rows, run.gradients, without_repeats(notes))
    page.save(config.out, "gradients")
    return page


def _picture_names(model: Model) -> list[str]:
    variants = {member_label(model.name, member.variant) for member in model.members}
    return [f"{variant}-{picture}" for variant, picture in product(variants, _RUN_PICTURES)]
