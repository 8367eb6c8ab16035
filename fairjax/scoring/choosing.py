"""Finds a run in a work directory, and exports its model."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from fairjax.errors import InputError, listing, suggest
from fairjax.experiment.results import groups_csv, results_csv
from fairjax.experiment.saved_model import MODEL_FILES
from fairjax.reporting import folders
from fairjax.reporting.records import Result, read_json


def find_run(
    workdir: Path, method: str | None, setting: str | None, seed: int, attribute: str | None
) -> Path:
    """The folder of a finished run. What is not given must have only one value."""
    folders.require_workdir(workdir)
    manifest = folders.read_manifest(workdir)
    label = _choose("--method", method, manifest.methods)
    setting = _choose("--setting", setting, manifest.methods[label]["settings"])
    planned = [run[1:] for run in manifest.planned[label] if run[0] == setting]
    if not (attributes := [name for number, name in planned if number == seed]):
        seeds = listing(sorted({number for number, _ in planned}))
        raise InputError(f"--seed: {label!r} has no seed {seed}. Choose from {seeds}.")
    # A method that uses no sensitive labels has one model for all attributes.
    own = (
        _choose("--attribute", attribute, list(filter(None, attributes)))
        if all(attributes)
        else None
    )
    folder = folders.run_folder(workdir, label, setting, seed, own)
    if not (folder / folders.RESULT).exists():
        raise InputError(f"The run in {folder} has not finished. Run fairjax.main to its end.")
    return folder


def _choose(option: str, wanted: str | None, choices: Collection[str]) -> str:
    if wanted is None and len(choices) == 1:
        return next(iter(choices))
    if wanted is None:
        raise InputError(f"Several runs fit. Add {option}, with one of {listing(choices)}.")
    if wanted not in choices:
        raise InputError(f"{option}: there is no {wanted!r}. {suggest(wanted, choices)}")
    return wanted


def export(run: Path, folder: Path) -> None:
    """Copies a run's model and its results to a new folder, which appears only once complete."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Give --export a new or empty folder.")
    result = read_json(run / folders.RESULT, Result, "Train it again with --rerun.")
    files = {name: (run / name).read_bytes() for name in (*MODEL_FILES, folders.RESULT)}
    files |= {
        "results.csv": results_csv([result]).encode(),
        "groups.csv": groups_csv([result]).encode(),
    }
    (folder := folder.resolve()).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as hidden:
        (partial := Path(hidden, "model")).mkdir()  # Unlike that one, it is not private.
        for name, content in files.items():
            (partial / name).write_bytes(content)
        if folder.exists():
            folder.rmdir()  # Windows replaces no folder, even an empty one.
        partial.replace(folder)
