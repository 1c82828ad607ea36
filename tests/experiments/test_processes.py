"""Runs in other processes: on several devices, on several hosts, on a cluster, killed, and short of disk."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from functools import partial

import dask
import jax
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import experiments
from data_pipeline.progress import silent
from experiments.cluster import each_of
from experiments.engine import checkpoints
from experiments.storage.run_folder import claim
from tests.exports import EXPORTS

# JAX has no setting for the address of its CPU collectives, so it is given here.
LAUNCH = """
import functools, os, resource, sys
from jaxlib import _jax
_jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
from experiments.cli.main import main
if "FILE_LIMIT" in os.environ:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(os.environ["FILE_LIMIT"]),) * 2)
sys.exit(main())
"""
EPOCHS = 12


@pytest.fixture(scope="module")
def launch(refit):
    def launch(out, *more, **variables):
        line = f"train cnn --data {refit} --train 2 --val 9:..10% --appliances fridge --epochs {EPOCHS} --out {out} "
        line += "--set context=4 batch_size=8 steps_per_epoch=3 patience=0"
        own = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "JAX_PLATFORMS": "cpu"} | variables
        environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()} | own
        command = [sys.executable, "-c", LAUNCH, *line.split(), *more]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return launch


def finish(process, code=0):
    printed, err = process.communicate(timeout=150)
    assert process.returncode == code and "Traceback" not in err, err
    return printed, err


@pytest.fixture(scope="module")
def alone(launch, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    finish(launch(out))
    return checkpoints.load(out / "model")[0]


def assert_same_weights(out, expected, tolerance=0):
    jax.tree.map(
        partial(np.testing.assert_allclose, rtol=0, atol=tolerance), checkpoints.load(out / "model")[0], expected
    )


def epoch(out):
    found = checkpoints.latest(out / "checkpoints" / "training")
    return EPOCHS if (out / "model").exists() else int(found.name[6:]) if found else 0


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)


def test_three_seeds_on_two_devices_equal_one_and_a_checkpoint_moves_between_counts(launch, alone, tmp_path):
    process = launch(tmp_path, JAX_NUM_CPU_DEVICES="2")
    wait_for(lambda: epoch(tmp_path) >= 4, process)
    process.send_signal(signal.SIGINT)
    assert "The same command resumes" in finish(process, 130)[1] and epoch(tmp_path) < EPOCHS
    finish(launch(tmp_path, JAX_NUM_CPU_DEVICES="3"))
    assert_same_weights(tmp_path, alone, 1e-5)


def test_two_hosts_equal_one(launch, alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hosts = [launch(tmp_path, "--hosts", f"127.0.0.1:{port},2,{index}") for index in range(2)]
    try:
        assert ["always-off" in finish(host)[0] for host in hosts] == [True, False]
    finally:
        for host in hosts:
            host.kill()
    assert_same_weights(tmp_path, alone, 1e-5)


def test_kills_a_full_disk_and_a_second_writer_change_nothing(launch, alone, tmp_path):
    """$NILM_KILLS sets how many kills. Epochs here are short, so most of a run's time goes on saving."""
    assert "could not be saved" in finish(launch(tmp_path, FILE_LIMIT="100000"), 1)[1]
    rng = random.Random(0)
    for number in range(int(os.environ.get("NILM_KILLS", 2))):
        process, saved = launch(tmp_path), set(tmp_path.glob("checkpoints/*/*"))
        if (tmp_path / "model").exists():
            time.sleep(rng.uniform(2, 5))
        else:
            wait_for(lambda saved=saved: set(tmp_path.glob("checkpoints/*/*")) != saved, process)
            if not number:
                metadata = experiments.Run(tmp_path).metadata
                with pytest.raises(experiments.InputError, match="Another process"), claim(tmp_path, metadata):
                    pass
            time.sleep(rng.uniform(0, 0.25))
        process.kill()
        process.communicate()
    finish(launch(tmp_path))
    assert_same_weights(tmp_path, alone)
    assert len(pd.read_csv(tmp_path / "history.csv")) == 3 * EPOCHS
    assert not [path for path in tmp_path.iterdir() if "tmp" in path.name or "partial" in path.name]


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    workers = {"n_workers": 1, "threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(**loopback, **workers) as running,
    ):
        yield running.scheduler_address


def test_a_lost_worker_costs_only_its_own_task(cluster):
    lost, done = each_of([lambda progress: os._exit(1)], cluster, silent), each_of([lambda _: 7], cluster, silent)
    assert isinstance(lost[0], experiments.InputError) and done == [7]


def test_a_cluster_equals_a_serial_run(cluster, nilm, refit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in [("a.csv", EXPORTS["plain"]), ("b.csv", "bad"), ("c.csv", EXPORTS["grafana"])]:
        (tmp_path / name).write_text(text)
    table = f"table rapc-7 --data {refit} --models cnn --seeds 0 --epochs 1 --train 2 --val 9:..5% --test 20:..5% "
    table += "--appliances fridge --set context=4 batch_size=8 steps_per_epoch=2"
    for out, flag in [("serial", ""), ("shared", f"--cluster {cluster}")]:
        assert nilm(f"disaggregate a.csv b.csv c.csv --out {out}.csv {flag}")[0] == 1
        assert nilm(f"{table} --out {out} {flag}")[0] == 0
    for name in (".csv", "/rapc-7.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"serial{name}"), pd.read_csv(f"shared{name}"), rtol=1e-3, atol=0.05)
