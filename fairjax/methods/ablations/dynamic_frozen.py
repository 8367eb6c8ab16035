"""The paper's "Ours†"."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.dynamic import DynamicOptions, Remembering, fit_with, register_dynamic


@register_dynamic("dynamic_frozen", DynamicOptions)
def dynamic_frozen(options: DynamicOptions, data: Splits, trainer: Trainer) -> Fit:
    """`dynamic`, with the groups of the first refresh kept. Their losses are still refreshed.

    An ablation in Applied Sciences 16(4):1684.
    """
    rows = len(data.train.labels)
    state = Remembering(*weights.init(rows), memory=np.zeros(rows, bool))
    return fit_with(options, trainer, update, state)


def update(
    state: Any, logits: jax.Array, labels: jax.Array, cut: jax.Array, **recipe: Any
) -> tuple[Any, weights.Groups]:
    wrong = weights.misclassified(logits, labels, cut)
    state = state._replace(memory=jnp.where(state.refreshes == 0, wrong, state.memory))
    return weights.update(state, logits, labels, cut=cut, grouping=(state.memory, 2), **recipe)
