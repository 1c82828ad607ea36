"""When `nilm disaggregate` adapts its model to the home, and how it saves the result."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from scipy import ndimage

from data_pipeline.errors import InputError
from data_pipeline.files import is_new_or_empty
from data_pipeline.progress import Progress
from data_pipeline.recording import Recording
from experiments.homes.meter import Meter
from experiments.inference import adaptation, shipped

# A filled gap that is shorter than this many samples is kept, so that a few lost readings do not cut a wash in two.
_BRIDGED_SAMPLES = 21


def _measured(meter: Meter) -> Recording:
    """The meter's samples without the long stretches that only fill gaps, which hold nothing to learn from."""
    return meter.recording.rows(ndimage.maximum_filter1d(meter.measured, _BRIDGED_SAMPLES))


def _measured_days(meter: Meter) -> float:
    return meter.recording.days * float(meter.measured.mean())


def _adapted(meter: Meter, progress: Progress) -> Meter:
    model = adaptation.adapt(meter.model, _measured(meter), meter.appliances, progress=progress)
    outcome = "to this home, without labels (--no-adapt)" if model.adapted else "no, because the training diverged"
    return replace(meter, model=model, understood=meter.understood | {"Adapted": outcome})


def adapt_if_it_gains(meter: Meter, progress: Progress) -> Meter:
    """The meter with its model adapted, if that was made for any home and the readings are enough.

    A causal model is left alone, because its estimates must not depend on later readings.
    """
    # Only a model with calibrated ranges has been assessed with adaptation. The sets of older releases have none.
    is_adaptable = meter.model.range_scale is not None and not meter.model.adapted and not meter.is_causal
    if is_adaptable and _measured_days(meter) >= adaptation.MIN_DAYS:
        return _adapted(meter, progress)
    return meter


def check_can_save(model_path: Path | None, folder: Path, other_outputs: Sequence[Path]) -> None:
    """Raises an `InputError` if `adapt_and_save` cannot take these. Call it before any readings are read."""
    if not shipped.is_library(model_path) or shipped.open_any_model(model_path).adapted:
        raise InputError("--save-model adapts the shipped weights, or those of `nilm weights`. Leave --model out.")
    if not is_new_or_empty(folder):
        raise InputError(f"{folder} is not empty. Choose a new or empty folder for --save-model.")
    if any(folder.resolve().is_relative_to(path.resolve()) for path in other_outputs):
        raise InputError("--save-model needs a folder of its own. Give it another name than --out and --report.")


def adapt_and_save(meter: Meter, library: Path | None, folder: Path, progress: Progress) -> Meter:
    """Adapts the meter's set of weights and its causal twin, and saves both in `folder` as a library."""
    if _measured_days(meter) < adaptation.MIN_DAYS:
        raise InputError(
            f"--save-model needs {adaptation.MIN_DAYS} days of readings to adapt to, and there are "
            f"{_measured_days(meter):.1f}. Give a longer file."
        )
    period_s = meter.recording.period_s
    causal_model = shipped.open_model(library, period_s, causal=True)
    meter = _adapted(meter, progress)
    causal_model = adaptation.adapt(causal_model, _measured(meter), meter.appliances, meter.model, progress=progress)
    if not (meter.model.adapted and causal_model.adapted):
        raise InputError("Adapting to these readings diverged, so there is nothing to save. Leave --save-model out.")
    meter.model.save(folder / shipped.set_name(period_s, causal=False))
    causal_model.save(folder / shipped.set_name(period_s, causal=True))
    return meter
