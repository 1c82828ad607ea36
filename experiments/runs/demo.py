"""`nilm demo`."""

from experiments.config import Demo, Train
from experiments.progress import Progress, silent
from experiments.runs.folder import Run
from experiments.runs.training import train

# A shorter window and fewer steps than the paper's, so that a minute or two is enough.
SETTINGS = ("context=63", "steps_per_epoch=400", "val_stride=8")


def demo(config: Demo, progress: Progress = silent) -> Run:
    """Three seeds of RAPC-Net on the embedded simulated houses."""
    return train(Train(model="rapc", epochs=8, settings=SETTINGS, out=config.out), progress)
