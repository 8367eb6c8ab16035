"""One model's training time once compiled, beside PyTorch and scikit-learn.

pip install ".[bench]" && python -m benchmarks.training
"""

import functools
import tempfile
from pathlib import Path

import numpy as np
import threadpoolctl
import torch

from benchmarks.common import CORES, interleaved, plan_of, prepare, write_large_table
from benchmarks.rivals import RIVALS


def with_threads(threads, fit, *arguments):
    torch.set_num_threads(threads)
    with THREAD_POOLS.limit(limits=threads, user_api="blas"):
        return fit(*arguments)


def compare(name, data, hidden, batch_size, epochs, rounds):
    train = {"epochs": epochs, "batch_size": batch_size}
    plan = plan_of(data=data, methods=["erm"], model={"hidden": hidden}, train=train, seeds=1)
    fit, splits = prepare(plan, plan.runs[0])
    scaled = (np.asarray(splits.features) - splits.scaling.shift) * splits.scaling.scale
    seen = [(scaled[rows.positions], rows.labels) for rows in (splits.train, splits.validation)]
    # Rivals end by predicting their third split, and fairjax's fit does not: so it is one batch.
    job = ([*seen, tuple(part[:128] for part in seen[1])], hidden, batch_size, epochs, 1e-3)
    jobs = {
        (rival, threads): functools.partial(with_threads, threads, RIVALS[rival], *job)
        for rival in RIVALS
        for threads in {1, CORES}
    }
    seconds = interleaved({"fairjax": fit} | jobs, rounds)
    ours = seconds["fairjax"]
    cells = [f"{1e3 * ours / epochs:.3g}"]
    for rival in RIVALS:
        best = min(seconds[rival, 1], seconds[rival, CORES])
        cells.append(f"{1e3 * best / epochs:.3g} ({best / ours:.1f}x)")
    print(f"| {name} | {list(hidden)}, {batch_size} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    THREAD_POOLS = threadpoolctl.ThreadpoolController()
    print("Milliseconds an epoch, each rival at its best number of threads.")
    print("| Data | Hidden, batch | fairjax |", " | ".join(RIVALS), "|")
    with tempfile.TemporaryDirectory() as folder:
        million = write_large_table(Path(folder, "million.parquet"))
        compare("COMPAS", "compas", (64,), 128, epochs=30, rounds=9)
        compare("Adult", "adult", (64,), 128, epochs=10, rounds=7)
        compare("A million rows", million, (64,), 128, epochs=3, rounds=3)
        compare("COMPAS", "compas", (512, 512), 1024, epochs=10, rounds=3)
        compare("Adult", "adult", (512, 512), 1024, epochs=3, rounds=3)
        compare("A million rows", million, (512, 512), 1024, epochs=1, rounds=1)
