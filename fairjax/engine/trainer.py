"""The loop over epochs, which is all that a method sees of the engine."""

import contextlib
import dataclasses
import functools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from fairjax.data import Rows, Splits
from fairjax.engine import programs
from fairjax.engine.checkpoints import Checkpoints, Progress
from fairjax.engine.fed_stepper import FedStepper
from fairjax.engine.feed import is_fed
from fairjax.engine.fit import Fit
from fairjax.engine.head import Head
from fairjax.engine.launcher import Launcher, await_compilations
from fairjax.engine.mesh import replicate
from fairjax.engine.objective import Objective
from fairjax.engine.options import TrainOptions
from fairjax.engine.predictor import Predictor, prior_logits, start_model
from fairjax.engine.reweighting import Reweighting
from fairjax.engine.selection import Judge, Score
from fairjax.engine.sharing import SharedFits
from fairjax.engine.stepper import Epoch, FitState, Stepper
from fairjax.models import ModelOptions

_EPOCHS_AHEAD = 4
# The flattened fields of a `fairjax.weights.Groups`, but for the first: the share of correct rows.
_GROUPS = ("error_share", "loss_correct", "loss_wrong", "weight_correct", "weight_wrong")
_REFRESH_GROUPS = tuple(f"refresh_{name}" for name in _GROUPS)


class DivergedError(ArithmeticError):
    """A fit's loss stopped being a number."""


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
    on_step: Callable[[], None] = lambda: None  # Only where the host feeds the batches.
    on_log: Callable[[str, dict[str, float]], None] = lambda name, entry: None
    shared: SharedFits | None = None  # With the other runs on the same splits.
    # The seconds of a method's work beside the fit that it returns.
    other_seconds: list[float] = dataclasses.field(default_factory=list)

    def using(
        self, *, model: ModelOptions | None = None, data: Splits | None = None, **options: Any
    ) -> Self:
        """A trainer for another model, other inputs or other values of `train`."""
        changed = self.options.model_copy(update=options)
        judge = self.judge.with_rule(changed.selection) if "selection" in options else self.judge
        return dataclasses.replace(
            self,
            model=model or self.model,
            data=data or self.data,
            options=changed,
            judge=judge,
            shared=None if data else self.shared,
        )

    def fit(
        self,
        name: str = "fit",
        *,
        weights: np.ndarray | None = None,
        reweighting: Reweighting | None = None,
        objective: Objective | None = None,
        start: Any = None,
    ) -> Fit:
        """Trains a new model by gradient descent, and returns the epoch that the judge selects.

        With `options.refit_head`, that epoch's head is then fitted to convergence.

        Args:
            name: Under which the fit is checkpointed. Each fit of a method needs its own.
            weights: One for each training row; by default all are 1. Like those of a rule or an
                objective, they are multiplied by the user's sample weights.
            reweighting: A rule that rebuilds the weights as training goes on.
            objective: A loss over the batch, in place of the weighted cross-entropy.
            start: Parameters, nested like the model's, that replace some of the initial ones.
        """
        if reweighting or objective or start:
            return self._run_epochs(name, weights, reweighting, objective, start)[0]
        if not self.options.refit_head:
            return self._train(name, weights)
        head = self.fit_head(name, weights=weights)
        return head.finish(head.initial)._replace(weights=weights)

    def first_stage(self, name: str = "first") -> Predictor:
        """A plain fit for a method to build on. Its time is charged to the run."""
        fit = self.fit(name)
        self.other_seconds.append(fit.seconds)
        return fit.predictor

    def fit_head(self, name: str = "fit", *, weights: np.ndarray | None = None) -> Head:
        """Trains a new model's features, and fits its head by Newton's method to convergence.

        The `Head` can then be refitted for other weights, many at a time.
        """
        every_row = self._or_ones(weights)
        if self.model.is_all_head:
            data, mesh = self.data, self.launcher.mesh
            mass = data.train.weighted(every_row)
            prior = prior_logits(np.bincount(data.train.labels, mass, data.num_classes))
            parts = (self.model, self.options.optimizer, self.seed, data.scaling, prior, mesh)
            untrained = Score(epoch=0, cut=0, positive_share=0, accuracy=0, merit=0, collapsed=True)
            network = Fit(start_model(*parts)[0], untrained, log=[], seconds=0)
        else:
            network = self._train(name, weights)
        setting = (self.data, self.options, self.judge)
        return Head(network, every_row, *setting, self.clock, self.checkpoints.pause)

    def score(self, predictor: Predictor, rows: Rows) -> np.ndarray:
        """The logits of a whole split."""
        outputs = self._pass(programs.Network.apply, predictor, rows)
        return predictor.for_own_groups(outputs, rows.sensitive)

    def embed(self, predictor: Predictor, rows: Rows) -> np.ndarray:
        """What the head reads of a whole split."""
        return self._pass(programs.Network.embed, predictor, rows)

    @contextlib.contextmanager
    def timed(self) -> Iterator[None]:
        """Charges the run with work that a method does on the host."""
        await_compilations()
        began = self.clock()
        yield
        self.other_seconds.append(self.clock() - began)

    def adopt(self, predictor: Predictor, made_from: Fit | None = None) -> Fit:
        """The fit of a model that was made in another way, with its threshold.

        It takes over the epoch, the log and the seconds of the fit that it was `made_from`.
        """
        epoch, log, seconds = (
            (made_from.score.epoch, made_from.log, made_from.seconds) if made_from else (0, [], 0)
        )
        score = self.judge.score(epoch, self.score(predictor, self.data.validation))
        return Fit(dataclasses.replace(predictor, cut=score.cut), score, log, seconds)

    def _pass(self, method: programs.Method, predictor: Predictor, rows: Rows) -> np.ndarray:
        compute = predictor.compile(method, self.data.features, rows.positions)
        with self.timed():
            return compute()

    def _or_ones(self, weights: np.ndarray | None) -> np.ndarray:
        return np.ones(len(self.data.train.labels)) if weights is None else weights

    def _train(self, name: str, weights: np.ndarray | None) -> Fit:
        train = functools.partial(self._run_epochs, name, weights)
        if self.shared is None or weights is not None or self.options.sampling == "cells":
            return train()[0]
        descent = self.options.model_dump_json(exclude={"refit_head", "head_l2", "head_intercept"})
        fit, progress = self.shared.get((self.model, descent, self.judge.attributes), train)
        # The checkpoints of the run that trained it go when that run finishes.
        self.checkpoints.note(self.prefix + name, progress)
        return fit

    def _run_epochs(
        self,
        name: str,
        weights: np.ndarray | None,
        reweighting: Reweighting | None = None,
        objective: Objective | None = None,
        start: Any = None,
    ) -> tuple[Fit, Progress]:
        mesh, name, epochs = self.launcher.mesh, self.prefix + name, self.options.epochs
        basics = (self.data, self.model, self.options, self.seed, mesh, self._or_ones(weights))
        saved = self.checkpoints.restore(name)
        fed = is_fed(self.data.features) or (saved and saved.was_fed)
        shuffles = self.shared.shuffles if self.shared else None
        stepper = (FedStepper if fed else Stepper)(*basics, reweighting, objective, start, shuffles)
        if not fed and stepper.has_long_epochs:  # They could not be stopped in time.
            stepper = FedStepper(*basics, reweighting, objective, start)
        progress = Progress(0, stepper.initial, [], [], 0.0)
        if saved:
            progress = self.checkpoints.resume(name, saved, stepper.initial)
            progress = progress._replace(state=replicate(progress.state, mesh))

        # The device runs ahead of validation, unless it needs the cut that validation finds.
        lead = _EPOCHS_AHEAD if stepper.runs_ahead and self.judge.fixed_cut is not None else 0
        cut, began = self.judge.fixed_cut or 0.0, self.clock()
        launched: deque[Epoch] = deque()

        def pause(state: FitState) -> None:
            nonlocal began
            paused = self.clock()
            seconds = progress.seconds + paused - began
            self.checkpoints.note(name, progress._replace(state=state, seconds=seconds))
            self.on_step()
            began += self.clock() - paused

        with stepper.epochs(self.launcher, pause) as launch:
            for epoch in range(progress.epoch + 1, epochs + 1):
                await_compilations()
                began = self.clock()
                if self.judge.fixed_cut is None and progress.log:
                    cut = progress.log[-1]["cut"]
                for later in range(epoch + len(launched), min(epoch + lead, epochs) + 1):
                    launched.append(
                        launch((launched[-1] if launched else progress).state, later, cut)
                    )
                progress = self._validate(progress, launched.popleft(), reweighting)
                progress = progress._replace(seconds=progress.seconds + self.clock() - began)
                self.on_log(name, progress.log[-1])
                self.checkpoints.note(name, progress)
                self.on_epoch()

        score, params = progress.candidates[0]
        fit = Fit(stepper.predictor(params, score.cut), score, progress.log, progress.seconds)
        samples = self.options.sampling in ("classes", "cells")
        if weights is None and not (reweighting or objective or samples):
            return fit, progress
        fit = fit._replace(rule_state=progress.state.rule_state)
        return fit._replace(weights=stepper.last_weights(progress.state)), progress

    @functools.cached_property
    def _base_rate(self) -> float:
        return float(self.data.class_shares[1])

    def _validate(self, before: Progress, done: Epoch, rule: Reweighting | None) -> Progress:
        """Waits for an epoch, logs it, and keeps its parameters if they may yet be selected."""
        epoch, logits = before.epoch + 1, np.asarray(done.validation_logits)
        loss, *groups = np.asarray(done.summary).tolist()
        if not (math.isfinite(loss) and np.isfinite(logits).all()):
            raise DivergedError(
                f"the loss was not finite in epoch {epoch}. Lower train.learning_rate"
            )
        held_share = None
        if rule and rule.hold_share and epoch > rule.warmup:
            warm = before.log[rule.warmup - 1]
            held_share = self._base_rate if warm["collapsed"] else warm["positive_share"]
        score = self.judge.score(epoch, logits, held_share)
        entry = {
            "epoch": epoch,
            "train_loss": loss,
            "validation_accuracy": score.accuracy,
            "merit": score.merit,
            "collapsed": int(score.collapsed),
            "cut": score.cut,
            "positive_share": score.positive_share,
            **dict(zip(_GROUPS, groups[1:], strict=True)),
        }
        if done.refresh_groups is not None:
            entry |= zip(_REFRESH_GROUPS, np.asarray(done.refresh_groups).tolist()[1:], strict=True)
        params = dict([*before.candidates, (score, done.state.params)])
        candidates = [(kept, params[kept]) for kept in self.judge.shortlist(sorted(params))]
        return Progress(epoch, done.state, candidates, [*before.log, entry], before.seconds)
