"""What LfF and DFA share: a biased model's loss, and weights from how hard it finds a row."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from fairjax.data import Splits
from fairjax.engine import Step

_KEPT = 0.7


def generalized_cross_entropy(losses: jax.Array, q: jax.Array) -> jax.Array:
    """q p^q l, with no gradient through p. It makes a model dwell on the rows it finds easy."""
    return q * jnp.exp(-q * jax.lax.stop_gradient(losses)) * losses


class Difficulty(NamedTuple):
    """The last axis of `averages` and `largest` is the biased model and then the debiased one."""

    labels: Any
    averages: Any  # Of each training row's losses, or -1 before its first visit.
    largest: Any  # Of the averages in each class.

    @classmethod
    def start(cls, data: Splits) -> Self:
        labels = data.train.labels
        return cls(labels, np.full((len(labels), 2), -1.0), np.zeros((data.num_classes, 2)))

    def weigh(self, step: Step, biased: jax.Array, debiased: jax.Array) -> tuple[jax.Array, Self]:
        """Takes in both models' losses, and returns u_b / (u_b + u_d) for the batch.

        u is a row's moving average over the largest in its class. That largest value rises with
        each batch, and is found anew among all rows only now and then.
        """
        losses = jax.lax.stop_gradient(jnp.stack([biased, debiased], axis=1))
        before = step.read(self.averages)
        now = jnp.where(before < 0, losses, _KEPT * before + (1 - _KEPT) * losses)
        averages = step.write(self.averages, now)
        in_batch = self._by_class(jnp.where(step.mask, step.labels, -1), now)
        largest = step.now_and_then(
            lambda: self._by_class(self.labels, averages), jnp.maximum(self.largest, in_batch)
        )
        relative = now / jnp.maximum(largest[step.labels], 1e-30)
        weights = jnp.where(step.mask, relative[:, 0] / (relative.sum(axis=1) + 1e-8), 0)
        return weights, self._replace(averages=averages, largest=largest)

    def _by_class(self, labels: jax.Array, values: jax.Array) -> jax.Array:
        members = jnp.arange(len(self.largest))[:, None, None] == labels[None, None, :]
        return jnp.where(members, values.T[None], 0).max(axis=2)
