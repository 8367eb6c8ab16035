"""The networks that a config can name."""

from fairjax.models.convolutional import Cnn, ResNet18
from fairjax.models.dense import DenseNetwork, Linear, Mlp
from fairjax.models.options import ModelOptions

MODELS: dict[str, type[ModelOptions]] = {
    "linear": Linear,
    "mlp": Mlp,
    "cnn": Cnn,
    "resnet18": ResNet18,
}

__all__ = ["MODELS", "Cnn", "DenseNetwork", "Linear", "Mlp", "ModelOptions", "ResNet18"]
