"""Several hosts that train one run together."""

import re

import jax
from jax.experimental import multihost_utils

from data_pipeline.errors import InputError

HOSTS_PATTERN = re.compile(r"(?P<address>.+:\d+),(?P<count>\d+),(?P<index>\d+)")


def join_hosts(hosts: str) -> None:
    """Join the hosts that `--hosts` describes. This must come before any other use of JAX.

    With `HOST:PORT,COUNT,INDEX`, the first host listens only on that address.
    """
    if jax.distributed.is_initialized():
        return
    stated = HOSTS_PATTERN.fullmatch(hosts)
    if hosts != "auto" and not (stated and int(stated["index"]) < int(stated["count"])):
        raise InputError(f"--hosts is auto, or HOST:PORT,COUNT,INDEX with an index from 0, not '{hosts}'.")
    try:
        if stated:
            jax.distributed.initialize(
                coordinator_address=stated["address"],
                num_processes=int(stated["count"]),
                process_id=int(stated["index"]),
                coordinator_bind_address=stated["address"],
                cluster_detection_method="deactivate",
            )
        else:
            jax.distributed.initialize()
    except (ValueError, RuntimeError) as error:
        raise InputError(f"--hosts {hosts} could not join the hosts: {error} Try HOST:PORT,COUNT,INDEX.") from None


def wait_for_hosts(name: str) -> None:
    """Return once every host has reached the point of this name."""
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)
