"""The Slurm launcher against stand-ins. test_real_slurm.py has the real one."""

import pytest

from tests.launch.stubs import AWKWARD, LAUNCH

JOB = ["--config", "compas", *AWKWARD]
SCRIPT = str(LAUNCH.resolve() / "job.sbatch")


def submit(stubs, *options):
    """The options that sbatch was given, and the arguments of its script."""
    stubs.add("python")
    stubs.add("sbatch")
    stubs.launch("slurm", "--python=python", *options, "--", *JOB)
    [args] = stubs.calls("sbatch")
    return args[: args.index(SCRIPT)], args[args.index(SCRIPT) + 1 :]


def test_a_gpu_job_has_one_task_for_each_gpu(stubs):
    own = ["--partition", "big gpus", "--time=4:00:00"]
    options, args = submit(stubs, "--nodes=2", "--gpus-per-node=a100:4", *own)
    tasks = ["--nodes=2", "--ntasks=8", "--ntasks-per-node=4"]
    assert options == [*tasks, "--signal=TERM@120", "--gpus-per-node=a100:4", *own]
    flags = ["--offline", "--accelerator=gpu", "--distributed=slurm"]
    assert args == ["20", "1", "python", "-m", "fairjax.main", *flags, *JOB]
    assert stubs.calls("python") == [["-m", "fairjax.main", "--prepare", *JOB]]


def test_a_share_is_one_process_with_all_its_gpus(stubs):
    options, args = submit(stubs, "--shares=5", "--gpus-per-node=2", "--no-prepare")
    assert {"--array=0-4", "--ntasks=1", "--gpus-per-node=2"} < set(options)
    assert args[1] == "5"
    assert "--distributed=slurm" not in args
    assert not stubs.calls("python")


def test_bad_input_is_never_queued(stubs):
    stubs.add("sbatch")
    stubs.launch("slurm", "--python", stubs.add("python", "sys.exit(2)"), "--", *JOB, status=2)
    assert not stubs.calls("sbatch")


def test_a_dry_run_prints_the_same_commands(stubs):
    submit(stubs)
    out = stubs.launch("slurm", "--python=python", "--dry-run", "--", *JOB)
    stubs.shell("-c", out)
    for name in ("python", "sbatch"):
        real, printed = stubs.calls(name)
        assert printed == real


def batch(stubs, status, state="RUNNING", **variables):
    stubs.add("srun", f"sys.exit({status})")
    stubs.add("squeue", f"print({state!r})")
    stubs.add("scontrol")
    process = stubs.shell(SCRIPT, "3", "5", "python", *JOB, SLURM_JOB_ID="7", **variables)
    assert process.returncode == status


@pytest.mark.parametrize(
    ("status", "state", "restarts", "requeued"),
    [
        (75, "RUNNING", "2", True),
        (143, "RUNNING", "", True),
        (75, "RUNNING", "3", False),
        (75, "COMPLETING", "", False),
        (0, "RUNNING", "", False),
        (1, "RUNNING", "", False),
        (2, "RUNNING", "", False),
    ],
)
def test_only_a_stopped_job_is_requeued(stubs, status, state, restarts, requeued):
    batch(stubs, status, state, SLURM_RESTART_COUNT=restarts)
    assert stubs.calls("scontrol") == [["requeue", "7"]] * requeued


def test_a_task_of_an_array_requeues_only_itself(stubs):
    batch(stubs, 75, SLURM_ARRAY_JOB_ID="7", SLURM_ARRAY_TASK_ID="4", SLURM_CPUS_PER_TASK="6")
    [(args, env)] = stubs.records("srun")
    assert args[2:] == ["python", *JOB, "--task=4/5"]
    assert env["SRUN_CPUS_PER_TASK"] == "6"
    assert stubs.calls("scontrol") == [["requeue", "7_4"]]
