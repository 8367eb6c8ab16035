"""Each method's training time as a multiple of ERM's, beside what its arithmetic alone would take.

taskset -c 0 python -m benchmarks.methods [adult | frozen | pixels] [METHOD ...]

The arithmetic is a sum of parts that hold none of the method's own loss or rule: plain fits of its
networks, passes over the training rows, refits of a head, and calls of a library's estimator.
Times are the processor's, on one core, which is what a run gets when `fairjax.main` trains several.
"""

import dataclasses
import functools
import sys
import time

import numpy as np

from benchmarks.common import interleaved, plan_of, trainer_of
from fairjax import influence
from fairjax.allocator import reuse_freed_memory
from fairjax.errors import InputError
from fairjax.methods import METHODS
from fairjax.methods.boosting.grownet import GrowNet
from fairjax.methods.two_models.bpa import find_clusters
from fairjax.models import Linear

CASES = {
    "adult": {"data": {"name": "adult", "sensitive": ["sex"]}},
    "frozen": {"data": {"name": "utkface", "frozen": True, "image_size": 128}},
    "pixels": {"data": {"name": "colored_digits"}, "model": "cnn", "train": {"epochs": 6}},
}
least_times = functools.partial(interleaved, rounds=3, summary=min, clock=time.process_time)


def start(case, name):
    """A method's run, its trainer, and the splits with all their sensitive labels."""
    plan = plan_of(**CASES[case], methods=[name], seeds=[100])
    return plan.runs[0], *trainer_of(plan, plan.runs[0])


def parts_of(trainer, splits):
    """Jobs that time the parts, on ERM's trainer."""
    model, head = trainer.fit().predictor, trainer.fit_head()
    train, validation = splits.train, splits.validation
    (groups,) = validation.sensitive.values()
    targets = influence.Targets.of("dp", head.initial.logits[:, 0], validation.labels, groups.codes)
    most_rows = np.random.default_rng(0).random(len(train.labels)) > 0.05
    return {
        "network": trainer.fit,
        "linear": lambda: trainer.using(model=Linear()).fit(),
        "ensemble": lambda: trainer.using(model=GrowNet()).fit(),
        "pass": lambda: trainer.score(model, trainer.data.train),
        "k-means": lambda: find_clusters(trainer, model, 4),
        "network and head": trainer.fit_head,
        "refit": lambda: head.refit([most_rows], [head.initial.coefficients]),
        "influence": lambda: head.influences(targets, "validation", "auto"),
    }


def arithmetic(run, fit):
    """How many of each part a method needs, beside its first stage and its estimators."""
    options = run.recipe.options
    if fit.search:
        refits = sum("removed_weight" in candidate for candidate in fit.search.candidates) - 1
        return {"network and head": 1, "influence": 1, "refit": refits}
    if run.method == "label_bias":
        return {"network and head": 1, "refit": options.rounds - 1}
    refreshes = sum("refresh_error_share" in entry for entry in fit.log)
    networks = {
        "lff": {"network": 2},
        "dfa": {"network": 2},
        "arl": {"network": 1, "linear": 1},
        "grownet": {"ensemble": 1},
        "bpa_dynamic": {"network": 1, "k-means": len(fit.log) - 1},
        "fairmap": {},
    }.get(run.method, {"network": bool(fit.log)})
    return networks | {"pass": refreshes * (getattr(options, "refresh", None) == "exact")}


def measure(run, trainer, parts):
    """The method's time and that of its arithmetic, as multiples of ERM's in the same turns."""
    apart = []

    def train():
        # The engine times first stages, passes and estimators apart from the fit that is returned.
        own = dataclasses.replace(trainer, other_seconds=[], clock=time.process_time)
        fit = METHODS[run.method].train(run.recipe.options, own.data, own)
        # FairMap's is a plain fit too, of a narrower table than ERM's.
        apart.append(sum(own.other_seconds) + fit.seconds * (run.method == "fairmap"))
        return fit

    needs = {part: count for part, count in arithmetic(run, train()).items() if count}
    jobs = {part: parts[part] for part in ("network", *needs)} | {"method": train}
    seconds = least_times(jobs)
    floor = min(apart[2:]) + sum(count * seconds[part] for part, count in needs.items())
    return seconds["method"] / seconds["network"], floor / seconds["network"]


def compare(case, names):
    parts = parts_of(*start(case, "erm")[1:])
    erm = least_times({"erm": parts["network"]})["erm"]
    print(f"{case}: ERM takes {erm:.3g} s\n| Method | Time / ERM's | Arithmetic / ERM's | Ratio |")
    for name in names:
        try:
            run, trainer, _ = start(case, name)
            taken, floor = measure(run, trainer, parts)
        except (InputError, influence.SolveError):
            continue  # The method does not take such data.
        print(f"| `{name}` | {taken:.2f} | {floor:.2f} | {taken / floor:.2f} |", flush=True)


if __name__ == "__main__":
    cases = [word for word in sys.argv[1:] if word in CASES] or list(CASES)
    if "pixels" in cases:
        reuse_freed_memory()
    for case in cases:
        compare(case, [word for word in sys.argv[1:] if word not in CASES] or METHODS)
