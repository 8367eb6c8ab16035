"""By how much IFFair narrows the paper's four gaps, and what that costs.

python -m benchmarks.iffair_gains paper     # test rows: the searches of Tables 2 to 4, against ERM
python -m benchmarks.iffair_gains baselines DIR...  # the counts of wins, from those tables' runs
python -m benchmarks.iffair_gains defaults  # the choice of defaults, which reads no test row

The searches select on validation rows, which flatters them there. So `defaults` sets a quarter of
the training rows of seeds 100 to 109 aside, as further validation rows, and measures on those.
"""

import dataclasses
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import plan_of, trainer_of
from fairjax import experiment
from fairjax.data import Rows
from fairjax.engine import SharedFits
from fairjax.experiment.evaluation import evaluate
from fairjax.methods import METHODS
from fairjax.reporting.records import Result, result_rows

GAPS, UTILITIES = ["dp_gap", "fpr_gap", "eo_mean", "error_gap"], ["accuracy", "f1", "auc"]
SETS = ["adult", "compas", "german", "bank", "law_school", "communities"]
SEARCHES = ["iffair_uniform", "iffair_diverse", "costfree_eop"]
VARIANTS = [
    {},
    *({"target": target} for target in ("loss", "dp", "eo")),
    *({"tau": tau} for tau in (0.01, 0.1)),
    {"epsilon": 1e-8},
]


def gains(records, keys):
    """By data set: the percentage by which mean gaps fall, and the points of utility gained."""
    before, after = (
        pd.DataFrame(record[side] | record["keys"] for record in records)
        .groupby([*keys, "data"], sort=False)[GAPS + UTILITIES]
        .mean()
        for side in ("before", "after")
    )
    changes = (1 - after[GAPS] / before[GAPS]).join(after[UTILITIES] - before[UTILITIES])
    return 100 * changes.join(before[GAPS].add_prefix("erm_"))


def on_validation(folder):
    """The same record from a run's search.csv."""
    search = pd.read_csv(folder / "search.csv").rename(columns={"validation_accuracy": "accuracy"})
    search = search.set_index("outcome")[GAPS + UTILITIES].abs()
    return {"before": dict(search.iloc[0]), "after": dict(search.loc["chosen"])}


def paper(name):
    config = experiment.load_config(f"papers/{name}")
    searches = [entry for entry in config.methods if entry.label in SEARCHES]
    plan = experiment.make_plan(config.model_copy(update={"methods": searches}))
    # Of COMPAS's two attributes, race is the usual one.
    runs = {run.id: run for run in plan.runs if run.id.attribute == next(iter(run.table.sensitive))}
    records = []
    with tempfile.TemporaryDirectory() as folder:
        workdir = experiment.Workdir(folder)
        workdir.open(plan)
        for row in result_rows(experiment.run_experiment(plan, workdir).results):
            if run := runs.get(tuple(row[k] for k in ("method", "setting", "seed", "attribute"))):
                keys = {"method": row["method"], "data": row["data"]["name"]}
                test = {"before": row["unweighted"], "after": row}
                records.append({"keys": keys | {"rows": "test"}} | test)
                validation = on_validation(workdir.folder(run.id))
                records.append({"keys": keys | {"rows": "validation"}} | validation)
    table = gains(records, ["rows", "method"])
    print(f"\n{name}", table.loc["test"].round(1).to_string(), sep="\n")
    print(table.groupby(["rows", "method"]).mean()[GAPS + UTILITIES].round(1).to_string())
    print(against_erm(table.loc["test"][GAPS]).to_string())


def against_erm(reductions):
    """By method: the pairs of data set and gap, and how many fell by over half or rose."""
    by_method = reductions.stack().groupby("method", sort=False)
    return by_method.agg(
        pairs="count", halved=lambda x: (x > 50).sum(), worse=lambda x: (x < 0).sum()
    )


def valid_means(folder):
    """Means over seeds, by method and data set, where no seed failed or collapsed.

    A model that says the same of every row has no gap, and must not win by that.
    """
    results = map(Result.model_validate_json, map(Path.read_text, folder.rglob("result.json")))
    rows = pd.DataFrame(result_rows(list(results)))
    rows["data"] = [data["name"] for data in rows.data]
    rows = rows[(rows.data != "compas") | (rows.attribute == "race")]
    sound = rows[["nearly one class" not in str(notices) for notices in rows.notices]]
    by_pair = sound.groupby(["method", "data"])
    means = by_pair[GAPS + UTILITIES].mean()[by_pair.size() == rows.seed.nunique()]
    print(f"\n{folder}: seeds {sorted(map(int, rows.seed.unique()))}")
    left_out = set(itertools.product(rows.method, rows.data.unique())) - set(means.index)
    print("Left out:", sorted(left_out))
    return means


def baselines(folder):
    means = valid_means(folder)
    erm, others = means.loc["erm"], means.drop("erm")
    gaps = others[GAPS]
    ours = [name for name in SEARCHES[:2] if name in gaps.index]
    rivals = gaps.drop(ours)
    contenders = {name: gaps.loc[name] for name in ours}
    for name, own in (contenders | {"either": gaps.loc[ours].groupby("data").min()}).items():
        margins = rivals.sub(own, level="data")
        wins = (margins > 0).sum()
        print(f"{name} wins {wins.sum()} of {margins.count().sum()}: {wins.to_dict()}")

    table = against_erm(100 * (1 - gaps.div(erm[GAPS], level="data")))
    table["smallest"] = (
        (gaps == gaps.groupby("data").transform("min")).sum(axis=1).groupby("method").sum()
    )
    changes = 100 * others[UTILITIES].sub(erm[UTILITIES], level="data")
    table = table.join(changes.groupby("method").mean())
    table["worst"] = changes.min(axis=1).groupby("method").min()
    print(table.round(1).to_string())


def take(rows, mask):
    sensitive = {name: groups.take(mask) for name, groups in rows.sensitive.items()}
    return Rows(rows.positions[mask], rows.labels[mask], sensitive)


def held_out(name, as_input, model):
    data = {"name": name, "sensitive_as_input": as_input}
    seeds, train = list(range(100, 110)), {"threshold": 0.5}
    plan = plan_of(data=data, methods=["iffair_diverse"], model=model, train=train, seeds=seeds)
    for run in (run for run in plan.runs if run.id.attribute == plan.runs[0].id.attribute):
        trainer, splits = trainer_of(plan, run)
        aside = np.random.default_rng(0).permutation(len(splits.train.labels)) % 4 == 0
        rows = take(splits.train.about(run.id.attribute), aside)
        data = dataclasses.replace(trainer.data, train=take(trainer.data.train, ~aside))
        trainer = dataclasses.replace(trainer, data=data, shared=SharedFits())
        for method, variant in itertools.product(("iffair_diverse", "iffair_uniform"), VARIANTS):
            fit = METHODS[method].train(METHODS[method].options(**variant), data, trainer)
            before, after = (
                evaluate(predictor, run.table, rows)[0][0].metrics
                for predictor in (fit.search.unweighted, fit.predictor)
            )
            keys = {"variant": str(variant), "as_input": as_input, "method": method, "data": name}
            yield {"keys": keys | {"model": str(model)}, "before": before, "after": after}


def defaults():
    cases = itertools.product(SETS, (True, False), ("linear", {"hidden": [64, 64]}))
    records = [record for case in cases for record in held_out(*case)]
    table = gains(records, ["variant", "as_input", "method", "model"])
    table["gaps"] = table[GAPS].mean(axis=1)
    means = table.groupby(["variant", "as_input"], sort=False)[["gaps", *UTILITIES]].mean()
    print(means.unstack(sort=False).round(1).to_string())


if __name__ == "__main__":
    if sys.argv[1:] == ["defaults"]:
        defaults()
    elif sys.argv[1:2] == ["baselines"]:
        for folder in sys.argv[2:]:
            baselines(Path(folder))
    else:
        paper("iffair_table_2")
        paper("iffair_table_4")
