"""`nilm demo`."""

from experiments.commands.train import train
from experiments.config import Demo, Train
from experiments.progress import Progress, silent
from experiments.storage.run_folder import Run

# A fraction of the full recipe, so that a minute or two is enough.
SETTINGS = {"steps_per_epoch": 250}


def demo(config: Demo, progress: Progress = silent) -> Run:
    """Three seeds of RAPC-Dense on the embedded simulated houses."""
    return train(Train(model="rapc-dense", epochs=4, settings=SETTINGS, out=config.out), progress)
