"""The networks that a config can name."""

from fairjax.models.dense import DenseNetwork, Linear, Mlp, ModelOptions

MODELS: dict[str, type[ModelOptions]] = {"linear": Linear, "mlp": Mlp}

__all__ = ["MODELS", "DenseNetwork", "Linear", "Mlp", "ModelOptions"]
