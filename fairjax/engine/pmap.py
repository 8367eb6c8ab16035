"""The engine's train step under `jax.pmap`, for people who have their own loop."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from jax.typing import ArrayLike

from fairjax.engine.mesh import AXIS
from fairjax.engine.step import Batch, train_step


def make_pmap_step(
    apply: Callable[[Any, jax.Array], jax.Array],
    optimizer: optax.GradientTransformation,
    normalize: bool = False,
) -> Callable[[Any, Any, Batch], tuple[Any, Any, jax.Array]]:
    """Builds `step(params, opt_state, batch) -> (params, opt_state, loss)`.

    `apply(params, inputs)` returns logits, and `batch` comes from `shard_batch`. Parameters and
    optimiser state go in and come out without a device axis. The loss is the mean of weight times
    cross-entropy over the whole batch; `normalize` first divides the weights by their mean.
    """

    def forward(params: Any, inputs: jax.Array) -> tuple[jax.Array, None]:
        return apply(params, inputs), None

    def step(params: Any, opt_state: Any, batch: Batch) -> tuple[Any, Any, jax.Array]:
        return train_step(forward, optimizer, params, opt_state, batch, normalize, AXIS)[:3]

    return jax.pmap(step, AXIS, in_axes=(None, None, 0), out_axes=None)


def shard_batch(inputs: ArrayLike, labels: ArrayLike, weights: ArrayLike) -> Batch:
    """Splits a batch of any size over the local devices, with masked padding where needed."""
    arrays = [np.asarray(array) for array in (inputs, labels, weights)]
    rows, devices = len(arrays[0]), jax.local_device_count()
    if any(len(array) != rows for array in arrays):
        raise ValueError(f"Inputs, labels and weights have {[len(a) for a in arrays]} rows.")
    slots = np.arange(rows + -rows % devices).reshape(devices, -1)
    return Batch._make([*(array[slots % rows] for array in arrays), slots < rows])
