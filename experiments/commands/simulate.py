"""`nilm simulate`: write simulated houses in the layout of a public data set."""

from pathlib import Path

from data_pipeline.progress import Progress, silent
from data_pipeline.sources import layouts
from experiments.config import Simulate


def simulate(config: Simulate, progress: Progress = silent) -> Path:
    """Write simulated houses, and return their folder."""
    return layouts.write(config.out, config.layout, config.houses, config.days, config.start, config.seed)
