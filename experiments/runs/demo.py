"""`nilm demo`."""

from experiments.config import Demo, Train
from experiments.progress import Progress, silent
from experiments.runs.folder import Run
from experiments.runs.training import train

# A shorter window and a higher learning rate than the paper's, so that a minute or two is enough.
SETTINGS = ("context=99", "learning_rate=2e-3", "batch_size=64", "steps_per_epoch=300", "val_stride=8")


def demo(config: Demo, progress: Progress = silent) -> Run:
    """Three seeds of RAPC-Net on the embedded simulated houses."""
    return train(Train(model="rapc", epochs=8, settings=SETTINGS, out=config.out), progress)
