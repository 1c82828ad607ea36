"""A user's program, which `.ci/run` runs and type-checks against each kind of install.

mypy is told to report a `type: ignore` that is not needed, so each such line must be rejected.
"""

from pathlib import Path
from typing import assert_type

import nilmjax


def train_and_report() -> None:
    run = nilmjax.train(nilmjax.Train(model="rapc", epochs=2, seeds=(0,), data="REFIT", out="runs/python"))
    assert_type(run, nilmjax.Run)
    nilmjax.report(nilmjax.Report(runs=(run.path,), out="python.html"))


class Toy(nilmjax.Task):
    pass


def train_with_data_for_settings() -> None:
    config = nilmjax.Train(
        model=Toy(),
        settings={"learning_rate": 1e-3},
        sweep={"lambda_agg": [0.1, 0.3]},
        variants={"full": {}, "plain": {"alpha_max": 1}},
        thresholds=["kettle=1500"],
        out=Path("runs/toy"),
    )
    nilmjax.MODELS["toy"] = (Toy, {})
    nilmjax.train(config)


def mistakes() -> None:
    nilmjax.trian  # type: ignore[attr-defined]  # noqa: B018
    nilmjax.Train(model="rapc", out=3)  # type: ignore[arg-type]
    nilmjax.Train(model="rapc", epoch=2, out="runs/python")  # type: ignore[call-arg]


assert assert_type(nilmjax.Demo(out="runs/demo").out, Path) == Path("runs/demo")
assert nilmjax.Geometry(before=1, span=1, after=1).length == 3
assert nilmjax.__version__[0].isdigit()
