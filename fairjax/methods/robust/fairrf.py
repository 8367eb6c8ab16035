"""FairRF."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import NonNegativeFloat, PositiveFloat

from fairjax.data import Layout, Scaling, Splits, Table
from fairjax.data.columns import find_column
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.models.dense import standardize
from fairjax.options import OneOrMore, Options


class FairRfOptions(Options):
    related: OneOrMore[str] = ()  # By default every input.
    eta: NonNegativeFloat = 0.3
    beta: PositiveFloat = 0.5


def _related(options: FairRfOptions, layout: Layout) -> list[int]:
    names = [feature.name for feature in layout.features]
    found = {find_column(name, names, "fairrf's related inputs") for name in options.related}
    return [place for place, name in enumerate(names) if name in found or not found]


def _check(options: FairRfOptions, table: Table) -> None:
    _related(options, table.layout)


@register_objective(
    "fairrf",
    FairRfOptions,
    sensitive_use="none",
    selection="last",
    reads_columns=True,
    check=_check,
)
def fairrf(options: FairRfOptions, data: Splits, trainer: Trainer) -> Fit:
    """Penalises the covariance of the logits with inputs that are related to the sensitive one.

    After a plain epoch it adds eta Σ λ_j R_j, where R_j sums |covariance| over input j's columns
    and the logits. λ minimises Σ λ_j R_j + beta |λ|² on the simplex, for the batch before. Zhao et
    al., "Towards Fair Classifiers Without Sensitive Attributes", WSDM 2022. Ours: the default of
    all inputs, and one logit for two classes.
    """
    related = np.array(_related(options, data.layout))
    sources = data.layout.feature_of_column()
    columns = np.flatnonzero(np.isin(sources, related))
    inputs = options.model_dump(exclude={"related"}) | {
        "columns": columns,
        "owners": np.searchsorted(related, sources[columns]),
        "scaling": data.scaling,
    }
    even = np.full(len(related), 1 / len(related))
    return trainer.fit(objective=Objective(fairrf_loss, inputs, even))._replace(weights=None)


def fairrf_loss(
    step: Step,
    shares: jax.Array,
    columns: jax.Array,
    owners: jax.Array,
    scaling: Scaling,
    eta: jax.Array,
    beta: jax.Array,
) -> Loss:
    centred = (step.logits - step.mean(step.logits)[None, :]) * step.mask[:, None]
    covariances = centred.T @ standardize(step.inputs, scaling) / step.mask.sum()
    penalties = jax.ops.segment_sum(abs(covariances).sum(axis=0)[columns], owners, len(shares))
    active = step.number >= step.steps_per_epoch
    value = step.mean(step.losses) + active * eta * (shares @ penalties)
    best = optax.projections.projection_simplex(-jax.lax.stop_gradient(penalties) / (2 * beta))
    return Loss(value, jnp.ones_like(step.losses), jnp.where(active, best, shares))
