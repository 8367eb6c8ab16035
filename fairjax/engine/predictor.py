"""A trained network with its threshold."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np
from flax import nnx, traverse_util
from jax.sharding import Mesh

from fairjax.data import Scaling
from fairjax.engine import programs
from fairjax.engine.feed import holds_images
from fairjax.engine.image_pass import ImagePass, Method
from fairjax.engine.launcher import Target, compile_once
from fairjax.engine.mesh import replicate
from fairjax.engine.options import Optimizer
from fairjax.engine.threshold import decide
from fairjax.models import ModelOptions


@dataclasses.dataclass(frozen=True, eq=False)
class Predictor:
    """Scores images, or rows of an encoded table.

    With two classes, 1 is predicted above log-odds `cut`.
    """

    network: programs.Network
    params: Any
    buffers: Any
    cut: float

    def logits(self, features: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """The logits of `rows` of `features`, by default of all."""
        rows = np.arange(len(features), dtype=np.int32) if rows is None else rows
        if holds_images(features):
            return self.over_images(programs.Network.apply, features, rows)
        args = (features, self.params, self.buffers, rows)
        score = compile_once(programs.score, self.network, Target(self.network.mesh), *args)
        return np.asarray(score(*args))

    def over_images(self, method: Method, images: Any, rows: np.ndarray) -> np.ndarray:
        """The logits or the embeddings of `rows` of `images`."""
        params, buffers = replicate((self.params, self.buffers), self.network.mesh)
        return ImagePass(method, self.network, params, buffers, images)(params, rows)

    def decide(self, logits: np.ndarray) -> np.ndarray:
        """The predicted class of each row."""
        return decide(logits, self.cut)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was learned, by name, with nothing that depends on the devices."""
        tree = {"params": self.params, "buffers": self.buffers, "cut": np.float32(self.cut)}
        flat = traverse_util.flatten_dict(tree)
        return {"/".join(map(str, path)): np.asarray(array) for path, array in flat.items()}

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, np.ndarray], model: ModelOptions, num_classes: int, mesh: Mesh
    ) -> Self:
        """The inverse of `arrays`."""
        scaling = Scaling(arrays["buffers/shift"], arrays["buffers/scale"])
        prior = prior_logits(np.ones(num_classes))
        abstract = nnx.eval_shape(lambda: model.build(scaling, jax.numpy.array(prior), nnx.Rngs(0)))
        graph, params, buffers = programs.split_model(abstract)
        filled = jax.tree.map_with_path(
            lambda path, _: arrays[jax.tree_util.keystr(path, simple=True, separator="/")],
            {"params": params, "buffers": buffers},
        )
        return cls(programs.Network(graph, mesh), cut=float(arrays["cut"]), **filled)


def start_model(
    model: ModelOptions,
    optimizer: Optimizer,
    seed: int,
    scaling: Scaling,
    prior: np.ndarray,
    mesh: Mesh,
) -> tuple[Predictor, Any]:
    """A model before training, and its optimiser's state."""
    args = (np.uint32(seed), scaling, prior)
    start = compile_once(programs.start, (model, optimizer), Target(mesh), *args)
    graph, params, buffers, opt_state = start(*args)
    if pretrained := model.starting_arrays():
        params = replicate(programs.overlay(params, pretrained), mesh)
    return Predictor(programs.Network(graph, mesh), params, buffers, 0.0), opt_state


def embed_images(model: ModelOptions, scaling: Scaling, images: Any, mesh: Mesh) -> np.ndarray:
    """The features that a pretrained model gives each image."""
    pretrained, _ = start_model(model, "sgd", 0, scaling, prior_logits(np.ones(2)), mesh)
    return pretrained.over_images(programs.Network.embed, images, np.arange(len(images)))


def prior_logits(class_weights: np.ndarray) -> np.ndarray:
    """The logits of a model that knows only each class's total weight. Two classes share one."""
    logs = np.log(np.maximum(class_weights / class_weights.sum(), 1e-6), dtype=np.float32)
    return np.diff(logs) if len(logs) == 2 else logs - logs.mean()


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    """`[rows, classes]` in float64, from either form of logits."""
    logits = logits.astype(np.float64)
    if logits.shape[1] == 1:
        return -np.logaddexp(0, np.concatenate([logits, -logits], axis=1))
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
