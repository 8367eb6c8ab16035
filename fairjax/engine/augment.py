"""Random crops, shifts and flips: the host draws a box for each image, and a device cuts it."""

import jax
import jax.numpy as jnp
import numpy as np

from fairjax.data import Augmentation

_AUGMENT_STREAM = 3  # Of a seed. The row order takes 2.
_SMALLEST_AREA, _LOG_ASPECT = 0.2, np.log(4 / 3)
_SHIFT = 1 / 8  # Of the side, in each direction.


def draw_boxes(augment: Augmentation, seed: int, epoch: int, num_rows: int) -> np.ndarray:
    """`[rows, 2, 2]`: a corner, then the height and width, as shares of the image's side.

    A negative width flips the image. The boxes depend on the seed and the epoch alone.
    """
    if augment == "none":
        return np.broadcast_to(np.array([[0, 0], [1, 1]], np.float32), (num_rows, 2, 2))
    rng = np.random.default_rng([seed, _AUGMENT_STREAM, epoch])
    corners, sides = np.zeros((num_rows, 2)), np.ones((num_rows, 2))
    if augment == "shift":
        corners = rng.uniform(-_SHIFT, _SHIFT, corners.shape)
    if augment == "crop_flip":
        areas = rng.uniform(_SMALLEST_AREA, 1, num_rows)
        aspects = rng.uniform(-_LOG_ASPECT, _LOG_ASPECT, num_rows)
        sides = np.sqrt(areas[:, None] * np.exp(np.outer(aspects, [-1, 1]))).clip(max=1)
        corners = rng.uniform(0, 1 - sides)
    if augment in ("flip", "crop_flip"):
        flipped = rng.random(num_rows) < 0.5
        corners[flipped, 1] += sides[flipped, 1]
        sides[flipped, 1] *= -1
    return np.stack([corners, sides], axis=1, dtype=np.float32)


def resample(images: jax.Array, boxes: jax.Array) -> jax.Array:
    """Stretches each image's box to the full size, bilinearly. Beyond the image is black."""

    def stretch(image: jax.Array, box: jax.Array) -> jax.Array:
        corner, sides = box
        shift = -len(image) * corner / sides
        return jax.image.scale_and_translate(
            image, image.shape, (0, 1), 1 / sides, shift, "linear", antialias=False
        )

    return jax.vmap(stretch)(images.astype(jnp.float32), boxes)
