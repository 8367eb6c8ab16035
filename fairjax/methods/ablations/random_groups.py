"""The paper's "Random"."""

from typing import Any

import jax
import numpy as np

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.dynamic import DynamicOptions, Remembering, fit_with, register_dynamic


@register_dynamic("random_groups", DynamicOptions)
def random_groups(options: DynamicOptions, data: Splits, trainer: Trainer) -> Fit:
    """`dynamic`, with two groups that a fair coin draws anew at each refresh.

    An ablation in Applied Sciences 16(4):1684. Reconstructed: its text says both "each epoch" and
    "each batch".
    """
    state = Remembering(*weights.init(len(data.train.labels)), memory=np.uint32(trainer.seed))
    return fit_with(options, trainer, update, state)


def update(
    state: Any, logits: jax.Array, labels: jax.Array, **recipe: Any
) -> tuple[Any, weights.Groups]:
    key = jax.random.fold_in(jax.random.key(state.memory), ~state.refreshes)
    coins = jax.random.bernoulli(key, shape=labels.shape)
    return weights.update(state, logits, labels, grouping=(coins, 2), **recipe)
