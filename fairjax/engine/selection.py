"""The named rules that choose an epoch, or a tuning candidate, on validation rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fairjax import metrics
from fairjax.data import Rows, SensitiveUse
from fairjax.engine.options import Selection, Share, TrainOptions
from fairjax.engine.threshold import cut_at_share, decide, has_rare_class, log_odds, operating_point

_NEARLY_NONE = 0.2  # Predictions outside the commonest class, for each row that is outside it.


class Evidence(NamedTuple):
    """What a rule may look at."""

    accuracy: float  # Class-balanced if a class is rare.
    class_balanced_accuracy: float
    by_attribute: list[metrics.GroupTable]  # Empty unless the rule declares sensitive labels.


class Rule(NamedTuple):
    """Picks the highest `merit`; without one, the latest epoch."""

    merit: Callable[[Evidence], float] | None
    budgeted: bool = False  # Considers only models within the accuracy budget of the best.
    sensitive_use: SensitiveUse = "none"


def _cell_balanced_accuracy(evidence: Evidence) -> float:
    cells = [metrics.cell_accuracies(table) for table in evidence.by_attribute]
    return float(np.mean([of["balanced_accuracy"] for of in cells]))


def _negative_gap(evidence: Evidence) -> float:
    return -float(np.mean([metrics.gaps(table, None)["eo_sum"] for table in evidence.by_attribute]))


RULES: dict[Selection, Rule] = {
    "last": Rule(None),
    "best_accuracy": Rule(lambda evidence: evidence.accuracy),
    "class_balanced_accuracy": Rule(lambda evidence: evidence.class_balanced_accuracy),
    "latest_within_budget": Rule(None, budgeted=True),
    "cell_balanced_accuracy": Rule(_cell_balanced_accuracy, sensitive_use="validation"),
    "smallest_gap": Rule(_negative_gap, budgeted=True, sensitive_use="validation"),
}


class Score(NamedTuple):
    """One model's standing on the validation rows."""

    epoch: int
    cut: float
    positive_share: float  # Of the predictions; with more than two classes, that of class 1.
    accuracy: float
    merit: float
    collapsed: bool


class Judge:
    """Applies the threshold and selection rule of `options` to one seed's validation rows."""

    def __init__(self, options: TrainOptions, class_shares: np.ndarray, validation: Rows) -> None:
        self._given = (options, class_shares, validation)
        self.name: Selection = options.selection or "best_accuracy"
        self.rule = RULES[self.name]
        self.point = operating_point(options, class_shares)
        self.fixed_cut = None if isinstance(self.point, Share) else log_odds(self.point)
        self.balances_classes = has_rare_class(class_shares)
        self._may_hold_share = options.threshold == "auto" and len(class_shares) == 2
        self._budget = options.accuracy_budget if self.rule.budgeted else np.inf
        self._labels, self._num_classes = validation.labels, len(class_shares)
        self._sensitive = {} if self.rule.sensitive_use == "none" else validation.sensitive
        self.attributes = tuple(self._sensitive)  # Those that the rule reads.

    def with_rule(self, rule: Selection | None) -> Judge:
        """A judge of the same rows, for another stage of a method."""
        options, class_shares, validation = self._given
        return Judge(options.model_copy(update={"selection": rule}), class_shares, validation)

    def score(self, epoch: int, logits: np.ndarray, held_share: float | None = None) -> Score:
        """Fixes the threshold on these validation logits, and measures the model there.

        `held_share` moves the default threshold of 0.5 to where that share of rows is positive.
        It never overrides a threshold that the config gives.
        """
        if isinstance(self.point, Share):
            cut = cut_at_share(self.point.share, logits)
        elif held_share is not None and self._may_hold_share:
            cut = cut_at_share(held_share, logits)
        else:
            cut = log_odds(self.point)
        predictions = decide(logits, cut)
        table = metrics.GroupTable.of(self._labels, predictions, self._num_classes)
        plain = int(table.correct.sum()) / len(predictions)
        balanced = float((table.correct / table.actual).sum()) / self._num_classes
        accuracy = balanced if self.balances_classes else plain

        # A model that says nearly the same of every row has no gap, and no use either.
        strays = len(predictions) - int(table.predicted.max())
        minority = len(predictions) - int(table.actual.max())
        is_constant = strays <= (0 if isinstance(self.point, Share) else _NEARLY_NONE * minority)
        collapsed = is_constant or min(accuracy, balanced) <= 1 / self._num_classes

        evidence = Evidence(accuracy, balanced, self._tables(predictions))
        merit = epoch if self.rule.merit is None else self.rule.merit(evidence)
        positive_share = int(table.predicted[0, 1]) / len(predictions)
        return Score(epoch, cut, positive_share, accuracy, merit, collapsed)

    def shortlist(self, scores: Sequence[Score]) -> list[Score]:
        """The winner, and after it those that a later, more accurate epoch could leave in front.

        Of equals the first wins. A collapsed model wins only where all have collapsed.
        """
        sound = [score for score in scores if not score.collapsed]
        if not sound:
            return [max(scores, key=lambda score: (score.accuracy, score.epoch))]
        # The tolerance keeps a loss of exactly the budget within it.
        lowest = max(score.accuracy for score in sound) - self._budget - 1e-12
        ranked = sorted(sound, key=lambda score: -score.merit)
        kept: list[Score] = []
        for score in ranked:
            if score.accuracy >= lowest and (not kept or score.accuracy > kept[-1].accuracy):
                kept.append(score)
        return kept if self.rule.budgeted else kept[:1]

    def choose_fit(self, scores: Sequence[Score]) -> int:
        """The best of several finished fits. A rule that prefers late epochs goes by accuracy."""
        if self.rule.merit is None:
            scores = [score._replace(merit=score.accuracy) for score in scores]
        return scores.index(self.shortlist(scores)[0])

    def _tables(self, predictions: np.ndarray) -> list[metrics.GroupTable]:
        return [
            metrics.GroupTable.of(
                self._labels, predictions, self._num_classes, groups.codes, len(groups.names)
            )
            for groups in self._sensitive.values()
        ]
