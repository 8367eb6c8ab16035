"""The device's side of a fit that the host leads step by step: on images, or on a large table.

Inside `lax.scan` a CPU's convolutions are several times slower, streamed batches could not arrive,
and an epoch that lasts hours could be neither saved nor stopped.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from fairjax.engine import augment, programs
from fairjax.engine.fed_pass import FedPass
from fairjax.engine.feed import feed, like_a_batch
from fairjax.engine.launcher import Launcher, Target, compile_once
from fairjax.engine.mesh import collect_batches, cut_batches, replicate
from fairjax.engine.stepper import Epoch, FitState, Launch, Pause, Stepper

_GROUP_FIELDS = 6  # Of a flattened `fairjax.weights.Groups`.


class Midway(NamedTuple):
    """The part of an epoch that is done. With the rest of a `FitState`, it resumes exactly."""

    steps: Any
    seen: programs.Seen  # `[steps of an epoch, batch size, ...]`, on any number of devices.
    refresh_groups: Any


class FedStepper(Stepper):
    """Its epochs return when they are finished, and can be saved between any two steps."""

    runs_ahead = False

    @functools.cached_property
    def initial(self) -> FitState:
        size = min(self._options.batch_size, self._num_rows)
        logits = np.zeros((-(-self._num_rows // size), size, self._num_logits), np.float32)
        seen = programs.Seen(logits, logits[..., 0] if self._objective else None)
        midway = Midway(np.int32(0), seen, np.zeros(_GROUP_FIELDS, np.float32))
        return self._start._replace(midway=midway)

    @property
    def target(self) -> Target:
        return Target(self._mesh)

    @contextlib.contextmanager
    def epochs(self, launcher: Launcher, pause: Pause) -> Iterator[Launch]:
        constants, weights, size = self._constants, self._starting_weights, self._options.batch_size
        nothing = programs.Seen(self._no_logits, self._start.applied)
        example = (constants, weights, constants.train_rows, nothing, self._filled(0))
        summarize = compile_once(programs.summarize, None, self.target, *example)
        train, score = self.compile_steps(), self._score

        def launch(state: FitState, epoch: int, cut: float) -> Epoch:
            refreshes = self._refreshes_before(epoch)
            if state.midway.steps == 0:
                state, groups = self._prepare(state, epoch, cut)
                if refreshes:
                    state = state._replace(midway=state.midway._replace(refresh_groups=groups))
            before, order = state, self._order(state, epoch)
            for state in train(before, epoch):
                pause(state)

            seen = jax.tree.map(
                lambda part: collect_batches(np.asarray(part), len(order), size), state.midway.seen
            )
            weights = self._loss_weights(state, epoch)
            return Epoch(
                state.after(state.learner, order, seen)._replace(midway=self.initial.midway),
                score(state.params, self._data.validation.positions),
                summarize(constants, weights, order, seen, self._filled(cut)),
                state.midway.refresh_groups if refreshes else None,
            )

        yield launch

    def compile_steps(self) -> Callable[[FitState, int], Iterator[FitState]]:
        """A function that yields the state after each of an epoch's remaining steps."""
        data, constants, mesh = self._data, self._constants, self._mesh
        slots = self._batches(np.arange(self._num_rows, dtype=np.int32))[0]
        boxes = np.zeros((len(slots), 2, 2), np.float32)
        step = compile_once(
            _step,
            (self._training, data.augment != "none"),
            self.target,
            *(constants, self._starting_weights, self._start.learner),
            *(like_a_batch(data.features, len(slots), mesh), boxes, slots, np.float32(0)),
        )

        def launch_steps(state: FitState, epoch: int) -> Iterator[tuple[Any, programs.Seen]]:
            done, weights = int(state.midway.steps), self._loss_weights(state, epoch)
            batches = self._batches(self._order(state, epoch))[done:]
            boxes = augment.draw_boxes(data.augment, self._seed, epoch, self._num_rows)
            inputs = feed(data.features, data.train.positions[batches], mesh)
            rates = np.asarray(self._learning_rates(epoch))[done:]
            outputs = (state.learner, None)
            for batch, slots, rate in zip(inputs, batches, rates, strict=True):
                outputs = step(constants, weights, outputs[0], batch, boxes[slots], slots, rate)
                yield outputs

        def train(state: FitState, epoch: int) -> Iterator[FitState]:
            midway = state.midway._replace(seen=jax.tree.map(np.array, state.midway.seen))
            steps = enumerate(_one_behind(launch_steps(state, epoch)), int(midway.steps))
            for number, (learner, seen) in steps:
                for kept, new in zip(*map(jax.tree.leaves, (midway.seen, seen)), strict=True):
                    kept[number] = np.asarray(new)[: kept.shape[1]]
                midway = midway._replace(steps=np.int32(number + 1))
                yield state._replace(learner=learner, midway=midway)

        return train

    @functools.cached_property
    def _score(self) -> FedPass:
        model = (self._network, self._start.params, self._constants.buffers)
        return FedPass(programs.Network.apply, *model, self._data.features)

    def _refresh_source(self, state: FitState) -> tuple[None, programs.Recorded]:
        if state.recorded:
            return None, state.recorded
        logits = self._score(state.params, self._data.train.positions)
        rows = np.arange(self._num_rows, dtype=np.int32)
        return None, replicate(programs.Recorded(rows, logits), self._mesh)

    def _like_a_refresh_source(self) -> tuple[None, programs.Recorded]:
        return None, programs.Recorded(self._constants.train_rows, self._no_logits)

    def _batches(self, order: np.ndarray) -> np.ndarray:
        return cut_batches(order, self._options.batch_size, self._mesh)


def _one_behind(launches: Iterator[Any]) -> Iterator[Any]:
    """Yields each item once the next is launched, so that the devices never wait for the host."""
    waiting: list[Any] = []
    for launched in launches:
        yield from waiting
        waiting = [launched]
    yield from waiting


def _step(
    spec: tuple[programs.Training, bool],
    constants: programs.Constants,
    weights: jax.Array,
    learner: programs.Learner,
    inputs: jax.Array,
    boxes: jax.Array,
    slots: jax.Array,
    learning_rate: jax.Array,
) -> tuple[programs.Learner, programs.Seen]:
    training, augments = spec
    inputs = augment.resample(inputs, boxes) if augments else inputs
    return programs.step(training, constants, weights, learner, inputs, slots, learning_rate)
