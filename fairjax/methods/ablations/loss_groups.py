"""The paper's "Loss"."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.dynamic import DynamicOptions, fit_with, register_dynamic


class LossGroupsOptions(DynamicOptions):
    groups: int = Field(2, ge=1, le=64)


@register_dynamic("loss_groups", LossGroupsOptions)
def loss_groups(options: LossGroupsOptions, data: Splits, trainer: Trainer) -> Fit:
    """`dynamic`, with equally large groups by rank of loss, so weights follow their mean losses.

    An ablation in Applied Sciences 16(4):1684. Rows with equal losses share a group.
    """
    state = weights.init(len(data.train.labels))
    return fit_with(options, trainer, update, state, count=options.groups)


def update(
    state: weights.State, logits: jax.Array, labels: jax.Array, count: int, **recipe: Any
) -> tuple[weights.State, weights.Groups]:
    losses = weights.cross_entropy(logits, labels)
    edges = smallest(losses, len(labels) * np.arange(1, count) // count)
    groups = (losses[None, :] >= edges[:, None]).sum(axis=0)
    return weights.update(state, logits, labels, grouping=(groups, count), **recipe)


def smallest(values: jax.Array, ranks: np.ndarray) -> jax.Array:
    """`sort(values)[ranks]` for values from 0, found bit by bit, as XLA sorts slowly on a CPU."""
    bits = abs(values).view(jnp.int32)

    def try_bit(place: jax.Array, found: jax.Array) -> jax.Array:
        trial = found | (1 << (30 - place))
        return jnp.where((bits[None, :] < trial[:, None]).sum(axis=1) <= ranks, trial, found)

    return jax.lax.fori_loop(0, 31, try_bit, jnp.zeros(len(ranks), jnp.int32)).view(jnp.float32)
