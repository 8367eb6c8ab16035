"""The devices of a run. State is on all of them, and each takes a slice of every batch."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fairjax.influence import on_cpu, place

AXIS = "batch"
_SHORT_ROW = 256


def make_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    """A mesh with one axis over `devices`, by default all. One device is a mesh of one."""
    # Explicit axes would refuse to gather rows by a sharded index.
    return Mesh(np.array(devices or jax.devices()), (AXIS,), axis_types=(AxisType.Auto,))


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def by_row(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(AXIS))


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Puts a copy of every array on every device."""
    if not mesh.is_multi_process:
        return jax.device_put(tree, replicated(mesh))
    return jax.tree.map(lambda array: place(array, replicated(mesh)), tree)


def cut_batches(rows: Any, batch_size: int, mesh: Mesh) -> Any:
    """Cuts row numbers into batches, `[batches, slots]`, with as many slots for each device.

    Spare slots hold -1. Which rows share a batch does not depend on the number of devices.
    """
    pad = np.pad if isinstance(rows, np.ndarray) else jnp.pad
    size = min(batch_size, len(rows))
    batches = pad(rows, (0, -len(rows) % size), constant_values=-1).reshape(-1, size)
    return pad(batches, ((0, 0), (0, -size % mesh.size)), constant_values=-1)


def deal_batches(rows: jax.Array, batch_size: int, mesh: Mesh) -> jax.Array:
    """`cut_batches` in a compiled program, with the slots spread over the devices."""
    batches = cut_batches(rows, batch_size, mesh)
    return jax.lax.with_sharding_constraint(batches, NamedSharding(mesh, PartitionSpec(None, AXIS)))


def collect_batches(values: Any, num_rows: int, batch_size: int) -> Any:
    """The inverse of `cut_batches`: one value for each row, without the spare slots."""
    size = min(batch_size, num_rows)
    return values[:, :size].reshape(-1, *values.shape[2:])[:num_rows]


def take_rows(array: jax.Array, rows: jax.Array) -> jax.Array:
    """`array[rows]`, where a spare slot reads the first row."""
    return array.at[rows].get(mode="clip", wrap_negative_indices=False)


def take_inputs(features: Any, rows: jax.Array, mesh: Mesh) -> Any:
    """`take_rows` of a table. A CPU fetches short rows twice as fast if it does nothing else."""
    inputs = jax.tree.map(lambda part: take_rows(part, rows), features)
    apart = on_cpu(mesh) and jax.tree.leaves(features)[0].shape[1] <= _SHORT_ROW
    return jax.lax.optimization_barrier(inputs) if apart else inputs
