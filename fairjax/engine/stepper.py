"""The device's side of one fit: its compiled programs, bound to its arrays."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from fairjax.data import Splits
from fairjax.engine import programs
from fairjax.engine.launcher import Launcher, Target, compile_once
from fairjax.engine.mesh import replicate
from fairjax.engine.optimizers import Hyperparameters, schedule_factors
from fairjax.engine.options import TrainOptions
from fairjax.engine.predictor import Predictor, prior_logits, start_model
from fairjax.engine.reweighting import Reweighting
from fairjax.models import ModelOptions

_ORDER_STREAM = 2  # The data take the streams 0 and 1 of a seed.
_SMALL_STEP = 1 << 23  # Parameters times rows in a batch.


class FitState(NamedTuple):
    """What one epoch hands to the next."""

    params: Any
    opt_state: Any
    rule_state: Any  # Of the reweighting rule, if there is one.
    recorded: programs.Recorded | None  # If that rule reads the training logits.
    midway: Any = None  # Of a stepper whose epochs can be saved before their end.


class Epoch(NamedTuple):
    """The outputs of an epoch, which the device may still be computing."""

    state: FitState
    validation_logits: Any
    summary: jax.Array  # The mean training loss, then the groups that the steps saw.
    refresh_groups: jax.Array | None  # What the refresh before it found, if there was one.


Launch = Callable[
    [FitState, int, float], Epoch
]  # Given the state and the cut after the last epoch.
Pause = Callable[[FitState], None]  # Takes a state from which the epoch could carry on.


def row_order(seed: int, epoch: int, num_rows: int) -> np.ndarray:
    """The order of the training rows, which depends on the seed and the epoch alone."""
    # NumPy shuffles many times faster than `jax.random.permutation`, which sorts.
    rng = np.random.default_rng([seed, _ORDER_STREAM, epoch])
    return rng.permutation(num_rows).astype(np.int32)


class Stepper:
    """Starts a model, and launches whole epochs of a table without waiting for them."""

    runs_ahead: ClassVar[bool] = True

    def __init__(
        self,
        data: Splits,
        model: ModelOptions,
        options: TrainOptions,
        seed: int,
        mesh: Mesh,
        weights: np.ndarray,
        rule: Reweighting | None,
    ) -> None:
        self._data, self._options, self._seed, self._rule = data, options, seed, rule
        self._mesh, self._num_rows = mesh, len(data.train.labels)

        prior = prior_logits(np.bincount(data.train.labels, weights, data.num_classes))
        new, opt_state = start_model(model, options.optimizer, seed, data.scaling, prior, mesh)
        self._network, self._num_logits = new.network, len(prior)
        self._training = programs.Training(new.network, options.optimizer, options.batch_size)
        self._starting_weights = replicate(weights.astype(np.float32), mesh)
        self._constants = programs.Constants(
            new.buffers,
            replicate(data.train.positions, mesh),
            replicate(data.train.labels, mesh),
            replicate(data.validation.positions, mesh),
            Hyperparameters(self._filled(options.weight_decay), self._filled(options.momentum)),
            self._filled(bool(rule and rule.normalize_batches)),
        )

        self._start = FitState(new.params, opt_state, None, None)
        if rule:
            recorded = programs.Recorded(self._constants.train_rows, self._no_logits)
            self._start = self._start._replace(
                rule_state=replicate(rule.state, mesh),
                recorded=recorded if rule.refresh == "recorded" else None,
            )
            self._numbers = {key: self._filled(value) for key, value in rule.numbers.items()}
            spec = programs.Refreshing(self._network, rule.update)
            example = (*self._like_a_refresh_source(), *self._rule_arguments(self._start, 0))
            self._refresh = compile_once(programs.refresh, spec, self.target, *example)

    @functools.cached_property
    def initial(self) -> FitState:
        return self._start

    @property
    def target(self) -> Target:
        size = sum(leaf.size for leaf in jax.tree.leaves(self._start.params))
        return Target(self._mesh, is_small=size * self._options.batch_size <= _SMALL_STEP)

    @contextlib.contextmanager
    def epochs(self, launcher: Launcher, pause: Pause) -> Iterator[Launch]:
        """Compiles what an epoch needs, and yields the function that launches one."""

        def launch(state: FitState, epoch: int, cut: float) -> Epoch:
            groups = None
            if self._refreshes_before(epoch):
                state, groups = self.refresh(state, cut)
            params, opt_state, recorded, logits, summary = train(
                *self._arguments(state, epoch, cut)
            )
            state = FitState(params, opt_state, state.rule_state, state.recorded and recorded)
            return Epoch(state, logits, summary, groups)

        example = (self._data.features, *self._arguments(self.initial, 1, 0))
        with launcher.epochs(programs.train_epoch, self._training, self.target, *example) as train:
            yield launch

    def refresh(self, state: FitState, cut: float) -> tuple[FitState, jax.Array]:
        """The state with its weights rebuilt, and the groups that they came from."""
        source = self._refresh_source(state)
        rule_state, groups = self._refresh(*source, *self._rule_arguments(state, cut))
        return state._replace(rule_state=rule_state), groups

    def predictor(self, params: Any, cut: float) -> Predictor:
        return Predictor(self._network, params, self._constants.buffers, cut)

    def _arguments(self, state: FitState, epoch: int, cut: float) -> tuple[Any, ...]:
        this_epoch = (self._weights(state, epoch), self._order(epoch), self._learning_rates(epoch))
        return self._constants, state.params, state.opt_state, *this_epoch, self._filled(cut)

    def _refreshes_before(self, epoch: int) -> bool:
        return self._rule is not None and epoch > max(self._rule.first_refresh, 1)

    def _refresh_source(self, state: FitState) -> tuple[Any, Any]:
        """The features, and the parameters that score them or else the recorded logits."""
        return self._data.features, state.recorded or state.params

    def _like_a_refresh_source(self) -> tuple[Any, Any]:
        return self._refresh_source(self._start)

    def _rule_arguments(self, state: FitState, cut: float) -> tuple[Any, ...]:
        return self._constants, state.rule_state, self._numbers, self._filled(cut)

    def _weights(self, state: FitState, epoch: int) -> jax.Array:
        reweighted = self._rule and epoch > self._rule.warmup
        return state.rule_state.weights if reweighted else self._starting_weights

    def _order(self, epoch: int) -> np.ndarray:
        return row_order(self._seed, epoch, self._num_rows)

    @property
    def _no_logits(self) -> jax.Array:
        return self._filled(0, self._num_rows, self._num_logits)

    def _learning_rates(self, epoch: int) -> Any:
        """One for each step of the epoch."""
        options, rule = self._options, self._rule
        rate, span = options.learning_rate, options.epochs
        steps = math.ceil(self._num_rows / options.batch_size)
        if rule and rule.pace is not None:
            if epoch > rule.warmup:
                return self._filled(rate * min(1, rule.pace / steps), steps)
            # The schedule ends with the warm-up, or it would leave the weights no steps to act in.
            span = min(rule.warmup, span)
        if options.schedule == "constant":
            return self._filled(rate, steps)
        return (rate * schedule_factors(options.schedule, epoch, span, steps)).astype(np.float32)

    def _filled(self, value: float, *shape: int) -> Any:
        return _filled(float(value), shape, self._mesh)


# Copying a number to the device takes as long as a training step on a small table.
@functools.lru_cache(maxsize=64)
def _filled(value: float, shape: tuple[int, ...], mesh: Mesh) -> Any:
    return replicate(np.full(shape, value, np.float32), mesh)
