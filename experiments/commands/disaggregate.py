"""`nilm disaggregate`."""

import logging
import math
from collections.abc import Iterator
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
from experiments.cluster import each_of
from experiments.config import Disaggregate
from experiments.homes import output
from experiments.homes.meter import Meter
from experiments.homes.usage import Usage
from experiments.progress import Progress, silent
from experiments.reports import meter_page
from experiments.reports.ownership import check_html_out
from experiments.reports.page import Page
from experiments.storage.table_files import path_text

log = logging.getLogger("nilmjax")


def _check_probabilities(meter: Meter, wanted: bool) -> None:
    if wanted and not meter.model.task.gives_probabilities:
        raise InputError(f"{meter.model.name} gives no probabilities. Leave --probabilities out.")


def _one(config: Disaggregate, file: Path, out: Path, progress: Progress) -> Page:
    meter = Meter.open(file, config.reading, config.model, config.causal)
    _check_probabilities(meter, config.probabilities)
    usage = Usage(meter, detailed=config.report is not None)

    def tables() -> Iterator[pa.Table]:
        with progress("Disaggregating", meter.measured.sum()) as advance:
            for block in meter.estimates():
                usage.add(block)
                advance(len(block["timestamp"]))
                yield output.as_table(block, config.probabilities)

    output.write(out, tables())
    page = meter_page.summary(path_text(file.name), meter, usage, config.price)
    if config.report:
        write_text(Path(config.report), meter_page.html(page, meter, usage, config.price))
    return page


def _several(config: Disaggregate, files: list[Path], out: Path, progress: Progress) -> Page:
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=out.parent) as folder:
        parts = [Path(folder) / f"{number}.parquet" for number in range(len(files))]
        works = [partial(_one, config, file, part) for file, part in zip(files, parts, strict=True)]
        results = dict(zip(map(path_text, files), each_of(works, config.cluster, progress), strict=True))
        pages = {name: page for name, page in results.items() if isinstance(page, Page)}
        errors = [
            str(error) if name in str(error) else f"{name}: {error}"
            for name, error in results.items()
            if name not in pages
        ]
        if not pages:
            raise InputError("\n".join(errors))
        done = {name: part for name, part in zip(results, parts, strict=True) if name in pages}
        output.write(out, output.joined(done, out) if len(files) > 1 else output.read(parts[0]))
    if len(files) == 1:
        return pages[path_text(files[0])]
    shared = [note for note in next(iter(pages.values())).notes if all(note in page.notes for page in pages.values())]
    own = [f"{name}: {note}" for name, page in pages.items() for note in page.notes if note not in shared]
    sheets = [replace(sheet, title=f"{name}: {sheet.title}") for name, page in pages.items() for sheet in page.sheets]
    data = pd.concat([page.data.assign(meter=name) for name, page in pages.items()], ignore_index=True)
    return Page(f"{len(pages)} meters", own + shared, sheets, data=data, errors=errors)


def _files(config: Disaggregate, progress: Progress) -> Page:
    files, out = list(dict.fromkeys(map(Path, config.files))), Path(config.out)
    if not files:
        raise InputError("Name one or more files of meter readings.")
    if config.price is not None and not 0 <= config.price < math.inf:
        raise InputError("--price must be 0 or more.")
    output.check_out(out, files)
    if config.report and len(files) > 1:
        raise InputError("--report describes one meter. Give one file at a time with it.")
    if config.report:
        check_html_out(Path(config.report), "--report")
    if len(files) == 1 and config.cluster is None:
        return _one(config, files[0], out, progress)
    return _several(config, files, out, progress)


def _frame(
    table: pd.DataFrame | pd.Series | str | Path,
    model: str | Path | None = None,
    causal: bool = False,
    probabilities: bool = False,
    **flags: Any,
) -> pd.DataFrame:
    source = Path(table) if isinstance(table, str) else table
    meter = Meter.open(source, Reading(**flags), None if model is None else Path(model), causal)
    _check_probabilities(meter, probabilities)
    for note in meter.notes:
        log.warning(note)
    blocks = pa.concat_tables(output.as_table(block, probabilities) for block in meter.estimates())
    frame = blocks.to_pandas().set_index("timestamp").astype(np.float32)
    frame.attrs = {"period_s": meter.recording.period_s, "understood": meter.understood, "notes": meter.notes}
    return frame


def disaggregate(source: Disaggregate | pd.DataFrame | pd.Series, progress: Progress = silent, **flags: Any) -> Any:
    """Estimate each appliance's power from a home's meter.

    With a config, files are read and written, and a `Page` of totals is returned. With a DataFrame or a Series, the
    watts come back as a DataFrame indexed by UTC time, and the command's flags are keywords, such as `unit="kW"`.
    """
    return _files(source, progress, **flags) if isinstance(source, Disaggregate) else _frame(source, **flags)
