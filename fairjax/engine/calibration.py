"""Turns logits into probabilities that match the observed rates, and keeps their order."""

from typing import NamedTuple, Self

import numpy as np

from fairjax.engine.predictor import log_probabilities

_MOST_LOGITS = 1 << 18  # More would not move two parameters.
_LEAST_SLOPE = 1e-6
_STEPS, _HALVINGS, _TOLERANCE = 50, 30, 1e-10


class Calibration(NamedTuple):
    """Platt's scaling of one logit. Several have only a slope, as shifts could reorder classes."""

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, logits: np.ndarray, labels: np.ndarray) -> Self:
        """By maximum likelihood, with every row counting alike."""
        if (rows := _MOST_LOGITS // logits.shape[1]) < len(labels):
            chosen = np.random.default_rng(0).choice(len(labels), rows, replace=False)
            logits, labels = logits[chosen], labels[chosen]
        scores, binary = logits.astype(np.float64), logits.shape[1] == 1
        targets = _soft_targets(labels, max(logits.shape[1], 2))
        if binary:  # The negative class has the logit 0.
            positive = np.stack([scores, np.ones_like(scores)], axis=2)
            found = _maximize(np.concatenate([0 * positive, positive], axis=1), targets)
        else:
            found = _maximize(scores[..., None], targets)
        if found[0] >= _LEAST_SLOPE:
            return cls(*found.tolist())
        # The scores say nothing, so every row gets the base rate.
        return cls(_LEAST_SLOPE, float(np.diff(np.log(targets.mean(axis=0)))[0]) if binary else 0)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """`[rows, classes]`."""
        return np.exp(self.logs(logits))

    def logs(self, logits: np.ndarray) -> np.ndarray:
        return log_probabilities(self.slope * logits.astype(np.float64) + self.shift)


def _soft_targets(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """As if each class had one more row of every class, so that no probability becomes 0 or 1."""
    counts = np.bincount(labels, minlength=num_classes)[labels, None]
    return (counts * (labels[:, None] == np.arange(num_classes)) + 1) / (counts + num_classes)


def _maximize(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Newton's method, for logits `[rows, classes]` that are `inputs @ parameters`.

    SciPy would take longer to import than a quick start takes to train.
    """
    flat, parameters = inputs.reshape(-1, inputs.shape[2]), np.zeros(inputs.shape[2])

    def logs_at(parameters: np.ndarray) -> np.ndarray:
        return log_probabilities((flat @ parameters).reshape(targets.shape))

    logs = logs_at(parameters)
    for _ in range(_STEPS):
        shares = np.exp(logs)
        means = np.einsum("rc,rcp->rp", shares, inputs)
        gradient = (targets - shares).ravel() @ flat
        hessian = (flat.T * shares.ravel()) @ flat - means.T @ means
        step = np.linalg.lstsq(hessian, gradient)[0]
        if gradient @ step <= _TOLERANCE * len(targets):
            break
        for _ in range(_HALVINGS):
            if np.vdot(targets, (tried := logs_at(parameters + step)) - logs) >= 0:
                break
            step /= 2
        parameters, logs = parameters + step, tried
    return parameters
