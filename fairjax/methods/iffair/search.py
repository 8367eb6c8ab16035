"""Tries weightings by refitting the head, and keeps the best on the validation rows."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax import influence
from fairjax.data import Splits
from fairjax.engine import LANES, Fit, Head, HeadFit, Search, Trainer
from fairjax.methods.iffair.options import SearchOptions
from fairjax.methods.iffair.scores import RowScores
from fairjax.methods.iffair.standing import Criterion, Standing
from fairjax.methods.registry import register

Setting = dict[str, float]
Removal = Callable[..., np.ndarray]  # From a setting to how much weight each row loses.


class Trial(NamedTuple):
    setting: Setting  # Empty for the unweighted model.
    weights: np.ndarray


class Candidate(NamedTuple):
    setting: Setting
    weights: np.ndarray
    head: HeadFit
    standing: Standing
    predicted: np.ndarray  # The changes in the gap and in the total loss.
    achieved: np.ndarray


class Searcher:
    """The unweighted model, the `scores` of its rows, and the weightings tried so far."""

    def __init__(self, options: SearchOptions, data: Splits, trainer: Trainer) -> None:
        self._retrain, self._validation, self._trainer = options.retrain, data.validation, trainer
        self._head = trainer.fit_head()
        self.scores = RowScores(options, data, self._head)
        self._failed: list[tuple[Setting, influence.SolveError]] = []
        unweighted = Trial({}, np.ones(len(data.train.labels), np.float32))
        self._tried = self._measure(self._head, [unweighted], [self._head.initial])
        self._criterion = Criterion(self._tried[0].standing, options.tau, options.epsilon)

    def try_all(self, settings: Iterable[Setting], removal: Removal) -> list[Candidate]:
        """Refits for each setting that gives weights. Neighbours should be alike."""
        first, trials = len(self._tried), []
        for setting in settings:
            try:
                trials.append(Trial(setting, (1 - removal(**setting)).astype(np.float32)))
            except influence.SolveError as error:
                self._failed.append((setting, error))
        for start in range(0, len(trials), LANES):
            together = trials[start : start + LANES]
            starts = [self._nearest(trial).head.coefficients for trial in together]
            fits = self._head.refit([trial.weights for trial in together], starts)
            self._tried += self._measure(self._head, together, fits)
            self._trainer.on_epoch()
        return self._tried[first:]

    def follow(self, name: str, knots: Sequence[float], removal: Removal, **fixed: float) -> None:
        """Tries each knot of one option, and then the best point between them."""
        falling = sorted(set(knots), reverse=True)
        path = self.try_all((fixed | {name: knot} for knot in falling), removal)[::-1]
        if len(path) > 1:
            at, standings = [one.setting[name] for one in path], [one.standing for one in path]
            if (best := round(self._criterion.interpolate(at, standings), 4)) not in at:
                self.try_all([fixed | {name: best}], removal)

    def allows(self, candidate: Candidate) -> bool:
        return not self._criterion.objections(candidate.standing)

    def finish(self, if_infeasible: str = "") -> Fit:
        """The best model tried, which may be the unweighted one."""
        if len(self._tried) == 1:
            raise self._failure(if_infeasible)
        unweighted, best = self._tried[0], self._best_of(self._tried)
        fit, baseline = self._head.finish(best.head), self._head.finish(unweighted.head)
        if self._retrain and best is not unweighted:
            retrained, refit = self._retrain_on(best)
            best = self._best_of([unweighted, retrained])
            seconds = fit.seconds + refit.seconds
            fit = (refit if best is retrained else baseline)._replace(seconds=seconds)

        search = Search(
            rule="fairness_score",
            chosen=best.setting,
            unweighted=baseline.predictor,
            unweighted_accuracy=baseline.score.accuracy,
            standing=best.standing,
            cost=self._criterion.cost,
            candidates=[
                *(self._describe(one, chosen=one is best) for one in self._tried),
                *(setting | {"outcome": str(error)} for setting, error in self._failed),
            ],
            by_row={
                "sample_weight": best.weights,
                "fairness_influence": self.scores.fairness.astype(np.float32),
                "utility_influence": self.scores.utility.astype(np.float32),
            },
            predicted_change=float(best.predicted[0]),
            achieved_change=float(best.achieved[0]),
        )
        weights = None if best is unweighted else best.weights
        return fit._replace(notices=self._notices(best), search=search, weights=weights)

    def _best_of(self, candidates: Sequence[Candidate]) -> Candidate:
        return min(candidates, key=lambda one: self._criterion.cost(one.standing))

    def _retrain_on(self, best: Candidate) -> tuple[Candidate, Fit]:
        head = self._trainer.fit_head("retrained", weights=best.weights)
        trial = Trial(best.setting | {"retrain": 1}, best.weights)
        self._tried += self._measure(head, [trial], [head.initial])
        return self._tried[-1], head.finish(head.initial)

    def _failure(self, if_infeasible: str) -> influence.SolveError:
        setting, error = self._failed[0]
        where = ", ".join(f"{name}={value:g}" for name, value in setting.items())
        remedy = f". {if_infeasible}" if isinstance(error, influence.InfeasibleError) else ""
        return influence.SolveError(f"at {where}, {error}{remedy}")

    def _nearest(self, trial: Trial) -> Candidate:
        change = self.scores.predicted(trial.weights)[0]
        return min(self._tried, key=lambda known: abs(known.predicted[0] - change))

    def _measure(self, head: Head, trials: list[Trial], fits: list[HeadFit]) -> list[Candidate]:
        candidates = []
        for trial, fit, achieved in zip(
            trials, fits, self.scores.achieved(head, fits), strict=True
        ):
            if error := fit.error:
                self._failed.append((trial.setting, error))
                continue
            standing = Standing.of(fit.logits, fit.score, self._validation)
            predicted = self.scores.predicted(trial.weights)
            candidates.append(Candidate(*trial, fit, standing, predicted, achieved))
        return candidates

    def _describe(self, candidate: Candidate, chosen: bool) -> dict[str, Any]:
        objections = self._criterion.objections(candidate.standing)
        return candidate.setting | {
            "outcome": "chosen" if chosen else "refused" if objections else "allowed",
            "objections": " ".join(objections),
            "removed_weight": float(np.sum(1 - candidate.weights, dtype=np.float64)),
            "fairness_score": self._criterion.fairness_score(candidate.standing),
            **candidate.standing.by_name(),
            "target": self.scores.gap + float(candidate.achieved[0]),
            "predicted_change": float(candidate.predicted[0]),
            "achieved_change": float(candidate.achieved[0]),
            "predicted_loss_change": float(candidate.predicted[1]),
            "achieved_loss_change": float(candidate.achieved[1]),
        }

    def _notices(self, best: Candidate) -> tuple[str, ...]:
        (attribute,) = self._validation.sensitive
        # Infeasible programs are expected at the far end of a grid.
        errors = [e for _, e in self._failed if not isinstance(e, influence.InfeasibleError)]
        notices = [f"The search skipped a candidate: {error}." for error in errors[:1]]
        if best is self._tried[0]:
            fairest = min(self._tried, key=lambda one: self._criterion.fairness_score(one.standing))
            if "retrain" in self._tried[-1].setting:
                reason = "The retrained network lost what refitting the head had gained"
            elif fairest is best:
                reason = "No weights narrowed the gaps"
            else:
                reason = "All fairer weights lost more utility than tau allows"
            notices.append(
                f"{reason} ({attribute!r}, validation rows), so this is the unweighted model."
            )
        return tuple(notices)


register_search = functools.partial(
    register,
    sensitive_use=SearchOptions.sensitive_use,
    compares_two_groups=True,
    refit_head=True,
    builds_on=(Searcher, SearchOptions, RowScores, Criterion, influence.Targets),
)
