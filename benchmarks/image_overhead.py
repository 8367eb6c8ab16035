"""What a refresh adds to an epoch of ResNet-18 on UTKFace.

python -m benchmarks.image_overhead
"""

import contextlib
import functools

import jax
import numpy as np

from benchmarks.common import interleaved, plan_of, trainer_of
from benchmarks.image_gains import CONFIG, SCREENED
from fairjax import weights
from fairjax.allocator import reuse_freed_memory
from fairjax.engine import Reweighting, programs
from fairjax.engine.fed_pass import FedPass
from fairjax.engine.fed_stepper import FedStepper

ROUNDS = 3


def jobs(stack):
    plan = plan_of(data=CONFIG.data, model=CONFIG.model, methods=["erm"], seeds=1)
    trainer, data = trainer_of(plan, plan.runs[0])
    rows = data.train.positions

    def stepper(refresh):
        rule = refresh and Reweighting(weights.update, weights.init(len(rows)), refresh=refresh)
        parts = (trainer.model, trainer.options, 0, plan.mesh, np.ones(len(rows)), rule)
        return FedStepper(data, *parts)

    found = {}
    for name in (None, "recorded", "exact"):
        one = stepper(name)
        launch = stack.enter_context(one.epochs(trainer.launcher, lambda state: None))
        found[f"{name or 'ERM'}: whole epoch"] = functools.partial(launch, one.initial, 2, 0)
        if name:
            found[f"{name}: refresh"] = functools.partial(one.refresh, one.initial, 0)
    model = one.predictor(one.initial.params, 0)
    parts = (model.network, model.params, model.buffers, data.features)
    forward = functools.partial(FedPass(programs.Network.apply, *parts), model.params)
    found["forward pass"] = lambda: forward(rows)
    found["forward pass, screened rows"] = lambda: forward(rows[: round(SCREENED * len(rows))])
    return {name: lambda job=job: jax.block_until_ready(job()) for name, job in found.items()}


if __name__ == "__main__":
    reuse_freed_memory()
    with contextlib.ExitStack() as stack:
        seconds = interleaved(jobs(stack), ROUNDS)
    epoch = seconds["ERM: whole epoch"]
    print("| | Seconds | Epoch with it / ERM's |")
    for name, took in seconds.items():
        print(f"| {name} | {took:.4g} | {took / epoch + ('epoch' not in name):.4f} |")
