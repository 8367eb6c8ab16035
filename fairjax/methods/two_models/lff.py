"""Learning from Failure."""

import dataclasses

import jax
import numpy as np
from flax import nnx
from pydantic import Field

from fairjax import weights
from fairjax.data import Scaling, Splits
from fairjax.engine import Fit, Loss, Objective, Predictor, Step, Trainer, replicate
from fairjax.methods.registry import register_objective
from fairjax.methods.two_models.difficulty import Difficulty, generalized_cross_entropy
from fairjax.methods.two_models.twins import TwinNetworks, Twins
from fairjax.models import Linear
from fairjax.options import Options


class LffOptions(Options):
    q: float = Field(0.7, gt=0, le=1)
    improved: bool = False


@register_objective(
    "lff",
    LffOptions,
    sensitive_use="none",
    selection="class_balanced_accuracy",
    builds_on=(Difficulty, Twins),
)
def lff(options: LffOptions, data: Splits, trainer: Trainer) -> Fit:
    """Trains a biased twin beside the model, and upweights the rows that the twin finds hard.

    The twin minimises q p^q l. A row weighs u_b / (u_b + u_d), from the two networks' moving
    averages of its loss. Nam et al., "Learning from Failure", NeurIPS 2020. Reconstructed:
    `improved`, after Seo, Lee and Han, in which both start as ERM's model and only heads train.
    """
    objective = Objective(lff_loss, {"q": options.q}, Difficulty.start(data))
    if not options.improved:
        fit = trainer.using(model=Twins(base=trainer.model)).fit(objective=objective)
        debiased, mesh = fit.predictor.module().debiased, trainer.launcher.mesh
        return fit._replace(predictor=Predictor.of(trainer.model, debiased, mesh, fit.score.cut))

    erm = trainer.first_stage()
    start = {"layers": {0: nnx.to_pure_dict(nnx.state(erm.module().head))}}
    heads = trainer.using(model=Twins(base=Linear()), data=_embedded(erm, trainer))
    fit = heads.fit(objective=objective, start={"debiased": start, "biased": start})
    head = fit.predictor.module().head
    return fit._replace(predictor=erm.with_head(head.kernel[...], head.bias[...], fit.score.cut))


def lff_loss(step: Step, state: Difficulty, q: jax.Array) -> Loss:
    twins: TwinNetworks = step.model
    biased_logits = twins.biased.head(twins.biased.embed(step.inputs, step.mask))
    biased = weights.cross_entropy(biased_logits, step.labels)
    by_row, state = state.weigh(step, biased, step.losses)
    value = step.mean(by_row * step.losses + generalized_cross_entropy(biased, q))
    return Loss(value, by_row, state)


def _embedded(model: Predictor, trainer: Trainer) -> Splits:
    """The trainer's splits, as a table of what the model's head reads."""
    train, validation = trainer.data.train, trainer.data.validation
    features = np.concatenate([trainer.embed(model, rows) for rows in (train, validation)])
    first, second = np.split(np.arange(len(features), dtype=np.int32), [len(train.labels)])
    ones = np.ones(features.shape[1], np.float32)
    return dataclasses.replace(
        trainer.data,
        features=replicate(features, trainer.launcher.mesh),
        scaling=Scaling(0 * ones, ones),
        train=train._replace(positions=first),
        validation=validation._replace(positions=second),
    )
