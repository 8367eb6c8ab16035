"""The pure functions that are compiled: start a fit, train an epoch, score, refresh.

Each takes a hashable description first, and then arrays alone. Seeds and numeric options are
among the arrays, so all runs of one shape share one compilation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.sharding import Mesh

from fairjax import weights as reweighting
from fairjax.data import Scaling
from fairjax.engine.mesh import collect_batches, deal_batches, take_rows
from fairjax.engine.optimizers import Hyperparameters, make_optimizer
from fairjax.engine.options import Optimizer
from fairjax.engine.step import Batch, train_step
from fairjax.models import ModelOptions

_SCORING_BATCH = 1024  # Rows on each device: few enough for activations to stay in a CPU's cache.

# `(state, logits, labels, cut=, **numbers) -> (state, groups)`. The weights are `state.weights`.
Update = Callable[..., tuple[Any, reweighting.Groups]]


class Network(NamedTuple):
    """A model without its arrays, and where it runs."""

    graph: nnx.GraphDef
    mesh: Mesh

    def apply(self, params: Any, buffers: Any, inputs: jax.Array) -> jax.Array:
        return nnx.merge(self.graph, params, buffers)(inputs)


class Training(NamedTuple):
    network: Network
    optimizer: Optimizer
    batch_size: int


class Refreshing(NamedTuple):
    network: Network
    update: Update


class Constants(NamedTuple):
    """The arrays that stay the same throughout a fit."""

    buffers: Any  # The model's variables that are not trained.
    train_rows: jax.Array
    train_labels: jax.Array
    validation_rows: jax.Array
    hyperparameters: Hyperparameters
    normalize: jax.Array


class Recorded(NamedTuple):
    """What the training steps saw, in the order in which they saw it."""

    order: jax.Array
    logits: jax.Array


def start(
    spec: tuple[ModelOptions, Optimizer], seed: jax.Array, scaling: Scaling, prior: jax.Array
) -> tuple[nnx.GraphDef, Any, Any, Any]:
    """A new model's graph, parameters and buffers, and the optimiser's state."""
    model, optimizer = spec
    rngs = nnx.Rngs(jax.random.key(seed))
    graph, params, buffers = split_model(model.build(scaling, prior, rngs))
    opt_state = make_optimizer(optimizer, 0.0, Hyperparameters(0.0, 0.0)).init(params)
    return graph, params, buffers, opt_state


def split_model(model: nnx.Module) -> tuple[nnx.GraphDef, Any, Any]:
    # Plain dictionaries cross into compiled code several times faster than `nnx.State` does.
    graph, *states = nnx.split(model, nnx.Param, ...)
    params, buffers = map(nnx.to_pure_dict, states)
    return graph, params, buffers


def score(
    network: Network, features: jax.Array, params: Any, buffers: Any, rows: jax.Array
) -> jax.Array:
    """The logits of `rows` of the table."""
    # Batches of nearly equal size, so that the last is not mostly padding.
    num_batches = -(-len(rows) // (_SCORING_BATCH * network.mesh.size))
    size = -(-len(rows) // num_batches)
    logits = jax.lax.map(
        lambda batch: network.apply(params, buffers, take_rows(features, batch)),
        deal_batches(rows, size, network.mesh),
    )
    return collect_batches(logits, len(rows), size)


def train_epoch(
    spec: Training,
    features: jax.Array,
    constants: Constants,
    params: Any,
    opt_state: Any,
    weights: jax.Array,
    order: jax.Array,
    learning_rates: jax.Array,
    cut: jax.Array,
) -> tuple[Any, Any, Recorded, jax.Array, jax.Array]:
    """Visits each training row once, in `order`, and then scores the validation rows.

    Returns the parameters, the optimiser's state, the training logits, the validation logits,
    and the mean training loss followed by the groups that the steps saw.
    """
    network, buffers = spec.network, constants.buffers

    def apply(params: Any, inputs: jax.Array) -> jax.Array:
        return network.apply(params, buffers, inputs)

    def step(carry: tuple[Any, Any], this: tuple[jax.Array, jax.Array]) -> tuple[Any, jax.Array]:
        slots, learning_rate = this
        batch = Batch(
            take_rows(features, take_rows(constants.train_rows, slots)),
            take_rows(constants.train_labels, slots),
            take_rows(weights, slots),
            slots >= 0,
        )
        optimizer = make_optimizer(spec.optimizer, learning_rate, constants.hyperparameters)
        params, opt_state, _, logits = train_step(
            apply, optimizer, *carry, batch, constants.normalize != 0
        )
        return (params, opt_state), logits

    batches = deal_batches(order, spec.batch_size, network.mesh)
    (params, opt_state), logits = jax.lax.scan(step, (params, opt_state), (batches, learning_rates))

    logits = collect_batches(logits, len(order), spec.batch_size)
    labels = take_rows(constants.train_labels, order)
    losses = reweighting.cross_entropy(logits, labels)
    wrong = reweighting.misclassified(logits, labels, cut)
    groups = reweighting.group_rows(wrong, losses, take_rows(weights, order), order >= 0)
    summary = jnp.concatenate([losses.mean(keepdims=True), *groups])
    validation_logits = score(network, features, params, buffers, constants.validation_rows)
    return params, opt_state, Recorded(order, logits), validation_logits, summary


def refresh(
    spec: Refreshing,
    features: jax.Array,
    constants: Constants,
    source: Any,
    state: Any,
    numbers: dict[str, jax.Array],
    cut: jax.Array,
) -> tuple[Any, jax.Array]:
    """Rebuilds the weights of all training rows. Returns the rule's state and the groups.

    The `source` of the logits is the parameters, for a clean pass, or else a `Recorded`.
    """
    if isinstance(source, Recorded):
        rows = jnp.empty_like(source.logits).at[source.order]
        logits = rows.set(source.logits, unique_indices=True, mode="promise_in_bounds")
    else:
        logits = score(spec.network, features, source, constants.buffers, constants.train_rows)
    state, groups = spec.update(state, logits, constants.train_labels, cut=cut, **numbers)
    return state, jnp.concatenate(groups)
