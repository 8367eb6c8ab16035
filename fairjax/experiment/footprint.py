"""How much disk a plan needs."""

import functools
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from flax import nnx

from fairjax.data import Scaling
from fairjax.engine.predictor import prior_logits
from fairjax.experiment.plan import Plan, Run
from fairjax.models import ModelOptions

_RECORD_BYTES = 20_000  # A run's JSON and logs, and its part of the tables and the report.
_PRIVATE_ROW_BYTES = 60  # A line of weights.csv.
# The parameters, Adam's two moments and a few that may yet be selected.
_CHECKPOINT_MODELS = 6
_CHECKPOINT_ROW_BYTES = 40  # Weights, order and recorded logits.


class Footprint(NamedTuple):
    """In bytes. The cache is measured, and the rest estimated."""

    cache: int
    finished: int
    checkpoints: int  # Of one run in progress, at the moment when it has both the old and the new.

    def __str__(self) -> str:
        cache, finished, checkpoints = (f"{size / 1e6:,.1f} MB" for size in self)
        return (
            f"The prepared data take {cache} of the cache. The work directory needs about "
            f"{finished}, and {checkpoints} more for each run in progress."
        )


def footprint(plan: Plan) -> Footprint:
    finished = checkpoints = 0
    for run in plan.runs:
        rows, model = len(run.table.labels.codes), _largest_model_bytes(run)
        searches = bool(run.recipe.train.refit_head)
        finished += model + _RECORD_BYTES + searches * rows * _PRIVATE_ROW_BYTES
        fit = _CHECKPOINT_MODELS * model + _CHECKPOINT_ROW_BYTES * rows
        checkpoints = max(checkpoints, (len(run.candidates) + 1) * fit)
    return Footprint(sum(map(_size, plan.cached)), finished, checkpoints)


def _largest_model_bytes(run: Run) -> int:
    width, classes = run.table.features.shape[-1], len(run.table.labels.names)

    return max(_model_bytes(recipe.model, width, classes) for recipe in run.candidates.values())


@functools.cache
def _model_bytes(model: ModelOptions, width: int, classes: int) -> int:
    ones, prior = np.ones(width, np.float32), jax.numpy.array(prior_logits(np.ones(classes)))
    abstract = nnx.eval_shape(lambda: model.build(Scaling(ones, ones), prior, nnx.Rngs(0)))
    return 4 * sum(leaf.size for leaf in jax.tree.leaves(abstract))


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
