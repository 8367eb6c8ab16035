"""The aligned and cropped UTKFace images (Zhang, Song and Qi, 2017; for research only)."""

import collections
import hashlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
from pydantic import model_validator

from fairjax.data.columns import fold, parse_categories
from fairjax.data.images.options import Annotations, Source
from fairjax.data.images.originals import Original, Readers, files_of, find_originals, open_images
from fairjax.data.images.records import Example, write_records
from fairjax.data.images.skewed import SkewedImages
from fairjax.data.labels import find_label_and_sensitive
from fairjax.options import OneOrMore

_IMAGES = Original(
    ("UTKFace.tar.gz", "UTKFace.zip", "UTKFace/"), "https://susanqq.github.io/UTKFace/"
)
_NAME = re.compile(r"(\d+)_([01])_([0-4])_")
_ATTRIBUTES = ("age", "gender", "race")
# The large cells pair two of these levels, or two of the others: the pairs with the most images.
_TOGETHER = ("35 or over", "male", "white")


class UtkFace(SkewedImages):
    """Faces, with age, gender and race as two levels each."""

    name: str = "utkface"
    label: str = "race"
    sensitive: OneOrMore[str] = ("gender",)

    positives: ClassVar[tuple[str, ...]] = ("under 35", "male", "white")

    @model_validator(mode="before")
    @classmethod
    def _default_sensitive(cls, values: Any) -> Any:
        return {"sensitive": _usual_partner(str(values.get("label")))} | dict(values)

    def source(self) -> Source:
        (images,) = find_originals("utkface", _IMAGES)
        build = partial(write_records, partial(_examples, images))
        return Source(images, files_of(images), build, self._annotate)

    def _annotate(self, index: pa.Table) -> Annotations:
        label, sensitive = find_label_and_sensitive(self, _ATTRIBUTES)
        group = sensitive[0] if sensitive else _usual_partner(label)
        classes, groups, left_out = (
            parse_categories(name, index[name]) for name in (label, group, "left_out")
        )
        split = self.skewed_split(classes, groups, _TOGETHER, left_out.missing())
        return Annotations({name: index[name] for name in _ATTRIBUTES}, split, left_out)


def _usual_partner(label: str) -> str:
    return "race" if fold(label) == "gender" else "gender"


def _examples(path: Path) -> Iterator[Example]:
    with open_images(path) as images:
        left_out = _why_left_out(images)
        for name, read in images.items():
            attributes = dict(zip(_ATTRIBUTES, _levels(name) or ("", "", ""), strict=True))
            yield Example(name, read(), attributes | {"left_out": left_out.get(name, "")})


def _levels(name: str) -> tuple[str, str, str] | None:
    if not (fields := _NAME.match(name)):
        return None
    return (
        "under 35" if int(fields[1]) < 35 else "35 or over",
        "male" if fields[2] == "0" else "female",
        "white" if fields[3] == "0" else "non-white",
    )


def _why_left_out(images: Readers) -> dict[str, str]:
    """Copies would put one face into two splits."""
    reasons, copies = {}, collections.defaultdict(list)
    for name, read in images.items():
        if _levels(name):
            copies[hashlib.sha256(read()).digest()].append(name)
        else:
            reasons[name] = "whose names do not give age, gender and race"
    for names in copies.values():
        if len(set(map(_levels, names))) > 1:
            reasons |= dict.fromkeys(names, "that are duplicates with conflicting labels")
        else:
            reasons |= dict.fromkeys(names[1:], "that are duplicates of one that is kept")
    return reasons
