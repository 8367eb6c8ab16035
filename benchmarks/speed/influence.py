"""The influence of every Adult training row on the validation loss, beside pyDVL.

pyDVL needs an environment of its own, and the suite is skipped without one:

    python3.11 -m venv pydvl && pydvl/bin/pip install "pydvl[influence]==0.10.0" torch==2.13.0
    PYDVL_PYTHON=pydvl/bin/python python -m benchmarks.speed influence
"""

import functools
import os
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks.common import plan_of, trainer_of
from benchmarks.speed.timing import Ratio, cold, interleaved
from fairjax import influence
from fairjax.weights import cross_entropy


def loss(theta, batch):
    return cross_entropy((batch[0] @ theta)[:, None], batch[1])


def total_loss(rows, theta):
    return loss(theta, rows).sum()


def compare(python, folder):
    plan = plan_of(data="adult", methods=["erm"], model="linear", train={"head_intercept": False})
    trainer, splits = trainer_of(plan, plan.runs[0])
    head = trainer.fit_head()
    scaled = (np.asarray(splits.features) - splits.scaling.shift) * splits.scaling.scale
    train, other = [(scaled[r.positions], r.labels) for r in (splits.train, splits.validation)]
    theta, ones = head.initial.coefficients[0, :-1], np.ones((1, len(other[1])), np.float32)
    arrays = dict(
        zip(("x", "y", "other_x", "other_y", "theta"), (*train, *other, theta), strict=True)
    )
    np.savez(folder / "problem.npz", **{name: array.astype("f") for name, array in arrays.items()})

    script = [Path(__file__).with_name("pydvl_rival.py"), folder / "problem.npz", folder / "s.npy"]
    rival = subprocess.Popen(
        [python, *script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    rival.stdout.readline()

    def pydvl(way, batch_size):
        print(way, batch_size, file=rival.stdin, flush=True)
        rival.stdout.readline()
        return np.load(folder / "s.npy")

    targets, any_target = (
        influence.Targets(ones, 0 * ones),
        jax.tree_util.Partial(total_loss, other),
    )
    jobs = {
        "Influence scores, a head": lambda: np.asarray(
            head.influences(targets, "validation", "auto").scores
        ),
        "Influence scores, any loss": lambda: np.asarray(
            influence.influences(loss, theta, train, any_target, l2=1.0).scores
        ),
    }
    first = {name: cold(job) for name, job in jobs.items()}
    ways = {"factors": "pyDVL, factors summed first", "pairs": "pyDVL, all pairs"}
    sizes = (2048, 8192, 32768)
    jobs |= {(way, size): functools.partial(pydvl, way, size) for way in ways for size in sizes}
    scores = np.array([job().ravel() for job in jobs.values()])
    if np.linalg.norm(scores - scores[0], axis=1).max() > 1e-4 * np.linalg.norm(scores[0]):
        raise RuntimeError("The scores differ.")
    seconds = interleaved(jobs, rounds=3, pause=0.2, warm_up=False)
    rival.communicate()
    theirs = {peer: min(seconds[way, size] for size in sizes) for way, peer in ways.items()}
    return [Ratio(name, "Adult", seconds[name], theirs, first[name]) for name in first]


def ratios(wanted):
    if (python := os.environ.get("PYDVL_PYTHON")) and wanted("Adult"):
        with tempfile.TemporaryDirectory() as folder:
            yield from compare(python, Path(folder))
