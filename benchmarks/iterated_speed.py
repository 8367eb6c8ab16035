"""The time of `iffair_iterated` with logistic regression, beside ExponentiatedGradient's.

python -m benchmarks.iterated_speed [data set ...]

Ours includes the unweighted fit. The rival gets the faster of two solvers, with one thread or all.
"""

import itertools
import sys
import time

import threadpoolctl

from benchmarks.common import CORES, interleaved
from benchmarks.fairlearn_rivals import exponentiated_gradient
from benchmarks.search import first_calls, linear_search

OURS = "iffair_iterated"


def compare(name):
    cold, cached = first_calls(name, OURS)
    (fit, splits), _ = linear_search(name, OURS)
    pools = threadpoolctl.ThreadpoolController()

    def rival_seconds(way):
        solver, threads = way
        with pools.limit(limits=threads):
            began = time.perf_counter()
            exponentiated_gradient(splits, solver=solver)
            return time.perf_counter() - began

    best = min(itertools.product(("newton-cholesky", "lbfgs"), {1, CORES}), key=rival_seconds)
    jobs = {"ours": fit, "rival": lambda: rival_seconds(best)}
    ours, rival = interleaved(jobs, rounds=3, pause=0.2).values()
    times = f"{ours:.3f} | {rival:.2f} ({rival / ours:.1f}x) | {cached:.2f} | {cold:.2f}"
    print(f"| {name} | {times} |", flush=True)


if __name__ == "__main__":
    print("| Data | Warm, s | ExponentiatedGradient | First call, cached | First call |")
    for name in sys.argv[1:] or ["adult", "compas"]:
        compare(name)
