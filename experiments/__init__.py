"""nilmjax's Python API. Each verb of the command line is a function here that takes the same config.

    import experiments as nilm
    run = nilm.train(nilm.Train(model="rapc", epochs=1, out="runs/first"))
    run.metrics

Names are imported on first use, so importing this package does not load JAX.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "data_pipeline.errors": ("InputError",),
    "data_pipeline.meters.options": ("Reading",),
    "experiments.config": (
        "Crossval",
        "Demo",
        "Disaggregate",
        "Download",
        "Evaluate",
        "Gradients",
        "Inspect",
        "Report",
        "Simulate",
        "Stream",
        "Table",
        "Train",
        "Weights",
    ),
    "experiments.commands.crossval": ("crossval",),
    "experiments.commands.demo": ("demo",),
    "experiments.commands.disaggregate": ("disaggregate",),
    "experiments.commands.download": ("download",),
    "experiments.commands.evaluate": ("evaluate",),
    "experiments.commands.gradients": ("gradients",),
    "experiments.commands.inspect": ("inspect",),
    "experiments.commands.report": ("report",),
    "experiments.commands.simulate": ("simulate",),
    "experiments.commands.stream": ("stream",),
    "experiments.commands.table": ("table",),
    "experiments.commands.train": ("train",),
    "experiments.commands.weights": ("weights",),
    "experiments.reports.page": ("Page",),
    "experiments.storage.run_folder": ("Run",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'experiments' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
