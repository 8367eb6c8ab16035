"""What the three classifiers share: their counts, and the model that they save."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from pydantic import Field, PositiveFloat

from fairjax.data import Scaling, Splits
from fairjax.engine import Fit, Predictor, Trainer
from fairjax.engine.predictor import Grouping
from fairjax.methods.levels import Levels, check_other_inputs
from fairjax.methods.registry import register
from fairjax.models import ModelOptions, register_internal
from fairjax.options import Options


class BayesOptions(Options):
    bins: int = Field(10, ge=2, le=1000)
    smoothing: PositiveFloat = 1.0  # Rows that are added to a cell, spread over an input's levels.


class Counter:
    """The training rows that have a group, as levels.

    Attributes:
        pseudo_counts: What smoothing adds to each level.
        counts: The rows, `[groups, classes]`.
    """

    def __init__(self, options: BayesOptions, data: Splits) -> None:
        from scipy.sparse import csr_array

        known = ~data.train.groups.missing()
        self.groups, self.labels = data.train.groups.codes[known], data.train.labels[known]
        self.counts = np.bincount(2 * self.groups + self.labels, minlength=4).reshape(2, 2)
        self.levels = Levels.fit(data, options.bins)
        inputs, at = self.levels.inputs, self.levels.of_training_rows(data)[known]
        self.pseudo_counts = options.smoothing / np.bincount(inputs)[inputs]
        self._num_inputs = at.shape[1]
        starts = np.arange(0, at.size + 1, self._num_inputs)
        self._rows = csr_array((np.ones(at.size), at.ravel(), starts), (len(at), len(inputs)))

    def log_likelihoods(self, shares: np.ndarray) -> np.ndarray:
        """log P(level | cell), `[levels, groups, classes]`, from each row's share in each cell."""
        from sklearn.naive_bayes import MultinomialNB

        totals = (self._rows.T @ shares.reshape(len(shares), 4)).T
        bayes = MultinomialNB(alpha=self.pseudo_counts).fit(totals, np.arange(4))
        # It normalises over the levels of all inputs at once, and each input has the same total.
        return (bayes.feature_log_prob_.T + np.log(self._num_inputs)).reshape(-1, 2, 2)

    def in_own_group(self, positive: np.ndarray) -> np.ndarray:
        """The shares of rows that are positive with these probabilities."""
        return np.eye(2)[self.groups, :, None] * np.stack([1 - positive, positive], 1)[:, None, :]

    def evidence(self, log_likelihoods: np.ndarray) -> np.ndarray:
        """log P(x | cell) for each row's own group, `[rows, classes]`."""
        by_cell = (self._rows @ log_likelihoods.reshape(-1, 4)).reshape(-1, 2, 2)
        return by_cell[np.arange(len(by_cell)), self.groups]


@contextlib.contextmanager
def counting(options: BayesOptions, trainer: Trainer) -> Iterator[Counter]:
    """The training rows, for work that is charged to the run."""
    import sklearn.naive_bayes  # noqa: F401  Before the clock starts.

    with trainer.timed():
        yield Counter(options, trainer.data)


class BayesTables(nnx.Module):
    """log P(cell) and log P(level | cell). Whatever a row lacks is summed out, its group too."""

    def __init__(self, levels: Levels, log_priors: Any, log_likelihoods: Any) -> None:
        self.levels = nnx.List(nnx.Variable(array) for array in levels)
        self.log_priors = nnx.Variable(np.asarray(log_priors, np.float32))
        self.log_likelihoods = nnx.Variable(np.asarray(log_likelihoods, np.float32))

    def __call__(self, inputs: jax.Array) -> jax.Array:
        at = Levels(*(array[...] for array in self.levels)).indicate(inputs).astype(jnp.float32)
        evidence = jnp.tensordot(at, self.log_likelihoods[...], 1)
        joint = self.log_priors[...][None] + evidence
        return jnp.diff(jnp.concatenate([joint, jax.nn.logsumexp(joint, 1, keepdims=True)], 1))


@register_internal
class NaiveBayes(ModelOptions):
    name: str = "naive_bayes"

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return BayesTables(Levels(*np.zeros((4, 0))), (), ())


def adopt_tables(tables: BayesTables, trainer: Trainer) -> Fit:
    grouping, mesh = Grouping.of(trainer.data.train), trainer.launcher.mesh
    return trainer.adopt(Predictor.of(NaiveBayes(), tables, mesh, grouping=grouping))


register_bayes = functools.partial(
    register,
    sensitive_use="predict",
    compares_two_groups=True,
    reads_columns=True,
    check=lambda options, table: check_other_inputs(table),
    builds_on=(Counter, Levels),
)
