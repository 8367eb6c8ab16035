"""Runs one job as several processes on this machine, joined over loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import common


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def supervise(commands: list[list[str]], grace: int) -> int:
    """Runs the commands together, and returns the status of the first that fails."""
    processes: list[subprocess.Popen] = []
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))

    def ignore_interrupts() -> None:
        # A terminal sends Ctrl-C to every process. They should save, as they do on SIGTERM.
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    status, deadline, forwarded = 0, float("inf"), False
    try:
        for command in commands:
            processes.append(subprocess.Popen(command, preexec_fn=ignore_interrupts))
        while True:
            codes = [process.poll() for process in processes]
            if not status and (code := next(filter(None, codes), 0)):
                # Its peers cannot train or save without it, but they may have an error to print.
                status, deadline = common.shell_status(code), time.monotonic() + grace
                if code < 0:
                    print(f"Process {codes.index(code)} died of signal {-code}.", file=sys.stderr)
            if None not in codes or time.monotonic() > deadline:
                return status
            if signals.count(signal.SIGINT) > 1:
                return 130
            if signals and not forwarded:
                forwarded = True
                for process in processes:
                    process.terminate()
                print("Saving. Ctrl-C again ends the job at once.", file=sys.stderr)
            time.sleep(0.02)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def main() -> int:
    parser = common.Parser(__doc__)
    add, positive = parser.add_argument, common.positive
    add("--processes", type=positive, default=2, metavar="N", help="(default: 2)")
    devices = parser.add_mutually_exclusive_group().add_argument
    devices("--gpu", action="store_true", help="give each process one GPU")
    devices("--cpu-devices", type=positive, metavar="N", help="for each process (default: 1)")
    add(
        "--grace",
        type=common.count,
        default=15,
        metavar="S",
        help="from one process's failure until the rest are killed (default: 15)",
    )
    add("--python", default=sys.executable, help="the one that has fairjax (default: this one)")
    options, job = parser.read()
    common.require_config(job)

    shared = [f"--coordinator=127.0.0.1:{free_port()}", f"--processes={options.processes}"]
    shared.append(f"--accelerator={'gpu' if options.gpu else 'cpu'}")
    devices = options.cpu_devices or os.environ.get("JAX_NUM_CPU_DEVICES", 1)
    cpu = ["JAX_PLATFORMS=cpu", f"JAX_NUM_CPU_DEVICES={devices}"]
    commands = []
    for index in range(options.processes):
        # Unlike CUDA_VISIBLE_DEVICES, this counts within the GPUs that the user has left visible.
        variables = [f"JAX_LOCAL_DEVICE_IDS={index}"] if options.gpu else cpu
        command = [options.python, *common.MAIN, *shared, f"--process-id={index}", *job]
        commands.append(["env", *variables, *command])
    if options.dry_run:
        return common.run(commands, dry_run=True)
    if not shutil.which(options.python):
        common.fail(f"--python {options.python} was not found. Give its path.")
    return supervise(commands, options.grace)


if __name__ == "__main__":
    sys.exit(main())
