"""Whole searches with logistic regression, beside scikit-learn with HiGHS, and fairlearn."""

import functools
import itertools
import math

import numpy as np
import threadpoolctl

from benchmarks.common import plan_of, prepare
from benchmarks.fairlearn_rivals import exponentiated_gradient
from benchmarks.speed import search_rival
from benchmarks.speed.timing import CORES, Ratio, cold, interleaved
from fairjax.data import DATA_SETS


def linear_search(name, method):
    """What `prepare` gives for one run, and that run."""
    data = {"name": name, "sensitive": DATA_SETS[name]().sensitive[0], "sensitive_as_input": True}
    plan = plan_of(data=data, methods=[method], model="linear", train={"threshold": 0.5}, seeds=1)
    return prepare(plan, plan.runs[0]), plan.runs[0]


def same_search(run, splits):
    scaled = np.nan_to_num(
        (np.asarray(splits.features) - splits.scaling.shift) * splits.scaling.scale
    )
    train, validation = splits.train, splits.validation.about(run.id.attribute)
    job = (scaled[train.positions], train.labels, scaled[validation.positions], validation)
    return functools.partial(search_rival.search, run.recipe.options, *job)


def compare(name, method):
    """Ours includes the unweighted fit. The rival gets the faster of one thread and all."""
    (fit, splits), run = linear_search(name.lower(), method)
    first, pools = cold(fit), threadpoolctl.ThreadpoolController()
    if method == "iffair_iterated":
        peer, rival = "`ExponentiatedGradient`", functools.partial(exponentiated_gradient, splits)
    else:
        peer, rival, search = "scikit-learn and HiGHS", same_search(run, splits), fit().search
        if not math.isclose(ours := search.cost(search.standing), theirs := rival(), rel_tol=0.05):
            raise RuntimeError(f"The searches end apart, with scores of {ours} and {theirs}.")

    def with_threads(threads):
        with pools.limit(limits=threads):
            rival()

    rivals = {threads: functools.partial(with_threads, threads) for threads in {1, CORES}}
    rounds = 1 if (name, method) == ("Adult", "iffair_iterated") else 5
    seconds = interleaved({method: fit} | rivals, rounds, pause=0.2, warm_up=rounds > 1)
    ours = seconds.pop(method)
    return Ratio(f"`{method}`, linear", name, ours, {peer: min(seconds.values())}, first)


def ratios(wanted):
    methods = ("iffair_diverse", "iffair_uniform", "iffair_iterated")
    for method, name in itertools.product(methods, ("Adult", "COMPAS")):
        if wanted(f"{method} {name}"):
            yield compare(name, method)
