"""Time, memory and disk of the commands as each size grows tenfold."""

import json
import multiprocessing
import tempfile
import time
from pathlib import Path

from benchmarks.speed.tables import Shape
from benchmarks.speed.timing import python, row

HEADING = "\n| Job | Change | Seconds | Peak memory, GB | Disk, MB |\n|---|---|--:|--:|--:|"
USUAL = {"rows": 100_000, "numbers": 50, "seeds": 2, "epochs": 30}
METHODS = (["erm", "dynamic"], ["dynamic_budget", "iffair_iterated", "iffair_diverse"])


def write(file, shape):
    # In another process, because a child's peak memory starts from its parent's.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(shape.write, [file])


def measure(job, change, output, *arguments):
    began = time.perf_counter()
    peak = python("-m", *arguments)
    took = time.perf_counter() - began
    disk = sum(file.stat().st_size for file in [output, *output.rglob("*")] if file.is_file())
    return row(job, change, f"{took:.1f}", f"{peak / 1e9:.2f}", f"{disk / 1e6:.1f}")


def grown(folder, key):
    sizes, change = USUAL | ({key: 10 * USUAL[key]} if key else {}), f"10x {key}" if key else ""
    file, scored = folder / "table.csv", folder / "scored.csv"
    config = {"data": write(file, Shape(sizes["rows"], sizes["numbers"])), "seeds": sizes["seeds"]}
    config |= {"train": {"epochs": sizes["epochs"]}}
    of_table = key not in ("seeds", "epochs")
    for methods in METHODS[: 1 + of_table]:
        workdir, path = folder / methods[0], folder / "config.yaml"
        path.write_text(json.dumps(config | {"methods": methods}))
        job = f"`main`: {', '.join(f'`{name}`' for name in methods)}"
        yield measure(job, change, workdir, "fairjax.main", "--config", path, "--workdir", workdir)
    if of_table:
        model = ("--workdir", folder / "erm", "--method", "erm")
        files = ("--input", file, "--output", scored)
        yield measure("`predict`", change, scored, "fairjax.predict", *model, *files)
        columns = ("--label", "y", "--sensitive", "group", "--output", out := folder / "audit.csv")
        yield measure("`audit`", change, out, "fairjax.audit", "--input", scored, *columns)


def ratios(wanted):
    for key in filter(wanted, ["", *USUAL]):
        with tempfile.TemporaryDirectory() as folder:
            yield from grown(Path(folder), key)
