"""Runs that are spread over devices, and over the tasks of a job array."""

import dataclasses
import threading

import filelock
import pandas as pd
import pytest

from fairjax import experiment, storage
from fairjax.errors import InputError
from fairjax.experiment import Workdir
from fairjax.main import main
from fairjax.methods import METHODS
from tests.helpers import config_for, contents, plan_for, results, run, save_config


@pytest.fixture
def no_locks(monkeypatch):
    def refuse(*_, **__):
        raise OSError(37, "No locks available")

    return lambda: monkeypatch.setattr(filelock.BaseFileLock, "acquire", refuse)


def spy_on_erm(monkeypatch, watch):
    def train(options, data, trainer):
        watch(trainer)
        return trainer.fit()

    monkeypatch.setitem(METHODS, "erm", dataclasses.replace(METHODS["erm"], train=train))


@pytest.mark.parametrize("vectorize", [False, True])
def test_a_sweep_gives_each_run_one_device(tmp_path, monkeypatch, vectorize):
    config, meshes = config_for(tmp_path, methods=["erm"], seeds=4), []
    run(config, tmp_path / "one")
    all_started = threading.Barrier(4, timeout=600)
    spy_on_erm(monkeypatch, lambda one: (meshes.append(one.launcher.mesh), all_started.wait()))
    run(config, tmp_path / "w", devices=2, spread=None, workers=4, vectorize=vectorize)
    assert sorted(mesh.device_ids.tolist() for mesh in meshes) == [[0], [0], [1], [1]]
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "one"), atol=1e-5)


def test_too_few_runs_share_all_devices(tmp_path, monkeypatch):
    sizes = []
    spy_on_erm(monkeypatch, lambda trainer: sizes.append(trainer.launcher.mesh.size))
    run(config_for(tmp_path, methods=["erm"], seeds=2), tmp_path / "w", devices=4, spread=None)
    assert sizes == [4, 4]


@pytest.mark.parametrize("count", [1, 2, 5, 9])
def test_shares_hold_each_run_once_and_differ_by_one_at_most(tmp_path, count):
    plan = plan_for(config_for(tmp_path, seeds=3))
    shares = [plan.share(index, count).runs for index in range(count)]
    assert [run for share in shares for run in share] == plan.runs
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_tasks_fill_one_work_directory_without_locks(tmp_path, no_locks):
    config = config_for(tmp_path, seeds=2)
    run(config, tmp_path / "one", devices=4)
    no_locks()
    words = ["--config", save_config(config, tmp_path), "--workdir", str(tmp_path / "w")]
    for index, finished in ((2, 2), (0, 3), (1, 4)):
        assert main([*words, f"--task={index}/3", "--devices-per-run=all"]) == 0
        assert len(results(tmp_path / "w")) == finished
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "one"))
    assert "No planned run is missing" in (tmp_path / "w/report.html").read_text("utf-8")


@pytest.mark.parametrize("checkpoint_seconds", [0, 1e9])
def test_a_requeued_task_takes_over_from_one_that_still_lives(tmp_path, checkpoint_seconds):
    config = config_for(tmp_path, methods=["dynamic"], seeds=2)
    run(config, tmp_path / "one")
    plan, left_by_the_new, epochs = plan_for(config), {}, []

    def start(**options):
        workdir = Workdir(tmp_path / "w", scheduled=True)
        workdir.open(plan)
        experiment.run_experiment(plan, workdir, workers=1, **options)

    def freeze_while_another_starts(run, fit, entry):
        if entry["epoch"] == 3:
            start(on_log=lambda run, fit, entry: epochs.append(entry["epoch"]))
            left_by_the_new.update(contents(tmp_path / "w/runs"))

    with pytest.raises(InputError, match="A later job has taken over dynamic, seed 0"):
        start(on_log=freeze_while_another_starts, checkpoint_seconds=checkpoint_seconds)
    assert epochs[0] == (3 if checkpoint_seconds == 0 else 1)
    assert contents(tmp_path / "w/runs") == left_by_the_new
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "one"))


def test_a_slow_task_does_not_leave_stale_tables(tmp_path, monkeypatch):
    plan, write = plan_for(config_for(tmp_path)), storage.write_atomically
    slow, quick = (Workdir(tmp_path / "w", scheduled=True) for _ in range(2))
    slow.open(plan)
    quick.open(plan)

    def overtaken(path, *rest):
        if path.name == "results.csv":
            monkeypatch.undo()
            experiment.run_experiment(plan.share(1, 2), quick)
        write(path, *rest)

    monkeypatch.setattr(storage, "write_atomically", overtaken)
    experiment.run_experiment(plan.share(0, 2), slow)
    assert results(tmp_path / "w").method.tolist() == ["erm", "dynamic"]


def test_a_process_that_cannot_see_the_leaders_folder_says_so(tmp_path):
    with pytest.raises(InputError, match="that all hosts share"):
        Workdir(tmp_path / "w").follow(plan_for(config_for(tmp_path)))
