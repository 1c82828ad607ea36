"""Members shared out over devices and hosts. They exchange nothing, so no device waits for another within an epoch."""

import math
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from experiments.engine.members import take
from experiments.engine.state import STOPPED, TrainState

SHARDED = PartitionSpec("members")
REPLICATED = PartitionSpec()


class MemberSharding:
    """Gives each device the same number of places for members. A place that is left over holds a stopped copy.

    For example, the seeds 0, 1 and 2 on two devices take the places [0, 1] and [2, a stopped copy of 2].

    Attributes:
        members_per_device: The places on each device.
        batch_seeds: The seed of each row of the batches that this host makes. A device gets one row for each of the
            different seeds that its members have.
        batch_index: For each place, its row among its own device's batches.
    """

    def __init__(self, seeds: Sequence[int], devices: Sequence[jax.Device] | None = None) -> None:
        devices = list(devices or jax.devices())
        self._members = len(seeds)
        self.members_per_device = math.ceil(self._members / len(devices))
        # Several hosts must all take part in a call, but one host alone may leave out the devices it does not need.
        if jax.process_count() == 1:
            devices = devices[: math.ceil(self._members / self.members_per_device)]
        self._sharding = NamedSharding(Mesh(np.array(devices), ("members",)), SHARDED)
        self._places = np.arange(len(devices) * self.members_per_device)
        self._is_local = np.array([device.process_index == jax.process_index() for device in devices])

        seeds_by_device = np.take(seeds, self._places, mode="clip").reshape(len(devices), -1)
        unique = [np.unique_inverse(device_seeds) for device_seeds in seeds_by_device]
        rows_per_device = max(len(device.values) for device in unique)
        row_seeds = np.array([np.resize(device.values, rows_per_device) for device in unique])
        self.batch_seeds = row_seeds[self._is_local].ravel()
        self.batch_index = self._put_places(
            np.concatenate([device.inverse_indices for device in unique], dtype=np.int32)
        )

    def put(self, local_rows: PyTree) -> PyTree:
        """This host's rows of an array, on its devices."""
        return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(self._sharding, leaf), local_rows)

    def _put_places(self, all_places: PyTree) -> PyTree:
        """This host's share of an array that has a row for every place, on its devices."""
        is_local_place = np.repeat(self._is_local, self.members_per_device)
        return self.put(take(all_places, is_local_place))

    def scatter(self, states: TrainState) -> TrainState:
        """The members' states, each on its device."""
        member_of_place = np.minimum(self._places, self._members - 1)
        states = take(jax.device_get(states), member_of_place)
        status = np.where(self._places < self._members, states.status, STOPPED)
        return self._put_places(states._replace(status=status))

    def gather(self, sharded: PyTree) -> PyTree:
        """Every member's values, on every host."""
        if jax.process_count() > 1:
            sharded = multihost_utils.process_allgather(sharded, tiled=True)
        return take(jax.device_get(sharded), slice(self._members))

    def shard_map(self, function: Callable) -> Callable:
        """`function(states, batch_index, batches, steps)`, run by each device on its own share of the first three."""
        in_specs = (SHARDED, SHARDED, SHARDED, REPLICATED)
        return jax.shard_map(function, mesh=self._sharding.mesh, in_specs=in_specs, out_specs=SHARDED, check_vma=False)
