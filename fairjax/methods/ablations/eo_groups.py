"""The paper's "EO"."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.dynamic import DynamicOptions, Remembering, fit_with, register_dynamic
from fairjax.methods.two_models.bpa import Clusters, find_clusters

_MOVES = 0.3


class EoGroupsOptions(DynamicOptions):
    clusters: Clusters = 4
    candidates: int = Field(8, ge=1, le=1000)
    per_class: bool = True


@register_dynamic(
    "eo_groups", EoGroupsOptions, builds_on=(weights.update, DynamicOptions, find_clusters)
)
def eo_groups(options: EoGroupsOptions, data: Splits, trainer: Trainer) -> Fit:
    """`dynamic`, with groups that start as BPA's clusters and drift towards unequal odds.

    At each refresh, every candidate gives a row a random group with probability 0.3, and the one
    with the largest mean gap in accuracy between groups, within classes, is kept. An ablation in
    Applied Sciences 16(4):1684. Reconstructed: the number of candidates, and that gap.
    """
    clusters = find_clusters(trainer, trainer.first_stage(), options.clusters)
    state = Remembering(*weights.init(len(clusters)), memory=(clusters, np.uint32(trainer.seed)))
    sizes = {"count": options.clusters, "candidates": options.candidates}
    return fit_with(options, trainer, update, state, None, **sizes)


def update(
    state: Any,
    logits: jax.Array,
    labels: jax.Array,
    cut: jax.Array,
    count: int,
    candidates: int,
    **recipe: Any,
) -> tuple[Any, weights.Groups]:
    (groups, seed), wrong = state.memory, weights.misclassified(logits, labels, cut)

    def move(key: jax.Array) -> jax.Array:
        draws = jax.random.uniform(key, labels.shape) / _MOVES
        return jnp.where(draws < 1, (count * draws).astype(groups.dtype), groups)

    def gap_of(key: jax.Array) -> jax.Array:
        return odds_gap(move(key), count, labels, weights.count_classes(logits), wrong)

    keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), ~state.refreshes), candidates)
    best = move(keys[jax.lax.map(gap_of, keys).argmax()])
    state = state._replace(memory=(best, seed))
    return weights.update(state, logits, labels, cut=cut, grouping=(best, count), **recipe)


def odds_gap(
    groups: jax.Array, count: int, labels: jax.Array, classes: int, wrong: jax.Array
) -> jax.Array:
    """The mean over classes and pairs of groups of the gap in accuracy, without empty cells."""
    sizes, (errors,) = weights.group_totals(labels * count + groups, classes * count, 1.0 * wrong)
    rates = (errors / sizes).reshape(classes, count)
    first, second = np.triu_indices(count, 1)
    return jnp.nan_to_num(jnp.nanmean(abs(rates[:, first] - rates[:, second])))
