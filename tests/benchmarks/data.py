"""The data sets' readers on simulated houses of full length, against pandas."""

import shutil

import pandas as pd

from data_pipeline import cache
from data_pipeline.files import cache_folder
from data_pipeline.sources import find_houses, layouts
from tests.benchmarks.timing import python, race, row

PREPARE = """
import sys
from data_pipeline import cache
from data_pipeline.appliances import THRESHOLDS_W
from data_pipeline.labels import label
from data_pipeline.sources import find_houses
from data_pipeline.windows import Geometry, Windows
Windows([label(cache.load(find_houses([sys.argv[1]])[0]), THRESHOLDS_W, "cleaned")], Geometry(0, 480, 0), 240)
"""


def with_pandas(path):
    frame = pd.read_csv(path)
    return frame.drop(columns=["Time", "Unix"]).set_index(pd.to_datetime(frame["Unix"], unit="s")).resample("8s").mean()


def run(config, folder):
    (house,) = find_houses([layouts.write(folder / "refit", "refit", [2], 665 * config.scale)])
    name = f"REFIT house, {len(cache.load(house)) / 1e6:.2g} M samples"
    works = [lambda: house.read(house, None), lambda: cache.load(house), lambda: with_pandas(house.files[0])]
    read_s, cached_s, pandas_s = race(works, config.rounds, warm_up=0)
    row(f"{name}: read and resample", read_s, "pandas", pandas_s)
    row(f"{name}: from the cache", cached_s, "pandas", pandas_s)

    seconds, peaks_gb = [], []
    for days in (157, 1570):
        path = layouts.write(folder / f"ukdale-{days}", "ukdale", [1], days * config.scale)
        seconds += race([lambda path=path: peaks_gb.append(python("-c", PREPARE, path))], 1, warm_up=0)
        shutil.rmtree(cache_folder())
    name = f"UK-DALE house, {4.3 * config.scale:.2g} years: files to windows"
    row(name, seconds[1], "10 × a tenth of it", 10 * seconds[0], f"{peaks_gb[1]:.2f} GB")
