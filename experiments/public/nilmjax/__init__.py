"""Non-intrusive load monitoring in JAX. Each `nilm` command is a function here that takes the same config.

    import nilmjax

    run = nilmjax.train(nilmjax.Train(model="rapc", epochs=1, out="runs/first"))
    print(run.metrics)

The names are listed in `experiments/__init__.pyi`. Each is imported on first use, so `import nilmjax` does not load
JAX. This folder is installed as a top-level package.
"""

from importlib.metadata import version

import experiments

__version__ = version("nilmjax")
__all__ = experiments.__all__


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'nilmjax' has no attribute '{name}'")
    return getattr(experiments, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
