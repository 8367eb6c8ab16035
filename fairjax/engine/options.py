"""The `train` section of a config."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError, field_validator

from fairjax.options import Options

Optimizer = Literal["adam", "adamw", "sgd", "adagrad"]
Schedule = Literal["constant", "cosine", "linear"]
Sampling = Literal["shuffle", "classes", "cells", "weights"]
Selection = Literal[
    "last",
    "best_accuracy",
    "class_balanced_accuracy",
    "latest_within_budget",
    "cell_balanced_accuracy",
    "smallest_gap",
]


class Share(Options):
    """A threshold given as the share of validation rows to predict positive."""

    share: float = Field(gt=0, lt=1)


class TrainOptions(Options):
    """How a model is fitted, and which epoch and threshold are kept."""

    epochs: PositiveInt = 30
    batch_size: PositiveInt = 128
    optimizer: Optimizer = "adam"
    learning_rate: PositiveFloat = 1e-3
    schedule: Schedule = "constant"
    weight_decay: float = Field(0.0, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)  # Of SGD, and Adam's first moment.
    sampling: Sampling | None = None  # None leaves it to the method.
    refit_head: bool | None = None  # None: only if the method needs it.
    head_l2: PositiveFloat = 1.0
    head_intercept: bool = True
    selection: Selection | None = None  # None leaves it to the method.
    accuracy_budget: float = Field(0.04, ge=0, lt=1)
    threshold: Literal["auto", "base_rate"] | float | Share = "auto"

    @field_validator("threshold", mode="wrap")
    @classmethod
    def _check_threshold(cls, value: Any, parse: Any) -> Any:
        try:
            threshold = parse(value)
        except ValidationError:
            threshold = None
        if threshold is None or (isinstance(threshold, float) and not 0 < threshold < 1):
            raise ValueError(
                "give a probability between 0 and 1, a share of positives such as {share: 0.05}, "
                "'base_rate' or 'auto'"
            )
        return threshold
