"""The weighted train step."""

import functools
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
) -> tuple[Any, Any, jax.Array, tuple[jax.Array, Any]]:
    """Returns the new parameters and optimiser state, the loss, and the outputs of `forward`.

    With `normalize`, weights are first divided by their mean in the batch. Under `jit` the batch
    is the global one. Under `pmap` it is one device's slice, and `axis_name` joins the slices.
    """

    def over_devices(value: Any) -> Any:
        return value if axis_name is None else jax.lax.psum(value, axis_name)

    # Dividing by the global mass and then summing stays right when slices differ in their padding.
    mass = over_devices(batch.mass(normalize))
    loss_of = functools.partial(weighted_loss, forward=forward, batch=batch, mass=mass)
    return descend(loss_of, optimizer, params, opt_state, over_devices)


def descend(
    loss_of: Callable[[Any], tuple[jax.Array, Any]],
    optimizer: optax.GradientTransformation,
    params: Any,
    opt_state: Any,
    over_devices: Callable[[Any], Any] = lambda value: value,
) -> tuple[Any, Any, jax.Array, Any]:
    """One step on any loss. Returns the parameters, the optimiser's state and both its outputs."""
    (loss, outputs), gradients = jax.value_and_grad(loss_of, has_aux=True)(params)
    updates, opt_state = optimizer.update(over_devices(gradients), opt_state, params)
    return optax.apply_updates(params, updates), opt_state, over_devices(loss), outputs
