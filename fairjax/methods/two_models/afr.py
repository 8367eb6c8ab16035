"""Automatic Feature Reweighting."""

import dataclasses

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.engine.predictor import log_probabilities
from fairjax.methods.registry import register_objective
from fairjax.options import Options


class AfrOptions(Options):
    gamma: NonNegativeFloat = 1.44
    l2: PositiveFloat = 0.01
    held_out: float = Field(0.2, gt=0, lt=1)


@register_objective("afr", AfrOptions, sensitive_use="none", sample_weights=False)
def afr(options: AfrOptions, data: Splits, trainer: Trainer) -> Fit:
    """Trains on most rows, and refits the head on the rest, weighted towards the hard ones.

    A held-out row weighs exp(-gamma p) over the size of its class, where p is the first model's
    probability of its label. The head minimises the weighted mean loss plus l2 times its squared
    distance from the first. Qiu et al., "Simple and Fast Group Robustness by Automatic Feature
    Reweighting", ICML 2023. Ours: the head is fitted to convergence, where the authors stop by the
    groups of validation rows; and the default l2.
    """
    is_held = held_out_rows(data.train.labels, options.held_out, trainer.seed)
    kept, held = (data.train.take(np.flatnonzero(part)) for part in (~is_held, is_held))
    first = trainer.using(data=dataclasses.replace(data, train=kept)).fit("first")
    if not is_held.any():
        return first._replace(notices=("No row is held out, so this is plain ERM.",), weights=None)

    head = first.predictor.module().head
    start = np.vstack([head.kernel[...], head.bias[...]]).astype(np.float64)
    inputs = np.pad(trainer.embed(first.predictor, held), ((0, 0), (0, 1)), constant_values=1)
    weights = np.zeros(len(is_held))
    with trainer.timed():
        weights[is_held] = afr_weights(inputs @ start, held.labels, options.gamma)
        refitted = fit_near(start, inputs, held.labels, weights[is_held], options.l2)
    fit = trainer.adopt(first.predictor.with_head(refitted[:-1], refitted[-1], 0.0), first)
    return fit._replace(weights=weights * len(weights))


def held_out_rows(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Marks that share of each class, rounded up, but never the whole class."""
    is_held, rng = np.zeros(len(labels), bool), np.random.default_rng(seed)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        is_held[rows[: min(int(np.ceil(share * len(rows))), len(rows) - 1)]] = True
    return is_held


def afr_weights(logits: np.ndarray, labels: np.ndarray, gamma: float) -> np.ndarray:
    """They add up to 1."""
    own = np.exp(log_probabilities(logits)[np.arange(len(labels)), labels])
    weights = np.exp(-gamma * (own - own.min())) / np.bincount(labels)[labels]
    return weights / weights.sum()


def fit_near(
    start: np.ndarray, inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, l2: float
) -> np.ndarray:
    """The head that minimises `Σ weights * loss + l2 * |head - start|²`."""
    from scipy.optimize import minimize

    inputs = inputs.astype(np.float64)
    is_label = labels[:, None] == np.arange(max(2, start.shape[1]))

    def value_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_probabilities(inputs @ (start + change.reshape(start.shape)))
        # Two classes share the logit of the second.
        slopes = (weights[:, None] * (np.exp(logs) - is_label))[:, -start.shape[1] :]
        value = l2 * change @ change - weights @ logs[is_label]
        return value, (inputs.T @ slopes).ravel() + 2 * l2 * change

    exact = {"ftol": 0, "gtol": 1e-7}
    found = minimize(value_and_gradient, 0 * start.ravel(), (), "L-BFGS-B", True, options=exact)
    return (start + found.x.reshape(start.shape)).astype(np.float32)
