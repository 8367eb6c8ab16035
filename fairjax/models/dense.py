"""Linear models and multilayer perceptrons for tables."""

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from pydantic import Field, PositiveInt

from fairjax.data import Scaling
from fairjax.models.options import ModelOptions
from fairjax.models.registry import register
from fairjax.options import OneOrMore


class SparseRows(NamedTuple):
    """Some entries of each row, `[rows, entries]`. The others are 0, before scaling and after."""

    columns: Any
    values: Any


class DenseNetwork(nnx.Module):
    """Standardises its inputs, then applies ReLU layers and a linear head.

    The scaling is part of the model, so all seeds can read one table of raw values.
    """

    def __init__(
        self, scaling: Scaling, prior_logits: jax.Array, hidden: Sequence[int], rngs: nnx.Rngs
    ) -> None:
        self.shift = nnx.Variable(scaling.shift)
        self.scale = nnx.Variable(scaling.scale)
        widths = [len(scaling.scale), *hidden, len(prior_logits)]
        self.layers = nnx.List(
            nnx.Linear(fan_in, fan_out, kernel_init=_unit_uniform, rngs=rngs)
            for fan_in, fan_out in itertools.pairwise(widths)
        )
        first, *later = self.layers
        for layer in later:
            layer.kernel[...] *= (3 / layer.in_features) ** 0.5
        # A linear model has no symmetry to break, and a short fit would not forget random weights.
        first.kernel[...] = _for_live_inputs(first.kernel[...], scaling) * bool(hidden)
        # Starting at the base rates saves the thousands of steps that a rare class needs for that.
        self.head.bias = nnx.Param(prior_logits)

    @property
    def head(self) -> nnx.Linear:
        return self.layers[-1]

    def __call__(self, inputs: jax.Array, training_rows: jax.Array | None = None) -> jax.Array:
        return self.head(self.embed(inputs))

    def embed(
        self, inputs: jax.Array | SparseRows, training_rows: jax.Array | None = None
    ) -> jax.Array:
        """The features that the head reads. Sparse rows need a hidden layer."""
        *hidden, _ = self.layers
        if isinstance(inputs, SparseRows):
            activations = jax.nn.relu(self._look_up(hidden.pop(0), inputs))
        else:
            activations = self.standardize(inputs)
        for layer in hidden:
            activations = jax.nn.relu(layer(activations))
        return activations

    def standardize(self, inputs: jax.Array) -> jax.Array:
        return standardize(inputs, Scaling(self.shift[...], self.scale[...]))

    def _look_up(self, layer: Any, rows: SparseRows) -> jax.Array:
        """`layer(self.standardize(dense))`, from only those rows of the kernel that count."""
        shift, scale, kernel = (
            of[...].at[rows.columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
            for of in (self.shift, self.scale, layer.kernel)
        )
        scaled = standardize(rows.values, Scaling(shift, scale))
        return (scaled[..., None] * kernel).sum(axis=1) + layer.bias[...][None, :]


def standardize(inputs: jax.Array, scaling: Scaling) -> jax.Array:
    """Rows of a table as a model sees them. A missing number is the mean."""
    scaled = (inputs - jnp.atleast_2d(scaling.shift)) * jnp.atleast_2d(scaling.scale)
    return jnp.where(jnp.isnan(inputs), 0, scaled)


def _unit_uniform(key: jax.Array, shape: Sequence[int], dtype: jnp.dtype) -> jax.Array:
    return jax.random.uniform(key, shape, dtype, -1, 1)


def _for_live_inputs(kernel: jax.Array, scaling: Scaling) -> jax.Array:
    """LeCun's initialisation, as if the inputs that training rows lack did not exist.

    Otherwise a category found only in test rows would change the initial weights of the rest.
    """
    live = jnp.asarray(scaling.scale) != 0
    rank = jnp.maximum(jnp.cumsum(live) - 1, 0)
    return jnp.where(live[:, None], kernel[rank], 0) * jnp.sqrt(3 / jnp.maximum(live.sum(), 1))


@register
class Linear(ModelOptions):
    """Logistic regression."""

    name: str = "linear"

    is_all_head: ClassVar[bool] = True

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return DenseNetwork(scaling, prior_logits, (), rngs)


@register
class Mlp(ModelOptions):
    """A multilayer perceptron."""

    name: str = "mlp"
    hidden: OneOrMore[PositiveInt] = Field((64,), min_length=1)

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return DenseNetwork(scaling, prior_logits, self.hidden, rngs)

    def embedding_width(self, num_inputs: int) -> int:
        return self.hidden[-1]
