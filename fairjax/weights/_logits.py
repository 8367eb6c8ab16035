"""What logits say about each row.

Logits have the shape `[rows, classes]`. Two classes may instead share one column, the log-odds
of class 1, which halves the work of the output layer.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def count_classes(logits: jax.Array) -> int:
    return max(2, logits.shape[1])


def cross_entropy(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """Each row's loss, given integer labels that count from 0."""
    _check_shapes(logits, labels)
    logits = logits.astype(jnp.promote_types(logits.dtype, jnp.float32))
    if logits.shape[1] == 1:
        return jax.nn.softplus(jnp.where(labels == 1, -logits[:, 0], logits[:, 0]))
    is_label = labels[:, None] == jnp.arange(logits.shape[1])[None, :]
    return -jnp.sum(jnp.where(is_label, jax.nn.log_softmax(logits), 0), axis=1)


def misclassified(logits: jax.Array, labels: jax.Array, cut: ArrayLike = 0.0) -> jax.Array:
    """Marks wrong predictions. Of two classes, 1 is predicted where its log-odds exceed `cut`."""
    _check_shapes(logits, labels)
    if logits.shape[1] > 2:
        # As `argmax` would have it, which takes a CPU ten times as long: of equals, the first wins.
        own = jnp.take_along_axis(logits, labels[:, None], axis=1)
        is_earlier = jnp.arange(logits.shape[1])[None, :] < labels[:, None]
        return ~jnp.where(is_earlier, logits < own, logits <= own).all(axis=1)
    log_odds = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
    return (log_odds > cut) != (labels == 1)


def _check_shapes(logits: jax.Array, labels: jax.Array) -> None:
    # Labels of shape [rows, 1] would broadcast to a square, and give a wrong answer silently.
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ValueError(
            "Expected logits of shape [rows, classes] or [rows, 1] and labels of shape [rows], "
            f"but got {logits.shape} and {labels.shape}."
        )
