"""ResNet-18 (He et al., 2016), and a small convolutional network."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import jax
import jax.numpy as jnp
from flax import nnx
from pydantic import Field, PositiveInt, StrictBool, model_validator

from fairjax.data import Scaling
from fairjax.models import layers, pretrained
from fairjax.models.layers import NormalizedConvolution, Pass, max_pool
from fairjax.models.options import ModelOptions
from fairjax.models.registry import register
from fairjax.options import OneOrMore

Precision = Literal["auto", "float32", "bfloat16"]


class Plain(NormalizedConvolution):
    """One convolution of 3 by 3, normalised and rectified."""

    def __call__(self, maps: jax.Array, how: Pass) -> jax.Array:
        return jax.nn.relu(super().__call__(maps, how))


class Stem(NormalizedConvolution):
    """ResNet's first layer, which quarters the side of an image."""

    def __call__(self, maps: jax.Array, how: Pass) -> jax.Array:
        return jax.nn.relu(max_pool(super().__call__(maps, how), how.batch_axis))


class Residual(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        stride = 1 if inputs == outputs else 2
        self.first = Plain(3, inputs, outputs, stride, rngs)
        self.second = NormalizedConvolution(3, outputs, outputs, 1, rngs)
        self.shortcut = NormalizedConvolution(1, inputs, outputs, 2, rngs) if stride > 1 else None

    def __call__(self, maps: jax.Array, how: Pass) -> jax.Array:
        shortcut = maps if self.shortcut is None else self.shortcut(maps, how)
        return jax.nn.relu(shortcut + self.second(self.first(maps, how), how))


class ConvolutionalNetwork(nnx.Module):
    """Standardises `[batch, size, size, 3]` pixels, applies its layers, and averages the maps."""

    def __init__(
        self, scaling: Scaling, stages: Sequence[Any], head: nnx.Linear, precision: Precision
    ) -> None:
        self.shift, self.scale = nnx.Variable(scaling.shift), nnx.Variable(scaling.scale)
        self.layers, self.head, self.precision = nnx.List(stages), head, precision

    def __call__(self, inputs: jax.Array, training_rows: jax.Array | None = None) -> jax.Array:
        return self.head(self.embed(inputs, training_rows))

    def embed(self, inputs: jax.Array, training_rows: jax.Array | None = None) -> jax.Array:
        """The features that the head reads."""
        on_cpu = jax.default_backend() == "cpu"
        shift, scale = jnp.stack([self.shift[...], self.scale[...]])[:, None, None, None, :]
        maps = (inputs - shift) * scale
        # XLA's CPU back end widens bfloat16 to float32, so it only adds work there.
        if self.precision == "bfloat16" or (self.precision == "auto" and not on_cpu):
            maps = maps.astype(jnp.bfloat16)
        how = Pass(training_rows, layers.batch_axis())
        maps = jnp.moveaxis(maps, 0, how.batch_axis)
        for layer in self.layers:
            maps = layer(maps, how)
        # As a product: XLA's CPU back end would fuse a mean into the last convolution, and slow it.
        shares = jnp.full([maps.shape[1]] * 2, 1 / maps.shape[1] ** 2)
        return jnp.tensordot(shares, maps, ((0, 1), how.positions))


class _Convolutional(ModelOptions):
    precision: Precision = "auto"

    reads_images: ClassVar[bool] = True

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        # A head of zeros starts at the base rates, and does not disturb pretrained layers.
        width, zeros = self.embedding_width(0), nnx.initializers.zeros
        head = nnx.Linear(width, len(prior_logits), kernel_init=zeros, rngs=rngs)
        head.bias = nnx.Param(prior_logits)
        return ConvolutionalNetwork(scaling, self._layers(rngs), head, self.precision)

    def _layers(self, rngs: nnx.Rngs) -> list[nnx.Module]:
        raise NotImplementedError


@register
class ResNet18(_Convolutional):
    """ResNet-18, laid out as torchvision's."""

    name: str = "resnet18"
    width: float = Field(1.0, ge=1 / 16, le=4)
    pretrained: StrictBool | Path = False

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.pretrained and self.width != 1:
            raise ValueError("pretrained weights need a width of 1")
        return self

    def embedding_width(self, num_inputs: int) -> int:
        return 8 * round(64 * self.width)

    def starting_arrays(self) -> dict[Any, Any]:
        return pretrained.resnet18(pretrained.find(self.pretrained)) if self.pretrained else {}

    def _layers(self, rngs: nnx.Rngs) -> list[nnx.Module]:
        widths = [round(64 * self.width) * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
        blocks = [Residual(*pair, rngs) for pair in itertools.pairwise(widths)]
        return [Stem(7, 3, widths[0], 2, rngs), *blocks]


@register
class Cnn(_Convolutional):
    """A few convolutions, each of which halves the side of its maps but the first."""

    name: str = "cnn"
    channels: OneOrMore[PositiveInt] = Field((16, 32, 64), min_length=1)

    def embedding_width(self, num_inputs: int) -> int:
        return self.channels[-1]

    def _layers(self, rngs: nnx.Rngs) -> list[nnx.Module]:
        later = [Plain(3, *pair, 2, rngs) for pair in itertools.pairwise(self.channels)]
        return [Plain(3, 3, self.channels[0], 1, rngs), *later]
