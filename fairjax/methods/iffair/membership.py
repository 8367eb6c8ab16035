"""How likely each row is to be in each group, as learned from the validation rows."""

import numpy as np

from fairjax.data import Categories
from fairjax.engine import Head
from fairjax.methods.iffair.evidence import cross

_PENALTY = 0.3  # Keeps the calibration finite where an input gives the group away.
_INTERCEPT = 3  # The size of a class's indicator. The larger, the less its intercept is penalised.
_MOST_STEPS, _TOLERANCE = 25, 1e-3


def memberships(
    head: Head, groups: Categories, classes: np.ndarray, logits: np.ndarray
) -> np.ndarray:
    """`[groups, rows]` of probabilities, for the training and then the validation rows.

    A ridge regression scores the rows, and a small logistic regression turns scores into
    probabilities. It sees only scores that were made without the row's own group. So it trusts
    the ridge regression as far as that holds on new rows, however few there were to learn from.

    Args:
        head: Has the features.
        groups: Of the validation rows. Each group must have some.
        classes: `[classes, rows]`, 1 at each row's label.
        logits: `[logits, rows]` of the unweighted model. A gap lies along them, so the ridge
            must not shrink what they say of the group.
    """
    known = ~groups.missing()
    # The first group is whatever the second of two is not.
    learned = np.arange(len(groups.names))[int(len(groups.names) == 2) :]
    members = learned[:, None] == groups.codes
    scores = head.regress(members.T, known, len(classes))
    scores = 2 * scores / members[:, known].std(axis=1, keepdims=True, dtype=np.float32)
    centred = logits - logits.mean(axis=1, keepdims=True)
    shared = np.vstack([centred / (centred.std() or 1), _INTERCEPT * classes])
    rows = len(shared.T) - len(known) + np.flatnonzero(known)

    def calibrated(score: np.ndarray, member: np.ndarray) -> np.ndarray:
        inputs = np.vstack([score, shared])
        return _probabilities(_logistic_fit(inputs[:, rows], member[known]), inputs)

    found = np.array(list(map(calibrated, scores, members, strict=True)))
    found = np.vstack([1 - found, found]) if len(found) == 1 else found
    return found / found.sum(axis=0)


def _logistic_fit(inputs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Newton's method on the host: for a handful of coefficients, compiling would cost more."""
    inputs, coefficients = inputs.astype(np.float64, order="C"), np.zeros(len(inputs))
    for _ in range(_MOST_STEPS):
        p = _probabilities(coefficients, inputs)
        gradient = cross(inputs, (p - outcomes)[None])[:, 0] + _PENALTY * coefficients
        hessian = cross(inputs * (p * (1 - p)), inputs) + _PENALTY * np.eye(len(inputs))
        coefficients -= (step := np.linalg.solve(hessian, gradient))
        if gradient @ step < _TOLERANCE:
            break
    return coefficients.astype(np.float32)


def _probabilities(coefficients: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.einsum("k,kr->r", coefficients, inputs).clip(-30, 30)))
