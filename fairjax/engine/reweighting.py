"""How a method tells the trainer to rebuild the weights as training goes on."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from fairjax.engine.programs import Update


@dataclasses.dataclass(frozen=True)
class Reweighting:
    """A rule that rebuilds the weights at an epoch's end, and when it acts.

    Attributes:
        update: A pure function like `fairjax.weights.update`. Pass the same object for the same
            rule, as compiled programs are looked up by it.
        state: Its initial state: any pytree with `weights`.
        numbers: Its numeric keyword arguments, which reach it as arrays.
        refresh: Whether its logits come from a clean pass or from the training steps.
        first_refresh: The first epoch after which it is called.
        warmup: How many epochs train on the starting weights, before the rule's replace them.
        pace: After the warm-up, lower the learning rate so that an epoch moves as far as this
            many ordinary steps. None keeps the schedule.
        hold_share: After the warm-up, move the default threshold so that as many validation rows
            are predicted positive as at its end, or at the base rate if that model collapsed.
        normalize_batches: Divide the weights by their mean in each batch.
    """

    update: Update
    state: Any
    numbers: Mapping[str, float] = dataclasses.field(default_factory=dict)
    refresh: Literal["exact", "recorded"] = "exact"
    first_refresh: int = 1
    warmup: int = 1
    pace: float | None = None
    hold_share: bool = False
    normalize_batches: bool = False
