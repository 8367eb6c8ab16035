"""The networks. Importing a model's module registers it."""

from fairjax.models.convolutional import Cnn, ResNet18
from fairjax.models.dense import DenseNetwork, Linear, Mlp
from fairjax.models.options import ModelOptions
from fairjax.models.registry import MODELS, AnyModel, register, register_internal

__all__ = [
    "MODELS",
    "AnyModel",
    "Cnn",
    "DenseNetwork",
    "Linear",
    "Mlp",
    "ModelOptions",
    "ResNet18",
    "register",
    "register_internal",
]
