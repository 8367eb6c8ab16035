"""Decides how many runs train at once, and on which devices."""

import itertools
import os
import threading
from typing import Any

import jax

from fairjax.engine import Launcher, make_mesh, replicate
from fairjax.engine.feed import is_fed
from fairjax.engine.mesh import on_cpu
from fairjax.experiment.plan import Plan, Run

_MOST_THREADS = 8  # Each epoch spends some time in Python, where threads take turns.
_MOST_LANES = 16
_EMBEDDING_BYTES = 1 << 30  # For all runs at once. A head that large uses every core by itself.


class Lanes:
    """Gives each of `workers` threads its devices: all of them or, if runs are spread, one."""

    def __init__(
        self, plan: Plan, workers: int | None, vectorize: bool | None, spread: bool | None
    ) -> None:
        mesh, fed = plan.mesh, any(is_fed(table.features) for table in plan.tables)
        if spread is None:  # A small step is slower on many devices than on one.
            spread = not fed and len(plan.runs) > 1 and not mesh.is_multi_process
        meshes = [make_mesh([device]) for device in mesh.devices.flat] if spread else [mesh]
        # Fed runs are led step by step, and one convolutional network fills a device.
        vectorize = not fed and (not on_cpu(mesh) if vectorize is None else vectorize)
        if meshes[0].size > 1:
            workers = 1  # Collectives that two threads launch in different orders would deadlock.
        elif not workers:
            refits = (run for run in plan.runs if run.recipe.train.refit_head)
            fitting = (max(_EMBEDDING_BYTES // _embedding_bytes(run), 1) for run in refits)
            most = 1 if fed else _MOST_LANES if vectorize else _usable_cores() // len(meshes)
            workers = min([max(most, 1), *fitting]) * len(meshes)
        self.workers = max(min(workers, len(plan.runs)), 1)
        lanes = -(-self.workers // len(meshes)) if vectorize else 1
        self._launchers = itertools.cycle([Launcher(mesh, lanes) for mesh in meshes])
        self._own = threading.local()

    @property
    def launcher(self) -> Launcher:
        """That of the calling thread."""
        if not hasattr(self._own, "launcher"):
            self._own.launcher = next(self._launchers)
        return self._own.launcher


def on_devices_of(launcher: Launcher, features: Any) -> Any:
    """Features that are on all devices, as an array on the launcher's alone."""
    if not isinstance(features, jax.Array) or features.sharding.num_devices == launcher.mesh.size:
        return features
    (device,) = launcher.mesh.devices.flat
    (copy,) = (shard.data for shard in features.addressable_shards if shard.device == device)
    return replicate(copy, launcher.mesh)


def _embedding_bytes(run: Run) -> int:
    rows, inputs = run.table.features.shape[:2]
    return 4 * rows * run.recipe.model.embedding_width(inputs)


def _usable_cores() -> int:
    # A scheduler may allow this process fewer cores than the machine has.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)
