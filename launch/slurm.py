"""Prepares a job's data here, then submits it to Slurm. Other options go to sbatch."""

import sys
from pathlib import Path

import common

# JAX gives a task GPU number SLURM_LOCALID, so every task must see all of its node's GPUs.
_GPU_OPTIONS = ("--gpus", "-G", "--gpus-per-task", "--gpu-bind", "--ntasks-per-gpu", "--tres-bind")


def main() -> int:
    parser = common.Parser(__doc__)
    add, count, positive = parser.add_argument, common.count, common.positive
    add("--nodes", "-N", type=positive, default=1, metavar="N", help="(default: 1)")
    each = parser.add_mutually_exclusive_group().add_argument
    each("--gpus-per-node", metavar="[TYPE:]N", help="one process for each, outside an array")
    each("--ntasks-per-node", type=positive, metavar="N", help="CPU processes (default: 1)")
    add("--shares", type=positive, metavar="N", help="divide the runs over an array of N tasks")
    add(
        "--warning",
        type=positive,
        default=120,
        metavar="S",
        help="save this long before the time limit (default: 120)",
    )
    add("--requeues", type=count, default=20, metavar="N", help="at most (default: 20)")
    add("--no-prepare", action="store_true", help="the data is prepared already")
    add("--python", default=sys.executable, help="the one that has fairjax (default: this one)")
    options, job = parser.read(keep_unknown=True)
    common.require_config(job)
    common.refuse_rerun(job)
    for word in options.unknown:
        flag = word.partition("=")[0] if word.startswith("--") else word[:2]
        if flag in _GPU_OPTIONS or "gpu:" in word:
            common.fail(f"{word} would hide GPUs from JAX or leave them idle. Use --gpus-per-node.")
        if flag in ("--ntasks", "-n"):
            common.fail(f"The launcher sets {flag} itself. Use --nodes and --ntasks-per-node.")
        if flag in ("--array", "-a") and not options.shares:
            common.fail(f"Each task of {flag} would train every run. Add --shares N.")

    per_node, requests = options.ntasks_per_node or 1, []
    flags = ["--offline", f"--accelerator={'gpu' if options.gpus_per_node else 'cpu'}"]
    if options.gpus_per_node is not None:
        gpus = options.gpus_per_node.rpartition(":")[2]
        if not gpus.isdecimal() or not int(gpus):
            common.fail("--gpus-per-node takes a number from 1, or a type and one: a100:4.")
        per_node = 1 if options.shares else int(gpus)
        requests.append(f"--gpus-per-node={options.gpus_per_node}")
    tasks = options.nodes * per_node
    if options.shares:
        if tasks > 1:
            common.fail("A share is one process. Leave out --nodes and --ntasks-per-node.")
        requests.append(f"--array=0-{options.shares - 1}")
    else:
        flags.append("--distributed=slurm" if tasks > 1 else common.ALONE)

    fairjax = [options.python, *common.MAIN]
    submit = [
        "sbatch",
        f"--nodes={options.nodes}",
        f"--ntasks={tasks}",
        f"--ntasks-per-node={per_node}",
        f"--signal=TERM@{options.warning}",
        *requests,
        *options.unknown,
        str(Path(__file__).resolve().with_name("job.sbatch")),
        str(options.requeues),
        str(options.shares or 1),
        *fairjax,
        *flags,
        *job,
    ]
    prepare = [] if options.no_prepare else [[*fairjax, "--prepare", *job]]
    return common.run([*prepare, submit], options.dry_run)


if __name__ == "__main__":
    sys.exit(main())
