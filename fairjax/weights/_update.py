"""Equations 3 and 6 of the dynamic reweighting paper, and the choices that they leave open."""

from typing import Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from fairjax.weights._logits import count_classes, cross_entropy, misclassified

Normalization = Literal["class", "dataset", "none"]


class State(NamedTuple):
    """Everything that reweighting remembers. Checkpoint it beside the optimiser's state."""

    weights: jax.Array  # One for each training row.
    refreshes: jax.Array  # How many updates the weights have seen.


class Groups(NamedTuple):
    """The paper's two groups. In each field, 0 is the correct rows and 1 the misclassified."""

    share: jax.Array  # Of all rows.
    loss: jax.Array  # The mean unweighted loss; NaN for an empty group.
    weight: jax.Array  # The mean weight; NaN for an empty group.


def init(num_rows: int) -> State:
    """Weights of one, which make the weighted loss plain cross-entropy."""
    return State(jnp.ones(num_rows, jnp.float32), jnp.zeros((), jnp.int32))


def update(
    state: State,
    logits: jax.Array,
    labels: jax.Array,
    *,
    mask: jax.Array | None = None,
    cut: ArrayLike = 0.0,
    smoothing: ArrayLike = 0.95,
    history: ArrayLike = 1,
    normalization: Normalization = "class",
    per_class: bool = False,
    grouping: tuple[jax.Array, int] | None = None,
) -> tuple[State, Groups]:
    """Rebuilds the weights from a model's logits on all training rows.

    Rows are grouped by whether they are misclassified (equation 3), and each gets its group's
    mean loss divided by its group's size (equation 6). The equations as printed are
    `smoothing=0, normalization="none"`.

    Args:
        state: From `init` or the last update.
        logits: `[rows, classes]`, or `[rows, 1]` log-odds for two classes.
        labels: `[rows]` integers that count from 0.
        mask: False on padding, which enters no count and gets the weight 0.
        cut: With two classes, the log-odds above which class 1 is predicted.
        smoothing: The share of the old weights that is kept, after the first `history` updates.
        history: How many first updates count equally, in a plain mean.
        normalization: `"class"` gives every class a mean weight of one, so that reweighting
            leaves the balance of the classes alone. `"dataset"` does so for all rows together.
            Static under `jax.jit`.
        per_class: Form the two groups within each class. Static under `jax.jit`.
        grouping: Each row's group and how many there are, in place of equation 3.

    Returns:
        The new state, and a description of the groups under the new weights.
    """
    if normalization not in get_args(Normalization):
        raise ValueError(f"normalization is {normalization!r}, not in {get_args(Normalization)}.")
    if state.weights.shape != labels.shape:
        raise ValueError(f"The state has {len(state.weights)} rows, the labels {labels.shape}.")
    real = jnp.ones(labels.shape, bool) if mask is None else mask.astype(bool)
    wrong = misclassified(logits, labels, cut)
    losses = cross_entropy(logits, labels)

    # Every option is a function of one small table, with a cell for each class and group.
    groups, count = grouping or (wrong, 2)
    cells = jnp.where(real, count * labels.astype(jnp.int32) + groups, -1)
    sizes, (loss_sums,) = group_totals(cells, count * count_classes(logits), losses)
    sizes, loss_sums = sizes.reshape(-1, count), loss_sums.reshape(-1, count)
    by_cell = _normalize(_loss_over_size(sizes, loss_sums, per_class), sizes, normalization)

    state = blend(state, by_cell.ravel()[cells], smoothing, history)
    state = state._replace(weights=jnp.where(real, state.weights, 0))
    return state, group_rows(wrong, losses, state.weights, real)


def blend(state: State, weights: jax.Array, smoothing: ArrayLike, history: ArrayLike) -> State:
    """Averages new weights into the old ones, as `update` does."""
    kept = jnp.where(state.refreshes < history, state.refreshes / (state.refreshes + 1), smoothing)
    blended = (kept * state.weights + (1 - kept) * weights).astype(state.weights.dtype)
    return state._replace(weights=blended, refreshes=state.refreshes + 1)


def group_rows(wrong: jax.Array, losses: jax.Array, weights: jax.Array, mask: jax.Array) -> Groups:
    """Describes the correct and the misclassified rows, leaving out those not in `mask`."""
    sizes, (loss_sums, weight_sums) = group_totals(jnp.where(mask, wrong, -1), 2, losses, weights)
    return Groups(sizes / sizes.sum(), loss_sums / sizes, weight_sums / sizes)


def group_totals(
    groups: jax.Array, count: int, *values: jax.Array
) -> tuple[jax.Array, list[jax.Array]]:
    """The size of each of `count` groups, and its sum of each of `values`. Group -1 is left out."""
    # A scatter would add the rows one by one, which in float32 loses digits on a large table
    # and on a GPU differs from run to run.
    members = groups[None, :] == jnp.arange(count)[:, None]
    sums = [jnp.sum(jnp.where(members, value[None, :], 0), axis=1) for value in values]
    return jnp.sum(members, axis=1).astype(jnp.float32), sums


def _loss_over_size(sizes: jax.Array, loss_sums: jax.Array, per_class: bool) -> jax.Array:
    shape = sizes.shape
    if not per_class:
        sizes, loss_sums = sizes.sum(0, keepdims=True), loss_sums.sum(0, keepdims=True)
    return jnp.broadcast_to(loss_sums / jnp.maximum(sizes, 1) ** 2, shape)


def _normalize(by_cell: jax.Array, sizes: jax.Array, normalization: Normalization) -> jax.Array:
    if normalization == "none":
        return by_cell
    axis = 1 if normalization == "class" else None
    rows = jnp.maximum(sizes.sum(axis, keepdims=True), 1)
    mean = (by_cell * sizes).sum(axis, keepdims=True) / rows
    # The losses of a perfect fit underflow to zero, and then no row matters more than another.
    return jnp.where(mean > 0, by_cell / jnp.where(mean > 0, mean, 1), 1)
