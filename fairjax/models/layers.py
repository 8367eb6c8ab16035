"""The layers of the convolutional networks, each in the form that suits the back end."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from fairjax.models import winograd

_WINOGRAD_UP_TO = 64  # Its transforms grow with the cube of a map's side.
_MOMENTUM, _EPSILON = 0.1, 1e-5  # As in PyTorch, whose pretrained statistics we load.


class Pass(NamedTuple):
    """How one pass through a network is laid out, and whether it trains."""

    training_rows: jax.Array | None  # The rows that are not padding, or None when scoring.
    batch_axis: int = 0  # Or 2, after both axes of the maps. The channels are always last.

    @property
    def positions(self) -> tuple[int, int]:
        return (0, 1) if self.batch_axis == 2 else (1, 2)


def batch_axis() -> int:
    """Where the batch goes in the maps: on a CPU, where its matrix products need no transposes."""
    return 2 if jax.default_backend() == "cpu" else 0


def convolve(maps: jax.Array, kernel: jax.Array, stride: int, batch_axis: int) -> jax.Array:
    """With PyTorch's padding of half the kernel on each side, and in the type of `maps`."""
    size = len(kernel)
    if batch_axis == 2 and size == 1:
        return maps[::stride, ::stride] @ kernel[0, 0].astype(maps.dtype)
    if batch_axis == 2 and size == 3 and len(maps) <= _WINOGRAD_UP_TO:
        return winograd.convolve(maps.astype(kernel.dtype), kernel, stride).astype(maps.dtype)
    if batch_axis == 2 and size == 7 and stride == 2:
        return _convolve_in_phases(maps, kernel.astype(maps.dtype))
    axes, padding = "HWNC" if batch_axis == 2 else "NHWC", [(size // 2, size // 2)] * 2
    return jax.lax.conv_general_dilated(
        maps, kernel.astype(maps.dtype), (stride, stride), padding, None, None, (axes, "HWIO", axes)
    )


def _convolve_in_phases(maps: jax.Array, kernel: jax.Array) -> jax.Array:
    """7 by 7 at a stride of 2, as 4 by 4 over blocks of 2 by 2 positions.

    The batch becomes part of the width, which a dilated kernel steps over. So XLA, whose
    convolutions want the batch first, transposes neither the result nor its gradient.
    """

    def blocks(array: jax.Array) -> jax.Array:
        half = len(array) // 2
        return array.reshape(half, 2, half, 2, *array.shape[2:]).swapaxes(1, 2)

    size, _, rows, channels = maps.shape
    maps = blocks(jnp.pad(maps, [(4, 2 + size % 2)] * 2 + [(0, 0)] * 2))
    wide = jnp.moveaxis(maps, 4, 2).reshape(1, len(maps), -1, 4 * channels)
    kernel = blocks(jnp.pad(kernel, [(1, 0)] * 2 + [(0, 0)] * 2)).reshape(4, 4, 4 * channels, -1)
    result = jax.lax.conv_general_dilated(
        wide, kernel, (1, 1), "VALID", None, (1, rows), ("NHWC", "HWIO", "NHWC")
    )[0]
    return result.reshape(len(result), len(result), rows, -1)


class NormalizedConvolution(nnx.Module):
    """A convolution and then batch normalisation.

    A training step takes the statistics of the real rows of the whole batch, however many devices
    share it. Scoring reads their running means and changes nothing.
    """

    def __init__(self, size: int, inputs: int, outputs: int, stride: int, rngs: nnx.Rngs) -> None:
        self.stride = stride
        # He's initialisation, by the outputs. Uniform draws compile far faster than normal ones.
        bound, shape = (6 / (size * size * outputs)) ** 0.5, (size, size, inputs, outputs)
        self.kernel = nnx.Param(jax.random.uniform(rngs.params(), shape, float, -bound, bound))
        self.scale, self.bias = nnx.Param(jnp.ones(outputs)), nnx.Param(jnp.zeros(outputs))
        self.mean, self.var = nnx.BatchStat(jnp.zeros(outputs)), nnx.BatchStat(jnp.ones(outputs))

    def __call__(self, maps: jax.Array, how: Pass) -> jax.Array:
        maps = convolve(maps, self.kernel[...], self.stride, how.batch_axis)
        exact = maps.astype(self.scale.dtype)
        mean, var = self.mean[...], self.var[...]
        if how.training_rows is not None:
            mean, var = self._observe(exact, how.training_rows, how.positions)
        gain = self.scale[...] * jax.lax.rsqrt(var + _EPSILON)
        gain, shift = jnp.stack([gain, self.bias[...] - mean * gain])[:, None, None, None, :]
        return (exact * gain + shift).astype(maps.dtype)

    def _observe(
        self, maps: jax.Array, rows: jax.Array, positions: tuple[int, int]
    ) -> tuple[jax.Array, ...]:
        count = rows.sum() * maps.shape[1] ** 2
        mean, square = (
            jnp.where(rows[:, None], values.sum(positions), 0).sum(axis=0) / count
            for values in (maps, maps * maps)
        )
        var = jnp.maximum(square - mean**2, 0)
        unbiased = var * count / jnp.maximum(count - 1, 1)
        momentum = jnp.where(rows.sum() > 1, _MOMENTUM, 0)  # One image says little about all.
        self.mean[...] += momentum * (mean - self.mean[...])
        self.var[...] += momentum * (unbiased - self.var[...])
        return mean, var


def max_pool(maps: jax.Array, batch_axis: int) -> jax.Array:
    """Over windows of 3 by 3 at a stride of 2."""
    if batch_axis == 0:
        return nnx.max_pool(maps, (3, 3), (2, 2), ((1, 1), (1, 1)))
    # On a CPU, the gradient of that takes longer than a whole stage of the network.
    for axis in (0, 1):
        maps = _pool_along(axis, maps)
    return maps


def _pool_along(axis: int, maps: jax.Array) -> jax.Array:
    def pad(values: jax.Array, before: int, after: int, fill: float) -> jax.Array:
        widths = [(before, after, 0) if other == axis else (0, 0, 0) for other in range(4)]
        return jax.lax.pad(values, jnp.array(fill, values.dtype), widths)

    @jax.custom_vjp
    def pool(maps: jax.Array) -> jax.Array:
        return forward(maps)[0]

    def forward(maps: jax.Array) -> tuple[jax.Array, jax.Array]:
        centre, after = (jax.lax.slice_in_dim(maps, start, None, 2, axis) for start in (0, 1))
        before = pad(after, 1, -1, -jnp.inf)
        largest = jnp.maximum(jnp.maximum(before, centre), after)
        return largest, jnp.where(before == largest, 0, 2 - (centre == largest)).astype(jnp.int8)

    def backward(winners: jax.Array, slopes: jax.Array) -> tuple[jax.Array]:
        before, centre, after = (jnp.where(winners == place, slopes, 0) for place in range(3))
        pairs = jnp.stack([centre, after + pad(before, -1, 1, 0)], axis + 1)
        return (jax.lax.collapse(pairs, axis, axis + 2),)

    pool.defvjp(forward, backward)
    return pool(pad(maps, 0, maps.shape[axis] % 2, -jnp.inf))
