"""What `iffair_iterated` removes of the equalized-odds gap, beside its rivals.

python -m benchmarks.iterated FOLDER [STUDY ...]             # test rows of seeds 0 to 9
python -m benchmarks.iterated FOLDER [STUDY ...] --held-out  # for development: reads no test row

FOLDER keeps each case's measurements, so the command resumes. With `--held-out`, seeds 100 and up
set a quarter of their training rows aside to measure on; image sets, half of their validation rows.
"""

import argparse
import dataclasses
import functools
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import fairlearn_rivals, paired
from benchmarks.common import plan_of, trainer_of
from benchmarks.iffair_gains import take
from fairjax.data import draw_splits
from fairjax.engine import Judge, SharedFits
from fairjax.methods import METHODS

OURS = "iffair_iterated"
TABLES = {
    "adult": "sex",
    "compas": "race",
    "german": "sex",
    "bank": "age_group",
    "law_school": "race",
    "communities": "black_share",
}
BUDGETS, BOUNDS = (0.005, 0.01, 0.02, 0.04, 0.08), (0.01,)
GAPS = {"eo": "eo_sum", "dp": "dp_gap", "tpr": "tpr_gap", "fpr": "fpr_gap", "error": "error_gap"}


class Case(NamedTuple):
    name: str
    data: dict
    model: str = "mlp"
    threshold: float | str = "auto"
    validation_rows: int | None = None
    gap: str = "eo"


def tables(names=TABLES, **fields):
    return [
        Case(
            name + ("+" if as_input else ""),
            {"name": name, "sensitive": TABLES[name], "sensitive_as_input": as_input},
            **fields,
        )
        for as_input in (True, False)
        for name in names
    ]


def images(**fields):
    frozen = {"frozen": True, "image_size": 128}
    return [Case(n, {"name": n} | frozen, **fields) for n in ("utkface", "catdog", "celeba")]


def ours(name, **options):
    def fit(case, splits, trainer):
        method = METHODS[name]
        own = options | ({"gap": case.gap} if name == OURS else {})
        return decisions_of(method.train(method.options(**own), trainer.data, trainer), splits)

    return fit


def erm(case, splits, trainer):
    """With its head fitted to convergence, as the others start."""
    return decisions_of(trainer.using(refit_head=True).fit(), splits)


def rival(fit, **options):
    return lambda case, splits, trainer: fit(splits, **options)


def decisions_of(fit, splits):
    return lambda rows: fit.predictor.decide(fit.predictor.logits(splits.features, rows.positions))


PAIR = {"erm": erm, OURS: ours(OURS)}
FRONTIERS = {f"budget {budget}": ours(OURS, budget=budget) for budget in BUDGETS} | {
    f"bound {bound}": rival(fairlearn_rivals.exponentiated_gradient, bound=bound)
    for bound in BOUNDS
}
RIVALS = {
    "iffair_diverse": ours("iffair_diverse"),
    "dfr": ours("dfr"),
    "threshold_optimizer": rival(fairlearn_rivals.threshold_optimizer),
    "reweighing": rival(fairlearn_rivals.reweighing),
}
SEVERAL = [
    Case("compas+", {"name": "compas", "sensitive_as_input": True}),
    Case("adult+", {"name": "adult", "sensitive": ["sex", "race"], "sensitive_as_input": True}),
    Case(
        "ages+", {"name": "compas", "label": "age_cat", "drop": "age", "sensitive_as_input": True}
    ),
]
# A name that ends in + has its sensitive columns among the inputs.
STUDIES = {
    "linear": (tables(model="linear", threshold=0.5), {"erm": erm} | FRONTIERS | RIVALS),
    "mlp": (tables(), PAIR),
    "small": (tables(model="linear", validation_rows=200), PAIR),
    "small_mlp": (tables(validation_rows=200) + images(validation_rows=200), PAIR),
    "images": (images(), PAIR | {"dfr": RIVALS["dfr"]}),
    "several": (SEVERAL, PAIR),
    **{gap: (tables(["adult", "compas"], model="linear", gap=gap), PAIR) for gap in list(GAPS)[1:]},
}


def prepare(case, plan, run, held_out, shared):
    """The splits with all their groups, a trainer without those of the training rows, and the rows
    to measure on.
    """
    splits, measured = draw_splits(run.table, run.recipe.data, run.id.seed)
    rng = np.random.default_rng(run.id.seed)
    if held_out:
        split, parts = ("validation", 2) if "frozen" in case.data else ("train", 4)
        rows = getattr(splits, split)
        aside = rng.permutation(len(rows.labels)) % parts == 0
        splits = dataclasses.replace(splits, **{split: take(rows, ~aside)})
        measured = take(rows, aside)
    if case.validation_rows:
        kept = rng.permutation(len(splits.validation.labels)) < case.validation_rows
        splits = dataclasses.replace(splits, validation=take(splits.validation, kept))
    data = splits.visible_to("validation")
    judge = Judge(run.recipe.train, data.class_shares, data.validation)
    trainer = dataclasses.replace(trainer_of(plan, run)[0], data=data, judge=judge, shared=shared)
    return splits, trainer, measured


def records_of(case, methods, folder, held_out, seeds):
    @functools.cache
    def plan():
        numbers = [100 * held_out + seed for seed in range(seeds)]
        settings = {"model": case.model, "train": {"threshold": case.threshold}, "seeds": numbers}
        return plan_of(data=case.data, methods=[OURS], **settings)

    shared = [SharedFits() for _ in range(seeds)]

    def measure(name):
        for run, fits in zip(plan().runs, shared, strict=True):
            splits, trainer, rows = prepare(case, plan(), run, held_out, fits)
            decisions = methods[name](case, splits, trainer)(rows)
            for attribute, groups in rows.sensitive.items():
                data = case.name + (f" by {attribute}" if len(rows.sensitive) > 1 else "")
                classes = (splits.num_classes, splits.positive)
                found = paired.measure(rows.labels, decisions, groups, *classes)
                yield {"data": data, "method": name, "seed": run.id.seed} | found

    for name in methods:
        if not (file := folder / f"{case.name} {name}.json").exists():
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(list(measure(name))))
        yield from json.loads(file.read_text())


def summary(records, gap):
    """Each method's gap and changes by case, and their means over the cases with a clear gap."""
    columns = [gap, "accuracy", "f1"]
    both = paired.compare(records, columns).join(paired.share_removed(records, gap))
    for data, case in both.groupby("data", sort=False):
        (_, base), *others = case.droplevel("data").iterrows()
        print(f"{data}: {100 * base.accuracy:.1f} / {100 * base.before:.1f}", end=", ")
        print(f"floor {100 * base.floor:.1f}")
        for method, row in others:
            moved = (
                paired.percent(row[f"{x}_change"], row[f"{x}_change_se"], "+") for x in columns
            )
            share = paired.percent(row.share, row.share_se) if row.clear else ""
            print(f"  {method} | {100 * row.after:.1f}", *moved, share, sep=" | ")

    clear = both[both.clear].drop("erm", level="method").reset_index()
    clear["input"] = clear.data.str.contains("+", regex=False)
    by_method = clear.groupby(["input", "method"], sort=False)
    means = by_method[["share", "accuracy_change", "f1_change"]].mean()
    errors = by_method[["share_se", "accuracy_change_se"]].agg(lambda x: np.linalg.norm(x) / len(x))
    print((100 * means.join(errors)).round(1).assign(sets=by_method.size()).to_string())


def frontiers(records):
    """Our gap minus ExponentiatedGradient's at equal accuracy, as a mean over its bounds.

    Our gap is interpolated between the budgets that no other of ours beats. Beyond the last of
    them, it is that one's.
    """
    for data, frame in pd.DataFrame(records).groupby("data", sort=False):
        gaps, accuracies = (
            frame.pivot(index="seed", columns="method", values=x) for x in ("eo_sum", "accuracy")
        )
        own = accuracies.filter(regex="erm|budget").mean().sort_values(ascending=False).index
        own = own[gaps[own].mean() == gaps[own].mean().cummin()]
        errors, rivals = 1 - accuracies.mean(), gaps.filter(like="bound")
        at_equal = [np.interp(errors[rivals.columns], errors[own], of) for of in gaps[own].values]
        margins = (np.array(at_equal) - rivals).mean(axis=1)
        print(f"{data}: {paired.percent(margins.mean(), margins.sem(), '+')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    for study in given.studies or STUDIES:
        cases, methods = STUDIES[study]
        folder = given.folder / f"{'held-out' if given.held_out else 'test'}-{given.seeds}" / study
        each = (records_of(case, methods, folder, given.held_out, given.seeds) for case in cases)
        records = [record for of_case in each for record in of_case]
        print(f"\n{study}: method | gap | changes in it, accuracy and F1 | share removed")
        summary(records, GAPS[cases[0].gap])
        if FRONTIERS.keys() <= methods.keys():
            print("Our gap minus ExponentiatedGradient's, at equal accuracy:")
            frontiers(records)


if __name__ == "__main__":
    main()
