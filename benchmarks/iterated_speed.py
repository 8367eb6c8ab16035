"""The time of `iffair_iterated` with logistic regression, beside ExponentiatedGradient's.

python -m benchmarks.iterated_speed [data set ...]

Ours includes the unweighted fit. The rival gets the faster of one thread and all.
"""

import functools
import sys

import threadpoolctl

from benchmarks.common import CORES, interleaved
from benchmarks.fairlearn_rivals import exponentiated_gradient
from benchmarks.search import first_calls, linear_search

OURS = "iffair_iterated"


def compare(name):
    cold, cached = first_calls(name, OURS)
    (fit, splits), _ = linear_search(name, OURS)
    pools = threadpoolctl.ThreadpoolController()

    def rival_with(threads):
        with pools.limit(limits=threads):
            exponentiated_gradient(splits)

    rivals = {threads: functools.partial(rival_with, threads) for threads in {1, CORES}}
    seconds = interleaved({OURS: fit} | rivals, rounds=3, pause=0.2)
    ours, rival = seconds.pop(OURS), min(seconds.values())
    times = f"{ours:.3f} | {rival:.2f} ({rival / ours:.1f}x) | {cached:.2f} | {cold:.2f}"
    print(f"| {name} | {times} |", flush=True)


if __name__ == "__main__":
    print("| Data | Warm, s | ExponentiatedGradient | First call, cached | First call |")
    for name in sys.argv[1:] or ["adult", "compas"]:
        compare(name)
