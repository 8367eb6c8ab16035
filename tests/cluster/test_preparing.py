"""A login node prepares, and jobs then need no network."""

import re

import pandas as pd
import pytest

from fairjax.data.cache import OFFLINE
from fairjax.experiment import tables
from fairjax.main import main
from tests.helpers import config_for, digits_config, loans, python, results, run, save_config

# Any use of Python's sockets ends the command.
DEAF = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
import fairjax.main, jax
sys.exit(fairjax.main.main() or jax.distributed.is_initialized())
"""


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRJAX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv(OFFLINE, "")  # So that it is put back.
    monkeypatch.chdir(tmp_path)


def megabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def test_a_job_fails_at_once_until_its_images_are_prepared(tmp_path, capsys, monkeypatch):
    config = digits_config(train={"epochs": 1})
    words = ["--config", save_config(config, tmp_path), "--workdir=w"]
    assert main([*words, "--offline"]) == 2
    assert "with --prepare" in capsys.readouterr().err
    monkeypatch.setenv(OFFLINE, "")
    assert main([*words, "--prepare"]) == 0
    assert not (tmp_path / "w").exists()
    cache = float(re.search(r"take ([\d.]+) MB", capsys.readouterr().out)[1])
    assert cache == pytest.approx(megabytes(tmp_path / "cache/images"), abs=0.06)

    # A scheduler's variables alone make it look for no one.
    slurm = {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "localhost", "SLURM_NTASKS": "2"}
    process = python("-c", DEAF, *words, "--offline", cwd=tmp_path, **slurm)
    _, err = process.communicate()
    assert process.returncode == 0, err


def test_the_estimate_of_the_work_directory_is_near(tmp_path, capsys):
    config = config_for(
        tmp_path, model={"hidden": [512, 512]}, train={"epochs": 1}, methods=["erm"]
    )
    assert main(["--config", save_config(config, tmp_path), "--prepare"]) == 0
    estimate = float(re.search(r"about ([\d.]+) MB", capsys.readouterr().out)[1])
    run(config, tmp_path / "w")
    assert estimate == pytest.approx(megabytes(tmp_path / "w"), rel=0.1)


def test_an_offline_job_downloads_nothing(capsys, monkeypatch):
    monkeypatch.delenv("FAIRJAX_DATA_DIR", raising=False)
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("It tried to download."))
    assert main(["--config=compas", "--config.data={name: bank}", "--offline"]) == 2
    assert "has not been prepared" in capsys.readouterr().err


def test_a_prepared_table_is_streamed_without_being_read_again(tmp_path, monkeypatch):
    config = config_for(tmp_path, methods=["dynamic", "two_nb"])
    run(config, tmp_path / "one")
    words = ["--config", save_config(config, tmp_path), "--workdir=w", "--data-memory=0"]
    assert main([*words, "--prepare"]) == 0
    with monkeypatch.context() as patch:
        patch.setattr(tables, "load_table", lambda _: pytest.fail("It read the file."))
        assert main([*words, "--offline"]) == 0
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "one"), atol=1e-4)
    loans(seed=1).to_csv(tmp_path / "loans.csv", index=False)
    assert main([*words, "--offline", "--workdir=other"]) == 2


def test_a_trace_and_tensorboard_logs_are_written_on_request(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    config = save_config(config_for(tmp_path, methods=["erm"]), tmp_path)
    assert main(["--config", config, "--workdir=w", "--profile=trace", "--tensorboard=logs"]) == 0
    assert next((tmp_path / "trace").rglob("*.xplane.pb")).stat().st_size > 1000

    (file,) = (tmp_path / "logs/runs/erm/default/seed-0").iterdir()
    records, losses = file.read_bytes(), {}
    while records:  # Each is its length, a checksum, the event and another checksum.
        end = 12 + int.from_bytes(records[:8], "little")
        event, records = Event.FromString(records[12:end]), records[end + 4 :]
        for value in event.summary.value:
            if value.tag.endswith("/train_loss"):
                losses[event.step] = value.simple_value
    log = pd.read_csv(tmp_path / "w/runs/erm/default/seed-0/log.csv")
    assert losses == pytest.approx(dict(zip(log.epoch, log.train_loss, strict=True)))
