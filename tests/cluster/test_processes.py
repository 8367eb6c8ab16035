"""Jobs of two real processes with two devices each, on loopback, against one device."""

import json
import signal
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.helpers import (
    ROOT,
    config_for,
    digits_config,
    loans,
    python,
    results,
    run,
    save_config,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="JAX has no Gloo on Windows")
METHODS = ["dynamic", "group_dro", {"name": "iffair_diverse", "tau": 1}]
STEPS = 4  # Of an epoch of the images.


def joining(number, port):
    return [f"--coordinator=127.0.0.1:{port}", "--processes=2", f"--process-id={number}"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def command(config, workdir, *arguments, first=None, second=None, second_also=()):
    """For each process, its arguments and its faults."""
    words = ["--config", config, "--workdir", str(workdir), "--checkpoint-seconds=1e9", *arguments]
    return (words, first or {}), ([*words, *second_also], second or {})


def job(*commands):
    """How each process ended, and for each command the outcomes of those that lived."""
    port, member = free_port(), Path(__file__).with_name("member.py")
    processes = [
        python(
            member,
            json.dumps([([*words, *joining(number, port)], faults) for words, faults in own]),
            JAX_NUM_CPU_DEVICES="2",
        )
        for number, own in enumerate(zip(*commands, strict=True))
    ]
    try:
        outputs = [process.communicate(timeout=600) for process in processes]
    finally:
        for process in processes:
            process.kill()
    found = [
        [json.loads(line[8:]) for line in out.splitlines() if line.startswith("OUTCOME")]
        for out, _ in outputs
    ]
    outcomes = [
        [SimpleNamespace(**own[place]) for own in found if own[place:]]
        for place in range(len(commands))
    ]
    endings = [
        (process.returncode, err) for process, (_, err) in zip(processes, outputs, strict=True)
    ]
    print(*(err for _, err in endings))
    return endings, outcomes


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def assert_same_runs(folder, reference, tolerance):
    pd.testing.assert_frame_equal(results(folder), results(reference), atol=1e-2)
    for file in reference.rglob("model.npz"):
        with np.load(file) as theirs, np.load(folder / file.relative_to(reference)) as ours:
            for name in theirs:
                np.testing.assert_allclose(ours[name], theirs[name], atol=tolerance, err_msg=name)
    assert not list(folder.rglob("checkpoints"))


def test_tables_match_one_device_whether_kept_streamed_or_spread(tmp_path):
    # Four devices divide neither the 181 training rows nor the last batch.
    config = config_for(tmp_path, loans(301), methods=METHODS)
    run(config, tmp_path / "one")
    file, spread = save_config(config, tmp_path), ("--devices-per-run=1", "--workers=1")
    endings, (kept, streamed, stopped, resumed, together, failed) = job(
        command(file, tmp_path / "kept", "--devices-per-run=all"),
        command(file, tmp_path / "streamed", "--data-memory=0"),
        command(file, tmp_path / "spread", *spread, second={"at": 3, "signal": "SIGTERM"}),
        command(file, tmp_path / "spread", *spread),
        command(file, tmp_path / "stopped", second={"at": 2, "signal": "SIGTERM"}),
        command(file, tmp_path / "failed", second={"at": 2, "error": "unreadable"}),
    )
    # Runs that are still queued hold no process back.
    assert statuses(together) == [75, 75]
    assert [status for status, _ in endings] in ([1, 1], [-signal.SIGABRT, 1])
    assert "unreadable" in failed[-1].err
    assert statuses(kept + streamed + stopped + resumed) == [0, 0, 0, 0, 75, 75, 0, 0]
    for name in ("kept", "streamed", "spread"):
        assert_same_runs(tmp_path / name, tmp_path / "one", 1e-3)
    assert ("Results" in kept[0].out, kept[1].out + kept[1].err) == (True, "")
    assert streamed[0].pauses > 3 * 6 * 6  # After every step, and not only every epoch.
    assert stopped[1].saves == 1
    assert sum(one.pauses for one in stopped + resumed) <= kept[0].pauses + 1  # Nothing was redone.


def test_images_match_one_device_and_survive_a_signal_a_full_disk_and_a_kill(tmp_path):
    train = {"optimizer": "sgd", "learning_rate": 0.05, "batch_size": 248, "epochs": 4}
    config = digits_config(methods=[{"name": "dynamic", "warmup": 1}], train=train)
    run(config, tmp_path / "one")
    file, folder, streamed = save_config(config, tmp_path), tmp_path / "w", "--data-memory=0"
    often = "--checkpoint-seconds=0"
    endings, (whole, signalled, full, killed) = job(
        command(file, tmp_path / "whole", streamed),
        command(file, folder, streamed, second={"at": 1, "signal": "SIGTERM"}),
        command(file, folder, streamed, often, first={"disk_full_at": 2}),
        command(file, folder, often, second={"at": 5, "signal": "SIGKILL"}),
    )
    assert statuses(whole + signalled + full) == [0, 0, 75, 75, 1, 1]
    assert_same_runs(tmp_path / "whole", tmp_path / "one", 2e-3)
    # Each decodes half of every batch: 16 of training, and 6 of 256 rows a device for scoring.
    assert [one.decoded for one in whole] == [16 * 248 / 2 + 6 * 2 * 256] * 2
    assert [(one.pauses, one.saves) for one in signalled] == [(2, 1), (2, 0)]
    assert all("No space left on device" in one.err for one in full)
    (status, err), (death, _) = endings
    assert (death, "Traceback" in err) == (-signal.SIGKILL, False)
    if killed:  # An exchange failed. Otherwise one waited until the heartbeat was missed.
        assert (status, "lost contact with another process" in killed[0].err) == (1, True)
    else:
        assert (status, "another task died" in err) == (-signal.SIGABRT, True)

    _, ((again, _),) = job(command(file, folder, second={"at": 3, "signal": "SIGTERM"}))
    assert again.status == 75
    (history,) = folder.rglob("history.json")
    assert 0 < len(json.loads(history.read_text())["log"]) < 4
    run(config, folder, devices=3)
    assert_same_runs(folder, tmp_path / "one", 2e-3)


def test_every_process_names_what_is_wrong_with_any(tmp_path):
    file = save_config(config_for(tmp_path), tmp_path)
    other = config_for(tmp_path / "other", loans(seed=1))["data"]["path"]
    faults = {
        "do not divide. Make it 32": command(file, tmp_path / "w", "--config.train.batch_size=30"),
        **{
            message: command(file, tmp_path / "w", second_also=[flag])
            for message, flag in {
                "train.epochs was 6 and is now 7": "--config.train.epochs=7",
                "the list of seeds is [0, 1], and not [0]": "--config.seeds=2",
                "data file have changed": f"--config.data.path={other}",
                "absent.csv": "--config.data.path=absent.csv",
                "streaming is [True]": "--data-memory=0",
                "--accelerator is tpu": "--accelerator=tpu",
            }.items()
        },
    }
    endings, outcomes = job(*faults.values())
    assert [status for status, _ in endings] == [2, 2]
    for message, both in zip(faults, outcomes, strict=True):
        assert [(one.status, message in one.err) for one in both] == [(2, True)] * 2, both
    assert not (tmp_path / "w").exists()


@pytest.mark.parametrize("number", [0, 1])
def test_a_missing_peer_is_an_error_and_no_hang(tmp_path, number):
    flags = (*joining(number, free_port()), "--peer-timeout=1")
    process = python("-m", "fairjax.main", "--config=compas", *flags, cwd=tmp_path)
    _, err = process.communicate(timeout=600)
    assert process.returncode == 1
    assert "not all processes joined within 1 seconds" in err.splitlines()[-1]


def test_the_local_launcher_runs_a_job_with_awkward_arguments(tmp_path):
    config = config_for(tmp_path / 'it\'s "my" $HOME', methods=["erm"])
    run(config, tmp_path / "one")
    table = f"--config.data.path={config['data'].pop('path')}"
    words = ("--config", save_config(config, tmp_path), table, "--workdir", "my runs")
    process = python(ROOT / "launch/local.py", "--", *words, cwd=tmp_path)
    _, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    assert_same_runs(tmp_path / "my runs", tmp_path / "one", 1e-4)
