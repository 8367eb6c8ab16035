"""A trained network with its threshold."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from flax import nnx, traverse_util
from jax.sharding import Mesh

from fairjax.data import Categories, Rows, Scaling
from fairjax.data.columns import fold
from fairjax.engine import programs
from fairjax.engine.fed_pass import FedPass
from fairjax.engine.feed import is_fed
from fairjax.engine.launcher import Target, compile_once
from fairjax.engine.mesh import replicate
from fairjax.engine.options import Optimizer
from fairjax.engine.threshold import decide
from fairjax.errors import InputError
from fairjax.models import ModelOptions


class Grouping(NamedTuple):
    """The sensitive attribute that a model needs at prediction, and the groups that it knows."""

    attribute: str
    names: tuple[str, ...]

    @classmethod
    def of(cls, rows: Rows) -> Self:
        (attribute,) = rows.sensitive
        return cls(attribute, rows.groups.names)

    def places(self, sensitive: Mapping[str, Categories]) -> np.ndarray:
        """Each row's place in `names`, or -1 if its group is missing or unknown."""
        if (groups := sensitive.get(self.attribute)) is None:
            raise InputError(
                f"This model predicts by group. Give it the {self.attribute!r} of each row."
            )
        known = {fold(name): place for place, name in enumerate(self.names)}
        return np.array([*(known.get(fold(name), -1) for name in groups.names), -1])[groups.codes]


@dataclasses.dataclass(frozen=True, eq=False)
class Predictor:
    """Scores images, or rows of an encoded table.

    With two classes, 1 is predicted above log-odds `cut`. With a `grouping`, the network gives
    `[rows, groups + 1, logits]`: its answer for each group, and last for a row that has none.
    """

    model: ModelOptions
    network: programs.Network
    params: Any
    buffers: Any
    cut: float
    grouping: Grouping | None = None

    @classmethod
    def of(
        cls,
        model: ModelOptions,
        module: nnx.Module,
        mesh: Mesh,
        cut: float = 0.0,
        grouping: Grouping | None = None,
    ) -> Self:
        """From a module of the kind that `model` builds."""
        graph, *arrays = programs.split_model(module)
        params, buffers = replicate(arrays, mesh)
        return cls(model, programs.Network(graph, mesh), params, buffers, cut, grouping)

    def module(self) -> Any:
        """A copy of the network as an NNX module."""
        return nnx.merge(self.network.graph, self.params, self.buffers)

    def with_head(self, kernel: Any, bias: Any, cut: float) -> Self:
        module = self.module()
        module.head.kernel, module.head.bias = nnx.Param(kernel), nnx.Param(bias)
        params = replicate(programs.split_model(module)[1], self.network.mesh)
        return dataclasses.replace(self, params=params, cut=cut)

    def logits(
        self,
        features: Any,
        rows: np.ndarray | None = None,
        sensitive: Mapping[str, Categories] | None = None,
    ) -> np.ndarray:
        """The logits of `rows` of `features`, by default of all.

        `sensitive` describes the same rows, and is read only if there is a `grouping`.
        """
        rows = np.arange(len(features), dtype=np.int32) if rows is None else rows
        outputs = self.compile(programs.Network.apply, features, rows)()
        return self.for_own_groups(outputs, sensitive or {})

    def for_own_groups(
        self, outputs: np.ndarray, sensitive: Mapping[str, Categories]
    ) -> np.ndarray:
        """The logits of each row, among the outputs of the network."""
        if self.grouping is None:
            return outputs
        return outputs[np.arange(len(outputs)), self.grouping.places(sensitive)]

    def embeddings(self, features: Any, rows: np.ndarray) -> np.ndarray:
        """What the head reads of `rows` of `features`."""
        return self.compile(programs.Network.embed, features, rows)()

    def compile(
        self, method: programs.Method, features: Any, rows: np.ndarray
    ) -> Callable[[], np.ndarray]:
        """A function that computes the logits or the embeddings of `rows`."""
        if is_fed(features):
            params, buffers = replicate((self.params, self.buffers), self.network.mesh)
            scan = FedPass(method, self.network, params, buffers, features)
            return functools.partial(scan, params, rows)
        spec, args = (self.network, method), (features, self.params, self.buffers, rows)
        score = compile_once(programs.score, spec, Target(self.network.mesh), *args)
        return lambda: np.asarray(score(*args))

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
        # Only the structure is built, so any scaling of the right width serves.
        shift = next((a for name, a in arrays.items() if name.endswith("/shift")), np.ones(1))
        scaling = Scaling(shift, shift)
        prior = prior_logits(np.ones(num_classes))
        abstract = nnx.eval_shape(lambda: model.build(scaling, jax.numpy.array(prior), nnx.Rngs(0)))
        graph, params, buffers = programs.split_model(abstract)
        filled = jax.tree.map_with_path(
            lambda path, _: arrays[jax.tree_util.keystr(path, simple=True, separator="/")],
            {"params": params, "buffers": buffers},
        )
        return cls(model, programs.Network(graph, mesh), cut=float(arrays["cut"]), **filled)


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
    target = Target(mesh, is_brief=not model.reads_images)
    start = compile_once(programs.start, (model, optimizer), target, *args)
    graph, params, buffers, opt_state = start(*args)
    if pretrained := model.starting_arrays():
        params = replicate(programs.overlay(params, pretrained), mesh)
    return Predictor(model, programs.Network(graph, mesh), params, buffers, 0.0), opt_state


def embed_images(model: ModelOptions, scaling: Scaling, images: Any, mesh: Mesh) -> np.ndarray:
    """The features that a pretrained model gives each image."""
    pretrained, _ = start_model(model, "sgd", 0, scaling, prior_logits(np.ones(2)), mesh)
    return pretrained.embeddings(images, np.arange(len(images)))


def prior_logits(class_weights: np.ndarray) -> np.ndarray:
    """The logits of a model that knows only each class's total weight. Two classes share one."""
    logs = np.log(np.maximum(class_weights / class_weights.sum(), 1e-6), dtype=np.float32)
    return np.diff(logs) if len(logs) == 2 else logs - logs.mean()


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    """`[rows, classes]` in float64, from either form of logits."""
    logits = logits.astype(np.float64)
    if logits.shape[1] == 1:
        # `np.logaddexp` takes several times as long.
        both = np.concatenate([-logits, logits], axis=1)
        return np.minimum(both, 0) - np.log1p(np.exp(-np.abs(logits)))
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
