"""Peak memory and time of `predict` on ten million rows of 20 numbers and a category.

python -m benchmarks.predicting
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

ROWS, PART = 10_000_000, 100_000


def part():
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(size=PART).round(3) for i in range(20)}
    columns["region"] = rng.choice(["north", "south", "east", "west"], PART)
    return pa.table(columns | {"y": 1 * (columns["x0"] + rng.normal(size=PART) > 0)})


def command(*words):
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words[0]} failed.")
    took, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, {took:.1f} s ({cpu:.1f} s of CPU)"


if __name__ == "__main__":
    writers = {".csv": pyarrow.csv.CSVWriter, ".parquet": pyarrow.parquet.ParquetWriter}
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), part()
        pyarrow.csv.write_csv(rows[:5000], folder / "train.csv")
        data = f"--config.data={{path: {folder / 'train.csv'}, label: y}}"
        job = ("--config=table", data, "--config.methods=erm", "--config.seeds=1")
        command("fairjax.main", *job, "--workdir", folder / "w")
        for suffix, writer in writers.items():
            source, output = folder / f"new{suffix}", folder / f"scored{suffix}"
            with writer(source, rows.schema) as file:
                for _ in range(ROWS // PART):
                    file.write_table(rows)
            files = ("--input", source, "--output", output)
            print(suffix, command("fairjax.predict", "--workdir", folder / "w", *files), flush=True)
