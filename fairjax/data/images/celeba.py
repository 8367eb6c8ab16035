"""The aligned CelebA images (Liu, Luo, Wang and Tang, 2015; for research only)."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from fairjax.data.columns import floats
from fairjax.data.images import originals
from fairjax.data.images.options import Annotations, ImageOptions, Source
from fairjax.data.images.records import NAME, Example, write_records
from fairjax.errors import InputError
from fairjax.options import OneOrMore

_PAGE = "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"
_ORIGINALS = (
    originals.Original(("img_align_celeba.zip", "img_align_celeba/"), _PAGE),
    originals.Original(("list_attr_celeba.txt",), _PAGE),
    originals.Original(("list_eval_partition.txt",), _PAGE),
)
_REMEDY = "Download both again"


class CelebA(ImageOptions):
    """Faces with 40 attributes, each of which is `yes` or `no`."""

    name: str = "celeba"
    label: str = "Blond_Hair"
    sensitive: OneOrMore[str] = ("Male",)

    def source(self) -> Source:
        paths = originals.find_originals("celeba", *_ORIGINALS)
        build = partial(write_records, partial(_examples, *paths))
        return Source(paths[0], originals.files_of(*paths), build, self._annotate)

    def _annotate(self, index: pa.Table) -> Annotations:
        columns = {name: index[name] for name in index.column_names if name not in (NAME, "split")}
        return Annotations(columns, floats(index["split"]) if self.split == "official" else None)


def _examples(path: Path, attribute_list: Path, split_list: Path) -> Iterator[Example]:
    # The list starts with a count, and its header has no name for the column of files.
    lines = originals.read_lines(attribute_list)
    header = " ".join(lines[1:2]).split()
    attributes = _rows(attribute_list, lines[2:], len(header), {"-1": "no", "1": "yes"})
    if not attributes or lines[0] != str(len(attributes)):
        raise InputError(
            f"{attribute_list} should start with the number of its rows, {len(attributes):,}, and "
            "does not. It may be cut short: download it again."
        )
    splits = _rows(split_list, originals.read_lines(split_list), 1, {"0": 0, "1": 1, "2": 2})
    names = sorted(attributes)
    originals.check_listed(sorted(names - splits.keys()), attribute_list, split_list, _REMEDY)
    with originals.open_images(path) as images:
        originals.check_listed(sorted(names - images.keys()), attribute_list, path, _REMEDY)
        for name in names:
            values = zip((*header, "split"), (*attributes[name], *splits[name]), strict=True)
            yield Example(name, images[name](), dict(values))


def _rows(
    path: Path, lines: list[str], width: int, meanings: dict[str, object]
) -> dict[str, list[object]]:
    rows = {}
    for name, *fields in map(str.split, lines):
        if len(fields) != width or not meanings.keys() >= set(fields):
            raise InputError(f"{path} has a malformed line for {name!r}. Download it again.")
        rows[name] = [meanings[field] for field in fields]
    return rows
