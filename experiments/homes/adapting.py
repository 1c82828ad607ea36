"""When `nilm disaggregate` adapts its model to the home, and how it saves the result."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL, is_new_or_empty
from data_pipeline.progress import Progress
from experiments.homes.meter import Meter
from experiments.inference import adaptation, shipped


def _adapted(meter: Meter, progress: Progress) -> Meter:
    model = adaptation.adapt(meter.model, meter.recording, meter.appliances, progress=progress)
    understood = meter.understood | {"Adapted": "to this home, without labels (--no-adapt)"}
    return replace(meter, model=model, understood=understood)


def adapt_if_it_gains(meter: Meter, progress: Progress) -> Meter:
    """The meter with its model adapted, if that was made for any home and the readings are enough.

    A causal model is left alone, because its estimates must not depend on later readings.
    """
    is_adaptable = meter.model.for_any_home and not meter.model.adapted and not meter.is_causal
    if is_adaptable and meter.recording.days >= adaptation.MIN_DAYS:
        return _adapted(meter, progress)
    return meter


def check_can_save(model_path: Path | None, folder: Path) -> None:
    """Raises an `InputError` if `adapt_and_save` cannot take these. Call it before any readings are read."""
    if not shipped.is_library(model_path) or shipped.open_any_model(model_path).adapted:
        raise InputError("--save-model adapts the shipped weights, or those of `nilm weights`. Leave --model out.")
    if not is_new_or_empty(folder):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder for --save-model.")


def adapt_and_save(meter: Meter, library: Path | None, folder: Path, progress: Progress) -> Meter:
    """Adapts the meter's set of weights and its causal twin, and saves both as a library once both are done."""
    if meter.recording.days < adaptation.MIN_DAYS:
        raise InputError(
            f"--save-model needs {adaptation.MIN_DAYS} days of readings to adapt to, and there are "
            f"{meter.recording.days:.1f}. Give a longer file."
        )
    period_s = meter.recording.period_s
    causal_model = shipped.open_model(library, period_s, causal=True)
    meter = _adapted(meter, progress)
    causal_model = adaptation.adapt(causal_model, meter.recording, meter.appliances, meter.model, progress=progress)

    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=folder.parent) as temporary:
        unfinished = Path(temporary) / "sets"
        meter.model.save(unfinished / shipped.set_name(period_s, causal=False))
        causal_model.save(unfinished / shipped.set_name(period_s, causal=True))
        unfinished.replace(folder)
    return meter
