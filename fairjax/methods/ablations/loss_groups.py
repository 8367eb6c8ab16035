"""The paper's "Loss"."""

from typing import Any

import jax
import jax.numpy as jnp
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

    An ablation in Applied Sciences 16(4):1684.
    """
    state = weights.init(len(data.train.labels))
    return fit_with(options, trainer, update, state, count=options.groups)


def update(
    state: weights.State, logits: jax.Array, labels: jax.Array, count: int, **recipe: Any
) -> tuple[weights.State, weights.Groups]:
    ranked = jnp.argsort(weights.cross_entropy(logits, labels))
    by_rank = jnp.searchsorted(
        jnp.array([len(labels) * part // count for part in range(1, count)], jnp.int32),
        jnp.arange(len(labels)),
        side="right",
        method="compare_all",
    )
    groups = jnp.empty_like(by_rank).at[ranked].set(by_rank, unique_indices=True)
    return weights.update(state, logits, labels, grouping=(groups, count), **recipe)
