"""Times each method and each interface, beside its fastest peer or its floor.

    pip install ".[bench]" && python -m benchmarks.speed [SUITE ...] [--only TEXT ...]

Keep the machine idle. It prints the rows of a Markdown table as they are measured.
"""

import argparse
import compileall
import importlib
import multiprocessing
import os
from pathlib import Path

from benchmarks.speed import timing

SUITES = (
    *("interfaces", "training", "searches", "influence"),
    *("overhead", "methods", "resnet", "image_overhead", "scale"),
)


def run(name, only):
    suite = importlib.import_module(f"benchmarks.speed.{name}")
    if heading := getattr(suite, "HEADING", None):
        print(heading, flush=True)
    for row in suite.ratios(lambda case: not only or any(text in case for text in only)):
        print(row, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--only", nargs="+", metavar="TEXT", help="the cases whose name has any")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()!r}")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares a GPU.
    for package in ("fairjax", "benchmarks"):  # As pip would have.
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    print(timing.HEADING, flush=True)
    for name in arguments.suites or SUITES:
        # Suites differ in their cores, their allocator and what they have compiled. Forking is
        # safe, as this process has imported no library that starts threads.
        process = multiprocessing.get_context("fork").Process(
            target=run, args=(name, arguments.only)
        )
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The suite {name!r} failed.")
