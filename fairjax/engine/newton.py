"""Weighted logistic regression by Newton's method, for several weight vectors at once.

Each weight vector is a lane. A Hessian for each lane and step would cost far more than all the
rest. So the lanes share one, for as long as it serves, as the preconditioner with which conjugate
gradient finds each lane's own step.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from fairjax import influence
from fairjax.weights import cross_entropy

# Of the Newton decrement, squared and divided by the rows: twice the mean loss that is left to
# gain. The step that measures it is still taken, which gains two digits more.
TOLERANCE = 1e-8
# Below this, a decrement that a step fails to lower is the rounding of the gradient, and counts as
# converged. Collinear columns magnify that rounding, as only the penalty curves the loss there.
_NOISE = 1e-6
_MOST_STEPS = 100
_STEP_ACCURACY, _MOST_PRODUCTS = 0.1, 200
_RESPONSE_ACCURACY = 0.01  # No later step corrects it, as one does a step of the fit.
_STALE = 3  # A step that takes this many products would have been cheaper with a new Hessian.
_ROUNDING = 2e-6  # A loss that rises by less than this share has not been seen to rise.


class Regression(NamedTuple):
    """The rows of a logistic regression, in batches, and its penalty."""

    inputs: jax.Array  # `[batches, slots, columns]`
    labels: jax.Array
    l2: jax.Array  # `[columns]`


class Solved(NamedTuple):
    coefficients: jax.Array  # `[lanes, logits, columns]`. Two classes share one logit.
    decrements: jax.Array  # For each lane, to be compared with `TOLERANCE`.


class _State(NamedTuple):
    coefficients: jax.Array
    losses: jax.Array
    step: jax.Array
    decrements: jax.Array
    hessian: jax.Array  # Only its diagonal, if it is too large to factor.
    products: jax.Array  # That the last step took.
    number: jax.Array


def logits_of(inputs: jax.Array, coefficients: jax.Array) -> jax.Array:
    """`[lanes, logits, rows]`. With the rows last, a CPU's vector units are kept full."""
    return jnp.einsum("klc,...c->kl...", coefficients, inputs)


def batch_hessian(inputs: jax.Array, curvatures: jax.Array) -> jax.Array:
    """Xᵀ C X, given the second derivative of each row's weighted loss by its logit."""
    return (curvatures[:, None] * inputs).T @ inputs


def minimize(num_rows: int, problem: Regression, weights: jax.Array, start: jax.Array) -> Solved:
    """Minimises `Σ weights * loss + ½ Σ l2 * coefficients²` in each lane, from `start`.

    `weights` has the shape `[batches, slots, lanes]`.
    """
    weights = weights.swapaxes(1, 2)[:, :, None, :]

    def advance(now: _State) -> _State:
        """Tries each lane's step. Where the loss rises it is halved, and elsewhere it is taken."""
        active, tried = now.decrements > TOLERANCE, now.coefficients + now.step
        (losses, gradients), probabilities = _evaluate(problem, weights, tried)
        # Rounding in the sum of the losses can exceed all that is left to gain. The loss is convex,
        # so its slope at the end of the step also bounds the rise.
        rise = jnp.minimum(losses - now.losses, jnp.sum(gradients * now.step, axis=(1, 2)))
        taken = active & (rise <= _ROUNDING * now.losses)
        gradients = _by_lane(taken, gradients, 0)
        hessian = jax.lax.cond(
            now.products >= _STALE,
            lambda: _shared_hessian(problem, weights, probabilities, active),
            lambda: now.hessian,
        )
        step, products = _newton_step(problem, weights, probabilities, hessian, gradients)
        decrements = jnp.sum(-gradients * step, axis=(1, 2)) / num_rows
        # No step despite a gradient is a failure of the solver, and must not look like the optimum.
        stuck = (decrements <= 0) & gradients.any(axis=(1, 2))
        is_noise = (now.decrements <= decrements) & (decrements < _NOISE)
        decrements = jnp.where(is_noise, TOLERANCE, decrements)
        return _State(
            _by_lane(taken, tried, now.coefficients),
            jnp.where(taken, losses, now.losses),
            _by_lane(taken, step, _by_lane(active, now.step / 2, now.step)),
            jnp.where(taken & ~stuck, decrements, now.decrements),
            hessian,
            products,
            now.number + 1,
        )

    def unfinished(now: _State) -> jax.Array:
        return (now.decrements > TOLERANCE).any() & (now.number < _MOST_STEPS)

    unknown, no_step = jnp.full(len(start), jnp.inf, start.dtype), jnp.zeros_like(start)
    first = _State(start, unknown, no_step, unknown, _penalty(problem), *jnp.array([_STALE, 0]))
    last = jax.lax.while_loop(unfinished, advance, first)
    return Solved(last.coefficients + last.step, last.decrements)


def respond(
    problem: Regression, weights: jax.Array, minimum: jax.Array, changes: jax.Array
) -> jax.Array:
    """The influence of each lane of `changes` to `weights` on their `minimum`: -H⁻¹ Σ change ∇loss.

    `weights` has one lane.
    """
    weights, changes = (lanes.swapaxes(1, 2)[:, :, None, :] for lanes in (weights, changes))

    def part(batch: tuple) -> tuple[jax.Array, jax.Array]:
        inputs, labels, changes = batch
        probabilities, errors = _probabilities_and_errors(logits_of(inputs, minimum), labels)
        return probabilities, changes * errors @ inputs

    probabilities, gradients = jax.lax.map(part, (problem.inputs, problem.labels, changes))
    hessian = _shared_hessian(problem, weights, probabilities, jnp.ones(1))
    at = (problem, weights, probabilities, hessian)
    return _newton_step(*at, gradients.sum(axis=0), _RESPONSE_ACCURACY)[0]


def _probabilities_and_errors(logits: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """An error is the slope of a row's loss by a logit."""
    if logits.shape[1] == 1:
        probabilities, truth = jax.nn.sigmoid(logits), labels[None, :] == 1
    else:
        probabilities = jax.nn.softmax(logits, axis=1)
        truth = jax.nn.one_hot(labels, logits.shape[1], axis=0)
    return probabilities, probabilities - truth[None]


def _evaluate(
    problem: Regression, weights: jax.Array, coefficients: jax.Array
) -> tuple[tuple[jax.Array, jax.Array], jax.Array]:
    """Each lane's loss and gradient; and the probabilities, batch by batch."""

    def add(totals: tuple, batch: tuple) -> tuple[tuple, jax.Array]:
        inputs, labels, weights = batch
        logits = logits_of(inputs, coefficients)
        probabilities, errors = _probabilities_and_errors(logits, labels)
        losses = jax.vmap(lambda lane: cross_entropy(lane.T, labels))(logits)
        parts = (jnp.sum(weights[:, 0] * losses, axis=1), weights * errors @ inputs)
        return jax.tree.map(jnp.add, totals, parts), probabilities

    pull = problem.l2[None, None, :] * coefficients
    penalty = (jnp.sum(pull * coefficients, axis=(1, 2)) / 2, pull)
    return jax.lax.scan(add, penalty, (problem.inputs, problem.labels, weights))


def _penalty(problem: Regression) -> jax.Array:
    return jnp.diag(problem.l2) if len(problem.l2) <= influence.MOST_FACTORED else problem.l2


def _shared_hessian(
    problem: Regression, weights: jax.Array, probabilities: jax.Array, active: jax.Array
) -> jax.Array:
    """The mean over the lanes that still run, so that the last of them gets its own."""

    def part(batch: tuple) -> jax.Array:
        inputs, weights, p = batch
        curvatures = active / active.sum() @ jnp.mean(weights * p * (1 - p), axis=1)
        return batch_hessian(inputs, curvatures) if penalty.ndim == 2 else curvatures @ inputs**2

    penalty = _penalty(problem)
    return influence.sum_over(part, (problem.inputs, weights, probabilities), penalty)


def _newton_step(
    problem: Regression,
    weights: jax.Array,
    probabilities: jax.Array,
    hessian: jax.Array,
    gradients: jax.Array,
    accuracy: float = _STEP_ACCURACY,
) -> tuple[jax.Array, jax.Array]:
    """Each lane's step, and how many products with the lanes' own Hessians that took."""
    shape, lanes = gradients.shape, len(gradients)
    invert = influence.factorize(hessian)[0].apply if hessian.ndim == 2 else None

    def precondition(vectors: jax.Array) -> jax.Array:
        rows = vectors.reshape(-1, shape[2])
        rows = invert(rows) if invert else rows / jnp.where(hessian > 0, hessian, 1)[None, :]
        return rows.reshape(lanes, -1)

    def multiply(vectors: jax.Array) -> jax.Array:
        def product(batch: tuple) -> jax.Array:
            inputs, weights, p = batch
            change = p * logits_of(inputs, directions)
            return weights * (change - p * change.sum(axis=1, keepdims=True)) @ inputs

        directions, batches = vectors.reshape(shape), (problem.inputs, weights, probabilities)
        pull = problem.l2[None, None, :] * directions
        return influence.sum_over(product, batches, pull).reshape(lanes, -1)

    step, _, products = influence.conjugate_gradient(
        multiply, precondition, -gradients.reshape(lanes, -1), accuracy, _MOST_PRODUCTS
    )
    return step.reshape(shape), products


def _by_lane(mask: jax.Array, chosen: jax.Array, other: jax.Array | int) -> jax.Array:
    return jnp.where(mask[:, None, None], chosen, other)
