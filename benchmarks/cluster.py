"""Memory and traffic of a job of two processes that streams a table, on Linux.

python -m benchmarks.cluster
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import yaml

from benchmarks.speed.tables import Shape

EPOCHS, FEATURES = 3, 40
LAUNCHER = Path(__file__).parents[1] / "launch/local.py"


def watch(command, **environment):
    """The most memory of any one process, without mapped files; and all bytes sent on loopback."""
    sent, peak = psutil.net_io_counters(pernic=True)["lo"].bytes_sent, 0
    job = psutil.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    while job.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for memory in (one.memory_info() for one in (job, *job.children())):
                peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.02)
    if job.returncode:
        raise SystemExit("The command failed.")
    return peak, psutil.net_io_counters(pernic=True)["lo"].bytes_sent - sent


def measure(folder, rows):
    config = {
        "data": Shape(rows, FEATURES).write(folder / "table.parquet"),
        "methods": [{"name": "dynamic", "warmup": 1, "refresh": "recorded"}],
        "train": {"epochs": EPOCHS, "batch_size": 8192},
        "seeds": 1,
    }
    (folder / "my.yaml").write_text(yaml.safe_dump(config))
    job = ["--config", folder / "my.yaml", "--workdir", folder / "w", "--data-memory=0"]
    cache = {"FAIRJAX_CACHE_DIR": str(folder / "cache")}
    preparing, _ = watch([sys.executable, "-m", "fairjax.main", *job, "--prepare"], **cache)
    training, sent = watch([sys.executable, LAUNCHER, "--", *job, "--offline"], **cache)
    print(
        f"{rows:,} rows: preparing {preparing / 1e9:.2f} GB; each process {training / 1e9:.2f} GB, "
        f"and sends {sent / 2 / EPOCHS / 1e6:.1f} MB an epoch",
        flush=True,
    )


if __name__ == "__main__":
    for rows in (2_000_000, 6_000_000):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), rows)
