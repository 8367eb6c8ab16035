"""Stopping on request, and checkpoints that meet a kill, a full disk or other hardware."""

import errno
import os
import shutil
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest

from fairjax.engine import Checkpoints, Head, Trainer, archive, stepper
from fairjax.errors import InputError, StoppedError
from fairjax.main import main
from tests.helpers import config_for, fitted, results, run, save_config


@pytest.fixture
def config(tmp_path):
    return config_for(tmp_path, methods=[{"name": "dynamic"}])


def stop_after(calls, config, folder, hook="on_epoch", **options):
    """Trains until `hook` has been called so often, and the fit has stopped."""
    stop, seen = threading.Event(), []

    def count():
        seen.append(None)
        if len(seen) == calls:
            stop.set()

    with pytest.raises(StoppedError):
        fitted(config, checkpoints=Checkpoints(folder, 1e9, stop), **{hook: count}, **options)


def assert_resumes(config, folder, epochs_left, tolerance=0.0, **options):
    epochs = []
    hooks = {"checkpoints": Checkpoints(folder, 1e9), "on_epoch": lambda: epochs.append(None)}
    resumed, whole = fitted(config, **hooks, **options)[0], fitted(config)[0]
    assert len(epochs) == epochs_left
    for name, array in whole.predictor.arrays().items():
        np.testing.assert_allclose(resumed.predictor.arrays()[name], array, rtol=0, atol=tolerance)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_sigterm_in_a_search_saves_its_network_and_asks_to_be_requeued(tmp_path, capsys):
    config, refit = config_for(tmp_path, methods=["erm", "iffair_diverse"]), Head.refit
    run(config, tmp_path / "one")
    words = ["--config", save_config(config, tmp_path), "--workdir", str(tmp_path / "w")]
    words += ["--devices-per-run=1", "--workers=1"]

    def preempted(self, *arguments):
        os.kill(os.getpid(), signal.SIGTERM)
        assert self._pause.__self__._stop.wait(600)
        return refit(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Head, "refit", preempted)
        assert main(words) == 75
    assert "Saved and stopped" in capsys.readouterr().err
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    (checkpoints,) = (tmp_path / "w").rglob("checkpoints")
    assert (checkpoints.stat().st_mode & 0o777, len(list(checkpoints.iterdir()))) == (0o700, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_validate", lambda *_: pytest.fail("An epoch was trained again."))
        assert main(words) == 0
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "one"))


def test_a_table_with_long_epochs_stops_within_one(tmp_path, config, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(stepper, "_LONG_CPU_EPOCH", 1)
        stop_after(2 * 6 + 2, config, tmp_path / "c", hook="on_step")
    assert_resumes(config, tmp_path / "c", 4, tolerance=1e-5, devices=4)


@pytest.mark.parametrize(("before", "after"), [(None, 0), (0, None)])
def test_a_checkpoint_opens_whether_its_table_is_kept_or_streamed(tmp_path, config, before, after):
    stop_after(3, config, tmp_path / "c", data_bytes=before)
    # A streamed table stops at the next step, and a kept one at the next epoch's end.
    assert_resumes(config, tmp_path / "c", 3 if before == 0 else 2, 1e-5, data_bytes=after)


def test_a_half_written_checkpoint_is_ignored(tmp_path, config):
    stop_after(1, config, tmp_path / "c")
    half = shutil.copytree(tmp_path / "c/fit/1", tmp_path / "c/fit/2.orbax-checkpoint-tmp")
    next(half.rglob("arrays.npz")).write_bytes(b"PK")
    stop_after(1, config, tmp_path / "c")
    assert [folder.name for folder in (tmp_path / "c/fit").iterdir()] == ["2"]
    assert_resumes(config, tmp_path / "c", 2)


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, config, monkeypatch):
    def fill_up(file, *_, **__):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    stop_after(1, config, tmp_path / "c")
    with monkeypatch.context() as patch:
        patch.setattr(archive.np, "savez", fill_up)
        with pytest.raises(OSError, match="No space"):
            fitted(config, checkpoints=Checkpoints(tmp_path / "c", 0))
    assert_resumes(config, tmp_path / "c", 4)


def test_a_damaged_checkpoint_is_named(tmp_path, config):
    stop_after(1, config, tmp_path / "c")
    file = next((tmp_path / "c").rglob("arrays.npz"))
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(InputError, match="fit is damaged"):
        fitted(config, checkpoints=Checkpoints(tmp_path / "c"))


def test_a_checkpoint_of_another_fit_is_named(tmp_path, config):
    def refused(**changes):
        with pytest.raises(InputError, match=r"fit is of another model.*Remove that folder"):
            fitted(config | changes, checkpoints=Checkpoints(tmp_path / "c"))

    stop_after(1, config, tmp_path / "c")
    refused(model={"hidden": [4]})
    refused(methods=["erm"])
    file = next((tmp_path / "c").rglob("history.json"))
    for text in (file.read_text().replace('"scores": [[', '"scores": [[0, '), "{}"):
        file.write_text(text)
        refused()
