"""Fairness through knowledge distillation."""

import jax
import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.engine.predictor import log_probabilities
from fairjax.methods.registry import register_objective
from fairjax.models import Mlp
from fairjax.options import OneOrMore, Options


class DistillationOptions(Options):
    alpha: float = Field(1.0, ge=0, le=1)
    temperature: PositiveFloat = 1.0
    teacher_hidden: OneOrMore[PositiveInt] = Field((256, 256, 256), min_length=1)
    teacher_epochs: PositiveInt | None = None  # None: as many as the student's.


@register_objective("distillation", DistillationOptions, sensitive_use="none")
def distillation(options: DistillationOptions, data: Splits, trainer: Trainer) -> Fit:
    """Trains on alpha times an overfitted teacher's probabilities, plus 1 - alpha times the label.

    The teacher's logits are divided by `temperature`. Chai, Jang and Wang, "Fairness without
    Demographics through Knowledge Distillation", NeurIPS 2022. Reconstructed: the objective, from
    their description. Ours: on pixels the teacher has the student's architecture.
    """
    model = trainer.model if trainer.model.reads_images else Mlp(hidden=options.teacher_hidden)
    epochs = options.teacher_epochs or trainer.options.epochs
    teacher = trainer.using(model=model, epochs=epochs, selection="last").first_stage()
    soft = np.exp(log_probabilities(trainer.score(teacher, data.train) / options.temperature))
    hard = data.train.labels[:, None] == np.arange(data.num_classes)
    targets = options.alpha * soft + (1 - options.alpha) * hard
    fit = trainer.fit(objective=Objective(soft_label_loss, {"targets": targets}))
    return fit._replace(weights=None)


def soft_label_loss(step: Step, _: None, targets: jax.Array) -> Loss:
    logits, targets = step.logits, step.read(targets)
    if logits.shape[1] == 1:
        losses = jax.nn.softplus(logits[:, 0]) - targets[:, 1] * logits[:, 0]
    else:
        losses = -(targets * jax.nn.log_softmax(logits)).sum(axis=1)
    return Loss(step.mean(losses), step.weights)
