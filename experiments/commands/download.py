"""`nilm download`."""

from dataclasses import replace
from pathlib import Path

from data_pipeline import archives
from experiments.config import Download
from experiments.progress import Progress, silent


def download(config: Download, progress: Progress = silent) -> Path:
    """Fetch, check and unpack a data set, and return its folder."""
    archive = archives.ARCHIVES[config.dataset]
    return archives.fetch(replace(archive, url=config.url or archive.url), Path(config.out), progress)
