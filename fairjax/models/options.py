"""What every model's section of a config offers."""

from typing import Any, ClassVar

import jax
from flax import nnx

from fairjax.data import Scaling
from fairjax.options import Options


class ModelOptions(Options):
    """The `model` section of a config."""

    name: str

    is_all_head: ClassVar[bool] = False
    reads_images: ClassVar[bool] = False

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        """A new network from a batch of inputs to logits, one for each of `prior_logits`.

        It computes `head(embed(inputs))`, where `head` is an `nnx.Linear`. A training step calls
        `embed` with a second argument, the mask of the rows that are not padding.
        """
        raise NotImplementedError

    def embedding_width(self, num_inputs: int) -> int:
        """How many features the head reads."""
        return num_inputs

    def starting_arrays(self) -> dict[Any, Any]:
        """Arrays that replace some of a new network's, nested like its state."""
        return {}
