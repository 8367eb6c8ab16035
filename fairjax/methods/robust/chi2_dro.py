"""Distributionally robust optimisation over a chi-square ball."""

import jax
import jax.numpy as jnp
from pydantic import Field

from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.options import Options


class Chi2Options(Options):
    alpha: float = Field(0.8, ge=1e-3, le=1)


@register_objective("chi2_dro", Chi2Options, sensitive_use="none")
def chi2_dro(options: Chi2Options, data: Splits, trainer: Trainer) -> Fit:
    """Bounds the loss of every group that holds at least the share alpha of the rows.

    In each batch it minimises K sqrt(mean(max(l - η, 0)²)) + η, with K² = 2 (1/alpha - 1)² + 1 and
    the best η. Hashimoto et al., "Fairness Without Demographics in Repeated Loss Minimization",
    ICML 2018. The default alpha is ours.
    """
    k_squared = 2 * (1 / options.alpha - 1) ** 2 + 1
    return trainer.fit(objective=Objective(chi2_loss, {"k_squared": k_squared}))


def chi2_loss(step: Step, _: None, k_squared: jax.Array) -> Loss:
    """Weights with a mean of 1, in proportion to max(l - η, 0), give the gradient.

    For a known set of rows above η they have a closed form. Rows that it gives no weight are below
    the true η, so dropping those and solving again ends in a few rounds.
    """
    losses = jax.lax.stop_gradient(step.losses)

    def solve(before: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        above = before[0] > 0
        share = step.mean(above)
        excess = jnp.where(above, losses - step.mean(above * losses) / share, 0)
        variance = step.mean(excess**2) / share
        # Among equal losses, what is left of the variance is rounding.
        slope = jnp.where(variance > 1e-10, jnp.maximum(k_squared * share - 1, 0) / variance, 0)
        weights = above * (1 + jnp.sqrt(slope) * excess) / share
        return weights, jnp.any(above & (weights <= 0))

    start = (step.mask.astype(losses.dtype), jnp.bool(True))
    return step.weighted(jax.lax.while_loop(lambda found: found[1], solve, start)[0])
