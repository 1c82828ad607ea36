"""Every benchmark, side by side with its peer or its floor: python -m tests.benchmarks [PART ...]"""

import os
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import tyro

Part = Literal["data", "verbs", "models", "networks", "tuning", "gpu"]
# Freed memory is kept for reuse, and backed by huge pages.
TUNED = "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184"


@dataclass(frozen=True)
class Config:
    parts: tyro.conf.Positional[tuple[Part, ...]] = ("data", "verbs", "models", "networks")
    rounds: int = 3
    scale: float = 1.0
    """The share of the full size of files and of the networks' work, such as 0.01 for small ones."""
    networks: tuple[str, ...] = ("rapc", "rapc-dense", "bert4nilm", "gru-bert", "bigru-bert")
    """The `networks` part leaves out rapc-dense, which has no twin."""
    precisions: tuple[Literal["float32", "tensorfloat32", "bfloat16"], ...] = ("float32", "tensorfloat32", "bfloat16")
    """The `networks` part leaves out tensorfloat32, which is float32 on a CPU."""
    bert_batch: int = 128
    compile: bool = True
    """Let PyTorch take the faster of eager and torch.compile."""
    tuned_allocator: bool = False
    """Tune glibc's allocator, for both sides."""


config = tyro.cli(Config)
if config.tuned_allocator and os.environ.get("GLIBC_TUNABLES") != TUNED:
    os.execve(sys.executable, sys.orig_argv, os.environ | {"GLIBC_TUNABLES": TUNED})
if config.parts != ("gpu",):
    print("| Work | nilmjax (ms) | Against | Its time (ms) | Ratio | Also |\n| --- | ---: | --- | ---: | ---: | ---: |")
for part in config.parts:
    with TemporaryDirectory() as folder:
        os.environ["NILM_CACHE"] = str(Path(folder) / "cache")
        import_module(f"tests.benchmarks.{part}").run(config, Path(folder))
