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
from fairjax.engine.mesh import collect_batches, deal_batches, take_inputs, take_rows
from fairjax.engine.objective import Loss, Step
from fairjax.engine.optimizers import Hyperparameters, make_optimizer
from fairjax.engine.options import Optimizer
from fairjax.engine.step import Batch, descend, train_step
from fairjax.models import ModelOptions

CACHED_ROWS = 1024  # On each device: few enough for activations to stay in a CPU's cache.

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


Method = Callable[[Network, Any, Any, jax.Array], jax.Array]  # `Network.apply` or `Network.embed`.


class Training(NamedTuple):
    network: Network
    optimizer: Optimizer
    batch_size: int
    loss: Callable[..., Loss] | None = None  # Of an objective. By default, weighted cross-entropy.
    part_size: int | None = None  # Of a batch, where its rows can be taken a part at a time.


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
    objective: tuple[jax.Array, dict[str, jax.Array]] | None  # The epochs in all, and its inputs.
    sample_weights: jax.Array | None  # The user's own, by which every other weight is multiplied.


class Learner(NamedTuple):
    """What one step hands to the next."""

    params: Any
    opt_state: Any
    objective: Any  # If there is one: the number of steps taken, and its state.


class Seen(NamedTuple):
    """What training steps made of their rows."""

    logits: Any
    weights: Any  # Only under an objective: otherwise they are known beforehand.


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
    spec: tuple[Network, Method], features: jax.Array, params: Any, buffers: Any, rows: jax.Array
) -> jax.Array:
    """The logits or the embeddings of `rows` of the table."""
    network, method = spec
    # Batches of nearly equal size, so that the last is not mostly padding.
    num_batches = -(-len(rows) // (CACHED_ROWS * network.mesh.size))
    size = -(-len(rows) // num_batches)
    outputs = jax.lax.map(
        lambda batch: method(network, params, buffers, take_inputs(features, batch, network.mesh)),
        deal_batches(rows, size, network.mesh),
    )
    return collect_batches(outputs, len(rows), size)


def step(
    spec: Training,
    constants: Constants,
    weights: jax.Array,
    learner: Learner,
    inputs: jax.Array,
    slots: jax.Array,
    learning_rate: jax.Array,
) -> tuple[Learner, Seen]:
    """Trains on the `inputs` of the training rows in `slots`."""
    labels = take_rows(constants.train_labels, slots)
    batch = Batch(inputs, labels, take_rows(weights, slots), slots >= 0)
    own = None if constants.sample_weights is None else take_rows(constants.sample_weights, slots)
    optimizer = make_optimizer(spec.optimizer, learning_rate, constants.hyperparameters)
    normalize = constants.normalize != 0

    def embed(params: Any, inputs: jax.Array) -> tuple[Any, jax.Array]:
        model = nnx.merge(spec.network.graph, params, constants.buffers)
        return model, model.embed(inputs, batch.mask)

    def forward(params: Any, inputs: jax.Array) -> tuple[jax.Array, Any]:
        model, features = embed(params, inputs)
        return model.head(features), _statistics(model)

    if not (spec.loss and constants.objective and learner.objective):
        batch = batch if own is None else batch._replace(weights=batch.weights * own)
        params, opt_state, _, (logits, statistics) = train_step(
            forward, optimizer, *learner[:2], batch, normalize, part_size=spec.part_size
        )
        return Learner(overlay(params, statistics), opt_state, None), Seen(logits, None)

    own_loss, (epochs, own_inputs) = spec.loss, constants.objective
    number, state = learner.objective
    steps_per_epoch = -(-len(weights) // spec.batch_size)
    scaled = batch.weights * batch.mask.sum() / jnp.maximum(batch.mass(normalize), 1e-30)

    def loss_of(params: Any) -> tuple[jax.Array, Any]:
        model, features = embed(params, inputs)
        logits = model.head(features)
        outputs = (features, logits, reweighting.cross_entropy(logits, labels))
        this = Step(model, inputs, labels, scaled, slots, *outputs, number, steps_per_epoch, epochs)
        loss = own_loss(this._replace(sample_weights=own), state, **own_inputs)
        seen = Seen(logits if loss.logits is None else loss.logits, loss.weights)
        # Its means are weighted within the batch, and so a light batch must count for less.
        value = loss.value if own is None else loss.value * this.mean(own)
        return value, (seen, loss.state, _statistics(model))

    gradients, (seen, state, statistics) = jax.grad(loss_of, has_aux=True)(learner.params)
    params, opt_state = descend(gradients, optimizer, *learner[:2])
    return Learner(overlay(params, statistics), opt_state, (number + 1, state)), seen


def _statistics(model: nnx.Module) -> Any:
    return nnx.to_pure_dict(nnx.state(model, nnx.BatchStat))


def summarize(
    _: None, constants: Constants, weights: jax.Array, order: jax.Array, seen: Seen, cut: jax.Array
) -> jax.Array:
    """An epoch's mean training loss, followed by the groups that its steps saw."""
    labels = take_rows(constants.train_labels, order)
    losses = reweighting.cross_entropy(seen.logits, labels)
    wrong = reweighting.misclassified(seen.logits, labels, cut)
    applied = take_rows(weights, order) if seen.weights is None else seen.weights
    groups = reweighting.group_rows(wrong, losses, applied, order >= 0)
    return jnp.concatenate([losses.mean(keepdims=True), *groups])


def train_epoch(
    spec: Training,
    features: jax.Array,
    constants: Constants,
    learner: Learner,
    weights: jax.Array,
    order: jax.Array,
    learning_rates: jax.Array,
    cut: jax.Array,
) -> tuple[Learner, jax.Array, Seen, jax.Array, jax.Array]:
    """Visits the training rows in `order`, and then scores the validation rows.

    After the learner come the order, what the steps saw, the validation logits and the summary.
    """

    def next_step(learner: Learner, this: tuple[jax.Array, jax.Array]) -> tuple[Learner, Seen]:
        slots, learning_rate = this
        inputs = take_inputs(features, take_rows(constants.train_rows, slots), spec.network.mesh)
        return step(spec, constants, weights, learner, inputs, slots, learning_rate)

    steps = (deal_batches(order, spec.batch_size, spec.network.mesh), learning_rates)
    learner, seen = jax.lax.scan(next_step, learner, steps)
    seen = jax.tree.map(lambda part: collect_batches(part, len(order), spec.batch_size), seen)
    model = (learner.params, constants.buffers)
    validation = score((spec.network, Network.apply), features, *model, constants.validation_rows)
    return learner, order, seen, validation, summarize(None, constants, weights, order, seen, cut)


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
        scoring = (spec.network, Network.apply)
        logits = score(scoring, features, source, constants.buffers, constants.train_rows)
    state, groups = spec.update(state, logits, constants.train_labels, cut=cut, **numbers)
    return state, jnp.concatenate(groups)
