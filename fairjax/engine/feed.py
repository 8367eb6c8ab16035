"""Batches of rows on the devices, from a set that is kept there or streamed from disk."""

import itertools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from fairjax.data import ImageStore
from fairjax.engine.launcher import Target, compile_once
from fairjax.engine.mesh import by_row, on_cpu, take_rows

_PREFETCH = 2  # Batches that are read while the devices work.
LEAST_BUDGET = 10**9  # A CPU's. Beyond it, the system's file cache serves as well as a copy would.


def holds_images(features: Any) -> bool:
    return len(features.shape) == 4


def is_fed(features: Any) -> bool:
    """Whether the host hands over each batch: of images, or of a table that stays on disk."""
    return holds_images(features) or isinstance(features, np.memmap)


def device_budget(mesh: Mesh) -> int:
    """The bytes of data to keep on each device. Training needs the rest of its memory."""
    limit = (
        None if on_cpu(mesh) else (mesh.local_devices[0].memory_stats() or {}).get("bytes_limit")
    )
    return limit // 3 if limit else LEAST_BUDGET


def like_a_batch(features: Any, slots: int, mesh: Mesh) -> jax.ShapeDtypeStruct:
    """What `feed` yields, for compiling ahead of it."""
    dtype = np.uint8 if holds_images(features) else np.float32
    return jax.ShapeDtypeStruct((slots, *features.shape[1:]), dtype, sharding=by_row(mesh))


def feed(features: Any, batches: np.ndarray, mesh: Mesh) -> Iterator[jax.Array]:
    """The inputs of each of `[batches, slots]` row numbers, spread over the devices.

    The batches are the same wherever the rows are kept. To resume, leave out those that are done.
    """
    if isinstance(features, ImageStore | np.memmap):
        return _stream(features, batches, mesh)
    example = jax.ShapeDtypeStruct(batches.shape[1:], batches.dtype)
    take = compile_once(_take, None, Target(mesh, outputs=by_row(mesh)), features, example)
    return (take(features, rows) for rows in batches)


def _take(_: None, features: jax.Array, rows: jax.Array) -> jax.Array:
    return take_rows(features, rows)


def _stream(store: ImageStore | np.memmap, batches: np.ndarray, mesh: Mesh) -> Iterator[jax.Array]:
    def read(rows: np.ndarray) -> jax.Array:
        def one_device(index: Any) -> np.ndarray:
            own = rows[index[0]].clip(0)
            return store.take(own) if isinstance(store, ImageStore) else np.asarray(store)[own]

        # It asks only for the slices of this process's devices.
        return jax.make_array_from_callback((len(rows), *store.shape[1:]), by_row(mesh), one_device)

    with ThreadPoolExecutor(_PREFETCH) as pool:
        reads = (pool.submit(read, rows) for rows in batches)
        ahead = deque(itertools.islice(reads, _PREFETCH))
        while ahead:
            ahead.extend(itertools.islice(reads, 1))
            yield ahead.popleft().result()
