"""Members spread over devices and hosts. They share nothing, so no device waits for another within an epoch."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from data_pipeline.errors import InputError
from experiments.engine.members import take
from experiments.engine.state import STOPPED, State
from rapc.layers.device import tuned_for_cpu

_SPLIT = PartitionSpec("members")
MAX_BATCH_THREADS = 8


def batch_threads() -> int:
    """How many threads make training batches. On a CPU the cores are needed for the steps themselves."""
    return 1 if tuned_for_cpu() else min(os.cpu_count() or 1, MAX_BATCH_THREADS)


class Spread:
    """Each device takes as many members. Places left over hold stopped copies, which do no work."""

    def __init__(self, seeds: Sequence[int], devices: Sequence[jax.Device] | None = None) -> None:
        devices = list(devices or jax.devices())
        self.each = -(-len(seeds) // len(devices))
        # Every host must take part in a call, but one host may leave devices out.
        devices = devices if jax.process_count() > 1 else devices[: -(-len(seeds) // self.each)]
        self._sharding = NamedSharding(Mesh(np.array(devices), ("members",)), _SPLIT)
        self._count, self._places = len(seeds), np.arange(len(devices) * self.each)
        self._local = np.array([device.process_index == jax.process_index() for device in devices])
        groups = np.take(seeds, self._places, mode="clip").reshape(len(devices), -1)
        distinct = [np.unique(group, return_inverse=True) for group in groups]
        width = max(len(own) for own, _ in distinct)
        self.seeds = np.array([np.resize(own, width) for own, _ in distinct])[self._local].ravel()
        """The seed of each row of the batches that this host makes."""
        self.slots = self._put_whole(np.concatenate([slots for _, slots in distinct]).astype(np.int32))
        """Each member's row among its own device's batches."""

    def put(self, local: Any) -> Any:
        """This host's rows, on its devices."""
        return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(self._sharding, leaf), local)

    def _put_whole(self, whole: Any) -> Any:
        return self.put(take(whole, np.repeat(self._local, self.each)))

    def scatter(self, states: State) -> State:
        filled = take(jax.device_get(states), np.minimum(self._places, self._count - 1))
        return self._put_whole(filled._replace(status=np.where(self._places < self._count, filled.status, STOPPED)))

    def gather(self, spread: Any) -> Any:
        """Every member's values, on every host."""
        whole = multihost_utils.process_allgather(spread, tiled=True) if jax.process_count() > 1 else spread
        return take(jax.device_get(whole), slice(self._count))

    def shard(self, function: Callable) -> Callable:
        """`function(states, slots, batches, count)`, which each device runs on its own share of the first three."""
        split = (_SPLIT, _SPLIT, _SPLIT, PartitionSpec())
        return jax.shard_map(function, mesh=self._sharding.mesh, in_specs=split, out_specs=_SPLIT, check_vma=False)


def join_hosts(hosts: str) -> None:
    """Must come before any other use of JAX. The first host listens only on the address that it is given."""
    if jax.distributed.is_initialized():
        return
    match = re.fullmatch(r"(.+:\d+),(\d+),(\d+)", hosts)
    if hosts != "auto" and not (match and int(match[3]) < int(match[2])):
        raise InputError(f"--hosts is auto, or HOST:PORT,COUNT,INDEX with an index from 0, not '{hosts}'.")
    try:
        if match:
            flags = {"coordinator_bind_address": match[1], "cluster_detection_method": "deactivate"}
            jax.distributed.initialize(match[1], int(match[2]), int(match[3]), **flags)  # type: ignore[arg-type]
        else:
            jax.distributed.initialize()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"--hosts {hosts} could not join the hosts: {error} Try HOST:PORT,COUNT,INDEX.") from None


def wait_for_hosts(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)
