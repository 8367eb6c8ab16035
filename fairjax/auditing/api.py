"""The audit as one call."""

from collections.abc import Mapping, Sequence
from typing import Any

from fairjax.auditing.classes import Named
from fairjax.auditing.decisions import PREDICTION, Roles, read_decisions
from fairjax.auditing.measures import Audit, measure
from fairjax.data.columns import Decimal
from fairjax.metrics import Resampling


def audit(
    data: Any,
    *,
    sensitive: str | Sequence[str],
    prediction: str | None = None,
    label: str | None = None,
    score: str | None = None,
    threshold: float | None = None,
    positive: Named = None,
    favourable: Named = None,
    cuts: Mapping[str, Sequence[float]] | None = None,
    decimal: Decimal = None,
    sheet: str | None = None,
    confidence: float = Resampling.confidence,
    resamples: int = Resampling.resamples,
    seed: int = Resampling.seed,
) -> Audit:
    """Compares a model's decisions between groups.

    Args:
        data: A CSV, Parquet or Excel file, a DataFrame, an Arrow table or a dict of columns.
        sensitive: The columns of groups. `sex+race` is the intersection of two.
        prediction: The column of decisions. Without it and `score`, the one named `prediction`.
        label: The column of true outcomes, if they are known.
        score: A column of numbers that rise with the positive class.
        threshold: The decision is positive where the score is at least this.
        positive: The class that the rates are about.
        favourable: The class that people want, for the adverse-impact ratio.
        cuts: For a numeric sensitive column, the values at which a new group begins.
        decimal: The file's decimal mark, if the file does not show it.
        sheet: The sheet of a workbook.
        confidence: The chance that an interval should hold the true value.
        resamples: The number of draws behind the intervals.
        seed: For those draws.

    Raises:
        InputError: If the data or the options are ambiguous. The message says how.
    """
    how = Resampling(confidence, resamples, seed)
    if prediction is None and score is None:
        prediction = PREDICTION
    attributes = [sensitive] if isinstance(sensitive, str | int) else list(sensitive)
    roles = Roles(attributes, prediction, label, score, threshold, positive, favourable, cuts)
    return measure(read_decisions(data, roles, decimal, sheet), how)
