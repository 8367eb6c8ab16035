"""Peak memory of an epoch on images that are streamed, and whether a killed one resumes exactly.

python -m benchmarks.streaming
"""

import hashlib
import itertools
import multiprocessing
import os
import resource
import signal
import tempfile
from pathlib import Path

import numpy as np

from fairjax import allocator, engine
from fairjax.data import ImageStore, Rows, Splits, pixel_scaling
from fairjax.data.images.store import PIXELS
from fairjax.models import Cnn

SIDE, BUDGET = 32, 30_000  # Images: about 0.1 GB.


def train(folder, count, *, resident=False, killed_at=None):
    allocator.reuse_freed_memory()
    mesh, store = engine.make_mesh(), ImageStore.open(folder, 10 * BUDGET, SIDE)
    store = store.select(np.arange(count))
    positions, steps = np.arange(count, dtype=np.int32), itertools.count()
    validation, rows = (Rows(part, part % 2, {}) for part in np.split(positions, [1000]))
    images = engine.replicate(store.load(), mesh) if resident else store
    data = Splits(images, pixel_scaling(), 2, rows, validation, "crop_flip")
    options = engine.TrainOptions(epochs=1)

    def on_step():
        if next(steps) == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)

    fit = engine.Trainer(
        *(data, Cnn(channels=[4]), options, engine.Judge(options, data.class_shares, validation)),
        *(0, engine.Launcher(mesh), engine.Checkpoints(folder / f"{count}-{resident}", 2)),
        on_step=on_step,
    ).fit()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    model = hashlib.sha256(b"".join(map(np.ndarray.tobytes, fit.predictor.arrays().values())))
    cells = (f"{store.nbytes / 1e9:.2f}", "resident" if resident else "streamed", next(steps))
    print("|", *(f"{cell} |" for cell in cells), f"{peak:.2f} | {model.hexdigest()[:12]} |")


def in_a_new_process(*args, **options):
    process = multiprocessing.get_context("spawn").Process(target=train, args=args, kwargs=options)
    process.start()
    process.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        with (folder / PIXELS).open("wb") as file:
            for _ in range(10):
                file.write(rng.bytes(BUDGET * SIDE * SIDE * 3))
        print("| Images, GB | | Steps in this process | Peak memory, GB | Hash of the model |")
        in_a_new_process(folder, BUDGET)
        in_a_new_process(folder, 3 * BUDGET)
        in_a_new_process(folder, 10 * BUDGET, killed_at=1000)
        in_a_new_process(folder, 10 * BUDGET)
        in_a_new_process(folder, 10 * BUDGET, resident=True)
