"""The metrics that a table can show, and the sets of them that the papers use."""

from collections.abc import Sequence

from fairjax.errors import InputError, suggest
from fairjax.metrics import GAPS
from fairjax.reporting.summary import Row

OVERALL = ("accuracy", "f1", "auc")  # These need no sensitive attribute.
UTILITIES = (*OVERALL, "balanced_accuracy", "worst_group_accuracy")
DISPARITIES = (*GAPS, "accuracy_std")
FLOORS = tuple(f"{gap}_floor" for gap in GAPS)

SETS = {
    "brief": (
        *("accuracy", "f1", "worst_group_accuracy"),
        *("eo_sum", "eo_sum_floor", "dp_gap", "dp_gap_floor"),
    ),
    "images": ("balanced_accuracy", "eo_mean", "accuracy_std"),
    "compas": ("accuracy", "eo_sum"),
    "iffair": ("dp_gap", "fpr_gap", "eo_mean", "error_gap", *OVERALL),
    "all": (*UTILITIES, "brier", *DISPARITIES),
}


def parse(text: str) -> tuple[str, ...]:
    """The metrics in a list of metrics and sets, separated by commas."""
    known = {metric: (metric,) for metric in (*UTILITIES, *DISPARITIES, *FLOORS, "brier")}
    choices = SETS | known
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in choices:
            raise InputError(f"--metrics: there is no metric {name!r}. {suggest(name, choices)}")
    return tuple(dict.fromkeys(metric for name in names for metric in choices[name]))


def default(rows: Sequence[Row]) -> tuple[str, ...]:
    if rows and all("image_size" in row["data"] for row in rows):
        return (*SETS["images"], "accuracy", "worst_group_accuracy")
    return SETS["brief"]


def without_groups(metrics: Sequence[str]) -> tuple[str, ...]:
    """What stands in for `metrics` where there is no sensitive attribute."""
    return tuple(metrics) if set(metrics) <= {*OVERALL, "brier"} else OVERALL


def axes(metrics: Sequence[str]) -> tuple[str, str]:
    """The gap and the utility to plot against each other: the first of each kind."""
    gap = next((metric for metric in metrics if metric in DISPARITIES), "eo_sum")
    return gap, next((metric for metric in metrics if metric in UTILITIES), "accuracy")


def titles(metrics: Sequence[str]) -> list[str]:
    """A floor that follows its gap needs no more of a name."""
    short = {"worst_group_accuracy": "worst cell"}
    return [
        "floor" if metric == f"{before}_floor" else short.get(metric, metric)
        for before, metric in zip(["", *metrics], metrics, strict=False)
    ]
