"""The pure functions that are compiled: start a fit, train an epoch, score, refresh.

Each takes a hashable description first, and then arrays alone. Seeds and numeric options are
among the arrays, so all runs of one shape share one compilation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx, traverse_util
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

    def embed(self, params: Any, buffers: Any, inputs: jax.Array) -> jax.Array:
        """The features that the head reads."""
        return nnx.merge(self.graph, params, buffers).embed(inputs)

    def train(
        self, params: Any, buffers: Any, inputs: jax.Array, mask: jax.Array
    ) -> tuple[jax.Array, Any]:
        """The logits of a training step, and the running batch statistics after it."""
        model = nnx.merge(self.graph, params, buffers)
        return model(inputs, mask), nnx.to_pure_dict(nnx.state(model, nnx.BatchStat))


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

    order: Any
    logits: Any


def start(
    spec: tuple[ModelOptions, Optimizer],
    seed: jax.Array,
    scaling: Scaling,
    prior: jax.Array,
) -> tuple[nnx.GraphDef, Any, Any, Any]:
    """A new model's graph, parameters and buffers, and the optimiser's state."""
    model, optimizer = spec
    rngs = nnx.Rngs(jax.random.key(seed))
    graph, params, buffers = split_model(model.build(scaling, prior, rngs))
    opt_state = make_optimizer(optimizer, 0.0, Hyperparameters(0.0, 0.0)).init(params)
    return graph, params, buffers, opt_state


def split_model(model: nnx.Module) -> tuple[nnx.GraphDef, Any, Any]:
    """The graph, the parameters with any batch statistics, and what training never changes."""
    graph, *states = nnx.split(model, (nnx.Param, nnx.BatchStat), ...)
    # Plain dictionaries cross into compiled code several times faster than `nnx.State` does.
    params, buffers = map(nnx.to_pure_dict, states)
    return graph, params, buffers


def overlay(params: Any, part: Any) -> Any:
    """`params`, with the arrays of a nested dictionary that has some of its keys."""
    flat = traverse_util.flatten_dict(params) | traverse_util.flatten_dict(part)
    return traverse_util.unflatten_dict(flat)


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


def step(
    spec: Training,
    constants: Constants,
    weights: jax.Array,
    params: Any,
    opt_state: Any,
    inputs: jax.Array,
    slots: jax.Array,
    learning_rate: jax.Array,
) -> tuple[Any, Any, jax.Array]:
    """Trains on the `inputs` of the training rows in `slots`. Also returns their logits."""
    labels = take_rows(constants.train_labels, slots)
    batch = Batch(inputs, labels, take_rows(weights, slots), slots >= 0)

    def forward(params: Any, inputs: jax.Array) -> tuple[jax.Array, Any]:
        return spec.network.train(params, constants.buffers, inputs, batch.mask)

    optimizer = make_optimizer(spec.optimizer, learning_rate, constants.hyperparameters)
    params, opt_state, _, (logits, statistics) = train_step(
        forward, optimizer, params, opt_state, batch, constants.normalize != 0
    )
    return overlay(params, statistics), opt_state, logits


def summarize(
    _: None, constants: Constants, weights: jax.Array, recorded: Recorded, cut: jax.Array
) -> jax.Array:
    """An epoch's mean training loss, followed by the groups that its steps saw."""
    order, logits = recorded
    labels = take_rows(constants.train_labels, order)
    losses = reweighting.cross_entropy(logits, labels)
    wrong = reweighting.misclassified(logits, labels, cut)
    groups = reweighting.group_rows(wrong, losses, take_rows(weights, order), order >= 0)
    return jnp.concatenate([losses.mean(keepdims=True), *groups])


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

    Returns the parameters, the optimiser's state, the training logits, the validation logits
    and the summary.
    """

    def next_step(carry: tuple[Any, Any], this: tuple[jax.Array, jax.Array]) -> tuple[Any, Any]:
        slots, learning_rate = this
        inputs = take_rows(features, take_rows(constants.train_rows, slots))
        *state, logits = step(spec, constants, weights, *carry, inputs, slots, learning_rate)
        return tuple(state), logits

    steps = (deal_batches(order, spec.batch_size, spec.network.mesh), learning_rates)
    (params, opt_state), logits = jax.lax.scan(next_step, (params, opt_state), steps)
    recorded = Recorded(order, collect_batches(logits, len(order), spec.batch_size))
    validation = score(spec.network, features, params, constants.buffers, constants.validation_rows)
    return (
        params,
        opt_state,
        recorded,
        validation,
        summarize(None, constants, weights, recorded, cut),
    )


def refresh(
    spec: Refreshing,
    features: jax.Array,
    source: Any,
    constants: Constants,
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
