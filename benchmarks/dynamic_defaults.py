"""Compares settings of `dynamic` on validation rows. It reads no test row.

    python -m benchmarks.dynamic_defaults

Seeds start at 100, so that the splits differ from those of the reported results.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import CORES, plan_of, prepare
from fairjax import metrics

DATA = {
    "COMPAS, race": ({"name": "compas"}, 100),
    "the same, race an input": ({"name": "compas", "sensitive_as_input": True}, 100),
    "Adult, sex": ({"name": "adult"}, 10),
    "German, sex": ({"name": "german"}, 100),
}
LITERAL = {"warmup": 1, "smoothing": 0, "pace": None}
SETTINGS = [
    {},
    {"normalization": "dataset"},
    {"per_class": True},
    {"smoothing": 0},
    {"smoothing": 0.85},
    {"history": 8},
    {"refresh": "recorded"},
    {"train": {"threshold": 0.5}},
    {"pace": 3},
    {"pace": 5},
    {"pace": None},
    {"warmup": 27},
    {"warmup": 22},
    {"train": {"accuracy_budget": 0.03}},
    {"train": {"accuracy_budget": 0.05}},
    LITERAL | {"normalization": "batch"},
]


def validate(plan, run):
    """Accuracy, `eo_sum` and worst cell of the selected model, by the first sensitive attribute."""
    fit, splits = prepare(plan, run)
    predictor, rows = fit().predictor, splits.validation
    predictions = predictor.decide(predictor.logits(splits.features, rows.positions))
    groups = next(iter(rows.sensitive.values()))
    table = metrics.GroupTable.of(rows.labels, predictions, 2, groups.codes, len(groups.names))
    worst = metrics.cell_accuracies(table)["worst_group_accuracy"]
    return metrics.utility(table, 1)["accuracy"], metrics.gaps(table, 1)["eo_sum"], worst


def cell(entry, data, seeds):
    plan = plan_of(data=data, methods=[entry], seeds=list(range(100, 100 + seeds)))
    with ThreadPoolExecutor(CORES) as pool:
        scores = list(pool.map(lambda run: validate(plan, run), plan.runs))
    return " / ".join(f"{100 * mean:.1f}" for mean in np.mean(scores, axis=0))


if __name__ == "__main__":
    print("| Method |", " | ".join(DATA), "|")
    for entry in [{"name": "erm"}, *({"name": "dynamic"} | setting for setting in SETTINGS)]:
        cells = (cell(entry, data, seeds) for data, seeds in DATA.values())
        print(f"| {entry} |", " | ".join(cells), "|", flush=True)
