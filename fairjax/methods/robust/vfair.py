"""VFair, which narrows the spread of the rows' losses."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from pydantic import Field, NonNegativeFloat

from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.options import Options
from fairjax.weights import cross_entropy


class VfairOptions(Options):
    epsilon: NonNegativeFloat = 1.0
    decay: float = Field(0.99, ge=0, lt=1)


@register_objective("vfair", VfairOptions, sensitive_use="none", sample_weights=False)
def vfair(options: VfairOptions, data: Splits, trainer: Trainer) -> Fit:
    """Descends the deviation s of the losses plus λ times their mean m, which must fall too.

    So a row weighs λ + (l - μ) / s, where μ is a running mean of the losses. λ is the larger of
    epsilon - ∇s·∇m / |∇m|² and of the least that leaves no weight negative. Wang et al., "Towards
    Harmless Rawlsian Fairness Regardless of Demographic Prior", NeurIPS 2024. Reconstructed from
    the authors' code. Ours: the default decay, and μ starts at the first batch's mean.
    """
    return trainer.fit(objective=Objective(vfair_loss, options.model_dump(), np.float32(0)))


def vfair_loss(step: Step, mean: jax.Array, epsilon: jax.Array, decay: jax.Array) -> Loss:
    losses = jax.lax.stop_gradient(step.losses)
    kept = jnp.where(step.number > 0, decay, 0)
    mean = kept * mean + (1 - kept) * step.mean(losses)
    deviation = jnp.sqrt(step.mean((losses - mean) ** 2))
    # Among equal losses, what is left of the deviation is rounding.
    scores = jnp.where(step.mask & (deviation > 1e-5), (losses - mean) / deviation, 0)

    graph, *arrays = nnx.split(step.model, nnx.Param, ...)
    params, others = jax.lax.stop_gradient(arrays)

    def losses_of(params: nnx.State) -> jax.Array:
        model = nnx.merge(graph, params, others, copy=True)
        return cross_entropy(model.head(model.embed(step.inputs, step.mask)), step.labels)

    _, gradient = jax.vjp(losses_of, params)
    of_mean, of_deviation = gradient(step.mask.astype(losses.dtype)), gradient(scores)
    length = jnp.maximum(optax.tree.vdot(of_mean, of_mean), 1e-30)
    overlap = optax.tree.vdot(of_deviation, of_mean) / length
    return step.weighted(jnp.maximum(epsilon - overlap, -scores.min()).clip(0) + scores, mean)
