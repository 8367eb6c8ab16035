"""The fast forms of each layer against XLA's own, in value and in gradient."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from fairjax.models import layers


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def assert_same_function(ours, theirs, *arguments):
    def with_gradients(function):
        value, backward = jax.vjp(function, *arguments)
        return value, *backward(normal(*value.shape, seed=1))

    found, expected = jax.jit(lambda: (with_gradients(ours), with_gradients(theirs)))()
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-5 * np.abs(other).max())


@pytest.mark.parametrize(
    ("side", "size", "stride"),
    [
        *((side, 3, stride) for side in (1, 2, 3, 4, 7, 14, 16, 65) for stride in (1, 2)),
        *((side, size, 2) for side in (8, 9, 32) for size in (1, 7)),
    ],
)
def test_convolutions_match_lax(side, size, stride):
    def reference(maps, kernel):
        padding, axes = [(size // 2, size // 2)] * 2, ("HWNC", "HWIO", "HWNC")
        return jax.lax.conv_general_dilated(
            maps, kernel, (stride, stride), padding, None, None, axes, precision="highest"
        )

    def ours(maps, kernel):
        with jax.default_matmul_precision("highest"):
            return layers.convolve(maps, kernel, stride, batch_axis=2)

    assert_same_function(ours, reference, normal(side, side, 5, 3), normal(size, size, 3, 4))


@pytest.mark.parametrize("side", [1, 4, 7])
def test_pooling_matches_flax(side):
    def reference(maps):
        pooled = nnx.max_pool(jnp.moveaxis(maps, 2, 0), (3, 3), (2, 2), ((1, 1), (1, 1)))
        return jnp.moveaxis(pooled, 0, 2)

    assert_same_function(lambda maps: layers.max_pool(maps, 2), reference, normal(side, side, 3, 2))


@pytest.mark.parametrize("batch_axis", [0, 2])
def test_batch_statistics_are_those_of_the_real_rows(batch_axis):
    layer = layers.NormalizedConvolution(1, 2, 2, 1, nnx.Rngs(0))
    layer.kernel[...] = jnp.eye(2)[None, None]
    maps, real = 3 * normal(5, 4, 4, 2) + 1, np.arange(5) < 3
    maps[~real] = 1e6
    mean, var = maps[real].mean((0, 1, 2)), maps[real].var((0, 1, 2))

    found = layer(jnp.moveaxis(maps, 0, batch_axis), layers.Pass(real, batch_axis))
    expected = (maps[real] - mean) / np.sqrt(var + 1e-5)
    np.testing.assert_allclose(np.moveaxis(found, batch_axis, 0)[real], expected, atol=1e-3)

    layer(jnp.moveaxis(maps, 0, batch_axis), layers.Pass(None, batch_axis))  # Changes nothing.
    np.testing.assert_allclose(layer.mean[...], 0.1 * mean, rtol=1e-3)
    np.testing.assert_allclose(layer.var[...], 0.9 + 0.1 * var * 48 / 47, rtol=1e-3)
