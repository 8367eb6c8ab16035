"""A whole IFFair search with logistic regression, beside scikit-learn with NumPy and HiGHS.

pip install ".[bench]" && python -m benchmarks.search [data set ...]
"""

import functools
import multiprocessing
import sys
import tempfile
import time

import jax
import numpy as np
import threadpoolctl

from benchmarks import search_rival
from benchmarks.common import CORES, interleaved, plan_of, prepare
from fairjax.data import DATA_SETS


def linear_search(name, method):
    """What `prepare` gives for one run, and that run."""
    data = {"name": name, "sensitive": DATA_SETS[name]().sensitive[0], "sensitive_as_input": True}
    plan = plan_of(data=data, methods=[method], model="linear", train={"threshold": 0.5}, seeds=1)
    return prepare(plan, plan.runs[0]), plan.runs[0]


def contenders(name, method):
    (fit, splits), run = linear_search(name, method)
    scaled = np.nan_to_num(
        (np.asarray(splits.features) - splits.scaling.shift) * splits.scaling.scale
    )
    train, validation = splits.train, splits.validation.about(run.id.attribute)
    job = (scaled[train.positions], train.labels, scaled[validation.positions], validation)
    pools = threadpoolctl.ThreadpoolController()

    def rival(threads):
        with pools.limit(limits=threads):
            return search_rival.search(run.recipe.options, *job)

    rivals = {threads: functools.partial(rival, threads) for threads in {1, CORES}}
    return {"fairjax": lambda: (search := fit().search).cost(search.standing)} | rivals


def first_call(name, method, cache):
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    (job, _), began = linear_search(name, method)[0], time.perf_counter()
    job()
    return time.perf_counter() - began


def first_calls(name, method):
    """In a new process: with an empty compilation cache, and then with a full one."""
    new_processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with tempfile.TemporaryDirectory() as cache, new_processes as pool:
        return [pool.apply(first_call, [name, method, cache]) for _ in range(2)]


def compare(name, method):
    cold, cached = first_calls(name, method)
    jobs = contenders(name, method)
    seconds = interleaved(jobs, rounds=9, pause=0.2)
    ours, rival = seconds.pop("fairjax"), min(seconds.values())
    times = f"{ours:.3f} | {rival:.3f} ({rival / ours:.1f}x) | {cached:.2f} | {cold:.2f}"
    print(f"| {name} | {method} | {times} | {jobs['fairjax']():.2f}, {jobs[1]():.2f} |", flush=True)


if __name__ == "__main__":
    print("| Data | Method | Warm, s | Rival | First call, cached | First call | Fairness scores |")
    for name in sys.argv[1:] or ["adult", "compas"]:
        for method in ("iffair_diverse", "iffair_uniform"):
            compare(name, method)
