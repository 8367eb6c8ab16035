from pathlib import Path

import pytest

from tests.launch.stubs import AWKWARD

TPU = ["--tpu=pod", "--zone=z", "--project=p"]
SSH = ["compute", "tpus", "tpu-vm", "ssh", "pod", "--worker=all", "--zone=z", "--project=p"]


@pytest.fixture
def host(stubs):
    """A gcloud that hands its command to a shell, as ssh does, and a sudo that only records."""
    shell = "['bash', '-c', args[-1].removeprefix('--command=')]"
    stubs.add("gcloud", f"sys.exit(subprocess.call({shell}))")
    stubs.add("sudo", "print(75) if args[1] == 'wait' else sys.exit(args[1] == 'rm')")
    return stubs


@pytest.mark.parametrize("dry", [False, True])
def test_arguments_and_files_reach_the_container(host, dry):
    text = "\n".join(AWKWARD)
    (host.folder / "it's $a.yaml").write_bytes(text.encode())
    (host.folder / "base.yaml").write_text("seeds: 2\n")
    job = ["--config", "it's $a.yaml", "--workdir", "/nfs/a b", *AWKWARD]
    options = ["--image=image", "--mount=/nfs", "--file", host.folder / "base.yaml"]
    out = host.launch("tpu", *TPU, *options, f"--env=A={text}", *["--dry-run"] * dry, "--", *job)
    if dry:
        assert not host.calls("gcloud")
        host.shell("-c", out)

    assert [args[:-1] for args in host.calls("gcloud")] == [SSH, SSH]
    pull, remove, run = host.calls("sudo")
    assert pull == ["docker", "pull", "--quiet", "image"]
    assert remove == ["docker", "rm", "fairjax"]
    assert run[run.index("image") + 1 :] == ["--distributed=tpu", "--accelerator=tpu", *job]
    assert {"--detach", "--volume=/nfs:/nfs", f"--env=A={text}"} < set(run)
    mounts = [word.removeprefix("--volume=").split(":") for word in run if word.endswith(":ro")]
    assert {inside: Path(outside).read_bytes().decode() for outside, inside, _ in mounts} == {
        "/job/it's $a.yaml": text,
        str(host.folder / "base.yaml"): "seeds: 2\n",
    }


def test_nothing_starts_unless_every_host_has_the_image(host):
    host.add("sudo", "sys.exit(1)")
    job = ["--config=compas", "--workdir=gs://b/a"]
    host.launch("tpu", *TPU, "--image=image", "--", *job, status=1)
    assert len(host.calls("sudo")) == 1


def test_stopping_and_following(host):
    host.launch("tpu", *TPU, "--stop")
    host.launch("tpu", *TPU, "--follow", status=75)
    assert [args[1] for args in host.calls("sudo")] == ["stop", "logs", "wait"]
