"""One training loop, whose step takes per-row weights as an input, and one scoring pass."""

from fairjax.engine.checkpoints import Checkpoints
from fairjax.engine.feed import device_budget
from fairjax.engine.fit import Fit, Search
from fairjax.engine.head import LANES, Head, HeadFit, Split
from fairjax.engine.launcher import Launcher
from fairjax.engine.mesh import make_mesh, replicate
from fairjax.engine.objective import Loss, Objective, Step
from fairjax.engine.options import TrainOptions
from fairjax.engine.peers import Peers
from fairjax.engine.pmap import make_pmap_step, shard_batch
from fairjax.engine.predictor import Predictor, embed_images
from fairjax.engine.reweighting import Reweighting
from fairjax.engine.sampling import balancing_weights, row_order
from fairjax.engine.selection import RULES, Judge, Score
from fairjax.engine.sharing import SharedFits
from fairjax.engine.trainer import DivergedError, Trainer

__all__ = [
    "LANES",
    "RULES",
    "Checkpoints",
    "DivergedError",
    "Fit",
    "Head",
    "HeadFit",
    "Judge",
    "Launcher",
    "Loss",
    "Objective",
    "Peers",
    "Predictor",
    "Reweighting",
    "Score",
    "Search",
    "SharedFits",
    "Split",
    "Step",
    "TrainOptions",
    "Trainer",
    "balancing_weights",
    "device_budget",
    "embed_images",
    "make_mesh",
    "make_pmap_step",
    "replicate",
    "row_order",
    "shard_batch",
]
