"""How a method replaces the weighted cross-entropy of a batch with a loss of its own."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from fairjax.engine.mesh import take_rows

_LEAST_INTERVAL, _MOST_TIMES_AN_EPOCH = 10, 100


class Step(NamedTuple):
    """One batch and what the model made of it. Its arrays have a slot for each row.

    Real rows come first. How many spare slots follow depends on the devices, so reduce with `mean`
    or under `mask`.
    """

    model: Any  # The NNX module, for its other parts.
    inputs: jax.Array
    labels: jax.Array
    weights: jax.Array  # Those that the plain loss would use.
    rows: jax.Array  # Places among the training rows, or -1.
    features: jax.Array  # What the head read.
    logits: jax.Array
    losses: jax.Array  # Each row's cross-entropy.
    number: jax.Array  # Of the steps before this one.
    steps_per_epoch: int
    epochs: jax.Array
    sample_weights: jax.Array | None = None  # The user's own. `mean` applies them.

    @property
    def mask(self) -> jax.Array:
        return self.rows >= 0

    @property
    def progress(self) -> jax.Array:
        """The share of training that is done."""
        return self.number / (self.steps_per_epoch * self.epochs)

    def mean(self, values: jax.Array) -> jax.Array:
        """Over the real rows, along the first axis, weighted by any sample weights."""
        shape = (-1, *[1] * (values.ndim - 1))
        real = jnp.where(self.mask.reshape(shape), values, 0)
        if self.sample_weights is None:
            return real.sum(axis=0) / self.mask.sum()
        counts = jnp.where(self.mask, self.sample_weights, 0)
        return (real * counts.reshape(shape)).sum(axis=0) / counts.sum()

    def read(self, by_row: jax.Array) -> jax.Array:
        """This batch's part of an array that has a value for each training row."""
        return take_rows(by_row, self.rows)

    def write(self, by_row: jax.Array, values: jax.Array) -> jax.Array:
        """`by_row`, with `values` for this batch's part."""
        return by_row.at[self.rows].set(values, mode="drop", wrap_negative_indices=False)

    def now_and_then(self, compute: Callable[[], Any], otherwise: Any) -> Any:
        """`compute()` at every tenth step, but at most 100 times an epoch.

        It is for work over all training rows, which at every step would take quadratic time.
        """
        interval = max(_LEAST_INTERVAL, self.steps_per_epoch // _MOST_TIMES_AN_EPOCH)
        return jax.lax.cond(self.number % interval == 0, compute, lambda: otherwise)

    def weighted(self, weights: jax.Array, state: Any = None) -> Loss:
        """The mean of weight times cross-entropy, with no gradient through the weights."""
        return Loss(self.mean(jax.lax.stop_gradient(weights) * self.losses), weights, state)


class Loss(NamedTuple):
    """What an objective returns."""

    value: jax.Array  # The scalar that the optimiser descends.
    weights: jax.Array  # How much each row counted, for the log and the report.
    state: Any = None  # For the next step.
    # For the log, from a loss that makes a forward pass of its own. The step's is then not run.
    logits: jax.Array | None = None


@dataclasses.dataclass(frozen=True)
class Objective:
    """A loss over a batch.

    Attributes:
        loss: A pure function `(step, state, **inputs) -> Loss`. Pass the same object for the same
            loss, as compiled programs are looked up by it.
        inputs: Its numbers and its constant arrays, which reach it as arrays.
        state: Any pytree that it hands from step to step. It is checkpointed.
        between_epochs: `(state, predictor) -> state`, called on the host after each epoch but the
            last.
    """

    loss: Callable[..., Loss]
    inputs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    state: Any = None
    between_epochs: Callable[[Any, Any], Any] | None = None
