"""Disentangled feature augmentation."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from pydantic import Field, NonNegativeFloat

from fairjax import weights
from fairjax.data import Scaling, Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.methods.two_models.difficulty import Difficulty, generalized_cross_entropy
from fairjax.methods.two_models.twins import TwinNetworks, Twins
from fairjax.models import register_internal
from fairjax.options import Options


class DfaOptions(Options):
    q: float = Field(0.7, gt=0, le=1)
    lambda_dis: NonNegativeFloat = 2.0
    lambda_swap: NonNegativeFloat = 0.1
    lambda_swap_biased: NonNegativeFloat = 2.0
    swap_after: float = Field(0.2, ge=0, le=1)  # A share of the steps.


class DisentangledNetworks(TwinNetworks):
    """Each head reads both networks' features."""

    def embed(self, inputs: jax.Array, training_rows: jax.Array | None = None) -> jax.Array:
        both = [twin.embed(inputs, training_rows) for twin in (self.debiased, self.biased)]
        return jnp.concatenate(both, axis=1)


@register_internal
class Disentangled(Twins):
    name: str = "disentangled"

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        twins = self._networks(scaling, prior_logits, rngs)
        for place, twin in enumerate(twins):
            own = twin.head.kernel[...]
            twin.head.kernel = nnx.Param(jnp.concatenate([own * (i == place) for i in range(2)]))
        return DisentangledNetworks(*twins)


@register_objective(
    "dfa",
    DfaOptions,
    sensitive_use="none",
    selection="class_balanced_accuracy",
    builds_on=(Difficulty, Twins),
)
def dfa(options: DfaOptions, data: Splits, trainer: Trainer) -> Fit:
    """LfF's losses on two heads that read both encoders, and again with biased features swapped.

    Each head's gradient reaches only its own encoder. After a warm-up, a row's biased features are
    also replaced by another's, whose label the biased head must then give. Lee et al., "Learning
    Debiased Representation via Disentangled Feature Augmentation", NeurIPS 2021. Ours: that other
    row is the next in the shuffled batch, and the learning rate follows `train.schedule`.
    """
    objective = Objective(dfa_loss, options.model_dump(), Difficulty.start(data))
    return trainer.using(model=Disentangled(base=trainer.model)).fit(objective=objective)


def dfa_loss(step: Step, state: Difficulty, **options: Any) -> Loss:
    twins, hold = step.model, jax.lax.stop_gradient
    own, biased = jnp.split(step.features, 2, axis=1)
    # A head is linear, so rows can swap its part of their logits instead of their features.
    parts = (
        _parts(twins.biased.head, hold(own), biased),
        _parts(twins.debiased.head, own, hold(biased)),
    )

    def losses(swap: Callable[[jax.Array], jax.Array]) -> tuple[jax.Array, jax.Array]:
        of_biased, of_debiased = (kept + swap(swapped) for kept, swapped in parts)
        return (
            weights.cross_entropy(of_biased, swap(step.labels)),
            weights.cross_entropy(of_debiased, step.labels),
        )

    plain = losses(lambda values: values)
    by_row, state = state.weigh(step, *plain)

    def total(both: tuple[jax.Array, jax.Array], biased_share: jax.Array) -> jax.Array:
        easy = generalized_cross_entropy(both[0], options["q"])
        return step.mean(by_row * both[1] + biased_share * easy)

    others = (jnp.arange(len(step.rows)) + 1) % step.mask.sum()
    swapped = total(losses(lambda values: values[others]), options["lambda_swap_biased"])
    swap_share = options["lambda_swap"] * (step.progress >= options["swap_after"])
    value = total(plain, options["lambda_dis"]) + swap_share * swapped
    return Loss(value, by_row, state, logits=jnp.add(*parts[1]))


def _parts(head: Any, own: jax.Array, biased: jax.Array) -> tuple[jax.Array, jax.Array]:
    """What each encoder adds to a head's logits. The first has the bias."""
    of_own, of_biased = jnp.split(head.kernel[...], 2)
    return own @ of_own + head.bias[None, :], biased @ of_biased
