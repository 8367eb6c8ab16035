"""Bias pseudo-attributes, and the ablation that finds them anew after each epoch."""

import dataclasses
import warnings
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import Field

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Peers, Predictor, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.options import Options

Clusters = Annotated[int, Field(ge=1, le=64)]  # In each class.


class BpaOptions(Options):
    clusters: Clusters = 4
    sharpening: float = Field(0.05, ge=0, le=1)


class Memory(NamedTuple):
    groups: Any  # Of each training row.
    losses: Any  # The latest of each.
    sizes: Any  # n_g, or 1 for an empty group.
    by_group: Any  # L_g / n_g


_DECLARED: dict[str, Any] = {"sensitive_use": "none", "selection": "class_balanced_accuracy"}


@register_objective("bpa", BpaOptions, **_DECLARED)
def bpa(options: BpaOptions, data: Splits, trainer: Trainer) -> Fit:
    """Clusters ERM's features within each class, and trains afresh with weights r = L_g / n_g.

    L_g is the mean of a cluster's latest training losses, or 1 in the first epoch. In a batch, r is
    scaled to a mean of 1, multiplied by exp(sharpening r), and scaled again. Seo, Lee and Han,
    "Unsupervised Learning of Debiased Representations with Pseudo-Attributes", CVPR 2022, as in
    their code. Ours: L_g is refreshed at most 100 times an epoch.
    """
    return trainer.fit(objective=_objective(options, data, trainer))


@register_objective("bpa_dynamic", BpaOptions, **_DECLARED)
def bpa_dynamic(options: BpaOptions, data: Splits, trainer: Trainer) -> Fit:
    """`bpa`, with the clusters found anew after each epoch, in the current model's features.

    The ablation "BPA*" in Applied Sciences 16(4):1684.
    """
    untimed = dataclasses.replace(trainer, other_seconds=[])  # The epoch's time includes this.

    def recluster(state: Memory, current: Predictor) -> Memory:
        clusters = find_clusters(untimed, current, options.clusters)
        return _remember(clusters, np.asarray(state.losses), options, data)

    objective = _objective(options, data, trainer)
    return trainer.fit(objective=dataclasses.replace(objective, between_epochs=recluster))


def find_clusters(trainer: Trainer, predictor: Predictor, count: int) -> np.ndarray:
    """Each training row's cluster within its class, by k-means on features of unit length."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import normalize

    labels, features = trainer.data.train.labels, trainer.embed(predictor, trainer.data.train)
    clusters = np.zeros(len(labels), np.int32)
    # A class with fewer distinct rows than clusters leaves some empty, which does no harm.
    warnings.filterwarnings("ignore", "Number of distinct clusters", ConvergenceWarning)
    with trainer.timed():
        for label in np.unique(labels):
            own = normalize(features[labels == label], copy=False)
            kmeans = KMeans(min(count, len(own)), random_state=trainer.seed, copy_x=False)
            clusters[labels == label] = kmeans.fit_predict(own)
    return Peers(trainer.launcher.mesh).leaders_copy(clusters)


def _objective(options: BpaOptions, data: Splits, trainer: Trainer) -> Objective:
    clusters = find_clusters(trainer, trainer.first_stage(), options.clusters)
    start = _remember(clusters, np.ones(len(clusters), np.float32), options, data)
    return Objective(bpa_loss, {"sharpening": options.sharpening}, start)


def _remember(
    clusters: np.ndarray, losses: np.ndarray, options: BpaOptions, data: Splits
) -> Memory:
    groups = (data.train.labels * options.clusters + clusters).astype(np.int32)
    sizes = np.bincount(groups, minlength=data.num_classes * options.clusters).clip(min=1)
    sizes = sizes.astype(np.float32)
    return Memory(groups, losses, sizes, _loss_over_size(groups, losses, sizes))


@jax.jit
def _loss_over_size(groups: jax.Array, losses: jax.Array, sizes: jax.Array) -> jax.Array:
    _, (sums,) = weights.group_totals(groups, len(sizes), losses)
    return sums / sizes**2


def bpa_loss(step: Step, state: Memory, sharpening: jax.Array) -> Loss:
    ratios = jnp.where(step.mask, state.by_group[step.read(state.groups)] + 1e-30, 0)
    ratios /= step.mean(ratios)
    sharpened = ratios * jnp.exp(sharpening * (ratios - ratios.max()))
    losses = step.write(state.losses, jax.lax.stop_gradient(step.losses))
    # For the next step: reading the stored losses before they are written would copy them all.
    following = step._replace(number=step.number + 1)
    by_group = following.now_and_then(
        lambda: jnp.where(
            following.number >= step.steps_per_epoch,
            _loss_over_size(state.groups, losses, state.sizes),
            state.by_group,
        ),
        state.by_group,
    )
    state = state._replace(losses=losses, by_group=by_group)
    return step.weighted(sharpened / step.mean(sharpened), state)
