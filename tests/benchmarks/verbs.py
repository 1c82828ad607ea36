"""Whole processes against their floors: what importing the libraries, reading and writing alone would cost."""

from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.csv

from data_pipeline.simulation.household import Household
from data_pipeline.sources import layouts
from tests.benchmarks.timing import nilm, python, race, row

IMPORTS = "import sys, jax, flax.linen, pandas as pd"
FLOOR = f"""{IMPORTS}
frame = pd.read_csv(sys.argv[1], parse_dates=["timestamp"])
frame = frame[: len(frame) * 4 // 5]
shares = {{str(n): (frame["power"] / n).astype("float32") for n in range(1, 13)}}
pd.DataFrame({{"timestamp": frame["timestamp"]}} | shares).to_parquet(sys.argv[2])
"""


def write_meter(path, days):
    """Readings every 8 s: a simulated month, repeated."""
    month = np.concatenate([day["aggregate"][::8] for _, day in zip(range(30), Household(1, 0).days(), strict=False)])
    with path.open("wb") as file:
        file.write(b"timestamp,power\n")
        for first in range(0, total := round(days * 10_800), len(month)):
            watts = month[: total - first]
            times = (1420070400 + 8 * (first + np.arange(len(watts)))).astype("datetime64[s]")
            table = pa.table({"timestamp": times, "power": watts.round(1)}).filter(~np.isnan(watts))
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
    return path


def run(config, folder):
    out, peaks_gb = folder / "out.parquet", []

    def disaggregate(path):
        peaks_gb.append(nilm("disaggregate", path, "--out", out, "--no-adapt"))

    for days in (1, 365 * config.scale):
        path = write_meter(folder / "meter.csv", days)
        works = [partial(disaggregate, path), partial(python, "-c", FLOOR, path, folder / "floor.parquet")]
        ours_s, floor_s = race(works, config.rounds, warm_up=int(days == 1))
        row(f"`disaggregate`, {days:g} day{'s' * (days != 1)}", ours_s, "Its floor", floor_s, f"{peaks_gb[-1]:.2f} GB")
    (adapting_s,) = race([partial(nilm, "disaggregate", path, "--out", out)], 1, warm_up=0)
    row(f"`disaggregate`, {days:g} days, adapted and compiling", adapting_s, "`--no-adapt`", ours_s)
    (decade_s,) = race([partial(disaggregate, write_meter(path, 10 * days))], 1, warm_up=0)
    row(f"`disaggregate`, {10 * days:g} days", decade_s, "10 × a tenth of it", 10 * ours_s, f"{peaks_gb[-1]:.2f} GB")

    def stream():
        with write_meter(path, 7).open() as lines:
            nilm("stream", stdin=lines)

    data, trained, fresh = layouts.embedded(), folder / "run-0", (folder / f"run-{n}" for n in count())
    tiny = ("--seeds", 0, "--epochs", 1, "--set", "steps_per_epoch=1")
    works = {
        "`--help`": lambda: nilm("--help"),
        "`inspect`, five small houses": lambda: nilm("inspect", data),
        "`stream`, a week piped in": stream,
        "`train rapc-dense`, one step, compiled before": lambda: nilm(
            "train", "rapc-dense", *tiny, "--out", next(fresh)
        ),
        "`evaluate`, four days": lambda: nilm("evaluate", trained, "--test", 9, "--out", next(fresh)),
        "`report`, one run": lambda: nilm("report", trained, "--out", folder / "report.html"),
    }
    *seconds, floor_s = race([*works.values(), partial(python, "-c", IMPORTS)], 1)
    for work, own_s in zip(works, seconds, strict=True):
        row(work, own_s, "Importing JAX, Flax and pandas", floor_s)
