"""What `dynamic` adds to ERM with ResNet-18 on UTKFace, if it is there."""

import os

import jax
import numpy as np

from benchmarks.common import plan_of, trainer_of
from benchmarks.speed.timing import Ratio, interleaved
from fairjax import experiment, weights
from fairjax.allocator import reuse_freed_memory
from fairjax.engine import Reweighting
from fairjax.engine.fed_stepper import FedStepper


def ratios(wanted):
    if not (os.environ.get("FAIRJAX_DATA_DIR") and wanted("UTKFace")):
        return
    reuse_freed_memory()
    config = experiment.load_config("papers/dynamic_images")
    plan = plan_of(data=config.data, model=config.model, methods=["erm"], seeds=1)
    trainer, data = trainer_of(plan, plan.runs[0])
    rows = len(data.train.positions)

    def refresh_job(refresh):
        rule = Reweighting(weights.update, weights.init(rows), refresh=refresh)
        one = FedStepper(data, trainer.model, trainer.options, 0, plan.mesh, np.ones(rows), rule)
        return lambda: jax.block_until_ready(one.refresh(one.initial, 0))

    # Both run the very steps that ERM does, so a refresh is all that they add. Whole epochs vary
    # by more than that.
    refreshes = interleaved({name: refresh_job(name) for name in ("recorded", "exact")}, rounds=1)
    epoch = trainer.using(epochs=1).fit().seconds
    for name, seconds in refreshes.items():
        yield Ratio(f"`dynamic`, `{name}`, an epoch", "UTKFace", epoch + seconds, {"`erm`": epoch})
