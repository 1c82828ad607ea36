"""`import nilmjax`, and what it leaves alone in the process that imports it."""

import subprocess
import sys
import warnings
from pathlib import Path

import jax
import nilmjax
import numpy as np
import pandas as pd
import pytest

import experiments
from experiments.cli.main import COMMANDS, COMMANDS_WITHOUT_JAX

ROOT = Path(__file__).parents[2]


def python(script):
    """What a fresh interpreter prints, with this checkout on its path."""
    script = f"import sys\nsys.path[:0] = [{str(ROOT)!r}, {str(ROOT / 'experiments' / 'public')!r}]\n{script}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_nilmjax_and_experiments_give_the_same_objects():
    configs = {command.capitalize() for command in COMMANDS}
    assert {*COMMANDS, *configs, "Task", "Geometry", "MODELS", "InputError", "Reading", "Run"} <= set(nilmjax.__all__)
    for name in nilmjax.__all__:
        assert getattr(nilmjax, name) is getattr(experiments, name)
        assert name in dir(nilmjax)
    with pytest.raises(AttributeError, match="'nilmjax' has no attribute 'trian'"):
        nilmjax.trian  # noqa: B018


def test_every_package_is_marked_as_typed():
    packages = ("rapc", "bertnilm", "data_pipeline", "experiments", "experiments/public/nilmjax")
    assert all((ROOT / package / "py.typed").exists() for package in packages)


def test_paths_may_be_strings_and_tuples_lists_or_single_items():
    config = nilmjax.Train(model="rapc", data="REFIT", train=["2", "3"], val="9", seeds=range(2), out="runs/a")
    assert (config.data, config.out) == ((Path("REFIT"),), Path("runs/a"))
    assert (config.train, config.val, config.seeds) == (("2", "3"), ("9",), (0, 1))


def test_configs_and_the_commands_without_jax_do_not_import_it(tmp_path):
    data = str(tmp_path / "data")
    printed = python(f"""
import nilmjax
from experiments.cli.main import main
nilmjax.Train(model="rapc", settings=["epochs=1"], out="run")
for command in {COMMANDS_WITHOUT_JAX}:
    getattr(nilmjax, command)
codes = [main(["simulate", "--houses", "1", "--days", "0.02", "--out", {data!r}]), main(["inspect", {data!r}])]
print(codes, "jax" in sys.modules)
""")
    assert printed.endswith("[0, 0] False\n")


@pytest.fixture
def without_compilation_cache():
    folder = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    yield
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.mark.usefixtures("without_compilation_cache")
def test_a_python_call_leaves_jaxs_settings_and_the_warning_filters_alone():
    disaggregate = nilmjax.disaggregate
    times = pd.date_range("2024-01-01", periods=200, freq="60s", tz="UTC")
    power_w = pd.Series(100.0 + np.arange(200) % 7, times, name="power (W)")
    settings_before, filters_before = dict(jax.config.values), list(warnings.filters)
    assert len(disaggregate(power_w)) == 200
    assert dict(jax.config.values) == settings_before
    assert warnings.filters == filters_before


@pytest.mark.usefixtures("without_compilation_cache")
def test_the_command_line_and_callers_who_ask_get_the_compilation_cache(nilm, tmp_path, monkeypatch):
    monkeypatch.setenv("NILM_CACHE", str(tmp_path))
    nilm(f"evaluate {tmp_path / 'no-run'} --test 1 --out {tmp_path / 'out'}")
    folder = Path(jax.config.jax_compilation_cache_dir)
    assert folder.parent == tmp_path / "compiled"

    jax.config.update("jax_compilation_cache_dir", None)
    nilmjax.keep_compilations()
    assert jax.config.jax_compilation_cache_dir == str(folder)

    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "chosen"))
    nilmjax.keep_compilations()
    assert jax.config.jax_compilation_cache_dir == str(tmp_path / "chosen")
