"""The paper's "Instance"."""

import jax
import jax.numpy as jnp

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.dynamic import DynamicOptions, fit_with, register_dynamic


@register_dynamic("instance", DynamicOptions)
def instance(options: DynamicOptions, data: Splits, trainer: Trainer) -> Fit:
    """`dynamic`, with every row in a group of its own, so that its weight follows its loss.

    An ablation in Applied Sciences 16(4):1684, which uses `normalization: batch`.
    """
    return fit_with(options, trainer, update, weights.init(len(data.train.labels)))


def update(
    state: weights.State,
    logits: jax.Array,
    labels: jax.Array,
    cut: jax.Array,
    normalization: weights.Normalization,
    per_class: bool,
    **smoothing: jax.Array,
) -> tuple[weights.State, weights.Groups]:
    new = losses = weights.cross_entropy(logits, labels)
    if normalization != "none":
        pools = labels * (normalization == "class")
        sizes, (sums,) = weights.group_totals(pools, weights.count_classes(logits), losses)
        means = (sums / jnp.maximum(sizes, 1))[pools]
        new = jnp.where(means > 0, losses / means, 1)
    state = weights.blend(state, new, **smoothing)
    wrong = weights.misclassified(logits, labels, cut)
    return state, weights.group_rows(wrong, losses, state.weights, jnp.ones_like(wrong))
