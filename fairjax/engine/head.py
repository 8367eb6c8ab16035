"""A network's last layer, as a logistic regression on features that stay fixed."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from fairjax import influence
from fairjax.data import Splits
from fairjax.engine import newton, programs, ridge
from fairjax.engine.feed import is_fed
from fairjax.engine.fit import Fit
from fairjax.engine.launcher import Program, Target, await_compilations, compile_once
from fairjax.engine.mesh import replicate, take_rows
from fairjax.engine.options import TrainOptions
from fairjax.engine.selection import Judge, Score
from fairjax.weights import cross_entropy

Split = Literal["train", "validation"]

# More lanes make better use of each pass over the rows, but start further from their answers.
LANES = 8
_REMEDY = "Raise train.head_l2"


class HeadFit(NamedTuple):
    """The head that one vector of weights gives."""

    coefficients: np.ndarray  # `[logits, features + 1]`, with the intercept last.
    logits: np.ndarray  # Of the validation rows.
    score: Score
    residual: float  # How far from converged it is.

    @property
    def error(self) -> influence.SolveError | None:
        if self.residual <= newton.TOLERANCE:
            return None
        found = f"Newton's method did not converge (residual {self.residual:.2g})"
        return influence.SolveError(f"{found}. {_REMEDY}")


class _Rows(NamedTuple):
    batching: influence.Batching
    inputs: jax.Array
    labels: jax.Array


class Head:
    """Embeds the rows with a network once, and then fits its head for any weights.

    Attributes:
        initial: The head for the weights that the network was trained on.
    """

    def __init__(
        self,
        network: Fit,
        weights: np.ndarray,
        data: Splits,
        options: TrainOptions,
        judge: Judge,
        clock: Callable[[], float],
        pause: Callable[[], None],
    ) -> None:
        self._network, self._judge, self._clock, self._weights = network, judge, clock, weights
        self._began, self._mesh, self._pause = clock(), network.predictor.network.mesh, pause
        self._weighted = data.train.weighted
        intercept = np.float32(options.head_intercept)
        head = network.predictor.module().head
        start = np.vstack([head.kernel[...], intercept * np.asarray(head.bias[...])]).T
        width = max(start.shape[1], data.features.shape[1])
        self._rows: dict[str, _Rows] = {}
        for split, rows in (("train", data.train), ("validation", data.validation)):
            batching = influence.Batching.of(len(rows.labels), width, self._mesh)
            inputs = self._embed(data.features, rows.positions, batching, intercept)
            self._rows[split] = _Rows(batching, inputs, batching.deal(rows.labels))

        train = self._rows["train"]
        l2 = np.append(np.full(start.shape[1] - 1, options.head_l2), 0).astype(np.float32)
        self._problem = newton.Regression(train.inputs, train.labels, replicate(l2, self._mesh))
        (self.initial,) = self.refit([weights], [start])
        if error := self.initial.error:
            raise error

    def refit(self, weights: Sequence[np.ndarray], starts: Sequence[np.ndarray]) -> list[HeadFit]:
        """Fits up to `LANES` vectors of weights together, each from its starting coefficients."""
        batching = self._rows["train"].batching
        lanes = batching.deal_weights(_in_lanes([self._weighted(one) for one in weights]).T)
        solved = self._run(
            newton.minimize, batching.num_rows, self._problem, lanes, _in_lanes(starts)
        )
        heads = np.asarray(solved.coefficients)[: len(weights)]
        residuals, epoch = np.asarray(solved.decrements).tolist(), self._network.score.epoch
        return [
            HeadFit(head, logits, self._judge.score(epoch, logits), residual)
            for head, logits, residual in zip(
                heads, self.logits(list(heads), "validation"), residuals, strict=False
            )
        ]

    def logits(self, heads: Sequence[np.ndarray], split: Split) -> np.ndarray:
        """`[heads, rows, logits]`, for up to `LANES` sets of coefficients."""
        batching, inputs, _ = self._rows[split]
        return np.asarray(self._run(_logits, batching, inputs, _in_lanes(heads)))[: len(heads)]

    def influences(
        self, targets: influence.Targets, split: Split, solver: influence.Solver
    ) -> influence.Influences:
        """Of the training rows on `targets` over `split`, at the initial head of two classes."""
        train, other = self._rows["train"].batching, self._rows[split]
        found = self._run(
            _influences,
            (train, other.batching, solver),
            self._problem,
            train.deal_weights(self._weighted(self._weights).astype(np.float32)),
            self.initial.coefficients[0],
            other.inputs,
            other.labels,
            targets,
        )
        found = found.checked(_REMEDY)
        scores: Any = self._weighted(np.asarray(found.scores))
        return found._replace(scores=scores)

    def responses(
        self, head: HeadFit, weights: np.ndarray, changes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """To first order, what each of `[changes, rows]` to the `weights` of `head` would do.

        Returns the moves of the coefficients, and those of the logits: `[changes, logits, rows]`,
        for the training and then the validation rows.
        """
        train, validation = self._rows["train"], self._rows["validation"]
        deal, spec = train.batching.deal_weights, (train.batching, validation.batching)
        weights, changes = self._weighted(weights), self._weighted(changes)
        at = (self._problem, deal(_in_lanes([weights]).T), head.coefficients[None])
        # Equal parts share one program, and bound the memory that it needs.
        parts = -(-len(changes) // (4 * LANES))
        padded = np.pad(changes.astype(np.float32), ((0, -len(changes) % parts), (0, 0)))
        found = [
            self._run(_responses, spec, *at, deal(part.T), validation.inputs)
            for part in np.split(padded, parts)
        ]
        moves, shifts = (np.concatenate(of)[: len(changes)] for of in zip(*found, strict=True))
        return moves, shifts

    def regress(self, targets: np.ndarray, known: np.ndarray, num_classes: int) -> np.ndarray:
        """Learns `[validation rows, targets]` where `known`, from the features and within classes.

        Returns `[targets, rows]` of training and then validation rows: how far above its class's
        mean each row is expected to be. No row's own target enters its prediction.
        """
        train, validation = self._rows["train"], self._rows["validation"]
        given = (validation.batching.deal_weights(x.astype(np.float32)) for x in (targets, known))
        spec = (train.batching, validation.batching, num_classes)
        return np.asarray(self._run(ridge.predict, spec, train[1:], validation[1:], *given))

    def finish(self, head: HeadFit) -> Fit:
        """The network with this head, charged with all the time that has been spent on both."""
        kernel, bias = head.coefficients.T[:-1], head.coefficients.T[-1]
        predictor = self._network.predictor.with_head(kernel, bias, head.score.cut)
        seconds = self._network.seconds + self._clock() - self._began
        return self._network._replace(predictor=predictor, score=head.score, seconds=seconds)

    def _embed(
        self, features: Any, rows: np.ndarray, batching: influence.Batching, intercept: np.float32
    ) -> jax.Array:
        """What the head reads of each row, followed by the intercept."""
        model = self._network.predictor
        if is_fed(features):
            inputs = model.embeddings(features, rows)
            return batching.deal(np.pad(inputs, ((0, 0), (0, 1)), constant_values=intercept))
        arrays = (features, model.params, model.buffers, intercept, batching.deal(rows))
        return self._run(_embed, model.network, *arrays, outputs=batching.sharding)

    def _run(self, function: Program, spec: Hashable, *args: Any, outputs: Any = None) -> Any:
        paused = self._clock()
        self._pause()
        program = compile_once(function, spec, Target(self._mesh, outputs=outputs), *args)
        await_compilations()
        self._began += self._clock() - paused
        return program(*args)


def _in_lanes(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Spare lanes repeat the last, so that only two shapes are compiled."""
    spare = [arrays[-1]] * (0 if len(arrays) == 1 else LANES - len(arrays))
    return np.stack([*arrays, *spare], dtype=np.float32)


def _embed(
    network: programs.Network,
    features: jax.Array,
    params: Any,
    buffers: Any,
    intercept: jax.Array,
    batches: jax.Array,
) -> jax.Array:
    def embed(rows: jax.Array) -> jax.Array:
        inputs = network.embed(params, buffers, take_rows(features, rows))
        return jnp.pad(inputs, ((0, 0), (0, 1)), constant_values=intercept)

    return jax.lax.map(embed, batches)


def _logits(batching: influence.Batching, inputs: jax.Array, heads: jax.Array) -> jax.Array:
    return batching.collect(newton.logits_of(inputs, heads).transpose(2, 3, 0, 1)).swapaxes(0, 1)


def _responses(
    spec: tuple[influence.Batching, influence.Batching],
    problem: newton.Regression,
    weights: jax.Array,
    head: jax.Array,
    changes: jax.Array,
    other_inputs: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    moves = newton.respond(problem, weights, head, changes)
    shifts = [_logits(spec[0], problem.inputs, moves), _logits(spec[1], other_inputs, moves)]
    return moves, jnp.concatenate(shifts, axis=1).swapaxes(1, 2)


def _influences(
    spec: tuple[influence.Batching, influence.Batching, influence.Solver],
    problem: newton.Regression,
    weights: jax.Array,
    head: jax.Array,
    other_inputs: jax.Array,
    other_labels: jax.Array,
    targets: influence.Targets,
) -> influence.Influences:
    train, other, solver = spec

    def loss(head: jax.Array, batch: tuple[jax.Array, jax.Array]) -> jax.Array:
        inputs, labels = batch
        return cross_entropy((inputs @ head)[:, None], labels)

    def hessian(head: jax.Array, weighted: Any) -> jax.Array:
        (inputs, _), weights = weighted
        probabilities = jax.nn.sigmoid(inputs @ head)
        return newton.batch_hessian(inputs, weights * probabilities * (1 - probabilities))

    def evaluate(head: jax.Array) -> jax.Array:
        return targets(other.collect(other_inputs @ head), other.collect(other_labels))

    objective = influence.Objective(
        loss, train, (problem.inputs, problem.labels), weights, problem.l2
    )
    return influence.score_rows(objective, head, evaluate, solver, batch_hessian=hessian)
