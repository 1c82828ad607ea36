"""A house that has been found on disk, and has not been read yet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from data_pipeline.meters.options import Reading
from data_pipeline.recording import Recording
from data_pipeline.wiring import Wiring

# A folder that holds a file of this name holds simulated houses.
SIMULATED_MARKER = "SIMULATED.txt"


@dataclass(frozen=True)
class House:
    """Where one house's files are, and how to read them. `cache.load(house)` returns its recording."""

    dataset: str
    """The data set, such as `refit`. It is `table` for a user's own file."""
    id: str
    """The house's number, or the name of a user's file."""
    files: tuple[Path, ...]
    read: Callable[["House", float | None], Recording]
    """`read(house, period_s)` parses the files. A period of None stands for the data set's own."""
    dated: bool = True
    """Whether the times are real. REDD's segment files have none."""
    reading: Reading = Reading()
    """How to read a user's table."""
    active_mains: bool = False
    """Whether UK-DALE's aggregate is the active power of `mains.dat`, in place of channel 1."""
    rewiring: Wiring = field(default_factory=dict, hash=False)
    """The plugs of a REFIT house that replace, or add to, those that the papers use."""

    @property
    def name(self) -> str:
        """The data set and the house, such as `refit/20`."""
        return f"{self.dataset}/{self.id}"

    @property
    def simulated(self) -> bool:
        """Whether the folder of the house's files, or the folder above it, is marked as simulated."""
        folder = self.files[0].resolve().parent
        return (folder / SIMULATED_MARKER).exists() or (folder.parent / SIMULATED_MARKER).exists()


def files_in(path: Path) -> list[Path]:
    """Return the files directly inside a folder, sorted by name. For a file, return that file alone."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.iterdir() if file.is_file())
