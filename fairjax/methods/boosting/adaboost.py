"""AdaBoost."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from pydantic import Field

from fairjax.data import Scaling, Splits
from fairjax.engine import Fit, Predictor, Trainer
from fairjax.influence import SolveError
from fairjax.methods.registry import register
from fairjax.models import ModelOptions, register_internal
from fairjax.models.dense import standardize
from fairjax.options import Options


class AdaBoostOptions(Options):
    rounds: int = Field(50, ge=1, le=10_000)


class Stumps(nnx.Module):
    """Each stump adds one of two votes to the logits. One that was never fitted adds 0."""

    def __init__(self, scaling: Scaling, rounds: int, num_logits: int) -> None:
        self.shift, self.scale = nnx.Variable(scaling.shift), nnx.Variable(scaling.scale)
        self.columns = nnx.Variable(np.zeros(rounds, np.int32))
        self.thresholds = nnx.Variable(np.zeros(rounds, np.float32))
        self.votes = nnx.Variable(np.zeros((rounds, 2, num_logits), np.float32))

    def __call__(self, inputs: jax.Array) -> jax.Array:
        scaled = standardize(inputs, Scaling(self.shift[...], self.scale[...]))
        above = scaled[:, self.columns[...]] > self.thresholds[...][None, :]
        votes = self.votes[...]
        return jnp.where(above[:, :, None], votes[None, :, 1], votes[None, :, 0]).sum(axis=1)


@register_internal
class Boosted(ModelOptions, AdaBoostOptions):
    name: str = "stumps"

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return Stumps(scaling, self.rounds, len(prior_logits))


@register(
    "adaboost", AdaBoostOptions, sensitive_use="none", reads_columns=True, sample_weights=True
)
def adaboost(options: AdaBoostOptions, data: Splits, trainer: Trainer) -> Fit:
    """A weighted vote of stumps, each fitted with more weight on the errors of those before it.

    A stump with the weighted error e votes with a = ln((1 - e) / e) + ln(C - 1), and the weights of
    its errors grow by exp(a). It is scikit-learn's estimator, and ignores `model`. Freund and
    Schapire, 1997, in the SAMME form of Zhu et al., 2009. Ours: the choice of stumps.
    """
    from sklearn.ensemble import AdaBoostClassifier

    booster = AdaBoostClassifier(n_estimators=options.rounds, random_state=trainer.seed)
    with trainer.timed():
        raw = np.asarray(data.features)[data.train.positions]
        inputs = np.nan_to_num((raw - data.scaling.shift) * data.scaling.scale)
        try:
            booster.fit(inputs, data.train.labels, data.train.sample_weights)
        except ValueError as error:
            raise SolveError("no stump is better than chance. Add inputs") from error
    stumps = _as_module(booster, data)
    model = Boosted(rounds=options.rounds)
    return trainer.adopt(Predictor.of(model, stumps, trainer.launcher.mesh))


def _as_module(booster: Any, data: Splits) -> Stumps:
    """With the logits that give the booster's own probabilities."""
    classes = data.num_classes
    ballots = (classes * np.eye(classes) - 1) / (classes - 1) ** 2
    ballots = np.diff(ballots) if classes == 2 else ballots
    stumps = Stumps(data.scaling, booster.n_estimators, ballots.shape[1])
    columns, thresholds, votes = (
        v.get_value() for v in (stumps.columns, stumps.thresholds, stumps.votes)
    )
    shares = booster.estimator_weights_ / booster.estimator_weights_.sum()
    for number, (stump, share) in enumerate(zip(booster.estimators_, shares, strict=False)):
        tree = stump.tree_
        leaves = [1, 2] if tree.node_count > 1 else [0, 0]
        columns[number], thresholds[number] = max(tree.feature[0], 0), tree.threshold[0]
        votes[number] = share * ballots[stump.classes_[tree.value[leaves, 0].argmax(axis=1)]]
    return stumps
