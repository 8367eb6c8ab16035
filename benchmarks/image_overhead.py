"""What a refresh adds to an epoch of ResNet-18 on UTKFace.

python -m benchmarks.image_overhead
"""

import collections
import contextlib
import functools
import threading
import time

import jax
import numpy as np

from benchmarks.common import interleaved, plan_of, trainer_of
from benchmarks.image_gains import CONFIG, SCREENED
from fairjax import weights
from fairjax.allocator import reuse_freed_memory
from fairjax.engine import Reweighting, programs
from fairjax.engine.image_pass import ImagePass
from fairjax.engine.image_stepper import ImageStepper

ROUNDS = 3


class Turns:
    """Runs whole epochs on threads that take turns after every step, and so share any noise."""

    def __init__(self):
        self.seconds, self._batons = collections.Counter(), collections.deque()
        self._own = threading.local()

    def run(self, jobs):
        threads = [threading.Thread(target=self._work, args=job) for job in jobs.items()]
        self._batons.extend(threading.Semaphore(0) for _ in jobs)
        self._unclaimed = list(self._batons)
        for thread in threads:
            thread.start()
        self._batons[0].release()
        for thread in threads:
            thread.join()

    def pause(self, _):
        self._stop()
        self._batons.rotate(-1)
        self._batons[0].release()
        self._wait()

    def _work(self, name, job):
        self._own.name, self._own.baton = name, self._unclaimed.pop()
        self._wait()
        job()
        self._stop()
        self._batons.popleft()
        if self._batons:
            self._batons[0].release()

    def _wait(self):
        self._own.baton.acquire()
        self._began = time.perf_counter()

    def _stop(self):
        jax.block_until_ready(jax.live_arrays())  # The next step has been launched already.
        self.seconds[self._own.name] += time.perf_counter() - self._began


def jobs(stack, pause):
    plan = plan_of(data=CONFIG.data, model=CONFIG.model, methods=["erm"], seeds=1)
    trainer, data = trainer_of(plan, plan.runs[0])
    rows = data.train.positions

    def stepper(refresh):
        rule = refresh and Reweighting(weights.update, weights.init(len(rows)), refresh=refresh)
        parts = (trainer.model, trainer.options, 0, plan.mesh, np.ones(len(rows)), rule)
        return ImageStepper(data, *parts)

    found = {}
    for name in (None, "recorded", "exact"):
        one = stepper(name)
        launch = stack.enter_context(one.epochs(trainer.launcher, pause))
        found[f"{name or 'ERM'}: whole epoch"] = functools.partial(launch, one.initial, 2, 0)
        if name:
            found[f"{name}: refresh"] = functools.partial(one.refresh, one.initial, 0)
    model = one.predictor(one.initial.params, 0)
    parts = (model.network, model.params, model.buffers, data.features)
    forward = functools.partial(ImagePass(programs.Network.apply, *parts), model.params)
    found["forward pass"] = lambda: forward(rows)
    found["forward pass, screened rows"] = lambda: forward(rows[: round(SCREENED * len(rows))])
    return {name: lambda job=job: jax.block_until_ready(job()) for name, job in found.items()}


if __name__ == "__main__":
    reuse_freed_memory()
    with contextlib.ExitStack() as stack:
        turns = Turns()
        parts = jobs(stack, turns.pause)
        epochs = {name: parts.pop(name) for name in list(parts) if "epoch" in name}
        seconds = interleaved(parts, ROUNDS)
        for _ in range(2):
            turns.run(epochs)
        seconds |= {name: total / 2 for name, total in turns.seconds.items()}
    epoch = seconds["ERM: whole epoch"]
    print("| | Seconds | Epoch with it / ERM's |")
    for name, took in seconds.items():
        print(f"| {name} | {took:.4g} | {took / epoch + ('epoch' not in name):.4f} |")
