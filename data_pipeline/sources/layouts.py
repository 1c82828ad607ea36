"""Simulated households written in the data sets' own layouts, a day at a time, so at any length."""

import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.csv

from data_pipeline.appliances import APPLIANCES
from data_pipeline.errors import InputError
from data_pipeline.files import cache_folder
from data_pipeline.sources import channels, refit
from data_pipeline.sources.house import SIMULATED_MARKER
from data_pipeline.sources.simulator import DAY_S, Household

MAX_DAYS = 36_500
Readings = dict[str, np.ndarray]


def _readings(number: int, seed: int, start_s: int, days: float, steps_s: Sequence[int]) -> Iterator[Readings]:
    """Each day's readings in whole watts, `steps_s` apart at random, with none during an outage."""
    rng = np.random.default_rng([seed, number, 1])
    for day, watts in zip(range(math.ceil(days)), Household(number, seed).days(), strict=False):
        seconds = np.r_[0, np.cumsum(rng.choice(steps_s, DAY_S // min(steps_s)))]
        seconds = seconds[seconds < min(days - day, 1) * DAY_S]
        seconds = seconds[~np.isnan(watts["aggregate"][seconds])]
        rounded = {name: np.rint(values[seconds]).astype(np.int64) for name, values in watts.items()}
        yield {"time": start_s + day * DAY_S + seconds} | rounded


def _append(path: Path, columns: Readings, header: bool, separator: str = ",") -> None:
    with path.open("ab") as file:
        if header and not file.tell():
            file.write((separator.join(columns) + "\n").encode())
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
        pyarrow.csv.write_csv(pa.table(columns), file, options)


def _refit(prefix: str, out: Path, number: int, day: int, rows: Readings) -> None:
    cleaned, header = prefix == "CLEAN_House", prefix != "House"
    idle = np.zeros_like(rows["time"])
    plugs = {numbers[-1]: rows[name] for name, numbers in refit.plugs(number).items()}
    values = [rows["time"], rows["aggregate"], *(plugs.get(plug, idle) for plug in range(1, 10))]
    columns = dict(zip(refit.COLUMNS, values, strict=True))
    columns = ({"Time": rows["time"].astype("datetime64[s]")} if header else {}) | columns
    _append(out / f"{prefix}{number}.csv", columns | ({"Issues": idle} if cleaned else {}), header)


def _channels(dataset: str, out: Path, number: int, day: int, rows: Readings) -> None:
    folder = out / f"house_{number}"
    folder.mkdir(exist_ok=True)
    labels = {}
    for name, numbers in ({"aggregate": channels.MAINS[dataset]} | channels.plugs(dataset, number)).items():
        for channel in numbers:
            labels[channel] = channels.MAINS_LABEL[dataset] if name == "aggregate" else name
            _append(
                folder / f"channel_{channel}.dat",
                {"t": rows["time"], "w": rows[name] / len(numbers)},
                False,
                " ",
            )
    (folder / "labels.dat").write_text("".join(f"{channel} {labels[channel]}\n" for channel in sorted(labels)))


def _redd_segments(out: Path, number: int, day: int, rows: Readings) -> None:
    """One segment a day. These files have no times, so a day ends at its outage."""
    length = np.r_[np.flatnonzero(np.diff(rows["time"]) > 60), len(rows["time"]) - 1][0] + 1
    headings = {"washing_machine": "washer dryer", "dishwasher": "dish washer"}
    plugs = {headings.get(name, name): rows[name][:length] for name in channels.plugs("redd", number)}
    columns = {"": np.arange(length)} | plugs | {"main": rows["aggregate"][:length]}
    _append(out / f"redd_house{number}_{day}.csv", columns, True)


def _table(out: Path, number: int, day: int, rows: Readings) -> None:
    powers = {name: rows[name] for name in ("aggregate", *APPLIANCES)}
    _append(out / f"home{number}.csv", {"timestamp": rows["time"].astype("datetime64[s]")} | powers, True)


# The writer, the house numbers and the seconds between readings.
_REFIT_STEPS_S = (6, 7, 7, 8, 8, 8, 13)
LAYOUTS: dict[str, tuple[Callable[[Path, int, int, Readings], None], Sequence[int], Sequence[int]]] = {
    "refit": (partial(_refit, "CLEAN_House"), refit.HOUSES, _REFIT_STEPS_S),
    "refit-2016": (partial(_refit, "House_"), refit.HOUSES, _REFIT_STEPS_S),
    "refit-2015": (partial(_refit, "House"), refit.HOUSES, _REFIT_STEPS_S),
    "ukdale": (partial(_channels, "ukdale"), channels.HOUSES["ukdale"], (6, 6, 6, 7)),
    "redd": (partial(_channels, "redd"), channels.HOUSES["redd"], (3, 4)),
    "redd-segments": (_redd_segments, channels.HOUSES["redd"], (3, 4)),
    "table": (_table, range(1, 6), (8,)),
}


def write(
    out: Path,
    layout: str,
    houses: Sequence[int] = (),
    days: float = 7,
    start: str = "2015-01-01",
    seed: int = 0,
) -> Path:
    """Write into a new or empty folder, with a marker by which every report labels the data as simulated."""
    writer, numbers, steps_s = LAYOUTS[layout]
    if unknown := [number for number in houses if number not in numbers]:
        raise InputError(f"The {layout} layout has no house {unknown[0]}. It has: {' '.join(map(str, numbers))}.")
    if not 0 < days <= MAX_DAYS or seed < 0:
        raise InputError(f"--days must lie between 0 and {MAX_DAYS}, and --seed must not be negative.")
    try:
        start_s = (date.fromisoformat(start) - date(1970, 1, 1)).days * DAY_S
    except ValueError:
        raise InputError(f"--start must be a date such as 2015-01-01, not '{start}'.") from None
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not empty. Choose a new or empty folder for --out.")
    out.mkdir(parents=True, exist_ok=True)
    (out / SIMULATED_MARKER).write_text("These readings were simulated by nilmjax. No real home produced them.\n")
    for number in dict.fromkeys(houses or numbers):
        for day, rows in enumerate(_readings(number, seed, start_s, days, steps_s)):
            writer(out, number, day, rows)
    return out


def embedded() -> Path:
    """The default data: four days of five simulated houses in REFIT's layout, made once per user."""
    folder, unfinished = cache_folder() / "simulated-1", cache_folder() / "simulating"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            write(unfinished, "refit", (2, 3, 5, 9, 20), days=4).rename(folder)
    return folder
