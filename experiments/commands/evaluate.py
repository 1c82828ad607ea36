"""`nilm evaluate`."""

from dataclasses import asdict
from pathlib import Path

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.sources import data_notes
from experiments.config import Evaluate
from experiments.inference.model import Model
from experiments.progress import Progress, silent
from experiments.runs import plan, seen
from experiments.runs.fine_tuning import shipped_seen_notes
from experiments.runs.scoring import write_scores
from experiments.storage import run_folder
from experiments.storage.run_folder import Run


def evaluate(config: Evaluate, progress: Progress = silent) -> Run:
    """Score a trained run on other houses."""
    source = Run(Path(config.run))
    model = Model.load(source.file("model"))
    if not config.test:
        raise InputError("Name the houses to score with --test.")
    scaling = model.task.scaling
    data, reading = (config.data, config.reading) if config.data else (source.data, source.reading)
    houses = plan.open_data(data, scaling.appliances, reading, config.ukdale_mains or source.ukdale_mains)
    parts = plan.read_split(houses, config.test, scaling.period_s if config.resample else None)
    selection.check_disjoint({"test": parts})
    parts = plan.with_targets(parts, scaling.appliances, "test")
    if config.edges == "drop":
        plan.check_unpadded(model.task, parts)

    notes = [*source.config["model_notes"], *(model.dead_notes or []), *data_notes(houses, parts)]
    if parts[0].period_s != scaling.period_s:
        notes.append(f"The model was trained at {scaling.period_s:g} s and is scored at {parts[0].period_s:g} s.")
    seen_notes = seen.seen_notes(source, houses, parts)
    if source.config["command"].get("fine_tune") == "shipped":
        seen_notes += shipped_seen_notes(parts)
    identity = source.config["identity"] | {"labels": config.labels, "edges": config.edges}
    identity["data"] = identity["data"] | {"test": selection.fingerprint(parts)}
    stored = {
        "command": asdict(config),
        "identity": identity | {"evaluation": True},
        "period_s": parts[0].period_s,
        "splits": source.config["splits"] | {"test": run_folder.describe(parts)},
        "notes": list(dict.fromkeys([*notes, *seen_notes])),
    }
    out = Path(config.out)
    with run_folder.claim(out, stored):
        if not Run(out).finished:
            write_scores(out, model, parts, progress)
    return Run(out, later_notes=seen_notes)
