"""Starts a job in a container on every host of a Cloud TPU VM or pod slice."""

import argparse
import shlex
import sys

import common

_FOLLOW = 'sudo docker logs --follow fairjax && exit "$(sudo docker wait fairjax)"'
_STOP = "sudo docker stop fairjax"


def start_script(options: argparse.Namespace, job: list[str]) -> str:
    """The job is detached, because gcloud repeats a command whose connection drops."""
    # Without --force, a job that is still running keeps its name, and the new one is refused.
    lines = ["set -eu", "sudo docker rm fairjax >/dev/null 2>&1 || true"]
    docker = "sudo docker run --detach --name=fairjax --init --privileged --network=host"
    words = [docker, "--ulimit=memlock=-1 --stop-timeout=120 --volume=fairjax-cache:/cache"]
    for index, (path, text) in enumerate(common.container_files(options, job).items()):
        lines.append(f"file{index}=$(mktemp)")
        lines.append(f'printf %s {shlex.quote(text)} >"$file{index}"')
        words.append(f'--volume="$file{index}"{shlex.quote(f":{path}:ro")}')
    arguments = [f"--volume={folder}:{folder}" for folder in options.mount]
    arguments += [f"--env={name}={value}" for name, value in options.env]
    arguments += [options.image, "--distributed=tpu", "--accelerator=tpu", *job]
    return "\n".join([*lines, " ".join([*words, shlex.join(arguments)])])


def main() -> int:
    parser = common.Parser(__doc__)
    add = parser.add_argument
    add("--tpu", required=True, metavar="NAME", help="an existing TPU VM or slice")
    add("--zone", help="(default: gcloud's)")
    add("--project", help="(default: gcloud's)")
    add("--internal-ip", action="store_true", help="connect to the hosts' internal addresses")
    common.add_container_options(parser)
    add(
        "--mount",
        action="append",
        default=[],
        metavar="FOLDER",
        help="a folder of the hosts, for the job to see at the same path (repeatable)",
    )
    action = parser.add_mutually_exclusive_group().add_argument
    action("--follow", action="store_true", help="print the job's output, and exit with its status")
    action("--stop", action="store_true", help="make the job save and exit")
    options, job = parser.read()

    if options.follow or options.stop:
        if job:
            common.fail("--follow and --stop act on the job already started. Leave out the rest.")
        scripts = [_FOLLOW if options.follow else _STOP]
    else:
        if not options.image:
            parser.error("--image is required")
        for folder in options.mount:
            if not folder.startswith("/") or ":" in folder:
                common.fail(f"--mount {folder} must be an absolute path, without a colon.")
        start = start_script(options, job)
        common.require_shared_workdir(job, options.mount, "--mount")
        # Pulled first, so that no host waits for a peer that is still downloading.
        scripts = [shlex.join(["sudo", "docker", "pull", "--quiet", options.image]), start]

    ssh = ["gcloud", "compute", "tpus", "tpu-vm", "ssh", options.tpu, "--worker=all"]
    ssh += [f"--{key}={value}" for key in ("zone", "project") if (value := vars(options)[key])]
    ssh += ["--internal-ip"] * options.internal_ip
    return common.run([[*ssh, f"--command={script}"] for script in scripts], options.dry_run)


if __name__ == "__main__":
    sys.exit(main())
