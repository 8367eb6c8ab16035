"""Writes an audit's files: never over its input, and over someone else's only if told to."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from fairjax import storage
from fairjax.auditing.display import GENERATOR
from fairjax.auditing.measures import GROUP_COLUMNS, METRIC_COLUMNS
from fairjax.errors import InputError
from fairjax.reporting import html

# How an earlier audit's file begins.
_OPENINGS = {
    "--output": storage.to_csv([], METRIC_COLUMNS),
    "--groups": storage.to_csv([], GROUP_COLUMNS),
    "--html": html.opening(GENERATOR),
}


def check(paths: Mapping[str, Path], source: Path, overwrite: bool) -> None:
    """Raises unless each option may write to its path."""
    for (first, one), (second, other) in itertools.combinations(paths.items(), 2):
        if one.resolve() == other.resolve():
            raise InputError(f"{first} and {second} are both {one}. Give each its own file.")
    for option, path in paths.items():
        if path.exists():
            _check_existing(option, path, source, overwrite)
        if option != "--html" and path.suffix.lower() in (".html", ".xlsx", ".parquet", ".gz"):
            raise InputError(f"{option} writes plain CSV, so call it .csv. For a page, use --html.")


def _check_existing(option: str, path: Path, source: Path, overwrite: bool) -> None:
    if source.exists() and path.samefile(source):
        raise InputError(f"{option} is the input, {source}. Choose another file.")
    if not path.is_file():
        raise InputError(f"{option}: {path} is a folder or a device. Name a file.")
    if not overwrite:
        opening = _OPENINGS[option].encode()
        with path.open("rb") as file:
            if file.read(len(opening)) not in (opening, b""):
                raise InputError(
                    f"{option}: {path} exists, and is not from an earlier audit. Choose another "
                    "file, or pass --overwrite."
                )


def write(path: Path, text: str) -> None:
    path = path.resolve()  # A link stays a link.
    path.parent.mkdir(parents=True, exist_ok=True)
    # Whoever restricted the last audit would not want this one open.
    storage.write_atomically(path, text, path.stat().st_mode if path.exists() else 0o666)
