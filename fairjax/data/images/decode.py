"""Turns image files into square arrays of RGB bytes."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grain
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from rich.console import Console
from rich.progress import track

from fairjax.errors import InputError

_MAX_THREADS = 16
_IMAGES_AHEAD = 64


def decode(image: bytes | np.ndarray, size: int) -> np.ndarray:
    """`[size, size, 3]`: upright, with the short side resized and the long one cut evenly."""
    if isinstance(image, bytes):
        picture: Image.Image = Image.open(io.BytesIO(image))
        picture.draft(None, (2 * size, 2 * size))  # Spares a large JPEG its finest detail.
        picture = _upright(picture)
    else:
        picture = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    return np.asarray(ImageOps.fit(_in_rgb(picture), (size, size), Image.Resampling.BILINEAR))


def write_pixels(images: Any, names: Sequence[str], location: Path, size: int, path: Path) -> None:
    """Decodes a Grain data set into one file, holding only a few images at a time."""

    def decode_named(position: int, image: bytes | np.ndarray) -> np.ndarray:
        try:
            return decode(image, size)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            unknown = isinstance(error, UnidentifiedImageError)
            reason = "it is in no known image format" if unknown else str(error).rstrip(".")
            raise InputError(
                f"Cannot decode the image {names[position]!r} in {location}: {reason}. Replace it "
                "with a complete JPEG or PNG file, or take it out of the set."
            ) from None

    threads = min(os.process_cpu_count() or 1, _MAX_THREADS)
    decoded = images.map_with_index(decode_named).to_iter_dataset(
        grain.ReadOptions(num_threads=threads, prefetch_buffer_size=_IMAGES_AHEAD)
    )
    console = Console(stderr=True)
    hidden = not console.is_terminal
    with path.open("wb") as file:
        for pixels in track(
            decoded, "Decoding images", len(names), console=console, transient=True, disable=hidden
        ):
            file.write(pixels.tobytes())


def _upright(picture: Image.Image) -> Image.Image:
    # Pillow writes the remaining tags back, and fails on the odd ones that cameras leave.
    tags = picture.getexif()
    for tag in set(tags) - {ExifTags.Base.Orientation}:
        del tags[tag]
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _in_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode == "F":
        raise ValueError("its floating-point values have no fixed range")
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits to 8 rather than scale them.
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    if picture.has_transparency_data:  # What lies under transparent pixels is arbitrary.
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")
