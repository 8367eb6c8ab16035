"""`dynamic_budget` beside ERM and the other methods that read no sensitive labels.

    python -m benchmarks.budget_gains FOLDER [--cases compas adult] [--methods erm afr] [--seeds 0]
    python -m benchmarks.budget_gains FOLDER --cost utkface

Finished runs and the checkpoints of whole networks are kept in FOLDER, so the same command carries
on where it stopped. Seeds 100 to 109 are for choosing defaults, and are measured on validation
rows.
"""

import argparse
import dataclasses
import functools
import itertools
import json
from pathlib import Path

import pandas as pd

from benchmarks import paired
from benchmarks.common import plan_of, trainer_of
from fairjax import experiment
from fairjax.allocator import reuse_freed_memory
from fairjax.data import draw_splits
from fairjax.engine import Checkpoints
from fairjax.experiment.evaluation import evaluate
from fairjax.methods import METHODS, dynamic_budget


def _sections(packaged, **data):
    config = experiment.load_config(packaged)
    return {"data": config.data | data, "model": config.model, "train": config.train}


TABLES = ("compas", "adult", "german", "bank", "law_school", "communities")
PHOTOGRAPHS = ("utkface", "catdog")
CASES = {
    **{name: {"data": {"name": name}} for name in TABLES},
    "compas_inputs": {"data": {"name": "compas", "sensitive_as_input": True}},
    **{
        f"{name}_frozen": {
            "data": {"name": name, "frozen": True, "image_size": 128},
            "model": {"name": "linear"},
        }
        for name in PHOTOGRAPHS
    },
    "colored_digits": _sections("colored_digits"),
    **{name: _sections("papers/dynamic_images", name=name) for name in PHOTOGRAPHS},
}
ENTRIES = {
    "erm": {"name": "erm"},
    "budget_1": {"name": "dynamic_budget"},
    "budget_2": {"name": "dynamic_budget", "budget": 0.02},
    **{name: {"name": name} for name in ("dynamic", "afr", "xrm", "vfair", "jtt", "lff", "arl")},
}
SHARE_A_NETWORK = ("erm", "budget_1", "budget_2")


@functools.lru_cache(maxsize=1)
def plan_for(case):
    """One plan for all runs of a case, so that its data are loaded once."""
    entries = [entry | {"label": label} for label, entry in ENTRIES.items()]
    return plan_of(**CASES[case], methods=entries, seeds=[*range(10), *range(100, 110)])


def start(case, method, seed):
    plan = plan_for(case)
    (run,) = (one for one in plan.runs if (one.id.label, one.id.seed) == (method, seed))
    return run, *trainer_of(plan, run)


def checkpoints_of(folder, case, method, seed):
    suffix = "" if method in SHARE_A_NETWORK else f"-{method}"
    return Checkpoints(folder / "checkpoints" / f"{case}-{seed}{suffix}", every_seconds=60)


def measure(folder, case, method, seed):
    """One record for each sensitive attribute."""
    run, trainer, splits = start(case, method, seed)
    if case in PHOTOGRAPHS:
        checkpoints = checkpoints_of(folder, case, method, seed)
        trainer = dataclasses.replace(trainer, checkpoints=checkpoints)
    if case in PHOTOGRAPHS and method == "erm":
        fit = dynamic_budget.fit_plainly(trainer)  # The same model, kept for the budgets.
    else:
        fit = METHODS[run.method].train(run.recipe.options, trainer.data, trainer)
    trainer.checkpoints.save()

    rows = splits.validation if seed >= 100 else draw_splits(run.table, run.recipe.data, seed)[1]
    logits = fit.predictor.logits(splits.features, rows.positions)
    correct = pd.Series(fit.predictor.decide(logits) == rows.labels)
    # The accuracy that a budget counts: with a rare class, the mean over classes.
    by_class = correct.groupby(rows.labels).mean()
    counted = by_class.mean() if trainer.judge.balances_classes else correct.mean()
    keys = {"rows": "validation" if seed >= 100 else "test", "data": case, "method": method}
    own = {"seed": seed, "counted": counted, "notices": fit.notices, "last": fit.log[-1]}
    measurements, _ = evaluate(fit.predictor, run.table, rows)
    return [keys | {"attribute": one.attribute} | one.metrics | own for one in measurements]


def cost(folder, case):
    """What follows seed 0's ERM, against its epochs. Run it on an idle machine."""
    run, trainer, _ = start(case, "budget_2", 0)
    kept = dataclasses.replace(trainer, checkpoints=checkpoints_of(folder, case, "erm", 0))
    plain = dynamic_budget.fit_plainly(kept)
    epoch = trainer.using(epochs=1).fit().seconds
    dynamic_budget.spend(run.recipe.options.budget, plain, trainer)
    extra, epochs = sum(trainer.other_seconds), trainer.options.epochs
    print(f"An epoch: {epoch:.1f} s. After {epochs} of them: {extra:.1f} s.")
    print(f"{1 + extra / (epochs * epoch):.3f} times ERM")


def report(folder):
    records = [
        one for file in sorted(folder.glob("*.json")) for one in json.loads(file.read_text())
    ]
    for record in records:
        gap = "eo_sum" if record["data"] in (*TABLES, "compas_inputs") else "eo_mean"
        record |= {"gap": record[gap], "floor": record[f"{gap}_floor"]}
        record["plain"] = any("plain ERM" in notice for notice in record["notices"])
    columns = ["counted", "gap", "floor", "worst_group_accuracy", "plain"]
    table = paired.compare(records, columns, keys=("rows", "data", "attribute"))
    print("Gaps are eo_sum on tables and eo_mean on images. Changes are from ERM, seed by seed.")
    print(
        "| Rows | Data | By | Method | Seeds | Accuracy | Change | Gap | Change | Floor |", end=""
    )
    print(" Worst cell | Kept ERM |")
    for keys, row in table.sort_index().iterrows():
        cells = [*keys, f"{row.seeds:.0f}"]
        for name in ("counted", "gap"):
            cells.append(paired.percent(row[name], row[f"{name}_se"]))
            cells.append(paired.percent(row[f"{name}_change"], row[f"{name}_change_se"], "+"))
        cells += [f"{100 * row[name]:.1f}" for name in ("floor", "worst_group_accuracy")]
        print("|", " | ".join(cells), f"| {row.plain * row.seeds:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=CASES)
    parser.add_argument("--methods", nargs="*", choices=ENTRIES, default=ENTRIES)
    parser.add_argument("--seeds", nargs="*", type=int, help="0 to 9; for whole networks 0 to 2")
    parser.add_argument("--cost", choices=PHOTOGRAPHS)
    arguments = parser.parse_args()
    reuse_freed_memory()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    if arguments.cost:
        raise SystemExit(cost(arguments.folder, arguments.cost))
    for case in arguments.cases:
        seeds = arguments.seeds or range(3 if case in PHOTOGRAPHS else 10)
        for seed, method in itertools.product(seeds, arguments.methods):
            if not (file := arguments.folder / f"{case}-{method}-{seed}.json").exists():
                file.write_text(json.dumps(measure(arguments.folder, case, method, seed)))
    report(arguments.folder)
