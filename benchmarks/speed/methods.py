"""Each method's training time, beside what its arithmetic alone would take.

The arithmetic is a sum of parts that hold none of the method's own loss or rule: plain fits of its
networks, passes over the training rows, refits of a head, and calls of a library's estimator.
Times are the processor's, on one core, which is what a run gets when `fairjax.main` trains several.
"""

import dataclasses
import functools
import os
import time

import numpy as np

from benchmarks.common import plan_of, trainer_of
from benchmarks.speed.timing import Ratio, cold, interleaved
from fairjax import influence
from fairjax.methods import METHODS
from fairjax.methods.boosting.grownet import GrowNet
from fairjax.methods.two_models.bpa import find_clusters
from fairjax.models import Linear

ADULT = {"name": "adult", "sensitive": ["sex"]}
least_times = functools.partial(interleaved, rounds=2, summary=min, clock=time.process_time)


def start(name):
    """A method's run, its trainer, and the splits with all their sensitive labels."""
    plan = plan_of(data=ADULT, methods=[name], seeds=[100])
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
        "vfair": {"network": 2},  # One forward pass and three backward.
        "arl": {"network": 1, "linear": 1},
        "grownet": {"ensemble": 1},
        "bpa_dynamic": {"network": 1, "k-means": len(fit.log) - 1},
        "fairmap": {},
    }.get(run.method, {"network": bool(fit.log)})
    return networks | {"pass": refreshes * (getattr(options, "refresh", None) == "exact")}


def measure(run, trainer, parts):
    apart = []

    def train():
        # The engine times first stages, passes and estimators apart from the fit that is returned.
        own = dataclasses.replace(trainer, other_seconds=[], clock=time.process_time)
        fit = METHODS[run.method].train(run.recipe.options, own.data, own)
        # FairMap's is a plain fit too, of a narrower table than ERM's.
        apart.append(sum(own.other_seconds) + fit.seconds * (run.method == "fairmap"))
        return fit

    fits = []
    first = cold(lambda: fits.append(train()), time.process_time)
    needs = {part: count for part, count in arithmetic(run, fits[0]).items() if count}
    seconds = least_times({part: parts[part] for part in needs} | {"method": train})
    floor = min(apart[2:]) + sum(count * seconds[part] for part, count in needs.items())
    return Ratio(f"`{run.method}`", "Adult", seconds["method"], {"Its arithmetic": floor}, first)


def ratios(wanted):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    parts = parts_of(*start("erm")[1:])
    for name in filter(wanted, METHODS):
        yield measure(*start(name)[:2], parts)
