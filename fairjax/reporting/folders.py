"""Where a work directory keeps its runs, and how to read them. Nothing here writes."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from fairjax.errors import InputError, listing
from fairjax.reporting.records import Manifest, Result, read_json

MANIFEST, RESULT, PAGE = "fairjax.json", "result.json", "report.html"


class Stored(NamedTuple):
    """The contents of a work directory."""

    path: Path
    manifest: Manifest
    results: dict[Path, Result]  # By the run's folder.


def read_workdir(path: Path) -> Stored:
    require_workdir(path)
    manifest = read_manifest(path)
    return Stored(path, manifest, read_results(path, manifest))


def require_workdir(path: Path) -> None:
    if not (path / MANIFEST).is_file():
        cause = f"{path} has no {MANIFEST}" if path.is_dir() else f"There is no folder {path}"
        near = [file.parent for file in sorted(path.glob(f"*/{MANIFEST}"))]
        near += [parent for parent in path.parents if (parent / MANIFEST).is_file()]
        such_as = f", such as {listing(near, 3)}" if near else ""
        raise InputError(f"{cause}. Name a work directory of fairjax.main{such_as}.")


def read_manifest(path: Path) -> Manifest:
    return read_json(path / MANIFEST, Manifest, "Restore it, or train again in another --workdir.")


def read_results(path: Path, manifest: Manifest) -> dict[Path, Result]:
    return {
        folder: read_json(folder / RESULT, Result, f"Train it again with --rerun {label}.")
        for folder, label in finished_runs(path, manifest).items()
    }


def finished_runs(path: Path, manifest: Manifest) -> dict[Path, str]:
    """Their labels by folder, in the order in which methods and settings were first planned."""
    return {
        file.parent: label
        for label, origin in manifest.methods.items()
        for setting in origin["settings"]
        for file in sorted(_run_files(run_folder(path, label, setting, 0).parent), key=_by_seed)
    }


def run_folder(
    path: Path, label: str, setting: str, seed: int, attribute: str | None = None
) -> Path:
    name = f"seed-{seed}"
    if attribute is not None:
        plain = re.fullmatch("[a-z0-9_]{1,80}", attribute)
        name += f"-by-{attribute if plain else readable(attribute)}"
    return path / "runs" / label / (readable(setting) if "=" in setting else setting) / name


def readable(text: str) -> str:
    """The digest tells apart texts that differ only in case or in what a name cannot hold."""
    return re.sub(r"[^\w.=,-]+", "_", text, flags=re.ASCII)[:80] + f"-{digest(text)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _run_files(folder: Path) -> list[Path]:
    # A file manager's "seed-0 copy" is no run.
    files = folder.glob(f"seed-*/{RESULT}")
    return [file for file in files if re.fullmatch(r"seed-\d+(-by-\S+)?", file.parent.name)]


def _by_seed(file: Path) -> tuple[int, str]:
    return int(file.parent.name.split("-")[1]), file.parent.name
