"""How much disk a plan needs."""

import functools
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from fairjax.data import Scaling
from fairjax.engine.predictor import prior_logits
from fairjax.experiment.plan import Plan
from fairjax.models import ModelOptions

_RECORD_BYTES = 20_000  # A run's JSON and logs, and its part of the tables and the report.
_PRIVATE_ROW_BYTES = 60  # A line of weights.csv.
# The parameters, Adam's two moments and a few that may yet be selected.
_CHECKPOINT_MODELS = 6
_CHECKPOINT_ROW_BYTES = 40  # Weights, order and recorded logits.


def footprint(plan: Plan) -> str:
    """In words. The cache is measured, and the rest estimated."""
    finished = checkpoints = 0
    for run in plan.runs:
        rows, width = len(run.table.labels.codes), run.table.features.shape[-1]
        classes = len(run.table.labels.names)
        model = max(_model_bytes(one.model, width, classes) for one in run.candidates.values())
        searches = bool(run.recipe.train.refit_head)
        finished += model + _RECORD_BYTES + searches * rows * _PRIVATE_ROW_BYTES
        fit = _CHECKPOINT_MODELS * model + _CHECKPOINT_ROW_BYTES * rows
        # A run in progress has both the old checkpoint and the new for a moment.
        checkpoints = max(checkpoints, (len(run.candidates) + 1) * fit)
    return (
        f"The prepared data take {sum(map(_size, plan.cached)) / 1e6:,.1f} MB of the cache. The "
        f"work directory needs about {finished / 1e6:,.1f} MB, and {checkpoints / 1e6:,.1f} MB "
        "more for each run in progress."
    )


@functools.cache
def _model_bytes(model: ModelOptions, width: int, classes: int) -> int:
    ones, prior = np.ones(width, np.float32), jax.numpy.array(prior_logits(np.ones(classes)))
    abstract = nnx.eval_shape(lambda: model.build(Scaling(ones, ones), prior, nnx.Rngs(0)))
    return 4 * sum(leaf.size for leaf in jax.tree.leaves(abstract))


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
