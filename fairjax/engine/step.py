"""The weighted train step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from fairjax.weights import cross_entropy

# From parameters and inputs to logits, and whatever else the pass observed.
Forward = Callable[[Any, jax.Array], tuple[jax.Array, Any]]


class Batch(NamedTuple):
    inputs: jax.Array
    labels: jax.Array
    weights: jax.Array
    mask: jax.Array  # False on padding.

    def mass(self, by_weight: jax.Array | bool) -> jax.Array:
        """What turns a sum into a mean: the number of real rows, or else their total weight."""
        return jnp.sum(jnp.where(self.mask, jnp.where(by_weight, self.weights, 1), 0))


def weighted_loss(
    params: Any, forward: Forward, batch: Batch, mass: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, Any]]:
    """The batch's weighted cross-entropy divided by `mass`, and the outputs of `forward`."""
    chex.assert_equal_shape([batch.labels, batch.weights, batch.mask])
    logits, observed = forward(params, batch.inputs)
    shares = jnp.where(batch.mask, batch.weights, 0) / jnp.where(mass > 0, mass, 1)
    return jnp.sum(shares * cross_entropy(logits, batch.labels)), (logits, observed)


def train_step(
    forward: Forward,
    optimizer: optax.GradientTransformation,
    params: Any,
    opt_state: Any,
    batch: Batch,
    normalize: jax.Array | bool = False,
    axis_name: str | None = None,
    part_size: int | None = None,
) -> tuple[Any, Any, jax.Array, tuple[jax.Array, Any]]:
    """Returns the new parameters and optimiser state, the loss, and the outputs of `forward`.

    With `normalize`, weights are first divided by their mean in the batch. Under `jit` the batch
    is the global one. Under `pmap` it is one device's slice, and `axis_name` joins the slices.
    With a `part_size`, the gradient is summed over parts, whose rows `forward` must not mix.
    """

    def over_devices(value: Any) -> Any:
        return value if axis_name is None else jax.lax.psum(value, axis_name)

    # Dividing by the global mass and then summing stays right when slices differ in their padding.
    mass = over_devices(batch.mass(normalize))

    def differentiate(part: Batch) -> Any:
        return jax.value_and_grad(weighted_loss, has_aux=True)(params, forward, part, mass)

    found = (
        _in_parts(differentiate, batch, part_size, params) if part_size else differentiate(batch)
    )
    (loss, outputs), gradients = found
    descended = descend(over_devices(gradients), optimizer, params, opt_state)
    return *descended, over_devices(loss), outputs


def descend(
    gradients: Any, optimizer: optax.GradientTransformation, params: Any, opt_state: Any
) -> tuple[Any, Any]:
    updates, opt_state = optimizer.update(gradients, opt_state, params)
    return optax.apply_updates(params, updates), opt_state


def _in_parts(differentiate: Callable[[Batch], Any], batch: Batch, size: int, params: Any) -> Any:
    rows = len(batch.labels)

    def cut(values: jax.Array) -> jax.Array:
        spare = [(0, -rows % size)] + [(0, 0)] * (values.ndim - 1)
        return jnp.pad(values, spare).reshape(-1, size, *values.shape[1:])

    def add(total: Any, part: Batch) -> tuple[Any, Any]:
        found, gradients = differentiate(part)
        return jax.tree.map(jnp.add, total, gradients), found

    zeros = jax.tree.map(jnp.zeros_like, params)
    gradients, (losses, outputs) = jax.lax.scan(add, zeros, jax.tree.map(cut, batch))
    outputs = jax.tree.map(lambda parts: jax.lax.collapse(parts, 0, 2)[:rows], outputs)
    return (losses.sum(), outputs), gradients
