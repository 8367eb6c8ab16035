"""Adversarially reweighted learning."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import NonNegativeFloat, NonNegativeInt

from fairjax.data import Scaling, Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.models.dense import standardize
from fairjax.options import Options


class ArlOptions(Options):
    adversary_rate: NonNegativeFloat = 0.01
    warmup_steps: NonNegativeInt = 250


@register_objective("arl", ArlOptions, sensitive_use="none", selection="last")
def arl(options: ArlOptions, data: Splits, trainer: Trainer) -> Fit:
    """Weights a row by 1 + a / mean(a), where a linear adversary sets a to raise the loss.

    The adversary is a = sigmoid(f(x, y)). It ascends by Adagrad on the learner's batches, after
    a warm-up with weights of 1. Lahoti et al., "Fairness without Demographics through Adversarially
    Reweighted Learning", NeurIPS 2020. Ours: f is one layer that starts at 0, and on pixels it
    reads the learner's features.
    """
    on_pixels = trainer.model.reads_images
    width = trainer.model.embedding_width(0) if on_pixels else len(data.scaling.scale)
    adversary = (np.zeros(width, np.float32), np.zeros(data.num_classes, np.float32))
    inputs = options.model_dump() | {"scaling": None if on_pixels else data.scaling}
    state = (adversary, optax.adagrad(0.0).init(adversary))
    fit = trainer.fit(objective=Objective(arl_loss, inputs, state))
    steps = fit.score.epoch * -(-len(data.train.labels) // trainer.options.batch_size)
    idle = "The adversary had not started, so this is plain ERM. Lower warmup_steps."
    return fit._replace(notices=(idle,)) if steps <= options.warmup_steps else fit


def arl_loss(
    step: Step,
    state: Any,
    scaling: Scaling | None,
    adversary_rate: jax.Array,
    warmup_steps: jax.Array,
) -> Loss:
    seen = step.features if scaling is None else standardize(step.inputs, scaling)
    seen, losses = jax.lax.stop_gradient((seen, step.losses))
    adversary, opt_state = state
    active = step.number >= warmup_steps

    def gain(adversary: Any) -> tuple[jax.Array, jax.Array]:
        by_input, by_class = adversary
        of_class = jax.nn.one_hot(step.labels, len(by_class)) @ by_class
        scores = jax.nn.sigmoid(seen @ by_input + of_class)
        weights = 1 + active * scores / jnp.maximum(step.mean(scores), 1e-4)
        return step.mean(weights * losses), weights

    gradient, weights = jax.grad(gain, has_aux=True)(adversary)
    ascent, opt_state = optax.adagrad(-adversary_rate).update(gradient, opt_state)
    return step.weighted(weights, (optax.apply_updates(adversary, ascent), opt_state))
