"""Batches of images on the devices, from a set that is kept there or streamed from disk."""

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
_CPU_BUDGET = 10**9  # Beyond this, the system's file cache serves as well as a copy would.


def holds_images(features: Any) -> bool:
    return len(features.shape) == 4


def device_budget(mesh: Mesh) -> int:
    """The bytes of images to keep on each device. Training needs the rest of its memory."""
    limit = (
        None if on_cpu(mesh) else (mesh.local_devices[0].memory_stats() or {}).get("bytes_limit")
    )
    return limit // 3 if limit else _CPU_BUDGET


def like_a_batch(images: Any, slots: int, mesh: Mesh) -> jax.ShapeDtypeStruct:
    """What `feed` yields, for compiling ahead of it."""
    return jax.ShapeDtypeStruct((slots, *images.shape[1:]), np.uint8, sharding=by_row(mesh))


def feed(images: Any, batches: np.ndarray, mesh: Mesh) -> Iterator[jax.Array]:
    """The images of each of `[batches, slots]` row numbers, spread over the devices.

    An array and an `ImageStore` give the same batches. To resume, leave out those that are done.
    """
    if isinstance(images, ImageStore):
        return _stream(images, batches, mesh)
    example = jax.ShapeDtypeStruct(batches.shape[1:], batches.dtype)
    take = compile_once(_take, None, Target(mesh, outputs=by_row(mesh)), images, example)
    return (take(images, rows) for rows in batches)


def _take(_: None, images: jax.Array, rows: jax.Array) -> jax.Array:
    return take_rows(images, rows)


def _stream(store: ImageStore, batches: np.ndarray, mesh: Mesh) -> Iterator[jax.Array]:
    def read(rows: np.ndarray) -> jax.Array:
        def one_device(index: Any) -> np.ndarray:
            return store.take(rows[index[0]].clip(0))

        return jax.make_array_from_callback((len(rows), *store.shape[1:]), by_row(mesh), one_device)

    with ThreadPoolExecutor(_PREFETCH) as pool:
        reads = (pool.submit(read, rows) for rows in batches)
        ahead = deque(itertools.islice(reads, _PREFETCH))
        while ahead:
            ahead.extend(itertools.islice(reads, 1))
            yield ahead.popleft().result()
