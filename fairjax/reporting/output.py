"""Writes a report's files, and never over someone else's."""

from collections.abc import Mapping
from pathlib import Path

from fairjax.errors import InputError, listing
from fairjax.reporting.folders import MANIFEST, PAGE
from fairjax.reporting.html import opening


def write(folder: Path, files: Mapping[str, str]) -> None:
    """Replaces the files of an earlier report. `files` must include the page."""
    page, remedy = folder / PAGE, "Choose another --output."
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} is a work directory, and keeps its own {PAGE}. {remedy}")
    taken = [name for name in files if (folder / name).exists()]
    is_ours = page.is_file() and page.read_bytes().startswith(opening().encode())
    if taken and not is_ours:
        raise InputError(f"The report would overwrite {listing(taken, 3)} in {folder}. {remedy}")
    for name in sorted(files, key=lambda name: name != PAGE):  # It marks the folder as ours.
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name].encode())
