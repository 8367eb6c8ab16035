"""Rows in batches, so that memory stays bounded and every device holds a slice of each batch."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_BATCH_VALUES, _BATCH_ROWS = 1 << 22, 1 << 15
# A CPU adds a batch's rows one by one. Identical rows round alike, and over more of them than this
# the error of a float32 gradient can keep Newton's method from converging.
_CPU_BATCH_ROWS = 1 << 11


def on_cpu(mesh: Mesh) -> bool:
    return mesh.devices.flat[0].platform == "cpu"


def full_precision(mesh: Mesh) -> contextlib.AbstractContextManager[Any]:
    """Matrix products that are traced within it keep every bit of their factors.

    An accelerator would keep as few as eight. A CPU keeps all, and asking only slows it.
    """
    return contextlib.nullcontext() if on_cpu(mesh) else jax.default_matmul_precision("highest")


class Batching(NamedTuple):
    """How `[rows, ...]` becomes `[batches, slots, ...]`, with the slots spread over `mesh`."""

    num_rows: int
    slots: int
    mesh: Mesh

    @classmethod
    def of(cls, num_rows: int, width: int, mesh: Mesh, batch_size: int | None = None) -> Self:
        """For rows of `width` values, and so evenly that few slots are spare.

        Each device gets at most `batch_size` rows of a batch; by default up to 16 MB of them.
        """
        most_rows = _CPU_BATCH_ROWS if on_cpu(mesh) else _BATCH_ROWS
        batch_size = batch_size or min(max(_BATCH_VALUES // width, 1), most_rows)
        batches = -(-num_rows // (batch_size * mesh.size))
        return cls(num_rows, -(-num_rows // (batches * mesh.size)) * mesh.size, mesh)

    @property
    def sharding(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(None, self.mesh.axis_names))

    def deal(self, values: Any) -> jax.Array:
        """Spare slots repeat the last row, so that a loss is finite on them."""
        return self._deal(values, "edge")

    def deal_weights(self, weights: Any) -> jax.Array:
        """Spare slots weigh nothing."""
        return self._deal(weights, "constant")

    def collect(self, values: Any) -> Any:
        """The inverse of `deal`."""
        return values.reshape(-1, *values.shape[2:])[: self.num_rows]

    def _deal(self, values: Any, mode: Any) -> jax.Array:
        # An array on the host is cut up there, so that no device has to hold all of it.
        pad = jnp.pad if isinstance(values, jax.Array) else np.pad
        spare = [(0, -self.num_rows % self.slots)] + [(0, 0)] * (values.ndim - 1)
        values = values.astype(jax.dtypes.canonicalize_dtype(values.dtype), copy=False)
        values = pad(values, spare, mode) if spare[0][1] else values
        return place(values.reshape(-1, self.slots, *values.shape[1:]), self.sharding)


def place(array: Any, sharding: NamedSharding) -> jax.Array:
    """`jax.device_put`, for an array that all processes have alike.

    That function would compare the processes' copies, and so send each of them to all.
    """
    if sharding.is_fully_addressable or not getattr(array, "is_fully_addressable", True):
        return jax.device_put(array, sharding)
    host = np.asarray(array)
    return jax.make_array_from_callback(host.shape, sharding, host.__getitem__)


def sum_over(function: Callable[[Any], Any], batches: Any, start: Any) -> Any:
    """`start` plus `function(batch)` for every batch. The compiler sums over the devices."""

    def add(total: Any, batch: Any) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, total, function(batch)), None

    return jax.lax.scan(add, start, batches)[0]
