"""What the launchers share. They run from a clone, and do not import fairjax."""

import argparse
import posixpath
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

MAIN = ["-m", "fairjax.main"]
ALONE = "--task=0/1"  # So that a restart on another host takes over its runs, and needs no lock.
_SET_BY_LAUNCHERS = ("accelerator", "coordinator", "distributed", "process-id", "processes", "task")
_FILE_BYTES = 64_000  # Files travel in one ssh argument or in annotations, and both are limited.


def fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, from 0")
    return int(text)


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, from 1")
    return int(text)


def pair(text: str) -> tuple[str, str]:
    if not re.match(r"\w[\w./-]*=", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    name, _, value = text.partition("=")
    return name, value


class Parser(argparse.ArgumentParser):
    """Reads `OPTIONS -- JOB`: the launcher's options, and the arguments of fairjax.main."""

    def __init__(self, description: str) -> None:
        super().__init__(
            usage="python %(prog)s [OPTIONS] -- --config CONFIG [...]",
            description=description,
            epilog="Everything after -- goes to fairjax.main unchanged.",
            allow_abbrev=False,
        )
        self.add_argument("--dry-run", action="store_true", help="print what would be done")

    def error(self, message: str) -> NoReturn:
        fail(f"{message}. See --help.")

    def read(self, keep_unknown: bool = False) -> tuple[argparse.Namespace, list[str]]:
        words = sys.argv[1:]
        end = words.index("--") if "--" in words else len(words)
        options, unknown = self.parse_known_args(words[:end])
        options.unknown, job = unknown, words[end + 1 :]
        for flag in _flags(options.unknown):
            if flag.startswith(("--config", "--workdir")):
                fail(f"{flag} is for fairjax.main. Put it after --.")
        if options.unknown and not keep_unknown:
            self.error(f"There is no option {options.unknown[0]}")
        for flag in _flags(job):
            if flag == "--dry-run":
                fail("--dry-run is for the launcher. Put it before --.")
            if flag[2:] in _SET_BY_LAUNCHERS:
                fail(f"The launcher sets {flag} itself. Leave it out, and see --help.")
        return options, job


def _flags(words: Sequence[str]) -> list[str]:
    return [word.partition("=")[0] for word in words if word.startswith("--")]


def require(job: Sequence[str], flag: str, remedy: str) -> str:
    """The last value that the job gives this flag."""
    for word, following in reversed(list(zip(job, [*job[1:], ""], strict=False))):
        name, equals, value = word.partition("=")
        if name == flag and (value := value if equals else following):
            return value
    fail(f"The job has no {flag}. {remedy}")


def require_config(job: Sequence[str]) -> str:
    return require(job, "--config", "End the command with, for example: -- --config compas")


def refuse_rerun(job: Sequence[str]) -> None:
    if "--rerun" in _flags(job):
        fail(
            "--rerun would discard the job's own work each time it restarts. Use another "
            "--workdir, or first run fairjax.main with --prepare and --rerun."
        )


def add_container_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--image", help="an image built from launch/Dockerfile, which the hosts can pull")
    add(
        "--env",
        type=pair,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a variable for the job (repeatable)",
    )
    add(
        "--file",
        action="append",
        default=[],
        metavar="PATH",
        help="a small text file that the config extends or imports (repeatable)",
    )


def container_files(options: argparse.Namespace, job: Sequence[str]) -> dict[str, str]:
    """The text of the config, if it is a file here, and of each --file, by path in the container.

    The container works in /job, so the paths that the job was given need no rewriting.
    """
    config = require_config(job)
    files = {}
    for name in ([config] if Path(config).is_file() else []) + options.file:
        if ":" in name:
            fail(f"{name} cannot be mounted, because of its colon. Rename it.")
        try:
            text = Path(name).read_bytes().decode()
        except (OSError, UnicodeDecodeError) as error:
            fail(f"{name} cannot be read as text in UTF-8: {error}.")
        files[posixpath.normpath(posixpath.join("/job", name))] = text
    everything = "".join(files.values())
    if len(everything.encode()) > _FILE_BYTES or "\0" in everything:
        fail(
            f"Only {_FILE_BYTES:,} bytes of plain text can travel with a job. Put other files in "
            "the image, or on a shared disk."
        )
    return files


def require_shared_workdir(job: Sequence[str], mounts: Sequence[str], option: str) -> None:
    """Refuses a work directory that would be lost with its container."""
    remedy = f"Give a --workdir on gs://, or within a folder that {option} shares."
    workdir = require(job, "--workdir", remedy)
    inside = Path(posixpath.normpath(workdir)).is_relative_to
    if not workdir.startswith("gs://") and not any(map(inside, mounts)):
        fail(f"--workdir {workdir} would be lost with its container. {remedy}")


def run(commands: Sequence[Sequence[str]], dry_run: bool, stdin: str | None = None) -> int:
    """Runs commands until one fails, and returns its status. A dry run prints them for a shell."""
    for command in commands:
        if dry_run:
            print(shlex.join(command))
            continue
        try:
            status = subprocess.run(command, input=stdin, encoding="utf-8").returncode
        except FileNotFoundError:
            fail(f"{command[0]} was not found. Install it, or see the commands with --dry-run.")
        except KeyboardInterrupt:
            return 130
        if status:
            return shell_status(status)
    return 0


def shell_status(code: int) -> int:
    return 128 - code if code < 0 else code
