"""A step of ResNet-18 beside PyTorch's, on whatever device JAX finds."""

import numpy as np

from benchmarks.speed.timing import Ratio, interleaved
from fairjax.allocator import reuse_freed_memory
from fairjax.data import Rows, Splits, pixel_scaling
from fairjax.engine import TrainOptions, make_mesh, replicate
from fairjax.engine.fed_stepper import FedStepper
from fairjax.engine.mesh import on_cpu
from fairjax.models import ResNet18


def our_epoch(images, labels, model, batch_size, mesh):
    """The engine's own steps, with the random crops that the rival is let off."""
    rows = Rows(np.arange(len(labels), dtype=np.int32), labels, {})
    data = Splits(replicate(images, mesh), pixel_scaling(), 2, rows, rows, "crop_flip")
    options = TrainOptions(batch_size=batch_size, weight_decay=1e-4)
    stepper = FedStepper(data, model, options, 0, mesh, np.ones(len(labels)), None)
    steps = stepper.compile_steps()
    return lambda: sum(1 for _ in steps(stepper.initial, 1))


def compare(side, batch_size, mesh):
    from benchmarks.speed.resnet_rival import make_epoch

    rng, count = np.random.default_rng(0), batch_size * (2 if on_cpu(mesh) else 50)
    images = rng.integers(0, 256, (count, side, side, 3), np.uint8)
    labels = np.arange(count, dtype=np.int32) % 2
    for precision in ("float32", "bfloat16"):
        model, low = ResNet18(precision=precision), precision == "bfloat16"
        jobs = {"fairjax": our_epoch(images, labels, model, batch_size, mesh)}
        # On a CPU, compiling takes minutes and gains nothing.
        for compiled in {False, not on_cpu(mesh)}:
            name = "PyTorch, compiled" if compiled else "PyTorch, eager"
            jobs[name] = make_epoch(images, labels, 1, batch_size, bfloat16=low, compiled=compiled)
        seconds = interleaved(jobs, rounds=3, pause=0.1)
        each = {name: took * batch_size / count for name, took in seconds.items()}
        job, input = (
            f"ResNet-18 step, {precision}",
            f"{batch_size} images of {side} px",
        )
        yield Ratio(job, input, each.pop("fairjax"), each)


def ratios(wanted):
    reuse_freed_memory()  # For both sides.
    mesh = make_mesh()
    cases = [(64, 128), (224, 16)] if on_cpu(mesh) else [(64, 256), (224, 256)]
    for side, batch_size in cases:
        if wanted(f"{side} px"):
            yield from compare(side, batch_size, mesh)
