import struct

import numpy as np
import pytest
from PIL import Image

from fairjax.data.images.decode import decode
from tests.data.images.files import encode


def palette(**info):
    image = Image.new("P", (9, 9), 1)
    image.putpalette([0, 0, 0, 10, 200, 30])
    return encode(image, **info)


@pytest.mark.parametrize(
    ("image", "color"),
    [
        pytest.param(encode(Image.new("L", (5, 30), 90)), (90, 90, 90), id="grey"),
        pytest.param(encode(Image.new("1", (9, 9), 1)), (255, 255, 255), id="one bit"),
        pytest.param(encode(np.full((9, 9), 257 * 90, np.uint16)), (90, 90, 90), id="16 bits"),
        pytest.param(
            encode(Image.new("RGBA", (9, 9), (255, 0, 0, 51))), (255, 204, 204), id="RGBA"
        ),
        pytest.param(encode(Image.new("LA", (9, 9), (0, 0))), (255, 255, 255), id="grey, alpha"),
        pytest.param(
            encode(Image.new("CMYK", (90, 70), (255, 0, 0, 0)), "JPEG"), (0, 255, 255), id="CMYK"
        ),
        pytest.param(palette(), (10, 200, 30), id="palette"),
        pytest.param(palette(transparency=1), (255, 255, 255), id="clear palette"),
        pytest.param(np.full((4, 4, 1), 90, np.uint8), (90, 90, 90), id="array"),
    ],
)
def test_every_mode_becomes_rgb(image, color):
    pixels = decode(image, 8)
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels, np.broadcast_to(color, (8, 8, 3)), atol=2)


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_images_are_turned_upright_and_cut_to_their_centre(orientation, turns):
    upright = np.random.default_rng(0).integers(0, 256, (8, 14, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = encode(np.rot90(upright, -turns), exif=exif)
    np.testing.assert_array_equal(decode(stored, 8), upright[:, 3:11])


def test_an_odd_tag_does_not_stop_an_image_from_being_turned():
    # Orientation 6, and a resolution that is text where the standard wants a fraction.
    tags = struct.pack(">HHHIHxxHHI4sI", 2, 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72", 0)
    white_top = np.repeat(np.uint8([255, 0]), 32).reshape(8, 8)
    stored = encode(np.rot90(white_top), "JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08" + tags)
    np.testing.assert_allclose(decode(stored, 8)[..., 0], white_top, atol=20)


def test_the_short_side_is_resized_without_stretching():
    ramp = np.broadcast_to(np.arange(256, dtype=np.uint8), (128, 256))
    row = decode(encode(ramp.copy(), "JPEG", quality=100), 8)[0, :, 0]
    np.testing.assert_allclose(row, 64 + 16 * np.arange(8) + 7.5, atol=2)
