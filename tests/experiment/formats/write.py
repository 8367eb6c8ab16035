"""Writes this format's work directory for the tests: `python -m tests.experiment.formats.write`.

Run it when the format's number is raised. The archives stand for users' folders, so none is ever
written again: if a change breaks one, teach the code to read it.
"""

import contextlib
import tempfile
import threading
import zipfile
from pathlib import Path

import yaml

from fairjax import predict
from fairjax.errors import StoppedError
from fairjax.reporting.records import FORMAT
from tests.helpers import config_for, contents, run

METHODS = ["erm", "two_nb", {"name": "iffair_diverse", "tau": 1}, "dynamic"]


def write() -> None:
    """In the current folder: a table, a config, seed 0 of each method, and half of one more run."""
    config = config_for(Path(), methods=METHODS)
    Path("my.yaml").write_text(yaml.safe_dump(config), "utf-8")
    for result in run(config, Path("w")).results:
        files = ["--input=loans.csv", f"--output=scored-{result.method}.csv"]
        assert predict.main(["--workdir=w", "--method", result.method, *files]) == 0

    stop = threading.Event()

    def stop_midway(run, fit, entry):
        if entry["epoch"] == 3:
            stop.set()

    with contextlib.suppress(StoppedError):
        run(config | {"methods": ["dynamic"], "seeds": 2}, Path("w"), stop=stop, on_log=stop_midway)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write()
        files = contents(Path())
    with zipfile.ZipFile(Path(__file__).with_name(f"{FORMAT}.zip"), "x") as archive:
        for name, content in sorted(files.items()):
            placeless = content.replace(folder.encode(), b".")  # Orbax notes where it wrote.
            archive.writestr(zipfile.ZipInfo(name), placeless, zipfile.ZIP_DEFLATED)
