"""Turns an image set into a table of a pretrained network's features, which are cached."""

import io
from collections.abc import Mapping
from pathlib import Path

import filelock
import jax
import numpy as np

from fairjax import storage
from fairjax.data import Categories, ImageStore, Layout, pixel_scaling
from fairjax.data.cache import check_may_prepare
from fairjax.data.layout import Numbers
from fairjax.data.raw import sha256_of
from fairjax.engine import embed_images, make_mesh
from fairjax.errors import InputError
from fairjax.models import ResNet18


def frozen_features(
    images: ImageStore, weights: Path, also: Mapping[str, Categories]
) -> tuple[np.ndarray, Layout]:
    """The 512 numbers that ResNet-18's head would read of each image, and `also` these columns."""
    file = images.folder / f"features-{sha256_of(weights)[:24]}.npy"
    if not file.exists():
        check_may_prepare(file)
        with filelock.FileLock(file.with_suffix(".lock")):
            if not file.exists():
                _embed(images, weights, file)
    try:
        by_feature = np.load(file, mmap_mode="r")
    except EOFError, ValueError:
        raise InputError(f"The cache {file} is damaged. Remove it to have it rebuilt.") from None
    columns: dict[str, Numbers | Categories] = {
        f"feature {number}": Numbers(values, origin=0.0) for number, values in enumerate(by_feature)
    }
    columns |= also
    layout = Layout.of(columns).model_copy(update={"image_size": images.image_size})
    return layout.encode(columns), layout


def _embed(images: ImageStore, weights: Path, file: Path) -> None:
    mesh = make_mesh(jax.local_devices())  # Other processes may have found the cache full.
    # The cache outlives the device that filled it, so its numbers must not depend on that.
    model = ResNet18(pretrained=weights, precision="float32")
    features = embed_images(model, pixel_scaling(), images, mesh)
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(features.T))
    storage.write_atomically(file, content.getvalue())
