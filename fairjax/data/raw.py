"""Finds a publisher's file under `FAIRJAX_DATA_DIR`, or downloads it into the cache."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from fairjax.data.cache import cache_folder, check_may_prepare
from fairjax.errors import InputError

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_TIMEOUT_SECONDS = 20


class RawFile(NamedTuple):
    """A publisher's file. One without a checksum is never downloaded."""

    data_set: str
    url: str
    sha256: str | None

    @property
    def place(self) -> Path:
        """Its path within a folder of raw data."""
        return Path(self.data_set, self.url.rpartition("/")[2])


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(raw: RawFile) -> Path:
    """The path of a checked copy of the file."""
    if (local := find_local(raw.place)) and local.is_file():
        _check(local, raw)
        return local
    if raw.sha256 is None:
        raise InputError(
            f"fairjax does not download {raw.data_set!r}. Read the publisher's terms of use, then "
            f"get {raw.url} and save it as {advised_place(raw.place)}."
        )
    return _download(raw)


def find_local(*places: Path) -> Path | None:
    """The first of these files or folders that exists under `FAIRJAX_DATA_DIR`."""
    folder = os.environ.get("FAIRJAX_DATA_DIR")
    paths = [Path(folder).expanduser() / place for place in places] if folder else []
    return next(filter(Path.exists, paths), None)


def advised_place(place: Path | str) -> str:
    folder = os.environ.get("FAIRJAX_DATA_DIR") or "not set"
    return f"{place} in the folder that FAIRJAX_DATA_DIR names (now {folder})"


def _check(path: Path, raw: RawFile) -> None:
    try:
        found = sha256_of(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    if raw.sha256 not in (None, found):
        raise InputError(
            f"{path} is damaged or is not the publisher's file: its SHA-256 should be "
            f"{raw.sha256}. Replace it with {raw.url}, or remove it to have it downloaded."
        )


def _download(raw: RawFile) -> Path:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # Standard error is kept for our one message.
    path = cache_folder() / "data" / raw.place
    if not (path.exists() and sha256_of(path) == raw.sha256):
        check_may_prepare(raw.place)
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    try:
        pooch.retrieve(raw.url, raw.sha256, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:  # The second is a wrong checksum.
        raise InputError(
            f"Cannot download {raw.url} into {path.parent}: {str(error).rstrip('.')}. Try again, "
            f"or get that file yourself and save it as {advised_place(raw.place)}."
        ) from None
    return path
