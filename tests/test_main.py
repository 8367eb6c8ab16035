"""The command, in processes of its own."""

import random
import signal
import sys

import pandas as pd
import pytest

from fairjax.main import main
from tests.helpers import config_for, contents, python, results, save_config

# Runs the command, and sends itself SIGKILL at the n-th change to the work directory.
KILLER = """
import os, signal, sys
from fairjax.main import main

countdown, workdir = int(sys.argv[1]), sys.argv[-1]

def watch(event, arguments):
    global countdown
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir"):
        # Removal inside a folder goes by relative names.
        countdown -= workdir in str(arguments[0]) or event in ("os.remove", "os.rmdir")
        if countdown == 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
sys.exit(main(sys.argv[2:]))
"""


def command(*arguments, **options):
    return python("-m", "fairjax.main", *arguments, **options)


def finish(process, status=0):
    out, err = process.communicate()
    assert process.returncode == status, err
    return out, err


def without_timings(folder):
    timed = ("result.json", "results.csv")
    return {name: data for name, data in contents(folder).items() if not name.endswith(timed)}


def test_the_quick_start_runs_in_any_folder_and_then_resumes(tmp_path):
    as_for_users = {"cwd": tmp_path, "JAX_DISABLE_MOST_OPTIMIZATIONS": "0", "XLA_FLAGS": ""}
    out, err = finish(command("--config", "compas", **as_for_users))
    assert all("plain ERM" in line or "the unweighted model" in line for line in err.splitlines())
    assert (out.count("vs erm"), out.count("vs unweighted")) == (4, 2)
    assert out.count("changed its target") == out.count("iffair_iterated by race and sex") == 1
    (workdir,) = (tmp_path / "runs").iterdir()
    assert len(results(workdir)) == 4 * 10 * 2
    before = contents(workdir)
    assert finish(command("--config", "compas", **as_for_users)) == (out, err)
    assert contents(workdir) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--config"),
        (["--config", "compass"], "Did you mean 'compas'"),
        (["--config", "compas", "--wrokdir", "a"], "Did you mean '--workdir'"),
        (["--config", "compas", "--train.epochs=1"], "Write --config.train.epochs"),
        (["--config", "compas", "--config.seeds"], "has no value"),
        (["--config", "compas", "--config.train.epoch", "1"], "Did you mean 'epochs'"),
        (["--config", "compas", "--config.data.sensitive=rce"], "Did you mean 'race'"),
        (["--config", "compas", "--config.train.epochs=true"], "should be a number"),
        (["--config", "compas", "--config.sweep.train.epochs=[]"], "sweep.train.epochs cannot"),
        (["--config", "compas", "--config.data={path: ~nobodyx/a.csv, label: y}"], "no file"),
        (["--config", "compas", "--rerun", "emr"], "no method 'emr'"),
        (["--config", "compas", "--reduced"], "compas has no reduced variant"),
        (["--config", "compas", "--reducde"], "Did you mean '--reduced'"),
        (["--config", "compas", "--config.extends=adult"], "cannot be overridden"),
        (["--config", "compas", "--import", "mine.py"], "no file"),
        (["--config", "compas", "--task=2/2"], "not I/N with I below N"),
        (["--config", "compas", "--task=0/2", "--rerun", "erm"], "Pass it once, with --prepare"),
        (["--config", "compas", "--processes=2"], "all of --coordinator"),
        (["--config", "compas", "--distributed=slurm", "--processes=2"], "either --distributed"),
        (["--config", "compas", "--coordinator=a", "--processes=2", "--process-id=0"], "HOST:PORT"),
        (["--config", "compas", "--coordinator=a:1", "--processes=2", "--process-id=2"], "below"),
        (["--config", "compas", "--prepare", "--distributed=slurm"], "is for one process"),
        (["--config", "compas", "--accelerator=tpu"], "JAX's devices are cpu"),
        (["--config", "compas", "--workdir=s3://a/b"], "or a path on gs://"),
        (["--config", "compas", "--list"], "not allowed with"),
        (["--list", "--import", "no_such_module.part"], "no module 'no_such_module.part'"),
        (["--list", "--import", "a/b"], "or a .py file"),
        (["--list", "method"], "Did you mean 'methods'"),
        (["--list", "dynamci"], "Did you mean 'dynamic'"),
    ],
)
def test_bad_input_gives_status_2_and_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


def test_a_reduced_variant_has_a_folder_of_its_own(tmp_path):
    config = save_config(config_for(tmp_path, methods=["erm"], reduced={}), tmp_path)
    for flags in ([], ["--reduced"]):
        finish(command("--config", config, *flags, cwd=tmp_path))
    names = sorted(folder.name.rpartition("-")[0] for folder in (tmp_path / "runs").iterdir())
    assert names == ["my", "my-reduced"]


def test_help_does_not_import_jax():
    out, err = finish(python("-X", "importtime", "-m", "fairjax.main", "--help"))
    assert "--list" in out
    assert not {"jax", "numpy"} & set(err.split())


def test_a_diverging_run_is_reported_with_status_1(tmp_path):
    config = config_for(tmp_path, methods=["erm"], sweep={"train.learning_rate": [1e30, 0.01]})
    out, err = finish(command("--config", save_config(config, tmp_path), cwd=tmp_path), status=1)
    assert "erm at train.learning_rate=1e+30, seed 0: the loss was not finite" in err
    assert "train.learning_rate=0.01" in out


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_kills_at_any_point_change_no_result(tmp_path):
    methods = ["erm", {"name": "dynamic", "tune": {"refresh": ["exact", "recorded"]}}]
    config = save_config(config_for(tmp_path, methods=methods, train={"epochs": 4}), tmp_path)
    finish(command("--config", config, "--workdir", tmp_path / "whole"))
    arguments = ("--config", config, "--checkpoint-seconds", 0, "--workdir", tmp_path / "killed")
    rng, kills = random.Random(0), 0
    while process := python("-c", KILLER, 3 + rng.randint(0, 60 * kills), *arguments):
        _, err = process.communicate()
        if process.returncode != -signal.SIGKILL:
            break
        kills += 1
    assert (process.returncode, kills > 2) == (0, True), err
    pd.testing.assert_frame_equal(results(tmp_path / "killed"), results(tmp_path / "whole"))
    assert without_timings(tmp_path / "killed") == without_timings(tmp_path / "whole")


def test_two_processes_share_a_work_directory_and_train_each_run_once(tmp_path):
    counter = """
import dataclasses, sys
from fairjax.main import main
from fairjax.methods import METHODS

def erm(options, data, trainer):
    print("trained", trainer.seed, file=sys.stderr)
    return trainer.fit()

METHODS["erm"] = dataclasses.replace(METHODS["erm"], train=erm)
sys.exit(main())
"""
    (tmp_path / "count.py").write_text(counter)
    config = save_config(config_for(tmp_path, methods=["erm"], seeds=30), tmp_path)
    arguments = ("--config", config, "--workers", 1, "--workdir", tmp_path / "w")
    outputs = [finish(p) for p in [python(tmp_path / "count.py", *arguments) for _ in range(2)]]
    assert outputs[0][0] == outputs[1][0]
    lines = (outputs[0][1] + outputs[1][1]).splitlines()
    assert sorted(int(line.split()[1]) for line in lines if "trained" in line) == list(range(30))


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("fairjax.main", "jax numpy"),
        ("fairjax.weights", "flax optax pyarrow pydantic"),
        ("fairjax.metrics", "jax pyarrow"),
        ("fairjax.data", "jax"),
        ("fairjax.engine", "fairjax.methods fairjax.experiment orbax.checkpoint"),
        ("fairjax.methods", "fairjax.experiment"),
    ],
)
def test_imports_are_light_and_point_one_way(module, unwanted):
    out, _ = finish(python("-c", f"import sys, {module}; print(*sys.modules)"))
    assert not set(out.split()) & set(unwanted.split())


def test_importing_changes_no_setting_of_jax():
    script = "import jax; a = dict(jax.config.values); import fairjax.experiment, fairjax.main"
    finish(python("-c", f"{script}; assert a.items() <= jax.config.values.items()"))
