"""The shipped scripts under a real Slurm. As root, and with Debian's packages:

apt-get install slurmctld slurmd slurm-client munge iproute2
FAIRJAX_TEST_SLURM=1 pytest tests/launch/test_real_slurm.py
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.helpers import ROOT, config_for, results
from tests.launch.stubs import AWKWARD, LAUNCH, wait_for

pytestmark = pytest.mark.skipif(
    not os.environ.get("FAIRJAX_TEST_SLURM"), reason="set FAIRJAX_TEST_SLURM=1, as root"
)
OWN_SETTINGS = ("SLURM", "SBATCH", "SRUN", "SCANCEL", "SQUEUE")  # Prefixes of the user's variables.
JOB = ["--config", "compas", *AWKWARD]
# Task 1 is the slower to save, and is recorded a second time once it has.
SAVES = """
def save(*_):
    time.sleep(3 * int(os.environ["SLURM_PROCID"]))
    args.append("saved")
    record()
    sys.exit(75)
signal.signal(signal.SIGTERM, save)
"""


class Cluster:
    def __init__(self, folder, pid):
        self.folder, self.pid = folder, pid

    def run(self, *command, cwd=None):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount"]
        enter += ["env", f"--chdir={cwd or self.folder}"]
        env = {key: value for key, value in os.environ.items() if not key.startswith(OWN_SETTINGS)}
        env |= {"SLURM_CONF": str(self.folder / "slurm.conf"), "PYTHONPATH": str(ROOT)}
        process = subprocess.run([*enter, *command], env=env, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout

    def submit(self, folder, *words):
        out = self.run(sys.executable, LAUNCH / "slurm.py", *words, cwd=folder)
        return re.search(r"Submitted batch job (\d+)", out)[1]

    def finish(self, job):
        """Waits for a job, and returns the state and the restarts of each task of its array."""

        def ended():
            text = self.run("scontrol", "--oneliner", "show", "job", job)
            tasks = re.findall(r"JobState=(\w+) .*? Restarts=(\d+)", text)
            finals = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT")
            return all(state in finals for state, _ in tasks) and tasks

        return sorted((state, int(restarts)) for state, restarts in wait_for(ended))


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    unshare = ["unshare", "--net", "--uts", "--mount-proc", "--pid", "--fork", "--kill-child"]
    with (folder / "log").open("w") as log:
        script = ["bash", Path(__file__).with_name("cluster.sh")]
        daemons = subprocess.Popen([*unshare, *script], cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(lambda: daemons.poll() or "Started." in (folder / "log").read_text())
        assert daemons.poll() is None, (folder / "log").read_text()
        cluster = Cluster(folder, daemons.pid)
        wait_for(lambda: cluster.run("sinfo", "-h", "-o", "%T %D") == "idle 2\n", 120)
        yield cluster
    finally:
        daemons.kill()  # And with it every process in its namespace.
        daemons.wait()


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("slurm-*.out"))


def test_tasks_get_their_arguments_and_see_their_nodes_gpus(slurm, stubs):
    options = ["--python", stubs.add("python"), "--nodes=2", "--gpus-per-node=2", "--no-prepare"]
    job = slurm.submit(stubs.folder, *options, "--", *JOB)
    assert slurm.finish(job) == [("COMPLETED", 0)], logs(stubs.folder)
    assert [args[-len(JOB) :] for args in stubs.calls("python")] == [JOB] * 4
    keys = ("SLURMD_NODENAME", "SLURM_LOCALID", "CUDA_VISIBLE_DEVICES")
    assert sorted([env[key] for key in keys] for _, env in stubs.records("python")) == [
        [node, task, "0,1"] for node in ("node1", "node2") for task in "01"
    ]


def test_the_time_limit_requeues_a_job_until_its_requeues_are_used(slurm, stubs):
    python = stubs.add("python", "time.sleep(600)", SAVES)
    options = ["--nodes=2", "--time=10", "--warning=560", "--requeues=1", "--no-prepare"]
    job = slurm.submit(stubs.folder, "--python", python, *options, "--", *JOB)
    assert slurm.finish(job) == [("FAILED", 1)], logs(stubs.folder)
    assert sum(args[-1] == "saved" for args in stubs.calls("python")) == 4
    assert "Requeueing" in logs(stubs.folder)
    assert "has used its 1 requeues" in logs(stubs.folder)


def test_a_cancelled_job_saves_and_stays_cancelled(slurm, stubs):
    python = stubs.add("python", "time.sleep(600)", SAVES)
    job = slurm.submit(stubs.folder, "--python", python, "--nodes=2", "--no-prepare", "--", *JOB)
    wait_for(lambda: len(stubs.calls("python")) == 2)
    slurm.run("scancel", job)
    assert slurm.finish(job) == [("CANCELLED", 0)]
    assert sum(args[-1] == "saved" for args in stubs.calls("python")) == 2, logs(stubs.folder)


def test_a_task_of_an_array_is_requeued_alone(slurm, stubs):
    # The last task to start has the id of the whole array.
    last = "os.environ['SLURM_JOB_ID'] == os.environ['SLURM_ARRAY_JOB_ID']"
    python = stubs.add(
        "python", f"sys.exit(75 * ({last} and 'SLURM_RESTART_COUNT' not in os.environ))"
    )
    job = slurm.submit(stubs.folder, "--python", python, "--shares=3", "--no-prepare", "--", *JOB)
    assert slurm.finish(job) == [("COMPLETED", 0), ("COMPLETED", 0), ("COMPLETED", 1)]
    shares = sorted(args[-1] for args in stubs.calls("python"))
    assert shares == [f"--task={index}/3" for index in (0, 1, 2, 2)]


def test_jax_finds_its_peers(slurm, stubs):
    code = (
        "import jax; from jax.experimental.multihost_utils import process_allgather;"
        "jax.distributed.initialize(cluster_detection_method='slurm');"
        "print('ranks', process_allgather(jax.process_index()))"
    )
    command = [sys.executable, "-c", code]
    python = stubs.add("python", f"os.execv({sys.executable!r}, {command!r})")
    job = slurm.submit(stubs.folder, "--python", python, "--nodes=2", "--no-prepare", "--", *JOB)
    assert slurm.finish(job) == [("COMPLETED", 0)], logs(stubs.folder)
    assert logs(stubs.folder).count("ranks [0 1]") == 2


def train(slurm, folder, *options, epochs=6, seeds=1, meanwhile=lambda job: None):
    """Trains under Slurm and then as one process, and checks that the results agree."""
    config = config_for(folder / "my data", seeds=seeds, train={"epochs": epochs})
    table = Path(config["data"]["path"]).rename(folder / 'it\'s "my" $HOME.csv')
    (folder / "my config.yaml").write_text(yaml.safe_dump(config))
    words = ["--config", "my config.yaml", f"--config.data.path={table}"]
    job = slurm.submit(
        folder, *options, "--", *words, "--workdir=slurm runs", "--checkpoint-seconds=0"
    )
    meanwhile(job)
    outcome = slurm.finish(job)
    assert {state for state, _ in outcome} == {"COMPLETED"}, logs(folder)

    slurm.run(sys.executable, "-m", "fairjax.main", *words, "--workdir=plain", cwd=folder)
    found, plain = (results(folder / name) for name in ("slurm runs", "plain"))
    assert len(found) == 2 * seeds
    pd.testing.assert_frame_equal(found, plain, atol=1e-3)
    return [restarts for _, restarts in outcome]


def test_training_on_two_nodes(slurm, tmp_path):
    assert train(slurm, tmp_path, "--nodes=2") == [0]


def test_training_as_an_array(slurm, tmp_path):
    assert train(slurm, tmp_path, "--shares=2", seeds=3) == [0, 0]


def test_training_resumes_after_a_requeue(slurm, tmp_path):
    def preempt(job):
        wait_for(
            lambda: any(top.endswith("checkpoints") and sub for top, sub, _ in os.walk(tmp_path))
        )
        slurm.run("scancel", "--signal=TERM", job)

    assert train(slurm, tmp_path, "--nodes=2", epochs=40, meanwhile=preempt) == [1]
