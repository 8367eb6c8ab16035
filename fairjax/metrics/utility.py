"""How useful predictions are, overall and in the (group, label) cells."""

import numpy as np

from fairjax.metrics.table import GroupTable, Rate


def utility(table: GroupTable, positive: int | None) -> dict[str, float]:
    """Accuracy, and the F1 of the `positive` class or, without one, its mean over classes."""
    actual, predicted, correct = (counts.sum(axis=0) for counts in table)
    f1 = Rate(2 * correct, actual + predicted).value
    return {
        "accuracy": float(correct.sum() / actual.sum()),
        "f1": float(f1.mean() if positive is None else f1[positive]),
    }


def cell_accuracies(table: GroupTable) -> dict[str, float]:
    """The mean, minimum and sample deviation of accuracy over cells. NaN if a cell is empty."""
    cells = table.recall.value if table.actual.size else np.full(2, np.nan)
    return {
        "balanced_accuracy": float(cells.mean()),
        "worst_group_accuracy": float(cells.min()),
        "accuracy_std": float(cells.std(ddof=1)),
    }


def auc(labels: np.ndarray, scores: np.ndarray, positive: int | None) -> float:
    """The area under the ROC curve, from scores of shape `[rows, classes]`.

    It is that of the `positive` class against the rest or, without one, the mean over classes.
    """
    classes = range(scores.shape[1]) if positive is None else [positive]
    return float(np.mean([_one_against_rest(labels == c, scores[:, c]) for c in classes]))


def brier(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean squared error of `[rows, classes]`: of one of two classes, or else of all."""
    errors = probabilities - (labels[:, None] == np.arange(probabilities.shape[1]))
    return float(np.square(errors[:, 1:] if errors.shape[1] == 2 else errors).sum() / len(labels))


def _one_against_rest(is_positive: np.ndarray, scores: np.ndarray) -> float:
    positives, negatives = np.sort(scores[is_positive]), np.sort(scores[~is_positive])
    if not (positives.size and negatives.size):
        return np.nan
    # A tie is counted by one of the two searches, and so as half a win.
    wins = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(wins.sum() / (2 * positives.size * negatives.size))
