import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from data_pipeline.sources import layouts
from experiments import keep_compilations
from experiments.cli.main import main

# The tests' networks are tiny, so compiling them well would cost more than running them.
jax.config.update("jax_disable_most_optimizations", True)
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_sessionfinish(session):
    """CI provides PyTorch, a browser and real data, so a skip there is a fault."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NILM_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NILM_CACHE", str(tmp_path_factory.mktemp("cache")))
        keep_compilations()
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("NILM_DATA"):
        pytest.skip("NILM_DATA does not point at real data")
    return Path(os.environ["NILM_DATA"])


@pytest.fixture(scope="session")
def refit(tmp_path_factory):
    """Some simulated hours of five houses. House 1 meters no kettle and no microwave."""
    return layouts.write(tmp_path_factory.mktemp("refit"), "refit", (1, 2, 3, 9, 20), days=0.2)


@pytest.fixture
def optimised_xla():
    """XLA's optimisations, for a test that spends its time running and not compiling."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def nilm(capsys):
    """Runs a command line. Returns its exit code, stdout and stderr."""

    def run(line, *more):
        code = main([*line.split(), *map(str, more)])
        return code, *capsys.readouterr()

    return run
