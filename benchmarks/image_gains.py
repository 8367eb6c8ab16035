"""By how much `dynamic` narrows the gap of a whole ResNet-18, on the paper's skewed image sets.

python -m benchmarks.image_gains FOLDER --seeds 0 1 2 --variants default erm literal

Seeds from 100 are for choosing defaults, and are measured on validation rows. The others give the
test figures of `papers/dynamic_images`. Finished runs are kept in FOLDER, and so is each warm-up:
ERM and the variants that share it carry on from there, which saves them half of their epochs.
"""

import argparse
import dataclasses
import itertools
import json
import pickle
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from benchmarks.common import plan_of, trainer_of
from fairjax import experiment
from fairjax.allocator import reuse_freed_memory
from fairjax.data import draw_splits
from fairjax.engine import Checkpoints
from fairjax.experiment.evaluation import evaluate
from fairjax.methods import METHODS

CONFIG = experiment.load_config("papers/dynamic_images")
WARMUP = CONFIG.train["epochs"] // 2
SCREENED = 0.12  # The share of rows nearest the boundary that 4% of an epoch could score again.
FROM_THE_WARMUP = {
    "default": {},
    "erm": {"name": "erm"},
    "smoothing=0.95": {"smoothing": 0.95},
}
FROM_THE_START = {
    "literal": CONFIG.methods[-1].options,
    "exact": {"refresh": "exact"},
}


class SharedWarmup(Checkpoints):
    """Keeps the default's state after its warm-up, which is also ERM's at that epoch."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def note(self, name, progress):
        ends_warmup = progress.epoch == WARMUP and progress.state.midway.steps == 0
        if ends_warmup and progress.state.rule_state:
            self.file.write_bytes(pickle.dumps(jax.device_get(progress)))

    was_fed = True

    def restore(self, name):
        return self if self.file.exists() else None

    def progress(self, like):
        progress = pickle.loads(self.file.read_bytes())
        if like.rule_state:
            return progress
        # ERM's rule goes by accuracy, and the most accurate epoch is always among the candidates.
        candidates = [(one._replace(merit=one.accuracy), p) for one, p in progress.candidates]
        state = progress.state._replace(rule_state=None, recorded=None)
        return progress._replace(state=state, candidates=candidates)


def errors_kept(trainer, predictor, state):
    """The share of a clean pass's errors that cheaper refreshes find, after the warm-up."""
    train = trainer.data.train
    clean = trainer.score(dataclasses.replace(predictor, params=state.params), train)[:, 0]
    recorded = state.recorded.logits[np.argsort(state.recorded.order), 0]
    screened = np.where(abs(recorded) <= np.quantile(abs(recorded), SCREENED), clean, recorded)
    exact, *cheap = ((logits > 0) != train.labels for logits in (clean, recorded, screened))
    return dict(zip(("recorded", "screened"), (one[exact].mean() for one in cheap), strict=True))


def measure(folder, name, seed, variant):
    entry = {"name": "dynamic"} | (FROM_THE_WARMUP | FROM_THE_START)[variant]
    sections = {"data": CONFIG.data | {"name": name}, "model": CONFIG.model, "train": CONFIG.train}
    plan = plan_of(**sections, methods=[entry], seeds=[seed])
    (run,) = plan.runs
    trainer, splits = trainer_of(plan, run)
    if variant in FROM_THE_WARMUP:
        warmup = SharedWarmup(folder / f"{name}-{seed}.pickle")
        trainer = dataclasses.replace(trainer, checkpoints=warmup)
    fit = METHODS[run.method].train(run.recipe.options, trainer.data, trainer)
    rows = splits.validation if seed >= 100 else draw_splits(run.table, run.recipe.data, seed)[1]
    metrics = evaluate(fit.predictor, run.table, rows)[0][0].metrics
    keys = {"rows": "validation" if seed >= 100 else "test", "data": name, "variant": variant}
    if variant == "default":
        keys |= errors_kept(trainer, fit.predictor, pickle.loads(warmup.file.read_bytes()).state)
    return keys | metrics | {"seed": seed, "epoch": fit.score.epoch, "log": fit.log}


def report(folder):
    runs = pd.DataFrame(json.loads(file.read_text()) for file in sorted(folder.glob("*.json")))
    runs[["balanced_accuracy", "eo_mean", "worst_group_accuracy"]] *= 100
    both = ["mean", "sem"]
    columns = {"balanced_accuracy": both, "eo_mean": both, "worst_group_accuracy": "mean"}
    table = runs.groupby(["rows", "data", "variant"]).agg(columns | {"epoch": list, "seed": list})
    print(table.round(1).to_string())
    if "recorded" in runs:
        print("Errors kept", runs.groupby("data")[["recorded", "screened"]].mean().round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="*", default=["utkface", "catdog"])
    parser.add_argument("--seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--variants", nargs="*", default=["default", "erm", "literal"])
    arguments = parser.parse_args()
    reuse_freed_memory()
    arguments.folder.mkdir(exist_ok=True)
    for job in itertools.product(arguments.sets, arguments.seeds, arguments.variants):
        if not (file := arguments.folder / ("-".join(map(str, job)) + ".json")).exists():
            file.write_text(json.dumps(measure(arguments.folder, *job)))
    report(arguments.folder)
