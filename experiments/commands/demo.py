"""`nilm demo`: a short training run that needs no data."""

from data_pipeline.progress import Progress, silent
from experiments.commands.train import train
from experiments.config import Demo, Train
from experiments.storage.run_folder import Run


def demo_config(config: Demo) -> Train:
    """The run that the demo trains. It takes a fraction of the full recipe's steps, so a few minutes are enough."""
    return Train(model="rapc-dense", epochs=4, settings={"steps_per_epoch": 250}, out=config.out)


def demo(config: Demo, progress: Progress = silent) -> Run:
    """Train three seeds of RAPC-Dense on the embedded simulated houses, and score them on one that they never saw."""
    return train(demo_config(config), progress)
