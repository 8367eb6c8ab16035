"""One model's epochs once compiled, beside PyTorch and scikit-learn."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse
import threadpoolctl
import torch

from benchmarks.common import plan_of, prepare
from benchmarks.speed.rivals import RIVALS
from benchmarks.speed.tables import SHAPES
from benchmarks.speed.timing import CORES, Ratio, interleaved

_ROWS_IN_ALL = 300_000  # Over the epochs of one timed fit.


def with_threads(pools, threads, fit, *arguments):
    torch.set_num_threads(threads)
    with pools.limit(limits=threads, user_api="blas"):
        return fit(*arguments)


def compare(name, data, batch_size=128, hidden=(64,), rows_in_all=_ROWS_IN_ALL):
    def start(epochs):
        train = {"epochs": epochs, "batch_size": batch_size}
        plan = plan_of(data=data, methods=["erm"], model={"hidden": hidden}, train=train, seeds=1)
        return prepare(plan, plan.runs[0])

    epochs = min(max(rows_in_all // len(start(1)[1].train.labels), 3), 30)
    fit, splits = start(epochs)
    scaled = (np.asarray(splits.features) - splits.scaling.shift) * splits.scaling.scale
    seen = [(scaled[rows.positions], rows.labels) for rows in (splits.train, splits.validation)]
    # Rivals end by predicting their third split, and fairjax's fit does not: so it is one batch.
    seen.append(tuple(part[:128] for part in seen[1]))
    inputs = dict.fromkeys(RIVALS, seen)
    if np.mean(scaled != 0) < 0.05:
        inputs["scikit-learn"] = [(scipy.sparse.csr_array(x), y) for x, y in seen]
    call = functools.partial(with_threads, threadpoolctl.ThreadpoolController())
    jobs = {
        (rival, threads): functools.partial(
            call, threads, RIVALS[rival], inputs[rival], hidden, batch_size, epochs, 1e-3
        )
        for rival in RIVALS
        for threads in {1, CORES}
    }
    seconds = interleaved({"fairjax": fit} | jobs, rounds=3)
    best = {rival: min(seconds[rival, 1], seconds[rival, CORES]) / epochs for rival in RIVALS}
    return Ratio(f"An epoch, hidden {list(hidden)}", name, seconds["fairjax"] / epochs, best)


def ratios(wanted):
    for name in filter(wanted, ("COMPAS", "Adult")):
        yield compare(name, name.lower())
        yield compare(f"{name}, batch 1,024", name.lower(), 1024, (512, 512), rows_in_all=0)
    for name in filter(wanted, [name for name in SHAPES if name not in ("Small", "Groups")]):
        shape = SHAPES[name]
        with tempfile.TemporaryDirectory() as folder:
            data = shape.write(Path(folder, "table.parquet"))
            few = name in ("Wide", "Categories", "Tiny batches")
            yield compare(name, data, shape.batch_size, rows_in_all=0 if few else _ROWS_IN_ALL)
