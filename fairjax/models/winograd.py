"""Convolutions of small maps as matrix products, for CPUs.

XLA's CPU convolutions are up to a hundred times too slow on small maps, and its matrix products are
not. Winograd's method (Lavin and Gray, 2016) also needs as few as a quarter of the multiplications.
Maps are `[height, width, batch, channels]` here, so that no step has to transpose one.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_TILE = 4  # Outputs along an axis. Larger tiles save more, but lose digits in float32.
_POINTS = (0, 1, -1, 0.5, -2)  # With infinity. These round less than the usual 0, ±1 and ±2.
_JOINT_UP_TO = 16  # Positions of a map for which one product transforms both axes.


class _Scheme(NamedTuple):
    """A correlation along one axis, as `outputs @ (inputs @ x * taps @ w)` for each tile."""

    inputs: np.ndarray  # `[products, tiles, positions]`
    taps: np.ndarray  # `[products, taps]`
    outputs: np.ndarray  # `[products, tiles, positions of the result]`


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(maps: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Square maps with a `[3, 3, in, out]` kernel, padded by one."""
    return _forward(maps, kernel, stride)[0]


def _forward(maps: jax.Array, kernel: jax.Array, stride: int) -> tuple[jax.Array, tuple]:
    scheme = _scheme(len(maps), stride)
    spread = _spread(scheme.inputs, maps)
    products = _contract(spread, _weights(scheme, kernel))
    return _gather(scheme.outputs, products), (spread, kernel, jnp.zeros((len(maps), 0)))


def _backward(stride: int, saved: tuple, slopes: jax.Array) -> tuple[jax.Array, jax.Array]:
    # Differentiating `_forward` would give the same products, with transposes around each.
    spread, kernel, like_maps = saved
    scheme = _scheme(len(like_maps), stride)
    slopes = _spread(scheme.outputs, slopes)
    by_maps = _contract(slopes, _weights(scheme, kernel.swapaxes(2, 3)))
    by_weights = jnp.einsum("pxnc,pxnd->pcd", spread, slopes)
    by_kernel = jnp.tensordot(_pairs(scheme).T, by_weights, 1).reshape(kernel.shape)
    return _gather(scheme.inputs, by_maps), by_kernel


convolve.defvjp(_forward, _backward)


def _contract(spread: jax.Array, weights: jax.Array) -> jax.Array:
    return jnp.einsum("pxnc,pcd->pxnd", spread, weights)


def _pairs(scheme: _Scheme) -> np.ndarray:
    """The kernel's transform for each product of `_spread`."""
    return np.kron(scheme.taps.repeat(scheme.inputs.shape[1], axis=0), scheme.taps)


def _weights(scheme: _Scheme, kernel: jax.Array) -> jax.Array:
    return jnp.tensordot(_pairs(scheme), kernel.reshape(-1, *kernel.shape[2:]), 1)


def _spread(matrix: np.ndarray, maps: jax.Array) -> jax.Array:
    """From `[size, size, ...]` to `[products, tiles, ...]`."""
    _, tiles, size = matrix.shape
    matrix, rest = matrix.reshape(-1, size), maps.shape[2:]
    if tiles == 1 and size**2 <= _JOINT_UP_TO:
        spread = jnp.tensordot(np.kron(matrix, matrix), maps.reshape(-1, *rest), 1)
    else:
        spread = jnp.tensordot(matrix, _along_width(matrix, maps), 1)
    return spread.reshape(-1, tiles, *rest)


def _gather(matrix: np.ndarray, products: jax.Array) -> jax.Array:
    """The transpose of `_spread`."""
    _, tiles, size = matrix.shape
    matrix, rest = matrix.reshape(-1, size).T, products.shape[2:]
    if tiles == 1 and size**2 <= _JOINT_UP_TO:
        maps = jnp.tensordot(np.kron(matrix, matrix), products.reshape(-1, *rest), 1)
        return maps.reshape(size, size, *rest)
    products = products.reshape(matrix.shape[1], matrix.shape[1], *rest)
    return _along_width(matrix, jnp.tensordot(matrix, products, 1))


def _along_width(matrix: np.ndarray, maps: jax.Array) -> jax.Array:
    return jnp.einsum("hvw,hwnc->hvnc", np.broadcast_to(matrix, (len(maps), *matrix.shape)), maps)


@functools.cache
def _scheme(size: int, stride: int) -> _Scheme:
    """Each phase of the stride is a correlation of its own, by Toom and Cook's construction."""
    results = -(-size // stride)
    tile = min(_TILE, results)
    tiles = -(-results // tile)
    # Row p picks position p of the padded axis, and of the result. Beyond them, rows are zero.
    padded, kept = np.eye(tiles * tile * stride + 3, size, -1), np.eye(tiles * tile, results)
    parts = []
    for phase in range(stride):
        taps = np.eye(3)[phase::stride]
        count = tile + len(taps) - 1
        places = phase + stride * (np.arange(count)[:, None] + tile * np.arange(tiles))
        inputs = np.tensordot(np.linalg.inv(_powers(count, count)).T, padded[places], 1)
        outputs = np.tensordot(_powers(count, tile), kept.reshape(tiles, tile, -1), (1, 1))
        parts.append((inputs, _powers(count, len(taps)) @ taps, outputs))
    return _Scheme(*(np.concatenate(part, dtype=np.float32) for part in zip(*parts, strict=True)))


def _powers(count: int, terms: int) -> np.ndarray:
    """Evaluates a polynomial of `terms` coefficients at `count` points, the last at infinity."""
    return np.vstack([np.vander(_POINTS[: count - 1], terms, increasing=True), np.eye(terms)[-1:]])
