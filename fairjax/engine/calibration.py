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
        scores, binary = logits.T.astype(np.float64, order="C"), logits.shape[1] == 1
        targets = _soft_targets(labels, max(logits.shape[1], 2))
        inputs = scores[None]
        if binary:  # The negative class has the logit 0.
            inputs = np.pad([scores, np.ones_like(scores)], ((0, 0), (1, 0), (0, 0)))
        found = _maximize(inputs, targets)
        if found[0] >= _LEAST_SLOPE:
            return cls(*found.tolist())
        # The scores say nothing, so every row gets the base rate.
        return cls(_LEAST_SLOPE, float(np.diff(np.log(targets.mean(axis=1)))[0]) if binary else 0)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """`[rows, classes]`."""
        return np.exp(self.logs(logits))

    def logs(self, logits: np.ndarray) -> np.ndarray:
        return log_probabilities(self.slope * logits.astype(np.float64) + self.shift)


def _soft_targets(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """As if each class had one more row of every class, so that no probability becomes 0 or 1."""
    counts = np.bincount(labels, minlength=num_classes)[labels]
    return (counts * (labels == np.arange(num_classes)[:, None]) + 1) / (counts + num_classes)


def _maximize(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Newton's method, for logits `[classes, rows]` that are `inputs` weighted by the parameters.

    SciPy would take longer to import than a quick start takes to train. The rows come last, as
    NumPy is slow along a short axis.
    """
    flat, parameters = inputs.reshape(len(inputs), -1), np.zeros(len(inputs))

    def logs_at(parameters: np.ndarray) -> np.ndarray:
        return log_probabilities(np.einsum("p,pcr->cr", parameters, inputs).T).T

    logs = logs_at(parameters)
    for _ in range(_STEPS):
        shares = np.exp(logs)
        means = np.einsum("cr,pcr->pr", shares, inputs)
        gradient = flat @ (targets - shares).ravel()
        hessian = (flat * shares.ravel()) @ flat.T - means @ means.T
        step = np.linalg.lstsq(hessian, gradient)[0]
        if gradient @ step <= _TOLERANCE * targets.shape[1]:
            break
        for _ in range(_HALVINGS):
            if np.vdot(targets, (tried := logs_at(parameters + step)) - logs) >= 0:
                break
            step /= 2
        parameters, logs = parameters + step, tried
    return parameters
