"""A house that was found on disk and has not been read yet."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from data_pipeline.meters.options import Reading
from data_pipeline.recording import Recording

SIMULATED_MARKER = "SIMULATED.txt"


@dataclass(frozen=True)
class House:
    """`read(house, period_s)` takes None for the data set's own period."""

    dataset: str
    id: str
    files: tuple[Path, ...]
    read: Callable[["House", float | None], Recording]
    dated: bool = True
    reading: Reading = Reading()
    active_mains: bool = False
    """Whether UK-DALE's aggregate is the active power of `mains.dat`, in place of channel 1."""

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.id}"

    @property
    def simulated(self) -> bool:
        return any((folder / SIMULATED_MARKER).exists() for folder in self.files[0].resolve().parents[:2])


def files_in(path: Path) -> list[Path]:
    return sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
