"""`nilm disaggregate` estimates each appliance's power from a table of a home's total power."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL, write_text
from data_pipeline.meters.options import Reading
from data_pipeline.notes import Note, kinds_of
from data_pipeline.progress import Progress, silent
from experiments.cluster import each_of
from experiments.config import Disaggregate
from experiments.homes import adapting, output
from experiments.homes.breakdown import check_appliances
from experiments.homes.meter import Meter
from experiments.homes.output_check import check_out
from experiments.homes.usage import Usage
from experiments.reports import meter_page
from experiments.reports.ownership import check_html_out
from experiments.reports.page import Page
from experiments.storage.table_files import path_text
from experiments.storage.writing import check_writable

log = logging.getLogger("nilmjax")


def _check_probabilities(meter: Meter, wanted: bool) -> None:
    if wanted and not meter.model.gives_probabilities:
        raise InputError(f"{meter.model.name} gives no probabilities. Leave --probabilities out.")


def _estimate_and_add_up(meter: Meter, usage: Usage, probabilities: bool, progress: Progress) -> Iterator[pa.Table]:
    """The meter's estimates, a table at a time. Each is added to `usage` as it passes."""
    with progress("Disaggregating", meter.measured.sum()) as advance:
        for block in meter.estimates():
            usage.add(block)
            advance(len(block["timestamp"]))
            yield output.as_table(block, probabilities)


def _one_file(config: Disaggregate, file: Path, out: Path, progress: Progress) -> Page:
    """Writes one meter's estimates to `out`, and its report if one is asked for. Returns its totals."""
    meter = Meter.open(file, config.reading, config.model, config.causal, config.appliances)
    _check_probabilities(meter, config.probabilities)
    if config.save_model:
        meter = adapting.adapt_and_save(meter, config.model, Path(config.save_model), progress)
    elif config.adapt:
        meter = adapting.adapt_if_it_gains(meter, progress)
    usage = Usage(meter, detailed=config.report is not None)
    output.write(out, _estimate_and_add_up(meter, usage, config.probabilities, progress))
    page = meter_page.summary(path_text(file.name), meter, usage, config.price)
    if config.report:
        write_text(Path(config.report), meter_page.html(page, meter, usage, config.price))
    return page


def _combined_page(pages: dict[str, Page], errors: list[str]) -> Page:
    """One page for several meters. A note that all of them have is given once, after the others."""
    first_page = next(iter(pages.values()))
    common_notes = first_page.notes
    for page in pages.values():
        common_notes = [note for note in common_notes if note in page.notes]

    notes, sheets, frames = [], [], []
    for name, page in pages.items():
        for note in page.notes:
            if note not in common_notes:
                notes.append(Note(f"{name}: {note}", *kinds_of(note)))
        sheets += [replace(sheet, title=f"{name}: {sheet.title}") for sheet in page.sheets]
        frames.append(page.data.assign(meter=name))
    data = pd.concat(frames, ignore_index=True)
    return Page(f"{len(pages)} meters", notes + common_notes, sheets, data=data, errors=errors)


def _each_file(config: Disaggregate, files: list[Path], out: Path, progress: Progress) -> Page:
    """Estimates each file on its own, perhaps on a cluster, and joins the results. A bad file stops no other."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=out.parent) as folder:
        parts = [Path(folder) / f"{index}.parquet" for index in range(len(files))]
        jobs = [partial(_one_file, config, file, part) for file, part in zip(files, parts, strict=True)]
        results = each_of(jobs, config.cluster, progress)

        pages, finished_parts, errors = {}, {}, []
        for file, part, result in zip(files, parts, results, strict=True):
            name = path_text(file)
            if isinstance(result, Page):
                pages[name] = result
                finished_parts[name] = part
            elif name in str(result):
                errors.append(str(result))
            else:
                errors.append(f"{name}: {result}")
        if not pages:
            raise InputError("\n".join(errors))

        if len(files) == 1:
            output.write(out, output.read(parts[0]))
            return pages[path_text(files[0])]
        output.write(out, output.read_meters(finished_parts, out))
    return _combined_page(pages, errors)


def _check_save_model(config: Disaggregate, files: list[Path]) -> None:
    if len(files) > 1:
        raise InputError("--save-model adapts the weights to one home. Give one file at a time with it.")
    if config.causal or not config.adapt:
        raise InputError("--save-model saves adapted weights, causal ones included. Leave --causal and --no-adapt out.")
    folder = Path(str(config.save_model))
    check_writable(folder)
    adapting.check_can_save(config.model, folder, [Path(path) for path in (config.out, config.report) if path])


def _disaggregate_files(config: Disaggregate, progress: Progress) -> Page:
    files = list(dict.fromkeys(map(Path, config.files)))
    out = Path(config.out)
    if not files:
        raise InputError("Name one or more files of meter readings.")
    if config.price is not None and not 0 <= config.price < math.inf:
        raise InputError("--price must be 0 or more.")
    check_out(out, files)
    if config.report:
        if len(files) > 1:
            raise InputError("--report describes one meter. Give one file at a time with it.")
        check_html_out(Path(config.report), "--report")
    check_appliances(config.model, config.appliances)

    if config.save_model:
        _check_save_model(config, files)

    if len(files) == 1 and config.cluster is None:
        return _one_file(config, files[0], out, progress)
    return _each_file(config, files, out, progress)


def _energy_attrs(usage: Usage) -> dict[str, Any]:
    """The totals as plain values, because pandas compares a frame's `attrs` and saves them as JSON."""
    ranges = usage.ranges()
    return {
        "kwh": usage.kwh.to_dict(),
        "kwh_range": dict(zip(ranges.index, ranges.to_numpy().tolist(), strict=True)),
        "only_simulated": usage.only_simulated,
    }


def _disaggregate_frame(
    table: pd.DataFrame | pd.Series | str | Path,
    progress: Progress,
    model: str | Path | None = None,
    causal: bool = False,
    probabilities: bool = False,
    appliances: str | Sequence[str] = (),
    adapt: bool = True,
    **reading_flags: Any,
) -> pd.DataFrame:
    source = Path(table) if isinstance(table, str) else table
    model_path = None if model is None else Path(model)
    names = [appliances] if isinstance(appliances, str) else list(appliances)
    check_appliances(model_path, names)
    meter = Meter.open(source, Reading(**reading_flags), model_path, causal, names)
    _check_probabilities(meter, probabilities)
    if adapt:
        meter = adapting.adapt_if_it_gains(meter, progress)
    for note in meter.notes:
        log.warning(note)

    usage = Usage(meter, detailed=False)
    estimates = pa.concat_tables(_estimate_and_add_up(meter, usage, probabilities, progress))
    frame = estimates.to_pandas().set_index("timestamp").astype(np.float32)
    frame.attrs = {"period_s": meter.recording.period_s, "understood": meter.understood, "notes": meter.notes}
    frame.attrs |= _energy_attrs(usage)
    return frame


def disaggregate(source: Disaggregate | pd.DataFrame | pd.Series, progress: Progress = silent, **flags: Any) -> Any:
    """Estimate each appliance's power from a home's meter.

    Given a config, this reads and writes the files that it names, and returns a `Page` of totals.

    Given a DataFrame or a Series, it returns the watts as a DataFrame that is indexed by time in UTC. The command's
    flags are then keyword arguments, such as `unit="kW"`. The result's `attrs` hold its `period_s`, how the table was
    `understood`, any `notes`, and each column's `kwh`. They also hold `kwh_range`, the lowest and highest kWh of each
    appliance that has a range, and the list of those that are `only_simulated`.
    """
    if isinstance(source, Disaggregate):
        return _disaggregate_files(source, progress, **flags)
    return _disaggregate_frame(source, progress, **flags)
