"""The 70,000 MNIST digits (LeCun, Cortes and Burges), in colour."""

import gzip
from pathlib import Path

import numpy as np
from pydantic import Field

from fairjax.data.images.colored import ColoredImages, Digits
from fairjax.data.images.options import MAX_SIZE, MIN_SIZE, Source
from fairjax.data.raw import RawFile, fetch
from fairjax.data.sources import TEST, TRAIN, VALIDATION

_CHECKSUMS = {
    "train-images-idx3": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
FILES = tuple(
    RawFile("mnist", f"https://storage.googleapis.com/cvdf-datasets/mnist/{name}-ubyte.gz", sha256)
    for name, sha256 in _CHECKSUMS.items()
)


class ColoredMnist(ColoredImages):
    """The 70,000 MNIST digits, in colours that give the class away in training.

    The publisher's test images are the test split, and the last sixth of the rest validates.
    """

    name: str = "colored_mnist"
    image_size: int = Field(28, ge=MIN_SIZE, le=MAX_SIZE)

    def source(self) -> Source:
        files = [fetch(raw) for raw in FILES]
        return self.colored(files, lambda: _read(files))


def _read(files: list[Path]) -> Digits:
    ink, values, test_ink, test_values = map(_read_idx, files)
    sizes = (len(ink) - len(ink) // 6, len(ink) // 6, len(test_ink))
    split = np.repeat([TRAIN, VALIDATION, TEST], sizes)
    return Digits(np.concat([ink, test_ink]), np.concat([values, test_values]), split)


def _read_idx(file: Path) -> np.ndarray:
    """The fourth byte counts the axes. Their lengths follow, and then the values."""
    content = gzip.decompress(file.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())
