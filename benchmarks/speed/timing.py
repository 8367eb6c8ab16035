"""How jobs are timed, and the row that reports them."""

import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

CORES = os.process_cpu_count()
HEADING = (
    "| Job | Input | Seconds | Beside | Its seconds | Ratio | Cold seconds | Cold ratio |\n"
    "|---|---|--:|---|--:|--:|--:|--:|"
)


class Ratio(NamedTuple):
    """Above 1, fairjax is faster than the fastest of the `others`."""

    job: str
    input: str
    seconds: float
    others: dict[str, float]
    cold: float | None = None  # With nothing compiled, in memory or on disk.

    def __str__(self):
        other, theirs = min(self.others.items(), key=lambda item: item[1])
        warm = (_short(self.seconds), other, _short(theirs), f"{theirs / self.seconds:.2f}")
        cold = (_short(self.cold), f"{theirs / self.cold:.2f}") if self.cold else ("", "")
        return row(self.job, self.input, *warm, *cold)


def row(*cells):
    return f"| {' | '.join(cells)} |"


def _short(seconds):
    return f"{seconds:#.3g}".rstrip(".")


def interleaved(
    jobs, rounds, pause=0, summary=statistics.median, clock=time.perf_counter, warm_up=True
):
    """The `summary` of each job's seconds. Taking turns spreads the noise.

    A `pause` before each lets the threads of the last job stop spinning.
    """
    seconds = {name: [] for name in jobs}
    for number in range(warm_up + rounds):
        for name in list(jobs)[:: 1 if number % 2 else -1]:
            time.sleep(pause)
            seconds[name].append(once(jobs[name], clock))
    return {name: summary(times[warm_up:]) for name, times in seconds.items()}


def once(job, clock=time.perf_counter):
    began = clock()
    job()
    return clock() - began


def cold(job, clock=time.perf_counter):
    """The seconds of a call that has to trace and compile all that it runs."""
    import jax

    from fairjax.engine import launcher

    jax.clear_caches()
    earlier, launcher._compiled = launcher._compiled, {}
    seconds = once(job, clock)
    launcher._compiled |= earlier
    return seconds


def python(*arguments, **environment):
    """Runs a process, and returns its peak memory in bytes. That is never below this one's."""
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{errors}")
    return usage.ru_maxrss * 1024  # Linux counts in KiB.
