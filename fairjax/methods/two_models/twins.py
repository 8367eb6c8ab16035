"""Two networks of one architecture, which train as one model."""

from typing import Any

import jax
from flax import nnx

from fairjax.data import Scaling
from fairjax.models import AnyModel, ModelOptions


class TwinNetworks(nnx.Module):
    """It predicts with the debiased one."""

    def __init__(self, debiased: Any, biased: Any) -> None:
        self.debiased, self.biased = debiased, biased

    @property
    def head(self) -> nnx.Linear:
        return self.debiased.head

    def __call__(self, inputs: jax.Array) -> jax.Array:
        return self.head(self.embed(inputs))

    def embed(self, inputs: jax.Array, training_rows: jax.Array | None = None) -> jax.Array:
        return self.debiased.embed(inputs, training_rows)


class Twins(ModelOptions):
    name: str = "twins"
    base: AnyModel

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return TwinNetworks(*self._networks(scaling, prior_logits, rngs))

    def starting_arrays(self) -> dict[Any, Any]:
        arrays = self.base.starting_arrays()
        return {"debiased": arrays, "biased": arrays} if arrays else {}

    def _networks(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> list[Any]:
        return [self.base.build(scaling, prior_logits, rngs) for _ in range(2)]
