import os
import signal

import pytest

from tests.launch.stubs import AWKWARD, wait_for

JOB = ["--config", "compas", *AWKWARD]
SAVES = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(75))"
WAITS = "time.sleep(3600)"
NOTES_PID = "os.environ['PID'] = str(os.getpid())"


def all_ended(stubs):
    for _, env in stubs.records("python"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(env["PID"]), 0)
    return True


@pytest.mark.parametrize("dry", [False, True])
def test_processes_share_a_loopback_coordinator_and_the_arguments(stubs, dry):
    options = ["--python", stubs.add("python"), "--processes=3", "--cpu-devices=2"]
    out = stubs.launch("local", *options, *["--dry-run"] * dry, "--", *JOB)
    if dry:
        assert not stubs.calls("python")
        stubs.shell("-c", out)
    calls = sorted(stubs.calls("python"))
    coordinator = calls[0][2]
    assert coordinator.startswith("--coordinator=127.0.0.1:")
    shared = ["-m", "fairjax.main", coordinator, "--processes=3", "--accelerator=cpu"]
    assert calls == [[*shared, f"--process-id={index}", *JOB] for index in range(3)]
    assert {env["JAX_NUM_CPU_DEVICES"] for _, env in stubs.records("python")} == {"2"}


def test_one_gpu_each(stubs):
    stubs.launch("local", "--python", stubs.add("python"), "--gpu", "--", *JOB)
    assert len(stubs.calls("python")) == 2
    for args, env in stubs.records("python"):
        assert {"--accelerator=gpu", f"--process-id={env['JAX_LOCAL_DEVICE_IDS']}"} < set(args)
        assert "JAX_PLATFORMS" not in env


@pytest.mark.parametrize(("send", "number"), [(os.kill, "SIGTERM"), (os.killpg, "SIGINT")])
def test_a_signal_makes_every_process_save(stubs, send, number):
    python = stubs.add("python", first=SAVES, then=WAITS)
    launcher = stubs.start("local", "--python", python, "--grace=600", "--", *JOB, process_group=0)
    wait_for(lambda: len(stubs.calls("python")) == 2)
    send(launcher.pid, signal.Signals[number])
    _, err = launcher.communicate()
    assert launcher.returncode == 75
    assert b"Traceback" not in err


def test_a_second_interrupt_ends_the_job(stubs):
    deaf = f"{NOTES_PID}; signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    launcher = stubs.start("local", "--python", stubs.add("python", WAITS, deaf), "--", *JOB)
    wait_for(lambda: len(stubs.calls("python")) == 2)
    launcher.send_signal(signal.SIGINT)
    assert b"Saving" in launcher.stderr.readline()
    launcher.send_signal(signal.SIGINT)
    launcher.communicate()
    assert launcher.returncode == 130
    assert all_ended(stubs)


@pytest.mark.parametrize(("end", "status"), [("sys.exit(2)", 2), ("signal.raise_signal(9)", 137)])
def test_when_one_process_dies_the_rest_end(stubs, end, status):
    python = stubs.add("python", f"{end} if '--process-id=1' in args else {WAITS}", NOTES_PID)
    stubs.launch("local", "--python", python, "--grace=0", "--", *JOB, status=status)
    assert all_ended(stubs)
