"""The tables and the timing that the benchmarks share."""

import os
import statistics
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from fairjax.data import draw_splits
from fairjax.engine import Judge, Launcher, Trainer
from fairjax.experiment import Config, make_plan
from fairjax.methods import METHODS

CORES = len(os.sched_getaffinity(0))


def write_large_table(path: Path, rows=1_000_000, features=100):
    """Saves float64 features, a label and a group as Parquet or CSV; returns the `data` section."""
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(size=rows) for i in range(features)}
    group = rng.random(rows) < 0.3
    columns["x0"] += group
    signal = columns["x0"] + columns["x1"] * columns["x2"] + rng.normal(size=rows)
    table = pa.table(columns | {"group": group, "y": 1 * (signal > 0.5)})
    (pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table)(table, path)
    return {"path": str(path), "label": "y", "sensitive": ["group"]}


def plan_of(**config):
    return make_plan(Config.from_dict(config))


def trainer_of(plan, run):
    """A run's trainer, which sees only what the run declares, and the run's splits."""
    recipe = run.recipe
    splits, _ = draw_splits(run.table, recipe.data, run.id.seed)
    data = splits.visible_to(run.sensitive_use, run.id.attribute)
    judge = Judge(recipe.train, data.class_shares, data.validation)
    return Trainer(
        data, recipe.model, recipe.train, judge, run.id.seed, Launcher(plan.mesh)
    ), splits


def prepare(plan, run):
    """A function that fits one run, and the run's splits."""
    trainer, splits = trainer_of(plan, run)
    return lambda: METHODS[run.method].train(run.recipe.options, trainer.data, trainer), splits


def interleaved(jobs, rounds, pause=0, summary=statistics.median, clock=time.perf_counter):
    """The `summary` of each job's seconds, after a first call. Taking turns spreads the noise.

    A `pause` before each lets the threads of the last job stop spinning.
    """
    seconds = {name: [] for name in jobs}
    for number in range(rounds + 1):
        for name in list(jobs)[:: 1 if number % 2 else -1]:
            time.sleep(pause)
            began = clock()
            jobs[name]()
            seconds[name].append(clock() - began)
    return {name: summary(times[1:]) for name, times in seconds.items()}
