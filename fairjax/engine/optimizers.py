"""Optimisers and learning rates. Their numbers are inputs, so a sweep compiles only once."""

from typing import Literal, NamedTuple

import numpy as np
import optax
from jax.typing import ArrayLike

from fairjax.engine.options import Optimizer


class Hyperparameters(NamedTuple):
    weight_decay: ArrayLike
    momentum: ArrayLike


def make_optimizer(
    name: Optimizer, learning_rate: ArrayLike, numbers: Hyperparameters
) -> optax.GradientTransformation:
    """AdamW decays the weights directly; the others add the decay to the gradient, as L2."""
    if name == "adamw":
        return optax.adamw(learning_rate, b1=numbers.momentum, weight_decay=numbers.weight_decay)
    if name == "adam":
        descent = optax.adam(learning_rate, b1=numbers.momentum)
    elif name == "sgd":
        descent = optax.sgd(learning_rate, momentum=numbers.momentum)
    else:
        descent = optax.adagrad(learning_rate)
    return optax.chain(optax.add_decayed_weights(numbers.weight_decay), descent)


def schedule_factors(
    schedule: Literal["cosine", "linear"], epoch: int, epochs: int, steps: int
) -> np.ndarray:
    """What the learning rate is multiplied by at each step of `epoch`, which counts from 1."""
    progress = (epoch - 1 + np.arange(steps) / steps) / epochs
    return 1 - progress if schedule == "linear" else (1 + np.cos(np.pi * progress)) / 2
