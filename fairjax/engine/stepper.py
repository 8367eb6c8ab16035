"""The device's side of one fit: its compiled programs, bound to its arrays."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh

from fairjax.data import Splits
from fairjax.engine import programs
from fairjax.engine.launcher import Launcher, Target, compile_once
from fairjax.engine.mesh import on_cpu, replicate
from fairjax.engine.objective import Objective
from fairjax.engine.optimizers import Hyperparameters, schedule_factors
from fairjax.engine.options import TrainOptions
from fairjax.engine.predictor import Predictor, prior_logits, start_model
from fairjax.engine.reweighting import Reweighting
from fairjax.engine.sampling import fixed_visits, row_order
from fairjax.engine.sparse import sparse_rows
from fairjax.models import DenseNetwork, Mlp, ModelOptions

_SMALL_STEP = 1 << 23  # Parameters times rows in a batch.
_MOST_SHUFFLED = 1 << 20  # Rows times epochs.
# Parameters times rows, for each device: very roughly ten seconds' work.
_LONG_CPU_EPOCH, _LONG_ACCELERATOR_EPOCH = 1 << 37, 1 << 44


class FitState(NamedTuple):
    """What one epoch hands to the next."""

    learner: programs.Learner
    rule_state: Any = None  # Of the reweighting rule, if there is one.
    recorded: programs.Recorded | None = None  # If that rule reads the training logits.
    applied: Any = None  # The weights that an objective gave, in the order of the steps.
    midway: Any = None  # Of a stepper whose epochs can be saved before their end.

    @property
    def params(self) -> Any:
        return self.learner.params

    def after(self, learner: programs.Learner, order: Any, seen: programs.Seen) -> FitState:
        """The state at the end of an epoch."""
        recorded = self.recorded and programs.Recorded(order, seen.logits)
        return self._replace(learner=learner, recorded=recorded, applied=seen.weights)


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
        rule: Reweighting | None = None,
        objective: Objective | None = None,
        start: Any = None,
        shuffles: dict[Hashable, Any] | None = None,
    ) -> None:
        """`shuffles` keeps the orders of rows for other fits."""
        self._data, self._options, self._seed, self._rule = data, options, seed, rule
        self._mesh, self._num_rows = mesh, len(data.train.labels)
        self._objective, self._visits = objective, fixed_visits(options.sampling, data)
        self._shuffles = shuffles

        mass = data.train.weighted(weights if self._visits is None else weights * self._visits)
        prior = prior_logits(np.bincount(data.train.labels, mass, data.num_classes))
        new, opt_state = start_model(model, options.optimizer, seed, data.scaling, prior, mesh)
        self._new, self._network, self._num_logits = new, new.network, len(prior)
        loss = objective.loss if objective else None
        size = options.batch_size
        part = None if objective else _part_size(new, min(size, self._num_rows))
        self._training = programs.Training(new.network, options.optimizer, size, loss, part)
        self._starting_weights = replicate(weights.astype(np.float32), mesh)
        self._constants = programs.Constants(
            new.buffers,
            replicate(data.train.positions, mesh),
            replicate(data.train.labels, mesh),
            replicate(data.validation.positions, mesh),
            Hyperparameters(self._filled(options.weight_decay), self._filled(options.momentum)),
            self._filled(bool(rule and rule.normalize_batches)),
            self._place((options.epochs, dict(objective.inputs))) if objective else None,
            self._place(data.train.sample_weights),
        )

        params = replicate(programs.overlay(new.params, start), mesh) if start else new.params
        self._start = FitState(programs.Learner(params, opt_state, None))
        if objective:
            learner = self._start.learner._replace(objective=self._place((0, objective.state)))
            self._start = FitState(learner, applied=self._starting_weights)
        if rule:
            recorded = programs.Recorded(self._constants.train_rows, self._no_logits)
            # Other kinds of sampling leave rows out of an epoch, and so without recorded logits.
            records = rule.refresh == "recorded" and options.sampling in (None, "shuffle")
            self._start = self._start._replace(
                rule_state=replicate(rule.state, mesh), recorded=recorded if records else None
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
        rows = self._training.part_size or self._options.batch_size
        return Target(self._mesh, is_small=self._size * rows <= _SMALL_STEP)

    @property
    def has_long_epochs(self) -> bool:
        long = _LONG_CPU_EPOCH if on_cpu(self._mesh) else _LONG_ACCELERATOR_EPOCH
        return self._size * self._num_rows > long * self._mesh.size

    @functools.cached_property
    def _table(self) -> Any:
        """The features, in the form that is fastest for this fit. An objective may read them."""
        features = self._data.features
        if self._objective or type(self._new.model) is not Mlp or not _is_one_cpu(self._mesh):
            return features
        sparse = sparse_rows(np.asarray(features), self._data.scaling)
        return features if sparse is None else replicate(sparse, self._mesh)

    @functools.cached_property
    def _size(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self._start.params))

    @contextlib.contextmanager
    def epochs(self, launcher: Launcher, pause: Pause) -> Iterator[Launch]:
        """Compiles what an epoch needs, and yields the function that launches one."""

        orders = self._shared_orders()

        def arguments(state: FitState, epoch: int, cut: float) -> tuple[Any, ...]:
            order = orders[epoch - 1] if orders else self._order(state, epoch)
            rows, rates = (self._loss_weights(state, epoch), order), self._learning_rates(epoch)
            return self._constants, state.learner, *rows, rates, self._filled(cut)

        def launch(state: FitState, epoch: int, cut: float) -> Epoch:
            state, groups = self._prepare(state, epoch, cut)
            learner, order, seen, logits, summary = train(*arguments(state, epoch, cut))
            return Epoch(state.after(learner, order, seen), logits, summary, groups)

        example = (self._table, *arguments(self.initial, 1, 0))
        with launcher.epochs(programs.train_epoch, self._training, self.target, *example) as train:
            yield launch

    def refresh(self, state: FitState, cut: float) -> tuple[FitState, jax.Array]:
        """The state with its weights rebuilt, and the groups that they came from."""
        source = self._refresh_source(state)
        rule_state, groups = self._refresh(*source, *self._rule_arguments(state, cut))
        return state._replace(rule_state=rule_state), groups

    def predictor(self, params: Any, cut: float) -> Predictor:
        return dataclasses.replace(self._new, params=params, cut=cut)

    def last_weights(self, state: FitState) -> np.ndarray:
        """The weight that each training row received in the last epoch, over all its visits."""
        order = self._order(state, self._options.epochs)
        weights = np.asarray(self._loss_weights(state, self._options.epochs))[order]
        applied = weights if state.applied is None else np.asarray(state.applied)
        return np.bincount(order, applied, self._num_rows)

    def _prepare(self, state: FitState, epoch: int, cut: float) -> tuple[FitState, Any]:
        """Does the work that lies between an epoch and the one before. Also returns any groups."""
        if self._objective and self._objective.between_epochs and epoch > 1:
            steps, own = state.learner.objective
            own = self._objective.between_epochs(own, self.predictor(state.params, cut))
            learner = state.learner._replace(objective=(steps, self._place(own)))
            state = state._replace(learner=learner)
        return self.refresh(state, cut) if self._refreshes_before(epoch) else (state, None)

    def _refreshes_before(self, epoch: int) -> bool:
        return self._rule is not None and epoch > max(self._rule.first_refresh, 1)

    def _refresh_source(self, state: FitState) -> tuple[Any, Any]:
        """The features, and the parameters that score them or else the recorded logits."""
        return self._table, state.recorded or state.params

    def _like_a_refresh_source(self) -> tuple[Any, Any]:
        return self._refresh_source(self._start)

    def _rule_arguments(self, state: FitState, cut: float) -> tuple[Any, ...]:
        return self._constants, state.rule_state, self._numbers, self._filled(cut)

    def _weights(self, state: FitState, epoch: int) -> jax.Array:
        reweighted = self._rule and epoch > self._rule.warmup
        return state.rule_state.weights if reweighted else self._starting_weights

    def _loss_weights(self, state: FitState, epoch: int) -> jax.Array:
        by_visits = self._options.sampling == "weights"
        return self._filled(1, self._num_rows) if by_visits else self._weights(state, epoch)

    def _order(self, state: FitState, epoch: int) -> np.ndarray:
        by_visits = self._options.sampling == "weights"
        visits = np.asarray(self._weights(state, epoch)) if by_visits else self._visits
        return row_order(self._seed, epoch, self._num_rows, visits)

    def _shared_orders(self) -> list[Any] | None:
        """Of all epochs. On a small table, shuffling and copying take a fifth of an epoch."""
        epochs, is_plain = self._options.epochs, self._options.sampling in (None, "shuffle")
        if self._shuffles is None or not is_plain or epochs * self._num_rows > _MOST_SHUFFLED:
            return None
        if (key := (self._seed, self._num_rows, epochs, self._mesh)) not in self._shuffles:
            orders = [self._order(self._start, epoch) for epoch in range(1, epochs + 1)]
            self._shuffles[key] = replicate(orders, self._mesh)
        return self._shuffles[key]

    def _place(self, tree: Any) -> Any:
        """On the devices, with Python's numbers as arrays, whose type no step changes."""
        return replicate(jax.tree.map(np.asarray, tree), self._mesh)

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


def _is_one_cpu(mesh: Mesh) -> bool:
    return mesh.size == 1 and on_cpu(mesh)


def _part_size(model: Predictor, rows: int) -> int | None:
    """A huge batch is twice as fast in parts that fit a CPU's cache. Other models may mix rows."""
    if rows < 4 * programs.CACHED_ROWS or not _is_one_cpu(model.network.mesh):
        return None
    return programs.CACHED_ROWS if type(model.module()) is DenseNetwork else None


# Copying a number to the device takes as long as a training step on a small table.
@functools.lru_cache(maxsize=64)
def _filled(value: float, shape: tuple[int, ...], mesh: Mesh) -> Any:
    return replicate(np.full(shape, value, np.float32), mesh)
