"""Iterated IFFair."""

from typing import Any

import numpy as np
from pydantic import Field

from fairjax.data import Splits
from fairjax.engine import Fit, Search, Trainer
from fairjax.methods import thin_cells
from fairjax.methods.iffair import evidence, membership
from fairjax.methods.iffair.walk import Outlook, Point, Walk
from fairjax.methods.registry import register
from fairjax.options import Options

_SIGNIFICANT = 1.5  # Standard errors. Below this, a difference is no reason to change the model.


class IteratedOptions(Options):
    gap: evidence.Gap = Field("eo", description="Equalized odds, or dp, tpr, fpr or error.")
    budget: float = Field(0.02, ge=0, lt=1, description="The accuracy that it may spend.")
    steps: int = Field(6, ge=1, description="The most refits of the head.")


@register(
    "iffair_iterated",
    IteratedOptions,
    sensitive_use="validation",
    joins_attributes=True,
    refit_head=True,
    builds_on=(Walk, evidence, membership, thin_cells),
)
def iffair_iterated(options: IteratedOptions, data: Splits, trainer: Trainer) -> Fit:
    """Closes a gap for all attributes together, as far as an accuracy budget allows.

    It learns from the validation rows how likely each row is to be in each group, and gives every
    cell of class and group a log-weight. Influence tells how these move the gap. It takes the
    smallest step that would close the gap, refits the head, and linearises again. Ours.
    """
    head, budget = trainer.fit_head(), options.budget
    walk = Walk(options.gap, data, head, trainer.judge)
    points, before = [walk.start], walk.start.outlook.differences
    has_gap = not before.cover(before.estimated, _SIGNIFICANT)
    notices = list(evidence.too_few_rows(options.gap, data))
    while has_gap and len(points) <= options.steps and (point := walk.step(points[-1], budget)):
        if error := point.head.error:
            notices.append(f"The steps ended early: {error}.")
            break
        points.append(point)
        trainer.on_epoch()

    # The unweighted model is always allowed, and wins a tie.
    chosen = int(np.argmin([before.size, *(point.outlook.cost(budget) for point in points[1:])]))
    if not chosen:
        reason = (
            f"No weights narrowed the gap {options.gap!r} within the budget of {budget:g}"
            if has_gap
            else f"The validation rows show no gap {options.gap!r} beyond sampling noise"
        )
        notices.append(f"{reason}, so this is the unweighted model, ERM's.")
    best, unweighted = points[chosen], head.finish(head.initial)

    def cost(standing: tuple[Outlook, float, float]) -> float:
        """Another search may have begun from a less accurate model, which spends that too."""
        outlook, began, its_budget = standing
        spent = outlook.spent + unweighted.score.accuracy - began
        return outlook._replace(spent=spent).cost(its_budget)

    search = Search(
        rule="gap_within_budget",
        chosen={"step": chosen} if chosen else {},
        unweighted=unweighted.predictor,
        unweighted_accuracy=unweighted.score.accuracy,
        standing=(best.outlook, unweighted.score.accuracy, budget),
        cost=cost,
        candidates=[_describe(*numbered, chosen, budget) for numbered in enumerate(points)],
        by_row={"sample_weight": best.weights},
        predicted_change=best.forecast.differences.size - before.size,
        achieved_change=best.outlook.differences.size - before.size,
    )
    weights = best.weights if chosen else None
    return head.finish(best.head)._replace(notices=tuple(notices), search=search, weights=weights)


def _describe(step: int, point: Point, chosen: int, budget: float) -> dict[str, Any]:
    outlook, objection = point.outlook, point.outlook.objection(budget)
    return {
        "step": step,
        "outcome": "chosen" if step == chosen else "refused" if objection else "allowed",
        "objections": objection,
        "target": outlook.differences.size,
        "predicted_target": point.forecast.differences.size,
        "accuracy_spent": outlook.spent,
        "validation_target": float(np.abs(outlook.differences.on_validation).sum()),
        "validation_accuracy": outlook.score.accuracy,
        "least_weight": float(point.weights.min()),
        "most_weight": float(point.weights.max()),
    }
