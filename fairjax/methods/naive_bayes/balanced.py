"""Naive Bayes whose priors are moved until both groups are predicted positive equally often."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.engine.options import Share
from fairjax.engine.threshold import cut_at_share, decide, log_odds
from fairjax.methods.naive_bayes.model import (
    BayesOptions,
    BayesTables,
    adopt_tables,
    counting,
    register_bayes,
)

_MOST_MOVES = 5000
_PRIOR_SMOOTHING = 0.5


class BalancedOptions(BayesOptions):
    step: float = Field(0.01, ge=0, le=1)  # 0 leaves the priors as they were counted.


@register_bayes("two_nb", BalancedOptions)
def two_nb(options: BalancedOptions, data: Splits, trainer: Trainer) -> Fit:
    """One naive Bayes for each group, with priors that are moved until the groups have parity.

    While the favoured group is predicted positive more often, counts move: to the other group's
    positives if too few rows are predicted positive, and otherwise to the favoured group's
    negatives. Calders and Verwer, 2010, following Kamishima's code. It ignores `model`. Ours: the
    bins, and finding which group is favoured.
    """
    return _fit(options, trainer, shared=False)


@register_bayes("modified_nb", BalancedOptions)
def modified_nb(options: BalancedOptions, data: Splits, trainer: Trainer) -> Fit:
    """Naive Bayes with a prior for each group, moved until the groups have parity.

    The model is P(a) P(y | a) Π P(x_j | y), and the moves are those of `two_nb`. Reconstructed from
    Calders and Verwer, 2010, without their text or code. It ignores `model`.
    """
    return _fit(options, trainer, shared=True)


def _fit(options: BalancedOptions, trainer: Trainer, shared: bool) -> Fit:
    with counting(options, trainer) as rows:
        shares = rows.in_own_group(rows.labels)
        log_likelihoods = rows.log_likelihoods(shares + shares[:, ::-1] if shared else shares)
        evidence, point = np.diff(rows.evidence(log_likelihoods)), trainer.judge.point

        def positives(counts: np.ndarray) -> np.ndarray:
            logits = evidence + np.diff(np.log(counts + _PRIOR_SMOOTHING))[rows.groups]
            cut = cut_at_share(point.share, logits) if isinstance(point, Share) else log_odds(point)
            return np.bincount(rows.groups, decide(logits, cut), 2)

        counts, has_parity = balance(rows.counts, positives, options.step)
    tables = BayesTables(rows.levels, np.log(counts + _PRIOR_SMOOTHING), log_likelihoods)
    notice = "Moving the priors did not close the gap on the training rows. Try another step."
    fit = adopt_tables(tables, trainer)
    return fit if has_parity or not options.step else fit._replace(notices=(notice,))


def balance(
    counts: np.ndarray, positives: Callable[[np.ndarray], np.ndarray], step: float
) -> tuple[np.ndarray, bool]:
    """The moved `[groups, classes]` counts, and whether they closed the gap.

    `positives` gives the number of each group's rows that some counts would predict positive.
    """
    sizes, wanted = counts.sum(axis=1), counts[:, 1].sum()
    other, favoured = np.argsort(positives(counts) / np.maximum(sizes, 1))
    for _ in range(_MOST_MOVES if step else 0):
        predicted, moved = positives(counts), counts.astype(np.float64)
        if predicted[favoured] * sizes[other] <= predicted[other] * sizes[favoured]:
            return counts, True
        if predicted.sum() < wanted:
            moved[other] += step * counts[favoured, 0] * np.array([-1, 1])
        else:
            moved[favoured] += step * counts[other, 1] * np.array([1, -1])
        if moved.min() < 0:
            break
        counts = moved
    return counts, False
