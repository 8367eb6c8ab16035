"""Stand-ins for the programs that the launchers call."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

LAUNCH = Path(__file__).parents[2] / "launch"

# What a shell, ssh, sbatch, YAML or Kubernetes might split, expand or convert.
AWKWARD = [
    "--config.data.path=my  loans.csv",
    '--config.data.label=it\'s "$HOME" `pwd` $(POD_NAMESPACE) $$ \\n %j * ; #',
    "--config.sweep={a: [1, 2]}\n\tb: é😀\r\n",
    *("--config.data.positive", "y", "no", "1e3", "010", "null", "~", "", " ", "--", "--nodes"),
]

_RECORD = """
import json, os, signal, subprocess, sys, time
args = sys.argv[1:]
def record():
    with open(os.path.join({folder!r}, "calls"), "a") as file:
        file.write(json.dumps([{name!r}, args, dict(os.environ)]) + "\\n")
"""


class Stubs:
    """A folder of programs that record their calls. As the whole PATH, it hides the real ones."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        self.bin.mkdir()
        (folder / "calls").touch()
        for name in ("bash", "env", "mktemp"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.env = {"PATH": str(self.bin), "TMPDIR": str(folder), "LC_ALL": "C.UTF-8"}

    def add(self, name, then="", first=""):
        """Writes a program that runs the code `first`, records its call, and runs `then`."""
        parts = [_RECORD.format(folder=str(self.folder), name=name), first, "record()", then]
        source = self.folder / f"{name}.stub"
        source.write_text("\n".join(map(textwrap.dedent, parts)))
        program = self.bin / name
        command = shlex.join([sys.executable, "-IS", str(source)])
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
        return program

    def records(self, name):
        lines = (self.folder / "calls").read_text().split("\n")[:-1]
        return [(args, env) for called, args, env in map(json.loads, lines) if called == name]

    def calls(self, name):
        return [args for args, _ in self.records(name)]

    def start(self, launcher, *words, **options):
        command = [sys.executable, LAUNCH / f"{launcher}.py", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **pipes, **options)

    def launch(self, launcher, *words, status=0):
        """Returns the launcher's output, or its errors if it is expected to fail."""
        process = self.start(launcher, *words)
        out, err = map(os.fsdecode, process.communicate())
        assert process.returncode == status, err
        assert "Traceback" not in err
        return err if status else out

    def shell(self, *words, **variables):
        command = [self.bin / "bash", *words]
        env = self.env | variables
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)


def wait_for(condition, seconds=600):
    """Returns the condition's first true value. The limit only keeps a fault from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value
