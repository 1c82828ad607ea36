"""`nilm download`: fetch a public data set from its publisher."""

from dataclasses import replace
from pathlib import Path

from data_pipeline import archives
from data_pipeline.progress import Progress, silent
from experiments.config import Download


def download(config: Download, progress: Progress = silent) -> Path:
    """Fetch, check and unpack a data set, and return its folder."""
    archive = archives.ARCHIVES[config.dataset]
    if config.url:
        archive = replace(archive, url=config.url)
    return archives.fetch(archive, config.out, progress)
