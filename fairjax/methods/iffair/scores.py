"""Algorithm 1: the influence of each training row on the gap and on the loss."""

from collections.abc import Sequence

import numpy as np

from fairjax import influence
from fairjax.data import Splits
from fairjax.engine import Head, HeadFit
from fairjax.methods.iffair.options import SearchOptions


class RowScores:
    """What removing each training row would do to the unweighted model.

    Attributes:
        gap: That model's value of the target, which is oriented to be positive.
        fairness: What removing each row would add to the gap.
        utility: What it would add to the total loss of the target's rows.
    """

    def __init__(self, options: SearchOptions, data: Splits, head: Head) -> None:
        self._split = options.target_rows
        rows = getattr(data, self._split)
        self._labels = rows.labels
        (logits,) = self._logits(head, [head.initial])
        self._targets = influence.Targets.of(
            options.target, logits, rows.labels, rows.groups.codes, options.group_means
        )
        self._before = self._targets(logits, self._labels)[:2]
        self.gap = float(self._before[0])
        found = head.influences(self._targets, self._split, options.solver)
        self._scores = np.asarray(found.scores, np.float64)
        self.fairness, self.utility, self._on_first_group = self._scores

    def biased(self, opposite_signs: bool) -> np.ndarray:
        """Z_bias: rows whose removal narrows the gap; optionally, only by moving both groups."""
        on_second_group = self._on_first_group - self.fairness
        return (self.fairness < 0) & (
            (self._on_first_group * on_second_group < 0) | (not opposite_signs)
        )

    def predicted(self, weights: np.ndarray) -> np.ndarray:
        """The changes in the gap and in the loss that the influences foretell."""
        return self._scores[:2] @ (1 - weights)

    def achieved(self, head: Head, fits: Sequence[HeadFit]) -> list[np.ndarray]:
        """The same changes, as real refits have made them."""
        after = (self._targets(logits, self._labels)[:2] for logits in self._logits(head, fits))
        return [values - self._before for values in after]

    def _logits(self, head: Head, fits: Sequence[HeadFit]) -> list[np.ndarray]:
        if self._split == "validation":
            return [fit.logits[:, 0] for fit in fits]
        return list(head.logits([fit.coefficients for fit in fits], "train")[:, :, 0])
