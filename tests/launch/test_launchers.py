"""What holds for all launchers: their messages, their shell code and their manual."""

import json
import re
import shlex
import shutil
import subprocess
import tomllib

import pytest

from tests.launch.stubs import LAUNCH

ROOT = LAUNCH.parent
GS = "--config compas --workdir gs://b/a"
GPU = "k8s --image i --gpus-per-host 1"
TPU = "tpu --tpu t --image i"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("local", "no --config"),
        ("local --config compas", "Put it after --"),
        ("local --proceses 2 -- --config compas", "no option --proceses"),
        ("local --processes 0 -- --config compas", "from 1"),
        ("local --python none -- --config compas", "none was not found"),
        ("local -- --config compas --processes=2", "sets --processes itself"),
        ("slurm -- --config compas --dry-run", "Put it before --"),
        ("slurm --no-prepare -- --config compas", "sbatch was not found"),
        ("slurm --gpus-per-task=1 -- --config compas", "Use --gpus-per-node"),
        ("slurm --gres gpu:2 -- --config compas", "Use --gpus-per-node"),
        ("slurm --gpus-per-node a100 -- --config compas", "a100:4"),
        ("slurm -n4 -- --config compas", "--ntasks-per-node"),
        ("slurm --array 0-3 -- --config compas", "Add --shares"),
        ("slurm --shares 2 --nodes 2 -- --config compas", "one process"),
        ("slurm -- --config compas --rerun erm", "each time it restarts"),
        (f"tpu --tpu t -- {GS}", "--image is required"),
        (f"{TPU} -- --config compas", "no --workdir"),
        (f"{TPU} --mount /nfs -- --config compas --workdir /nfs/../a", "would be lost"),
        (f"{TPU} --mount nfs -- {GS}", "absolute"),
        (f"{TPU} --file none.yaml -- {GS}", "none.yaml cannot be read"),
        (f"{TPU} --file large.csv -- {GS}", "64,000 bytes"),
        (f"{TPU} --stop -- {GS}", "already started"),
        (f"{GPU} -- --config compas --workdir /shared/a", "would be lost"),
        (f"{GPU} --name My_Job -- {GS}", "lower-case"),
        (f"{GPU} --env A -- {GS}", "NAME=VALUE"),
        (f"{GPU} -- {GS} --rerun erm", "each time it restarts"),
        (f"k8s --image i --tpu v5 -- {GS}", "--topology"),
        (f"k8s --image i --tpu v5 --topology 3x3 -- {GS}", "must divide the 9 chips"),
    ],
)
def test_bad_input(stubs, command, message):
    (stubs.folder / "large.csv").write_text("1,2\n" * 20_000)
    error = stubs.launch(*command.split(), status=2)
    assert message in error
    assert error.count("\n") == 1


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_shell_code_passes_shellcheck(stubs):
    (stubs.folder / "my.yaml").write_text("seeds: 2\n")
    stubs.add("gcloud")
    for rest in ("-- --config my.yaml --workdir gs://b/a", "--follow", "--stop"):
        stubs.launch(*f"{TPU} {rest}".split())
    scripts = [*LAUNCH.glob("*.sbatch"), *LAUNCH.glob("*.sh"), *ROOT.glob("tests/launch/*.sh")]
    for index, args in enumerate(stubs.calls("gcloud")):
        scripts.append(stubs.folder / f"{index}.sh")
        scripts[-1].write_text(args[-1].replace("--command=", "#!/bin/sh\n", 1))
    process = subprocess.run(["shellcheck", *scripts], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


def test_the_image_is_built_from_what_the_package_needs():
    text = (LAUNCH / "Dockerfile").read_text()
    copied = {name for line in re.findall(r"^COPY (.*) \S+$", text, re.M) for name in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M))
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, wheel = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["readme"], *project["license-files"], *wheel["packages"]]
    assert copied >= {"pyproject.toml", *needed, *wheel["force-include"]}
    assert {"cuda", "tpu"} < set(project["optional-dependencies"])
    assert json.loads(text.partition("\nENTRYPOINT ")[2]) == ["python", "-m", "fairjax.main"]


def test_the_examples_in_the_manual_are_accepted(stubs):
    page = (ROOT / "docs/clusters.md").read_text("utf-8").replace("\\\n", "")
    examples = re.findall(r"^python launch/([a-z0-9]+)\.py (.*)", page, re.M)
    assert {launcher for launcher, _ in examples} == {"local", "slurm", "tpu", "k8s"}
    for launcher, words in examples:
        assert stubs.launch(launcher, "--dry-run", *shlex.split(words, comments=True))
