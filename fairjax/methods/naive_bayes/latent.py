"""Naive Bayes with a hidden, fair label."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.naive_bayes.model import (
    BayesOptions,
    BayesTables,
    Counter,
    adopt_tables,
    counting,
    register_bayes,
)

_TOLERANCE = 1e-6


class LatentOptions(BayesOptions):
    rounds: PositiveInt = 200


class Estimate(NamedTuple):
    log_priors: np.ndarray
    log_likelihoods: np.ndarray
    objective: float  # The log-likelihood of the rows, with that of the pseudo-counts.


@register_bayes("latent_nb", LatentOptions)
def latent_nb(options: LatentOptions, data: Splits, trainer: Trainer) -> Fit:
    """Predicts a hidden fair label L, which is independent of the group and is fitted by EM.

    The model is P(L) P(a) P(y | L, a) Π P(x_j | L, a). P(y | L, a) is fixed, to flip as many labels
    in each group as would make their rates equal. Parity is not guaranteed. Reconstructed from
    Calders and Verwer, 2010, without their text or code. It ignores `model`.
    """
    with counting(options, trainer) as rows:
        before = -np.inf
        for estimate in itertools.islice(estimates(rows), options.rounds):
            if estimate.objective - before < _TOLERANCE * abs(estimate.objective):
                break
            before = estimate.objective
    tables = BayesTables(rows.levels, estimate.log_priors, estimate.log_likelihoods)
    return adopt_tables(tables, trainer)


def label_given_fair(counts: np.ndarray) -> np.ndarray:
    """P(y | L, a), `[groups, y, L]`, from the `[groups, classes]` counts."""
    sizes = counts.sum(axis=1)
    surplus = counts[:, 1] - sizes * counts[:, 1].sum() / sizes.sum()
    lowered, raised = np.maximum(-surplus, 0), np.maximum(surplus, 0)
    joint = np.array([[counts[:, 0] - lowered, lowered], [raised, counts[:, 1] - raised]])
    return (joint / joint.sum(axis=0)).transpose(2, 0, 1)


def estimates(rows: Counter) -> Iterator[Estimate]:
    """The rounds of expectation maximisation, from L = y."""
    with np.errstate(divide="ignore"):  # Discrimination runs one way, so some flips are impossible.
        of_labels = np.log(label_given_fair(rows.counts))[rows.groups, rows.labels]
        of_groups = np.log(rows.counts.sum(axis=1, keepdims=True) / len(rows.labels))
    fair = rows.labels.astype(np.float64)
    while True:
        of_fair = np.log((np.array([np.sum(1 - fair), fair.sum()]) + 0.5) / (len(fair) + 1))
        log_likelihoods = rows.log_likelihoods(rows.in_own_group(fair))
        joint = of_fair + of_labels + rows.evidence(log_likelihoods)
        total = np.logaddexp(*joint.T)
        smoothing = 0.5 * of_fair.sum() + rows.pseudo_counts @ log_likelihoods.sum(axis=(1, 2))
        yield Estimate(of_groups + of_fair, log_likelihoods, total.sum() + smoothing)
        fair = np.exp(joint[:, 1] - total)
