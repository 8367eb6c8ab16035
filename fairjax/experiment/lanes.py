"""Decides how many runs train at once, and on which devices."""

import dataclasses
import itertools
import os
import threading
from typing import Any

import jax
from jax.sharding import Mesh

from fairjax.data import Table
from fairjax.engine import Launcher, Peers, make_mesh, replicate
from fairjax.engine.feed import is_fed
from fairjax.engine.mesh import on_cpu
from fairjax.errors import InputError
from fairjax.experiment.plan import Plan, Run

_MOST_THREADS = 8  # Each epoch spends some time in Python, where threads take turns.
_MOST_LANES = 16
_EMBEDDING_BYTES = 1 << 30  # For all runs at once. A head that large uses every core by itself.


def spreads(plan: Plan, wanted: bool | None) -> bool:
    """Whether each run gets one device. Raises an `InputError` if runs cannot share them all."""
    # A step on a table is so small that exchanging its gradient costs more than it saves.
    spread = not _is_fed(plan) and len(plan.runs) >= plan.mesh.size if wanted is None else wanted
    if plan.mesh.is_multi_process and not spread:
        _check_batch_sizes(plan)
    return spread


class Lanes:
    """Gives each of `workers` threads its devices: all of them or, if runs are `spread`, one.

    Attributes:
        runs: Those that this process takes part in.
        peers: The processes that train each of them.
    """

    def __init__(
        self, plan: Plan, workers: int | None, vectorize: bool | None, spread: bool | None
    ) -> None:
        mesh, fed, self.spread = plan.mesh, _is_fed(plan), spreads(plan, spread)
        meshes = [make_mesh([device]) for device in mesh.local_devices] if self.spread else [mesh]
        if self.spread and mesh.is_multi_process:
            plan = plan.share(jax.process_index(), jax.process_count())
        self.runs, self.peers, self.count = plan.runs, Peers(meshes[0]), len(meshes)

        # Fed runs are led step by step, and one convolutional network fills a device.
        vectorize = not fed and (not on_cpu(mesh) if vectorize is None else vectorize)
        if meshes[0].size > 1:
            workers = 1  # Collectives that two threads launch in different orders would deadlock.
        elif not workers:
            refits = (run for run in self.runs if run.recipe.train.refit_head)
            fitting = (_EMBEDDING_BYTES // _embedding_bytes(run) for run in refits)
            cores = min(os.process_cpu_count() or 1, _MOST_THREADS)
            most = 1 if fed else _MOST_LANES if vectorize else cores // self.count
            workers = max(min([most, *fitting]), 1) * self.count
        self.workers = max(min(workers, len(self.runs)), 1)
        lanes = -(-self.workers // self.count) if vectorize else 1
        self._launchers = itertools.cycle([Launcher(mesh, lanes) for mesh in meshes])
        self._own = threading.local()
        self._tables: dict[tuple[Table, Launcher], Table] = {}

    @property
    def launcher(self) -> Launcher:
        """That of the calling thread."""
        if not hasattr(self._own, "launcher"):
            self._own.launcher = next(self._launchers)
        return self._own.launcher

    def place(self, run: Run) -> Run:
        """The run, with its table on the calling thread's devices alone."""
        if (key := (run.table, self.launcher)) not in self._tables:
            features = _on_devices_of(self.launcher.mesh, run.table.features)
            self._tables.setdefault(key, dataclasses.replace(run.table, features=features))
        return dataclasses.replace(run, table=self._tables[key])


def _is_fed(plan: Plan) -> bool:
    return any(is_fed(table.features) for table in plan.tables)


def _on_devices_of(mesh: Mesh, features: Any) -> Any:
    """Every device has a copy already, so nothing is moved."""
    if not isinstance(features, jax.Array) or features.sharding.num_devices == mesh.size:
        return features
    (device,) = mesh.devices.flat
    (copy,) = (shard.data for shard in features.addressable_shards if shard.device == device)
    return replicate(copy, mesh)


def _check_batch_sizes(plan: Plan) -> None:
    """One machine pads such batches. A cluster would pay for the idle devices at every step."""
    devices = plan.mesh.size
    for size in (one.train.batch_size for run in plan.runs for one in run.candidates.values()):
        if size % devices:
            raise InputError(
                f"train.batch_size is {size}, which the job's {devices} devices do not divide. "
                f"Make it {size + -size % devices}, or pass --devices-per-run 1."
            )


def _embedding_bytes(run: Run) -> int:
    rows, inputs = run.table.features.shape[:2]
    return 4 * rows * run.recipe.model.embedding_width(inputs)
