"""Focal loss."""

import jax
import jax.numpy as jnp
from pydantic import NonNegativeFloat

from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.options import Options


class FocalOptions(Options):
    gamma: NonNegativeFloat = 2.0


@register_objective("focal", FocalOptions, sensitive_use="none")
def focal(options: FocalOptions, data: Splits, trainer: Trainer) -> Fit:
    """Multiplies a row's loss by (1 - p)^gamma, where p is the probability of its class.

    The gradient flows through the factor. Lin et al., "Focal Loss for Dense Object Detection",
    ICCV 2017, without their class weight.
    """
    return trainer.fit(objective=Objective(focal_loss, {"gamma": options.gamma}))


def focal_loss(step: Step, _: None, gamma: jax.Array) -> Loss:
    # Below a gamma of 1 the factor has an infinite slope at p = 1.
    factors = jnp.maximum(-jnp.expm1(-step.losses), 1e-12) ** gamma
    return Loss(step.mean(factors * step.losses), factors)
