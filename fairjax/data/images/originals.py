"""Finds and reads a publisher's images, in an archive or in a folder."""

import contextlib
import functools
import gzip
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fairjax.data.raw import advised_place, find_local
from fairjax.errors import InputError, listing

Readers = Mapping[str, Callable[[], bytes]]

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


class Original(NamedTuple):
    """Something that users fetch themselves, as its terms of use require."""

    forms: tuple[str, ...]  # The names of the files or folders that it may come as.
    page: str


def find_originals(data_set: str, *originals: Original) -> list[Path]:
    """Their paths under `FAIRJAX_DATA_DIR`, or one error about all that are not there."""
    paths = [find_local(*(Path(data_set, form) for form in one.forms)) for one in originals]
    absent = [one for one, path in zip(originals, paths, strict=True) if path is None]
    if absent:
        wanted = "; ".join(f"{' or '.join(one.forms)} from {one.page}" for one in absent)
        raise InputError(
            f"fairjax does not download {data_set!r}. Read the publisher's terms of use, then put "
            f"this under {advised_place(f'{data_set}/')}: {wanted}"
        )
    return [path for path in paths if path]


def files_of(*paths: Path) -> dict[str, Path]:
    """These files, and the images in these folders."""
    files = {path.name: path for path in paths if not path.is_dir()}
    for folder in filter(Path.is_dir, paths):
        files |= {f"{folder.name}/{name}": path for name, path in _images_in(folder).items()}
    return files


@contextlib.contextmanager
def open_images(path: Path) -> Iterator[Readers]:
    """A reader for each image, by its name without folders and in order of that name."""
    try:
        with contextlib.ExitStack() as stack:
            members = _members(path, stack)
            # Of files with one name, the first by its full path is kept.
            images = {
                PurePosixPath(member).name: members[member]
                for member in sorted(filter(_is_image, members), reverse=True)
            }
            if not images:
                raise InputError(f"{path} holds no images. Replace it with the publisher's.")
            yield dict(sorted(images.items()))
    except _DAMAGE as error:
        _refuse_web_page(path)
        raise InputError(f"{path} is damaged or incomplete: {error}. Download it again.") from None


def read_lines(path: Path) -> list[str]:
    """The lines of a publisher's list that are not blank."""
    _refuse_web_page(path)
    lines = list(filter(None, map(str.strip, path.read_text("utf-8-sig", "replace").splitlines())))
    if not lines:
        raise InputError(f"{path} is empty. Download it again.")
    return lines


def check_listed(absent: Collection[str], listed_in: Path, images: Path, remedy: str) -> None:
    if absent:
        raise InputError(f"{listed_in} lists {listing(absent, 3)}, which {images} lacks. {remedy}.")


def _members(path: Path, stack: contextlib.ExitStack) -> Readers:
    if path.is_dir():
        return {name: file.read_bytes for name, file in _images_in(path).items()}
    if path.suffix == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(path))
        return {name: functools.partial(zipped.read, name) for name in zipped.namelist()}
    # Every step back in a compressed tar file would decompress it again from the start.
    plain = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with gzip.open(path) as compressed:
        shutil.copyfileobj(compressed, plain)
    plain.seek(0)
    tar = stack.enter_context(tarfile.open(fileobj=plain))  # noqa: SIM115

    def read(member: tarfile.TarInfo) -> bytes:
        file = tar.extractfile(member)
        return file.read() if file else b""

    return {member.name: functools.partial(read, member) for member in tar if member.isfile()}


def _images_in(folder: Path) -> dict[str, Path]:
    start = len(folder.as_posix()) + 1
    return {path.as_posix()[start:]: path for path in folder.rglob("*") if _is_image(path.name)}


def _is_image(member: str) -> bool:
    # macOS adds a hidden `._name.jpg` for each file that it packs.
    name = member.rpartition("/")[2]
    return name.lower().endswith(_IMAGE_SUFFIXES) and not name.startswith(".")


def _refuse_web_page(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(1024).lower()
    if b"<html" in start or b"<!doctype" in start:
        raise InputError(
            f"{path} is a web page, such as a sign-in or quota notice, saved in place of the file. "
            "Download the file itself with a browser, and replace it."
        ) from None
