"""Dynamic reweighting as pure functions over a pytree. Needs nothing but JAX.

>>> import jax.numpy as jnp
>>> from fairjax import weights
>>> logits, labels = jnp.array([[2.0], [1.0], [-1.0]]), jnp.array([1, 1, 1])
>>> state, groups = weights.update(weights.init(3), logits, labels)
>>> [round(float(weight), 2) for weight in state.weights]  # The last row is misclassified.
[0.22, 0.22, 2.57]
"""

from fairjax.weights._logits import count_classes, cross_entropy, misclassified
from fairjax.weights._update import (
    Groups,
    Normalization,
    State,
    blend,
    group_rows,
    group_totals,
    init,
    update,
)

__all__ = [
    "Groups",
    "Normalization",
    "State",
    "blend",
    "count_classes",
    "cross_entropy",
    "group_rows",
    "group_totals",
    "init",
    "misclassified",
    "update",
]
