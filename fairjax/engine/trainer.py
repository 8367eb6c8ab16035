"""The loop over epochs, which is all that a method sees of the engine."""

import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fairjax.data import Rows, Splits
from fairjax.engine import programs
from fairjax.engine.checkpoints import Checkpoints, FitState, Progress
from fairjax.engine.launcher import Launcher, compile_once
from fairjax.engine.mesh import replicate
from fairjax.engine.optimizers import Hyperparameters, schedule_factors
from fairjax.engine.options import TrainOptions
from fairjax.engine.predictor import Predictor, prior_logits
from fairjax.engine.selection import Judge, Score
from fairjax.models import ModelOptions

_ORDER_STREAM = 2  # The data take the streams 0 and 1 of a seed.


class DivergedError(ArithmeticError):
    """A fit's loss stopped being a number."""


@dataclasses.dataclass(frozen=True)
class Reweighting:
    """A rule that rebuilds the weights at an epoch's end, and when it acts.

    Attributes:
        update: A pure function like `fairjax.weights.update`. Pass the same object for the same
            rule, as compiled programs are looked up by it.
        state: Its initial state: any pytree with `weights`.
        numbers: Its numeric keyword arguments, which reach it as arrays.
        refresh: Whether its logits come from a clean pass or from the training steps.
        first_refresh: The first epoch after which it is called.
        warmup: How many epochs train on the starting weights, before the rule's replace them.
        pace: After the warm-up, lower the learning rate so that an epoch moves as far as this
            many ordinary steps. None keeps the schedule.
        normalize_batches: Divide the weights by their mean in each batch.
    """

    update: programs.Update
    state: Any
    numbers: Mapping[str, float] = dataclasses.field(default_factory=dict)
    refresh: Literal["exact", "recorded"] = "exact"
    first_refresh: int = 1
    warmup: int = 1
    pace: float | None = None
    normalize_batches: bool = False


class Fit(NamedTuple):
    """The selected model of a fit, and how it came about."""

    predictor: Predictor
    score: Score
    log: list[dict[str, float]]  # One entry for each epoch.
    seconds: float
    notices: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Trainer:
    """Fits one seed's models. `data.features` must be on the launcher's mesh."""

    data: Splits
    model: ModelOptions
    options: TrainOptions
    judge: Judge
    seed: int
    launcher: Launcher
    checkpoints: Checkpoints = dataclasses.field(default_factory=Checkpoints)
    prefix: str = ""  # Sets its fits apart from others that share the checkpoints.
    clock: Callable[[], float] = time.perf_counter
    on_epoch: Callable[[], None] = lambda: None

    def fit(
        self,
        name: str = "fit",
        *,
        weights: np.ndarray | None = None,
        reweighting: Reweighting | None = None,
    ) -> Fit:
        """Trains a new model by gradient descent, and returns the epoch that the judge selects.

        Args:
            name: Under which the fit is checkpointed. Each fit of a method needs its own.
            weights: One for each training row; by default all are 1.
            reweighting: A rule that rebuilds the weights as training goes on.
        """
        data, mesh, name = self.data, self.launcher.mesh, self.prefix + name
        weights = np.ones(len(data.train.labels)) if weights is None else weights
        network, constants, state = self._start(weights, reweighting)
        restored = self.checkpoints.restore(name, state)
        progress = restored or Progress(0, state, [], [], 0.0)
        state = replicate(progress.state, mesh)
        starting_weights = replicate(weights.astype(np.float32), mesh)
        warmup = reweighting.warmup if reweighting else self.options.epochs

        def arguments(epoch: int, order: np.ndarray, cut: np.ndarray) -> tuple[Any, ...]:
            weights = starting_weights if epoch <= warmup else state.rule_state.weights
            rates = self._learning_rates(epoch, reweighting)
            return constants, state.params, state.opt_state, weights, order, rates, cut

        refresh = reweighting and self._compile_refresh(network, constants, state, reweighting)
        spec = programs.Training(network, self.options.optimizer, self.options.batch_size)
        order = self.order(progress.epoch + 1)
        cut = np.array(progress.log[-1]["cut"] if restored else 0, np.float32)
        with self.launcher.epochs(
            programs.train_epoch, spec, data.features, *arguments(1, order, cut)
        ) as train_epoch:
            for epoch in range(progress.epoch + 1, self.options.epochs + 1):
                began = self.clock()
                params, opt_state, recorded, logits, summary = train_epoch(
                    *arguments(epoch, order, cut)
                )
                order = self.order(epoch + 1)  # Drawn while the device is busy.
                score, entry = self._validate(epoch, np.asarray(logits), summary)
                cut = np.array(score.cut, np.float32)
                state = FitState(params, opt_state, state.rule_state)
                if refresh and reweighting.first_refresh <= epoch < self.options.epochs:
                    rule_state, groups = refresh(state, recorded, cut)
                    state = state._replace(rule_state=rule_state)
                    entry |= _describe_groups(np.asarray(groups).tolist(), "refresh_")

                candidates = dict([*progress.candidates, (score, params)])
                shortlist = self.judge.shortlist(sorted(candidates))
                progress = Progress(
                    epoch,
                    state,
                    [(kept, candidates[kept]) for kept in shortlist],
                    [*progress.log, entry],
                    progress.seconds + self.clock() - began,
                )
                self.checkpoints.note(name, progress)
                self.on_epoch()

        score, params = progress.candidates[0]
        predictor = Predictor(network, params, constants.buffers, score.cut)
        return Fit(predictor, score, progress.log, progress.seconds)

    def score(self, predictor: Predictor, rows: Rows) -> np.ndarray:
        """The logits of a whole split."""
        return predictor.logits(self.data.features, rows.index)

    def order(self, epoch: int) -> np.ndarray:
        """The order of the training rows, which depends on the seed and the epoch alone."""
        # NumPy shuffles many times faster than `jax.random.permutation`, which sorts.
        rng = np.random.default_rng([self.seed, _ORDER_STREAM, epoch])
        return rng.permutation(len(self.data.train.labels)).astype(np.int32)

    def _start(
        self, weights: np.ndarray, reweighting: Reweighting | None
    ) -> tuple[programs.Network, programs.Constants, FitState]:
        data, options, mesh = self.data, self.options, self.launcher.mesh
        prior = prior_logits(np.bincount(data.train.labels, weights, data.num_classes))
        args = (np.uint32(self.seed), data.scaling, prior)
        start = compile_once(programs.start, (self.model, options.optimizer), mesh, *args)
        graph, params, buffers, opt_state = start(*args)
        constants = (
            data.train.index,
            data.train.labels,
            data.validation.index,
            Hyperparameters(np.float32(options.weight_decay), np.float32(options.momentum)),
            np.bool_(reweighting and reweighting.normalize_batches),
        )
        return (
            programs.Network(graph, mesh),
            programs.Constants(buffers, *replicate(constants, mesh)),
            FitState(params, opt_state, reweighting and reweighting.state),
        )

    def _compile_refresh(
        self,
        network: programs.Network,
        constants: programs.Constants,
        like: FitState,
        rule: Reweighting,
    ) -> Callable[[FitState, programs.Recorded, np.ndarray], tuple[Any, Any]]:
        mesh, labels = network.mesh, self.data.train.labels
        numbers = replicate({key: np.float32(value) for key, value in rule.numbers.items()}, mesh)

        def arguments(state: FitState, recorded: Any, cut: Any) -> tuple[Any, ...]:
            source = state.params if rule.refresh == "exact" else recorded
            return self.data.features, constants, source, state.rule_state, numbers, cut

        outputs = len(prior_logits(self.data.class_shares))
        recorded = (self.data.train.index, np.empty((len(labels), outputs), np.float32))
        example = arguments(like, programs.Recorded(*recorded), np.float32(0))
        spec = programs.Refreshing(network, rule.update)
        refresh = compile_once(programs.refresh, spec, mesh, *example)
        return lambda *changing: refresh(*arguments(*changing))

    def _learning_rates(self, epoch: int, reweighting: Reweighting | None) -> np.ndarray:
        options = self.options
        steps = math.ceil(len(self.data.train.labels) / options.batch_size)
        if reweighting is None or reweighting.pace is None:
            factors = schedule_factors(options.schedule, epoch, options.epochs, steps)
        elif epoch <= reweighting.warmup:
            # The schedule ends with the warm-up, or it would leave the weights no steps to act in.
            span = min(reweighting.warmup, options.epochs)
            factors = schedule_factors(options.schedule, epoch, span, steps)
        else:
            factors = np.full(steps, min(1, reweighting.pace / steps))
        return (options.learning_rate * factors).astype(np.float32)

    def _validate(
        self, epoch: int, logits: np.ndarray, summary: Any
    ) -> tuple[Score, dict[str, float]]:
        loss, *groups = np.asarray(summary).tolist()
        if not (math.isfinite(loss) and np.isfinite(logits).all()):
            raise DivergedError(f"the loss was not finite in epoch {epoch}")
        score = self.judge.score(epoch, logits)
        return score, {
            "epoch": epoch,
            "train_loss": loss,
            "validation_accuracy": score.accuracy,
            "merit": score.merit,
            "collapsed": int(score.collapsed),
            "cut": score.cut,
            **_describe_groups(groups),
        }


def _describe_groups(values: list[float], prefix: str = "") -> dict[str, float]:
    """Names the flattened fields of a `fairjax.weights.Groups`."""
    names = ("error_share", "loss_correct", "loss_wrong", "weight_correct", "weight_wrong")
    return {prefix + name: value for name, value in zip(names, values[1:], strict=True)}
