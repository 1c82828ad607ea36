"""Writes simulated households in the data sets' own file layouts.

The files are written a day at a time, so the memory needed does not depend on their length.
"""

import math
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.csv
from jaxtyping import Int

from data_pipeline.conversions import DAY_S
from data_pipeline.errors import InputError
from data_pipeline.files import cache_folder, is_new_or_empty
from data_pipeline.simulation.household import Household
from data_pipeline.sources import channels, refit
from data_pipeline.sources.house import SIMULATED_MARKER
from data_pipeline.wiring import REDD_CHANNELS, REFIT_HOUSES, REFIT_PLUGS, UKDALE_CHANNELS

MAX_DAYS = 36_500
_EPOCH = date(1970, 1, 1)
# This keeps the random times of the readings apart from the household's own random draws.
_TIMES_STREAM = 1
# A longer step between two readings is an outage.
_MAX_STEP_S = 60
_REDD_HEADINGS = {"washing_machine": "washer dryer", "dishwasher": "dish washer"}
_DEFAULT_HOUSES = (2, 3, 5, 9, 20)
_DEFAULT_DAYS = 4


@dataclass(frozen=True)
class _Day:
    """One day of a simulated house's readings."""

    house: int
    number: int
    """The day's number, counted from 0."""
    unix_s: Int[np.ndarray, "readings"]
    watts: dict[str, Int[np.ndarray, "readings"]]
    """The readings of `aggregate` and of each appliance, in whole watts."""


def _simulate(house: int, seed: int, start_s: int, days: float, steps_s: Sequence[int]) -> Iterator[_Day]:
    """Yield each day's readings. The time between two is drawn from `steps_s`, and there are none during an outage."""
    rng = np.random.default_rng([seed, house, _TIMES_STREAM])
    simulated_days = Household(house, seed).days()
    for number in range(math.ceil(days)):
        watts_by_second = next(simulated_days)
        seconds = np.r_[0, np.cumsum(rng.choice(steps_s, DAY_S // min(steps_s)))]
        length_s = min(days - number, 1) * DAY_S
        seconds = seconds[seconds < length_s]
        seconds = seconds[~np.isnan(watts_by_second["aggregate"][seconds])]
        watts = {name: np.rint(values[seconds]).astype(np.int64) for name, values in watts_by_second.items()}
        yield _Day(house, number, unix_s=start_s + number * DAY_S + seconds, watts=watts)


def _append(path: Path, columns: Mapping[str, np.ndarray], header: bool = True, separator: str = ",") -> None:
    """Append rows to a text file. With `header`, a new file starts with the names of the columns."""
    with path.open("ab") as file:
        if header and file.tell() == 0:
            file.write((separator.join(columns) + "\n").encode())
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, options)


def _write_refit(out: Path, day: _Day, prefix: str, has_header: bool, has_issues: bool) -> None:
    zeros = np.zeros_like(day.unix_s)
    columns: dict[str, np.ndarray] = {}
    if has_header:
        columns["Time"] = day.unix_s.astype("datetime64[s]")
    columns["Unix"] = day.unix_s
    columns["Aggregate"] = day.watts["aggregate"]
    for plug in refit.PLUGS:
        columns[f"Appliance{plug}"] = zeros
    for name, plugs in REFIT_PLUGS[day.house].items():
        columns[f"Appliance{plugs[-1]}"] = day.watts[name]
    if has_issues:
        columns["Issues"] = zeros
    _append(out / f"{prefix}{day.house}.csv", columns, has_header)


def _write_channels(out: Path, day: _Day, dataset: channels.Dataset) -> None:
    """Write a file for each channel. Where several channels add up to one meter, each gets an equal share."""
    folder = out / f"house_{day.house}"
    folder.mkdir(exist_ok=True)
    wiring = {"aggregate": dataset.mains} | dataset.houses[day.house]
    labels = {}
    for name, meter_channels in wiring.items():
        columns = {"unix_s": day.unix_s, "watts": day.watts[name] / len(meter_channels)}
        for channel in meter_channels:
            labels[channel] = dataset.mains_label if name == "aggregate" else name
            _append(folder / f"channel_{channel}.dat", columns, header=False, separator=" ")
    (folder / "labels.dat").write_text("".join(f"{channel} {labels[channel]}\n" for channel in sorted(labels)))


def _write_redd_segment(out: Path, day: _Day) -> None:
    """Write the day as one segment. These files have no times, so the segment ends at the day's outage."""
    rows_before_outages = np.flatnonzero(np.diff(day.unix_s) > _MAX_STEP_S)
    length = rows_before_outages[0] + 1 if len(rows_before_outages) else len(day.unix_s)
    columns = {"": np.arange(length)}
    for name in REDD_CHANNELS[day.house]:
        columns[_REDD_HEADINGS.get(name, name)] = day.watts[name][:length]
    columns["main"] = day.watts["aggregate"][:length]
    _append(out / f"redd_house{day.house}_{day.number}.csv", columns)


def _write_table(out: Path, day: _Day) -> None:
    _append(out / f"home{day.house}.csv", {"timestamp": day.unix_s.astype("datetime64[s]")} | day.watts)


@dataclass(frozen=True)
class Layout:
    """One way of writing simulated houses."""

    write_day: Callable[[Path, _Day], None]
    houses: Sequence[int]
    steps_s: Sequence[int]
    """The time between two readings is drawn from these values, as real loggers drift."""


def _refit_layout(prefix: str, has_header: bool, has_issues: bool) -> Layout:
    write_day = partial(_write_refit, prefix=prefix, has_header=has_header, has_issues=has_issues)
    return Layout(write_day, REFIT_HOUSES, steps_s=(6, 7, 7, 8, 8, 8, 13))


_write_ukdale = partial(_write_channels, dataset=channels.DATASETS["ukdale"])
_write_redd = partial(_write_channels, dataset=channels.DATASETS["redd"])

LAYOUTS = {
    "refit": _refit_layout("CLEAN_House", has_header=True, has_issues=True),
    "refit-2016": _refit_layout("House_", has_header=True, has_issues=False),
    "refit-2015": _refit_layout("House", has_header=False, has_issues=False),
    "ukdale": Layout(_write_ukdale, tuple(UKDALE_CHANNELS), steps_s=(6, 6, 6, 7)),
    "redd": Layout(_write_redd, tuple(REDD_CHANNELS), steps_s=(3, 4)),
    "redd-segments": Layout(_write_redd_segment, tuple(REDD_CHANNELS), steps_s=(3, 4)),
    "table": Layout(_write_table, houses=(1, 2, 3, 4, 5), steps_s=(8,)),
}


def write(
    out: Path,
    layout: str,
    houses: Sequence[int] = (),
    days: float = 7,
    start: str = "2015-01-01",
    seed: int = 0,
) -> Path:
    """Write simulated houses into a new or empty folder, and return it. By default, all the layout's are written.

    The folder also gets a marker file, by which every report labels the data as simulated.
    """
    chosen = LAYOUTS[layout]
    for house in houses:
        if house not in chosen.houses:
            known_houses = " ".join(map(str, chosen.houses))
            raise InputError(f"The {layout} layout has no house {house}. It has: {known_houses}.")
    if not 0 < days <= MAX_DAYS or seed < 0:
        raise InputError(f"--days must lie between 0 and {MAX_DAYS}, and --seed must not be negative.")
    try:
        start_s = (date.fromisoformat(start) - _EPOCH).days * DAY_S
    except ValueError:
        raise InputError(f"--start must be a date such as 2015-01-01, not '{start}'.") from None
    if not is_new_or_empty(out):
        raise InputError(f"{out} is not empty. Choose a new or empty folder for --out.")

    out.mkdir(parents=True, exist_ok=True)
    (out / SIMULATED_MARKER).write_text("These readings were simulated by nilmjax. No real home produced them.\n")
    for house in dict.fromkeys(houses or chosen.houses):
        for day in _simulate(house, seed, start_s, days, chosen.steps_s):
            chosen.write_day(out, day)
    return out


def embedded() -> Path:
    """Return the folder of the default data: four days of five simulated houses, which are written on first use."""
    folder = cache_folder() / "simulated-2"
    unfinished = cache_folder() / "simulating"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            write(unfinished, "refit", _DEFAULT_HOUSES, _DEFAULT_DAYS)
            unfinished.rename(folder)
    return folder


def former_embedded() -> Path:
    """Return the folder in which releases up to 0.4.0 wrote their default data. Nothing writes it any longer."""
    return cache_folder() / "simulated-1"
