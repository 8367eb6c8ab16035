"""Dynamic reweighting. docs/methods.md says how the defaults differ from the paper, and why."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Objective, Reweighting, Trainer
from fairjax.methods.registry import register
from fairjax.options import Options

_REWEIGHTED_EPOCHS = 5


class DynamicOptions(Options):
    """The defaults are those for tables. docs/methods.md gives the paper's literal setting."""

    refresh: Literal["exact", "recorded"] = "exact"
    normalization: Literal["class", "dataset", "batch", "none"] = "class"
    per_class: bool = False
    smoothing: float = Field(0.95, ge=0, le=1)
    warmup: PositiveInt | Literal["half"] | None = None  # None: all but five, and at least half.
    history: PositiveInt | Literal["all"] = 1  # The last warm-up epochs whose weights are averaged.
    pace: PositiveFloat | None = 4.0


class Remembering(NamedTuple):
    """A `fairjax.weights.State`, and what else a variant of the method keeps."""

    weights: Any
    refreshes: Any
    memory: Any


register_dynamic = functools.partial(
    register,
    sensitive_use="none",
    selection="latest_within_budget",
    refit_head=False,  # That would undo what the reweighted epochs did.
    image_defaults={
        "refresh": "recorded",
        "warmup": "half",
        "history": "all",
        "smoothing": 1.0,
        "pace": None,
    },
    builds_on=(weights.update, DynamicOptions),
)


@register_dynamic("dynamic", DynamicOptions)
def dynamic(options: DynamicOptions, data: Splits, trainer: Trainer) -> Fit:
    """After each epoch, weights a row by L_g / n_g: its group's mean loss over its group's size.

    The two groups are the misclassified rows and the rest. Groups that the model serves badly
    have more of the former, and so gain weight without being named. From "Fair Classification
    Without Sensitive Attribute Labels via Dynamic Reweighting", Applied Sciences 16(4):1684.
    """
    fit = fit_with(options, trainer, weights.update, weights.init(len(data.train.labels)))
    if any(entry.get("refresh_error_share") == 0 for entry in fit.log):
        empty = "A refresh found no misclassified row, and so had nothing to upweight."
        return fit._replace(notices=(empty, *fit.notices))
    return fit


def fit_with(
    options: DynamicOptions,
    trainer: Trainer,
    update: Callable[..., Any],
    state: Any,
    objective: Objective | None = None,
    **static: Hashable,
) -> Fit:
    """Trains by `options`, with any `update` that is called like `fairjax.weights.update`."""
    warmup = _warmup(options, trainer.options.epochs)
    history = warmup if options.history == "all" else min(options.history, warmup)
    by_batch = options.normalization == "batch"
    normalization = "dataset" if by_batch else options.normalization
    rule = Reweighting(
        _bind(update, normalization=normalization, per_class=options.per_class, **static),
        state,
        {"smoothing": options.smoothing, "history": history},
        refresh=options.refresh,
        first_refresh=warmup + 1 - history,
        warmup=warmup,
        pace=options.pace,
        # Upweighted errors pull scores towards the base rate. At a fixed threshold the model would
        # drift to the larger class, and close gaps by failing the smaller class in every group.
        hold_share=options.normalization == "class",
        normalize_batches=by_batch,
    )
    fit = trainer.fit(reweighting=rule, objective=objective)
    return fit if objective else fit._replace(notices=_notices(fit, warmup))


def _warmup(options: DynamicOptions, epochs: int) -> int:
    half = (epochs + 1) // 2
    if options.warmup == "half":
        return half
    return options.warmup or max(epochs - _REWEIGHTED_EPOCHS, half)


# Compiled programs are looked up by the function, so equal arguments must give the same one.
_bind = functools.cache(functools.partial)


def _notices(fit: Fit, warmup: int) -> tuple[str, ...]:
    if len(fit.log) <= warmup:
        return ("No epoch followed the warm-up, so this is plain ERM. Raise train.epochs.",)
    if fit.score.epoch <= warmup:
        return (
            "No reweighted epoch was selected, so this is plain ERM. If the model overfits, lower "
            "train.epochs; otherwise raise train.accuracy_budget.",
        )
    return ()
