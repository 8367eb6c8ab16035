"""One training loop, whose step takes per-row weights as an input, and one scoring pass."""

from fairjax.engine.checkpoints import Checkpoints
from fairjax.engine.launcher import Launcher
from fairjax.engine.mesh import make_mesh, replicate
from fairjax.engine.options import TrainOptions
from fairjax.engine.pmap import make_pmap_step, shard_batch
from fairjax.engine.predictor import Predictor
from fairjax.engine.reweighting import Reweighting
from fairjax.engine.selection import RULES, Judge, Score
from fairjax.engine.stepper import row_order
from fairjax.engine.trainer import DivergedError, Fit, Trainer

__all__ = [
    "RULES",
    "Checkpoints",
    "DivergedError",
    "Fit",
    "Judge",
    "Launcher",
    "Predictor",
    "Reweighting",
    "Score",
    "TrainOptions",
    "Trainer",
    "make_mesh",
    "make_pmap_step",
    "replicate",
    "row_order",
    "shard_batch",
]
